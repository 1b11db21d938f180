"""Samples as the estimators see them, and the images and first outlines made from them."""
