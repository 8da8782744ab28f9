"""Data that a program gives as arrays."""
