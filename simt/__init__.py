"""A cycle-level simulator of the RISC-V Vortex / Radiance GPU cluster."""
