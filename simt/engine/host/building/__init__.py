"""A machine's state at reset, from its config."""
