"""Only the entry point of `python -m models.claims`."""
