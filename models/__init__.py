"""The published models, and the training loop that they share."""
