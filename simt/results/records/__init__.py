"""What the engine records of a run, in the form in which the rest of simt reads it."""
