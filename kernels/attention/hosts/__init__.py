"""The host sides of the attention kernels: their checks, inputs and references."""
