"""Our own SequenceTagger, as a script would use it: `TEMPLATE INPUT`. It prints the seconds of `fit`."""

import gzip
import sys
import time

from perceptron import SequenceTagger

with gzip.open(sys.argv[2], "rt") as file:
    rows = [[line.split() for line in block.splitlines()] for block in file.read().split("\n\n")]
X, y = [[row[:-1] for row in each] for each in rows], [[row[-1] for row in each] for each in rows]
started = time.perf_counter()
SequenceTagger(template=sys.argv[1]).fit(X, y)
print(time.perf_counter() - started)
