"""Arguments: LIBSVM files with several labels a row, to train on and to score; and C. LIBLINEAR for each label."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from liblinear.liblinearutil import train
from sklearn.datasets import load_svmlight_files
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

X, labels, X_test, test_labels = load_svmlight_files(sys.argv[1:3], multilabel=True)
binariser = MultiLabelBinarizer().fit(labels)


def has_label(y):
    model = train(y, X, f"-s 0 -B 1 -c {sys.argv[3]} -q")
    weights, bias = model.get_decfun(model.get_labels().index(1))
    return X_test[:, : len(weights)] @ np.array(weights) + bias


started = time.perf_counter()
with ThreadPoolExecutor(2) as pool:
    margins = np.transpose(list(pool.map(has_label, binariser.transform(labels).T)))
seconds, gold = time.perf_counter() - started, binariser.transform(test_labels)
for threshold in 0.5, 0.3:
    micro = f1_score(gold, margins >= np.log(threshold / (1 - threshold)), average="micro")
    print(f"micro F1 {100 * micro:.2f} at {threshold}; ", end="", file=sys.stderr)
print(f"the fits alone {seconds:.2f} s", file=sys.stderr)
