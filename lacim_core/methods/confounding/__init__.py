"""Finding each training input's context, and discounting it."""
