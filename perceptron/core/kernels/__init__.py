"""Compiled loops over whole shards. They take plain buffers, do no I/O, and release the GIL."""
