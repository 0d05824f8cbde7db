"""How the engine's Python becomes machine code: C-like structs and lane vectors for numba."""
