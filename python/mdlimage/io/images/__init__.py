"""Image files, a module for each format."""
