"""Classes: regions that share a level."""
