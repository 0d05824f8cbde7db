"""The watch for the defects of Muon."""
