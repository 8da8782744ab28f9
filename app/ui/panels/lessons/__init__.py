"""What a lesson lets a student try."""
