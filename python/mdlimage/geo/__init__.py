"""Regions on the ground: georeferencing, true areas and polygons."""
