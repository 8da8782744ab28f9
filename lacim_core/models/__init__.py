"""A recipe made complete, and the model that it gives."""
