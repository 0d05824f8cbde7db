"""The sanitizer's Python half: what it is told of a program, and its findings in words."""
