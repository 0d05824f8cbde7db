"""The sanitizer's Python half: its state, and the serving of its requests."""
