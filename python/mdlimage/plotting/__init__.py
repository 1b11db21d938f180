"""Figures of results. Each module imports Matplotlib, so import them on first use."""
