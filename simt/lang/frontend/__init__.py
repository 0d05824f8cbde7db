"""Runs a kernel's Python when compiling. Calls are inlined, and what must wait for the device becomes IR."""
