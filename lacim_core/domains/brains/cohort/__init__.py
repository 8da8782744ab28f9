"""From a download of scans and tables to labelled subjects."""
