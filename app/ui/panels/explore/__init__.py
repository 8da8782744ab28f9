"""Two models on one input."""
