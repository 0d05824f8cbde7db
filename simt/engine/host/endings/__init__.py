"""How a run ended, in words."""
