"""Maps on the anatomy, and their reports."""
