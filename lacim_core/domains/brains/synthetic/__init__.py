"""Synthetic heads and scanners."""
