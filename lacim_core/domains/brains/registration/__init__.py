"""The MNI template, and fitting a head to it."""
