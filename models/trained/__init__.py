"""The Team and the Reader that `load` returns: they ask, fit, score and save."""
