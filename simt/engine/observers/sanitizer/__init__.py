"""The compiled half of the sanitizer. `host/sanitizer.py` builds its state and words its reports."""
