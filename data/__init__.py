"""Files become examples and plain NumPy batches here, and answers get their official scores."""
