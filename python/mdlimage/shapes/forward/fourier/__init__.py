"""The forward model of samples of a scene's Fourier transform."""
