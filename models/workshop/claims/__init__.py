"""Runs that test the papers' claims. docs/results.md reports the results."""
