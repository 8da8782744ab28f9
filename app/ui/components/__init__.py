"""Parts that run in the browser, each with its JavaScript."""
