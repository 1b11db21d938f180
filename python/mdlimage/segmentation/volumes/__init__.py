"""The model of a volume's noise."""
