"""The parts of `streamrec export`."""
