"""After the finding: more pictures, better labels, and what to hand over."""
