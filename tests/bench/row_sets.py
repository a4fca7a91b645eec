"""The public sets of rows, and the generated clicks, as `make` is given them."""

from pathlib import Path
from typing import NamedTuple

from tests.bench.clicks import write_parts
from tests.bench.harness import corpus, scores
from tests.support import make, write


class RowSet(NamedTuple):
    train: str
    test: str
    formula: str = ""
    loss: str = "logistic"

    def trained(self, output, opts="", exact=False, **variables):
        kind = "tron" if exact else "logistic" if self.loss == "logistic" else "regression"
        if kind != "logistic":
            opts += f" --loss {self.loss}"
        make(**{"INPUT": self.train, "FORMULA": self.formula, "TYPE": kind, "OPTS": opts, "OUTPUT": output} | variables)
        return output

    def mean_loss(self, model, path):
        """The log-loss, the squared error, or the Poisson deviance."""
        return scores("--model", model, "--input", path)["log_loss" if self.loss == "logistic" else "deviance"]


def criteo():
    """The last fifth is the test data."""
    header, *rows = Path(corpus("criteo/train.tiny.csv")).read_text().splitlines(keepends=True)
    cut = len(rows) * 4 // 5
    train, test = write("train.csv", "".join([header, *rows[:cut]])), write("test.csv", "".join([header, *rows[cut:]]))
    return RowSet(train, test, "Label ~ . - Id")


def clicks():
    write_parts("train", "test")
    return RowSet("train.vw", "test.vw")


def files(train, test):
    return lambda: RowSet(corpus(train), corpus(test))


def table(name, formula, loss="logistic"):
    return lambda: RowSet(corpus(f"{name}/train.csv.gz"), corpus(f"{name}/test.csv.gz"), formula, loss)


SETS = {
    "criteo": criteo,
    "ipinyou": files("ipinyou/train.fm.txt.gz", "ipinyou/test.fm.txt.gz"),
    "a9a": files("a9a/a9a.gz", "a9a/a9a.t.gz"),
    "dna": files("dna/dna.scale", "dna/dna.scale.t"),
    "rcv1": files("rcv1/rcv1_small.dat.gz", "rcv1/rcv1_small_test.data.gz"),
    "amazon": table("amazon", "ACTION ~ ."),
    "bank": table("bank", "y ~ ."),
    "houses": table("houses", "price ~ . - id - date + C(zipcode)", "squared"),
    "motor": table("motor", "nclaims ~ . - id - expo - claim - amount - average + offset(log(expo))", "poisson"),
    "banking77": table("banking77", "category ~ text(text)"),
    "clicks": clicks,
}
# Under a fixed C the dot takes ids for quantities, so an expert would say that they are categories.
BY_AN_EXPERT = SETS | {"amazon": table("amazon", "ACTION ~ C(.)")}
