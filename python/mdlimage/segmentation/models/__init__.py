"""The kinds of noise, a module each, and the choice among them."""
