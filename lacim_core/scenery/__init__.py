"""Subjects and the scenes behind them: drawn by code, cut out of photos, and put together."""
