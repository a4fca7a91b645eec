"""Compiled loops over linear weights."""
