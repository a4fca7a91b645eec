"""k-means, fuzzy k-means and PCA, alone or together. Each reduces dense tiles of rows to sufficient statistics."""
