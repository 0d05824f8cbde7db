"""`prepare` makes a job and `execute` runs it, with its probes, its stop and its trace."""
