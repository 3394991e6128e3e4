"""What is known of an item apart from its factors: its text, its bias and its trends."""
