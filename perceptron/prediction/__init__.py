"""Applying a model to files: its predictions, how they are printed, and their scores."""
