"""Audit a classifier of pictures that was trained elsewhere."""
