"""Structure in noisy data by minimum description length, with nothing to tune."""

__version__ = "0.1.0"
