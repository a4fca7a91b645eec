"""Compiled loops over an array's rows."""
