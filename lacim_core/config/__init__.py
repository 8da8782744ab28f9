"""What to train: recipes, and the options that they hold."""
