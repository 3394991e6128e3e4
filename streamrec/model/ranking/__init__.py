"""Lists: the score of an item for a user, the search for the best, and learning the score."""
