"""When things happen. One module for each part of the RTL; each calls the semantics at its own moment."""
