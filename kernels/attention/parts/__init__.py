"""Device code that several attention kernels share."""
