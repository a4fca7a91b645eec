"""Files to shards. There is a reader for each spec of `data/specs.py`."""
