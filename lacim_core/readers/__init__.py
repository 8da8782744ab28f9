"""The only code that opens a user's image, volume or data file."""
