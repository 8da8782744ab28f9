"""Drawn animals, pet photos and the user's own pictures."""
