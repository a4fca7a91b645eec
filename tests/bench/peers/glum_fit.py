"""Arguments: a CSV, a formula, its column of exposures or -, and the Tweedie power. Fits without a penalty."""

import sys
import time

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor, TweedieDistribution

path, formula, exposure, power = sys.argv[1:]
table = pd.read_csv(path).dropna(subset=formula.split()[0])
offset, family = None if exposure == "-" else np.log(table[exposure]), TweedieDistribution(float(power))
started = time.perf_counter()
model = GeneralizedLinearRegressor(family=family, link="log", alpha=0, formula=formula, drop_first=True)
model.fit(table, offset=offset)
seconds = time.perf_counter() - started
deviance = family.deviance(table[formula.split()[0]].to_numpy(), model.predict(table, offset=offset)) / len(table)
print(f"deviance {deviance:.6g}; the fit alone {seconds:.2f} s", file=sys.stderr)
