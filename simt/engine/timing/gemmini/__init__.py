"""When a Gemmini unit does what it does: one module for each part of the RTL."""
