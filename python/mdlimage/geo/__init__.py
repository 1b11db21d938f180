"""Regions on the ground: true areas and polygons."""
