"""The Gemmini matrix unit: what its commands do. `timing/` says when."""
