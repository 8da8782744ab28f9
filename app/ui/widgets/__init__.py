"""Small parts that draw what they are given."""
