"""Exact L2-regularised logistic regression, by trust-region Newton. A round is one Newton iteration."""

from __future__ import annotations

from math import log, sqrt

from perceptron.core.options import Option, real, whole
from perceptron.core.store import Bundle
from perceptron.learning.learner import Learner, Plan
from perceptron.linear.common import BIAS, CLASS_WEIGHT, class_weights, exported_cells, starting_cells
from perceptron.linear.kernels.logistic import dense_column, sparse_columns
from perceptron.linear.logistic import C

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from perceptron.core.ranks import Ranks
    from perceptron.core.store import Meta

TOL = Option("tol", 0.001, real(0, 1, above=True), "the tolerance at which to stop, as LIBLINEAR's -e")
MAX_ITER = Option("max_iter", 1000, whole(1, 9999), "Newton iterations at most")
PRIOR = Option("prior", None, str, "a model to penalise the distance from, instead of from zero")


class Tron(Learner):
    """The driver imports this module too, so NumPy waits until it is needed."""

    declared = (C, BIAS, CLASS_WEIGHT, TOL, MAX_ITER, PRIOR)
    continues = ("tron", "logistic")
    converges = True

    def plan(self, shards: int, rounds: int) -> Plan:
        return Plan(self.options["max_iter"], jobs=1, solves=True)

    def start(self, schema: Bundle, init: Bundle | None) -> Bundle:
        import numpy as np

        costs = [self.options["c"] * weight for weight in class_weights(self.options["class_weight"], schema.meta)]
        sparse = starting_cells(schema, init, ("weight",))
        arrays: Meta = {
            name: np.array(dense_column(sparse["cells"], sparse[name], len(schema["keys"]), len(costs)), float)
            for name in ("weight", "prior")
            if name in sparse
        }
        counts = schema.meta["label_counts"]
        # As in LIBLINEAR, a rare label tightens the tolerance.
        tolerance = self.options["tol"] * max(min(counts), 1) / max(sum(counts), 1)
        meta = {"round": init.meta["training"]["round"] if init else 0, "costs": costs, "tolerance": tolerance}
        return Bundle(meta | {"radius": None, "first_gradient": None}, arrays)

    def solve(self, state: Bundle, shards: list[Bundle], ranks: Ranks) -> Iterator[Bundle]:
        import numpy as np

        from perceptron.linear.kernels.newton import dot
        from perceptron.linear.objective import PenalisedLoss
        from perceptron.optimize.trust_region import minimise

        meta, weights = dict(state.meta), np.asarray(state["weight"])
        prior = np.asarray(state["prior"]) if "prior" in state else np.zeros_like(weights)
        objective = PenalisedLoss(shards, ranks, meta["costs"], self.options["bias"], prior)
        if meta["first_gradient"] is None:
            _, gradient = objective.move_to(prior)  # so that the place to stop does not depend on INIT
            meta["first_gradient"] = sqrt(dot(gradient, gradient))
        for at in minimise(objective, weights, meta["radius"], meta["tolerance"] * meta["first_gradient"]):
            meta |= {"round": meta["round"] + 1, "radius": at.radius, "converged": at.converged}
            meta |= {"objective": at.value, "gradient_norm": at.gradient_norm, "cg_steps": at.cg_steps}
            yield state | Bundle(meta, {"weight": at.point})

    def summary(self, state: Meta) -> dict[str, float]:
        return {name: state[name] for name in ("objective", "gradient_norm", "cg_steps")}

    def share_done(self, state: Meta) -> float:
        if state["converged"]:
            return 1
        first, now = state["first_gradient"], state["gradient_norm"]
        return log(now / first, state["tolerance"]) if now < first else 0

    def shortfall(self, state: Meta) -> str | None:
        if state["converged"]:
            return None
        return f"stopped at --max-iter={self.options['max_iter']}, short of the optimum; raise it, or --tol"

    def export(self, state: Bundle, schema: Bundle) -> Bundle:
        import numpy as np

        weights = np.asarray(state["weight"]).astype(np.float32)
        arrays = sparse_columns({"weight": weights}, len(schema.meta["labels"]))
        training = {"round": state.meta["round"], "problem": None, "objective": state.meta.get("objective")}
        return exported_cells(schema, training, arrays) | Bundle({"options": self.options | {"prior": None}})
