"""Optimisers. They see an objective, and never data."""
