"""How near ten rounds of mixing come to the minimum of the objective."""

import shutil

import numpy as np

from perceptron.data.keys import BIAS_NAME
from perceptron.models.files import open_model
from perceptron.prediction.predictor import predictor_for
from tests.bench.row_sets import BY_AN_EXPERT, files, table

SHARDS, SEEDS = (10, 100), (0, 1, 2)
SETS = BY_AN_EXPERT | {
    "pendigits": files("pendigits/pendigits", "pendigits/pendigits.t"),
    "crossed houses": table("houses", "price ~ (. - id - date - zipcode)^2 + C(zipcode)", "squared"),
}


def objective(rows, path):
    """From the model's weights and its predictions, and not from what training says of itself."""
    model = open_model(path)
    weights = np.array([weight for name, _, weight in predictor_for(model).entries(None) if name != BIAS_NAME], float)
    loss = model.examples * rows.mean_loss(path, rows.train)
    return weights @ weights / 2 + (loss if rows.loss == "logistic" else loss / 2)


def optimum():
    """the objective after 10 rounds with --c 1, above that of tron with --tol 1e-6: mean (worst) of 3 seeds"""
    print(f"{'':15}" + "".join(f"{f'SHARD={count}':>20}" for count in SHARDS))
    for name, load in SETS.items():
        rows = load()
        least = objective(rows, rows.trained("exact", "--c 1 --tol 1e-6", exact=True))
        print(f"{name:15}", end="")
        for count in SHARDS:
            gaps = []
            for seed in SEEDS:
                gaps.append(objective(rows, rows.trained("mixed", "--c 1", SHARD=count, SEED=seed)) / least - 1)
                shutil.rmtree("work")
            print(f"{f'{np.mean(gaps):.3%} ({max(gaps):.3%})':>20}", end="")
        print(flush=True)
