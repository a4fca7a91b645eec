"""Tags a file one sentence at a time, and prints the mean microseconds: `Predictor|load MODEL INPUT`."""

import gzip
import sys
import time

import perceptron

opener, model, source = sys.argv[1:]
with gzip.open(source, "rt") as file:
    sentences = [[line.split()[:2] for line in text.split("\n")] for text in file.read().strip().split("\n\n")]
tagger = getattr(perceptron, opener)(model)
start = time.perf_counter()
for sentence in sentences:
    tagger.predict([sentence])
print(1e6 * (time.perf_counter() - start) / len(sentences), file=sys.stderr)
