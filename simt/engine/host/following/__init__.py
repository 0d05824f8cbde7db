"""Following an RTL trace, instruction by instruction."""
