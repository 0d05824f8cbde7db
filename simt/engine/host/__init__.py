"""The Python side of the engine: it builds the state, serves requests, and puts numbers into words."""
