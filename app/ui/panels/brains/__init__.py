"""Scans and their maps."""
