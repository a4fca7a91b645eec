"""Arguments: a CSV with the label first, trees, threads. Prints the seconds of the fit alone."""

import sys
import time

import numpy as np
from sklearn.ensemble import RandomForestClassifier

table = np.loadtxt(sys.argv[1], np.float32, delimiter=",", skiprows=1)
values, labels = np.ascontiguousarray(table[:, 1:]), table[:, 0].astype(int)
forest = RandomForestClassifier(int(sys.argv[2]), n_jobs=int(sys.argv[3]), random_state=0)
started = time.perf_counter()
forest.fit(values, labels)
print(time.perf_counter() - started)
