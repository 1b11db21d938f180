"""How `fit_shape` finds the shortest explanation, and judges it."""
