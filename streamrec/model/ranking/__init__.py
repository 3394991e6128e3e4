"""Lists: candidates, their features, and the network that ranks them. Start at `lists.py`."""
