"""The flags of k-means, fuzzy k-means and PCA."""

from perceptron.core.options import Option, one_of, optional, real, switch, whole

MOST_K = 1 << 20
K = Option("k", 8, whole(1, MOST_K), "how many clusters, or components")
COMPONENTS = optional("components", whole(1), "pca: how many components, where that is not --k")
FUZZIFIER = Option("fuzzifier", 2.0, real(1, 10, above=True), "fuzzy: the higher, the more the clusters overlap")
TOL = Option(
    "tol",
    1e-4,
    real(0, 1),
    "kmeans, fuzzy: stop when the centres' squared moves are this share of a column's variance within clusters",
)
DEVICE = Option("device", "cpu", one_of("cpu", "cuda"), "cpu, or cuda for an NVIDIA GPU")
SCALE = Option("scale", False, switch, "divide each numeric column by its standard deviation")
AREA_WEIGHTS = Option("area_weights", False, switch, "let each cell of a netCDF field count by its area on the globe")
