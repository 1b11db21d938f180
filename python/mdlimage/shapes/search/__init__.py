"""The search for the set of curves with the shortest description."""
