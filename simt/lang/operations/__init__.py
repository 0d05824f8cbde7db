"""The operations that kernels call."""
