"""The learners, a folder each. None imports another, and `registry.py` lists them."""
