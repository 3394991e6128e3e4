"""What each kind of event does to the model. Start at `loop.py`."""
