"""First outlines, cut from images of the data."""
