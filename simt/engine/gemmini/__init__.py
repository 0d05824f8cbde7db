"""The Gemmini matrix unit, and in `mx_*` how Muon's differs. `timing/gemmini/` says when things happen."""
