"""Predicting a rating: the scale, the baseline, and the fold-in of a user's ratings."""
