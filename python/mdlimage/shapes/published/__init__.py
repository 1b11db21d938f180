"""The estimator of Schmid, Bresler and Moulin."""
