"""Closed curves: their descriptors, prior, quadrature, nesting and error bars. Nothing here knows of data."""
