"""Whole regions: the search for them, their graph and their sums."""
