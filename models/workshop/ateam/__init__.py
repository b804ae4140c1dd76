"""The commands of `python -m models.ateam`, and the Team that `models.ateam.load` returns."""
