"""Synthetic brains and the user's own scans."""
