"""When things happen: the clock, the stall books, the memory parts, and a folder for each pipeline."""
