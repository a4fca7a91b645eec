"""Arguments: a LIBSVM file, and the number of passes. A factorisation machine with eight factors, on two threads."""

import sys

import xlearn

machine = xlearn.create_fm()
machine.setTrain(sys.argv[1])
machine.setQuiet()
machine.fit({"task": "binary", "k": 8, "epoch": int(sys.argv[2]), "nthread": 2}, "xlearn.model")
