"""`TYPE=tron` and `lbfgs`: the exact minimum of a loss and a penalty."""
