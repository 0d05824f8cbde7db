"""The Gemmini matrix unit: what its commands do. `timing/gemmini/` says when."""
