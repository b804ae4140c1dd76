"""Whole programs of one page. `python -m lessons copy` hands them out."""
