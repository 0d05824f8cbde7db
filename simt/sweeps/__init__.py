"""Running a kernel over a grid of machines and parameters."""
