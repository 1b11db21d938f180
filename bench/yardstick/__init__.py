"""Seeded scenes and problems, their scores, and the tuned peers that mdlimage is compared with."""
