"""What a run leaves: tiles, their checks, and the folder that stores them."""
