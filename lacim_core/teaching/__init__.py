"""Lessons, courses and the classroom."""
