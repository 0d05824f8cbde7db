"""When things happen: the stall books, the memory parts, and a folder for each pipeline."""
