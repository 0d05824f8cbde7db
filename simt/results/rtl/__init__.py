"""The traces that the RTL writes: reading them, and making a run of their stores."""
