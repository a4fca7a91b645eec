"""Scores: what they are, how they are computed, and how they are shown."""
