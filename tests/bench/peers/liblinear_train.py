"""FILE MODEL FLAG ...: LIBLINEAR's Python package on generated clicks.

The package's own reader is a slow Python loop, which would be unfair to time. This one is faster than any general
reader can be: it knows that every row has as many features as the first, and that their values are 1.
"""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from liblinear import liblinearutil
from pyarrow import csv
from scipy.sparse import csr_matrix

path, model, *flags = sys.argv[1:]
options = csv.ReadOptions(autogenerate_column_names=True), csv.ParseOptions(delimiter=" ")
labels, *fields = csv.read_csv(path, *options).columns
indices = np.column_stack([pc.binary_slice(field.cast(pa.binary()), 0, -2).cast(pa.int32()) for field in fields])
rows = csr_matrix((np.ones(indices.size), indices.ravel() - 1, np.arange(0, indices.size + 1, len(fields))))
del fields, indices
liblinearutil.save_model(model, liblinearutil.train(labels.to_numpy(), rows, flags))
