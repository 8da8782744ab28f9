"""Find the scanners of a cohort, and make a ridge encoder indifferent to them."""
