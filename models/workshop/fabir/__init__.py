"""The commands of `python -m models.fabir`, and the Reader that `models.fabir.load` returns."""
