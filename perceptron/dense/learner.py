"""The learner that runs the reductions which its type names, all on each tile while it is loaded."""

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.options import Option, one_of, real, whole
from perceptron.core.store import Bundle, Meta
from perceptron.data.formats.reader import Reader
from perceptron.dense.clusters import Fuzzy, KMeans
from perceptron.dense.columns import choose_columns, keys_of
from perceptron.dense.devices import DEVICES, check_gpu
from perceptron.dense.pca import Pca, check_size
from perceptron.dense.reduction import Arrays, Reduction
from perceptron.dense.seeding import Sample
from perceptron.dense.tiles import Rows
from perceptron.learning.learner import Learner, Plan

K = Option("k", 8, whole(1, 1 << 20), "how many clusters, or components")
COMPONENTS = Option("components", None, whole(1), "pca: how many components, where that is not --k")
FUZZIFIER = Option("fuzzifier", 2.0, real(1, 10, above=True), "fuzzy: the higher, the more the clusters overlap")
TOL = Option("tol", 1e-4, real(0, 1), "stop when the centres' squared moves are this share of a cluster's variance")
DEVICE = Option("device", "cpu", one_of(*DEVICES), "cpu, or cuda for an NVIDIA GPU")

_REDUCTIONS = {kind.name: kind for kind in (Sample, KMeans, Fuzzy, Pca)}
_CLUSTERINGS = ("kmeans", "fuzzy")
# These arrays are points: about the origin in a state, and in the input's own terms in a model.
_POINTS = ("kmeans.centres", "fuzzy.centres", "pca.mean")


class Dense(Learner):
    """A state's meta lists the reductions that are `due` in the next round."""

    declared = (K, COMPONENTS, FUZZIFIER, TOL, DEVICE)
    supervised = False
    numbers = "centred"
    converges = True

    @property
    def clusterings(self) -> list[str]:
        return [name for name in self.type.split("+") if name in _CLUSTERINGS]

    def check(self, reader: Reader, init: Bundle | None) -> None:
        if init and self.clusterings and (name := _centres_in(init, self.type)):
            if (k := len(init[name]) // len(init["keys"])) != self.options["k"]:
                raise UserError(f"--k={self.options['k']}: the model to continue from has {k} centres; leave it unset")
            init = None  # it suits
        super().check(reader, init)
        if any(len(term) > 1 for term in reader.spec.get("terms", [])):
            raise UserError(f"FORMULA (--formula): the {self.type} learner takes plain columns, and no crosses")
        if self.options["device"] == "cuda":
            check_gpu()

    def plan(self, shards: int, rounds: int) -> Plan:
        return Plan(rounds if self.clusterings else 1, shards)

    def start(self, schema: Bundle, init: Bundle | None) -> Bundle:
        keys, origin = choose_columns(schema)
        rows, arrays = sum(schema.meta["shard_sizes"]), {"keys": keys, "origin": origin}
        due = self.clusterings if init or not self.clusterings else ["sample"]
        if "pca" in self.type:
            check_size(rows, len(keys))
            due = [*due, "pca"]
        for name in self.clusterings if init else []:
            assert init
            centres = np.zeros((self.options["k"], len(keys)))  # a column that is new has been 0 so far
            centres[:, np.searchsorted(keys, init["keys"])] = np.reshape(
                init[_centres_in(init, name)], (len(centres), -1)
            )
            arrays[f"{name}.centres"] = centres - origin
        meta = {"round": init.meta["training"]["round"] if init else 0, "rows": rows, "due": due}
        return Bundle(meta | {"clusterings": self.clusterings}, _flat(arrays))

    def _reductions(self, names: list[str], width: int) -> list[Reduction]:
        return [_REDUCTIONS[name](self.options, self.seed, width) for name in names]

    def step(self, state: Bundle, shard: Bundle, number: int) -> Bundle:
        rows, device = Rows(shard, state["keys"], np.asarray(state["origin"])), DEVICES[self.options["device"]]()
        reductions = self._reductions(state.meta["due"], rows.width)
        for reduction in reductions:
            reduction.begin(state, rows, device)
        for tile in device.tiles(rows, self.options["k"] if self.clusterings else 0):
            for reduction in reductions:
                reduction.add(tile)
        return _change({each.name: each.end() for each in reductions}, rows.width)

    def combine(self, changes: list[Bundle]) -> Bundle:
        meta = changes[0].meta
        reductions = self._reductions(meta["due"], meta["width"])
        totals = {each.name: each.combine([_part(change, each.name) for change in changes]) for each in reductions}
        return _change(totals, meta["width"])

    def advance(self, state: Bundle, total: Bundle) -> Bundle:
        arrays: Arrays = {}
        figures: Meta = {}
        due = []
        for reduction in self._reductions(state.meta["due"], total.meta["width"]):
            its_arrays, its_figures, its_due = reduction.advance(state, _part(total, reduction.name))
            arrays |= its_arrays
            figures |= its_figures
            due += its_due
        meta = {"round": state.meta["round"] + 1, "due": due, "converged": not due, "figures": figures}
        return state | Bundle(meta, _flat(arrays))

    def summary(self, state: Meta) -> dict[str, float]:
        return state["figures"]

    def shortfall(self, state: Meta) -> str | None:
        if state["due"]:
            return f"the centres of {' and '.join(state['due'])} were still moving; raise ITER (--iter) to go on"
        return None

    def export(self, state: Bundle, schema: Bundle) -> Bundle:
        origin = np.asarray(state["origin"])
        points = {name: np.reshape(state[name], (-1, len(origin))) + origin for name in _POINTS if name in state}
        options = {name: value for name, value in self.options.items() if name != DEVICE.name}
        meta = {"options": options, "training": {"round": state.meta["round"], "converged": not state.meta["due"]}}
        return Bundle(meta, state.arrays() | _flat(points))


def starting_model(centres: np.ndarray, names: list[str] | None = None) -> Bundle:
    """The `init` that starts from these [clusters, columns]. Unless the input is an array, columns need `names`."""
    keys = np.arange(centres.shape[1], dtype=np.uint64) if names is None else keys_of(names)
    order = np.argsort(keys)
    spelled = [names[column].encode() if names else b"" for column in order]
    arrays = {"keys": keys[order], "kmeans.centres": centres[:, order].astype(float)}
    arrays["names"] = np.frombuffer(b"".join(spelled), np.uint8)
    arrays["name_ends"] = np.cumsum([len(name) for name in spelled], dtype=np.uint64)
    meta = {"type": "kmeans", "options": {"k": len(centres)}, "labels": [], "training": {"round": 0}}
    return Bundle(meta, _flat(arrays))


def _centres_in(model: Bundle, preferred: str) -> str:
    """The name of an array of centres, or nothing."""
    return next((name for part in (preferred, *_CLUSTERINGS) if (name := f"{part}.centres") in model), "")


def _flat(arrays: Arrays) -> Arrays:
    return {name: array.ravel() for name, array in arrays.items()}


def _change(parts: dict[str, Arrays], width: int) -> Bundle:
    arrays = {f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()}
    return Bundle({"due": [*parts], "width": width}, _flat(arrays))


def _part(change: Bundle, part: str) -> Arrays:
    return {name.partition(".")[2]: np.asarray(change[name]) for name in change if name.startswith(f"{part}.")}
