"""Vectors whose true S and Z are known."""
