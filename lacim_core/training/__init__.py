"""From a recipe to a measured model: one run, or many."""
