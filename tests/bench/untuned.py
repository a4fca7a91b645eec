"""Default settings, beside the best of a grid and beside Vowpal Wabbit."""

import shutil
from functools import cache

import numpy as np
from scipy.special import expit, xlogy

from perceptron.data.formats.training_input import read_as_one_shard
from perceptron.data.io.sources import Source
from perceptron.models.files import open_model
from tests.bench.harness import peer
from tests.bench.row_sets import BY_AN_EXPERT, SETS
from tests.support import examples_of, run

VALUES_A_DECADE, FARTHEST_DECADE = 4, 5


def best_of_grid(rows):
    """(test loss, C). From C = 1, it walks along the grid for as long as the exact fit's test loss falls."""

    @cache
    def loss_at(step):
        model = rows.trained("exact", f"--c {10 ** (step / VALUES_A_DECADE):.3g}", exact=True)
        return rows.mean_loss(model, rows.test)

    step, direction = 0, 1 if loss_at(1) < loss_at(0) else -1
    while abs(step) < VALUES_A_DECADE * FARTHEST_DECADE and loss_at(step + direction) < loss_at(step):
        step += direction
    return loss_at(step), 10 ** (step / VALUES_A_DECADE)


def write_for_peer(model, path, name, numbers, is_shuffled):
    """Writes the features that the model makes of the file, and returns the targets. `numbers` numbers the features."""
    _, shard = read_as_one_shard(model.input, [Source(path, "utf-8")])
    examples = examples_of(shard)
    if model.input.quantity:
        targets = np.asarray(shard.targets)
    else:
        targets = np.array([model.labels.index(label) for label, _ in examples])
    labels = targets if model.input.quantity else 2 * targets - 1 if len(model.labels) == 2 else targets + 1
    with open(name, "w") as file:
        for row in np.random.default_rng(0).permutation(len(examples)) if is_shuffled else range(len(examples)):
            base = f" 1 {shard.base_scores[row]}" if shard.base_scores else ""
            features = (
                f"{numbers.setdefault(key, len(numbers))}:{value:.7g}" for key, value in examples[row][1].items()
            )
            print(f"{labels[row]}{base} |", *features, file=file)
    return targets


def peer_loss(rows, model):
    """One pass, told only the loss. It gets our features, with numbers standardised, and the rows shuffled."""
    if rows.train.endswith(".vw"):
        train, test = rows.train, rows.test
        with open(test) as file:
            targets = np.array([line.startswith("1") for line in file], int)
    else:
        train, test, numbers = "peer.train", "peer.test", {}
        write_for_peer(model, rows.train, train, numbers, is_shuffled=True)
        targets = write_for_peer(model, rows.test, test, numbers, is_shuffled=False)
    has_many_labels = len(model.labels) > 2
    flags = [f"--oaa={len(model.labels)}", "--probabilities"] * has_many_labels
    run(*peer("vw", "-d", train, f"--loss_function={rows.loss}", "-b22", *flags, "-f", "theirs"))
    run(*peer("vw", "-t", "-i", "theirs", "-d", test, f"--loss_function={rows.loss}", *flags[1:], "-p", "predicted"))
    if has_many_labels:
        with open("predicted") as file:
            probabilities = np.array([[float(each.split(":")[1]) for each in line.split()] for line in file])
        return -np.log(probabilities[np.arange(len(targets)), targets].clip(1e-15)).mean()
    margins = np.loadtxt("predicted")
    if rows.loss == "logistic":
        return -np.log(expit((2 * targets - 1) * margins)).mean()
    if rows.loss == "squared":
        return np.square(margins - targets).mean()
    return 2 * np.mean(xlogy(targets, targets) - targets * margins - targets + np.exp(margins))


def untuned():
    """the test loss with no settings, beside the best exact fit on a grid of C, and one pass of Vowpal Wabbit"""
    print(f"{'':10} {'rounds':>6} {'ours':>11} {'grid':>11} {'its C':>7} {'above it':>8} {'Vowpal Wabbit':>14}")
    for name, load in SETS.items():
        rows, expert = load(), BY_AN_EXPERT[name]()
        ours = rows.mean_loss(rows.trained("ours"), rows.test)
        best, c = best_of_grid(expert)
        theirs = peer_loss(expert, open_model("exact"))
        rounds = open_model("ours").training.round
        print(
            f"{name:10} {rounds:6} {ours:11.5g} {best:11.5g} {c:7.2g} {ours / best - 1:8.1%} {theirs:14.5g}", flush=True
        )
        shutil.rmtree("work")
