"""What `fit_shape` fits: curves, their interior and the noise."""
