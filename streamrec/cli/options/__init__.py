"""The groups of options that commands share, one to a file."""
