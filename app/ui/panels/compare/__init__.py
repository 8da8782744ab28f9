"""Two models' scores."""
