"""The papers' claims, put to the test. docs/results.md reports what came out."""
