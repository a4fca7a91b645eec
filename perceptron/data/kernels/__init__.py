"""Compiled loops that parse text and build shards."""
