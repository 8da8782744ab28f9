"""A folder for each kind of data, with its datasets and measures. Its `sources.py` lists the datasets."""
