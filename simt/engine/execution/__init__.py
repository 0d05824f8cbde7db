"""Runs an instruction, timed or not: joins the semantics to Gemmini, the observers and jitter."""
