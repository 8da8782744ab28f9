"""Measurements and explanations of trained models."""
