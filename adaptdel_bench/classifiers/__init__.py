"""Base classifiers and their training."""
