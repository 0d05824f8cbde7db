"""Which machine: its config, its instruction set and its address map."""
