"""What runs on the user's computer: declaring a kernel, compiling it, and launching it."""
