"""Objects on a background: which pixels belong to them, and where touching ones part."""
