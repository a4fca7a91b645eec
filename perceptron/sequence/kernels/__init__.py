"""Compiled loops over sentences."""
