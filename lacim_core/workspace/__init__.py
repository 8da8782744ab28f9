"""What a user keeps: uploads, pictures, settings and the bin."""
