"""A stub for GDB's remote protocol, in which a thread is a warp."""
