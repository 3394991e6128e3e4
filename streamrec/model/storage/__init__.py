"""What a model holds, and how it is saved and loaded. Nothing here imports an algorithm."""
