"""The built-in generated tasks, for training with no download."""
