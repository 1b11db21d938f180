"""The scales on which radar backscatter is stored."""

import math

SCALES = ("intensity", "amplitude", "dB")
NEPERS_PER_DECIBEL = math.log(10) / 10
