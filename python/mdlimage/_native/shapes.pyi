"""The C++ shapes kernels."""
