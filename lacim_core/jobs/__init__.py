"""The queue of runs, and the worker that trains them."""
