"""The watch, on in every run, for places where the hardware would give other values than intended."""
