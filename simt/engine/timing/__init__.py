"""When things happen: the stall books, the memory parts, Gemmini, and a folder for each pipeline."""
