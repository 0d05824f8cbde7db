"""The passes over the IR, which `host/compiling.py` runs in order."""
