"""The host sides of the kernels for MX-Gemmini."""
