"""The rules of a list: checking them, finding the items that match, and applying them."""
