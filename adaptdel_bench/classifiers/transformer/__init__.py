"""Hugging Face sequence classifiers as base classifiers, and their training under noise."""
