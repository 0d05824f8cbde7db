"""From IR to C++. Text is made here, and is never read back."""
