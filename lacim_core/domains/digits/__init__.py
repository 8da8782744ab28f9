"""Handwritten digits with a shortcut."""
