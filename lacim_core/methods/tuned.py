"""Each method's defaults, as `benchmarks/tuning.py` chose them on validation digits."""

TUNED: dict[str, dict[str, float]] = {}
