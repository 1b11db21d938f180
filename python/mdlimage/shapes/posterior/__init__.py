"""The posterior of a fixed set of curves, and its description length."""
