"""Simple rankers to compare lists with. Each knows every event before a query, and no other."""
