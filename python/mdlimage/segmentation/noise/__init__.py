"""Measurements of the noise that assume nothing about its kind."""
