"""An estimator with the parameters and the attributes of sklearn-crfsuite's."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from math import ceil
from typing import Any, Self

from perceptron.core.options import ITER, Option, one_of, real
from perceptron.data.specs import CrfsuiteSpec
from perceptron.estimators.crfsuite_tagger import CrfsuiteTagger
from perceptron.estimators.sentences import SentenceEstimator, scores_of, sentences_to_fit
from perceptron.evaluation.display import figure_line
from perceptron.evaluation.metrics import ACCURACY
from perceptron.learners.exact.lbfgs import MAX_ITER, TOL
from perceptron.learning.learner import AnyLearner, State
from perceptron.linear.flags import L1, L2, PAIRS, cost_of
from perceptron.linear.model import LinearModel
from perceptron.models.files import open_trained_model
from perceptron.models.model import Model
from perceptron.prediction.predictor import ModelPredictor
from perceptron.sequence.model import BIO
from perceptron.sequence.tagger import Tagger
from perceptron.serving.sentences import checked_labels

# For each of CRFsuite's algorithms, the nearest TYPE.
_TYPES = {"lbfgs": "lbfgs", "l2sgd": "crf", "ap": "mp", "pa": "mp", "arow": "mp"}
_ALGORITHM = Option("algorithm", "lbfgs", one_of(*_TYPES), "")
_C2 = Option("c2", 1.0, real(0), "")
_MIN_FREQ = Option("min_freq", 0.0, real(0, 2**24), "")
_WHAT_IS_USED = {"crf": "a CRF trained by mixing (TYPE=crf)", "mp": "the averaged perceptron with mixing (TYPE=mp)"}
_FOR_OTHER_TRAINERS = ("pa_type", "c", "error_sensitive", "averaging", "variance", "gamma", "trainer_cls")


@dataclass(eq=False, repr=False)
class CRF(SentenceEstimator):
    """A conditional random field. A token is a dict of features, or a list of their names.

    The parameters that only steer CRFsuite's search for the same optimum, such as `linesearch`, are not needed here.
    """

    _parameters = {L1: "c1", L2: "c2", PAIRS: "all_possible_states", TOL: "delta", MAX_ITER: "max_iterations"}
    _parameters |= {BIO: "bio"}
    _model: LinearModel = field(init=False)
    _crfsuite_tagger: CrfsuiteTagger | None = field(init=False, default=None)

    algorithm: str | None = None
    min_freq: float | None = None
    all_possible_states: bool | None = None
    all_possible_transitions: bool | None = None
    c1: float | None = None
    c2: float | None = None
    max_iterations: int | None = None
    num_memories: int | None = None
    epsilon: float | None = None
    period: int | None = None
    delta: float | None = None
    linesearch: str | None = None
    max_linesearch: int | None = None
    calibration_eta: float | None = None
    calibration_rate: float | None = None
    calibration_samples: int | None = None
    calibration_candidates: int | None = None
    calibration_max_trials: int | None = None
    pa_type: int | None = None
    c: float | None = None
    error_sensitive: bool | None = None
    averaging: bool | None = None
    variance: float | None = None
    gamma: float | None = None
    verbose: bool = False
    model_filename: str | None = None
    keep_tempfiles: bool = False
    trainer_cls: Any = None
    _: KW_ONLY
    bio: bool | None = False
    n_shards: int = 10
    n_jobs: int | None = -1
    random_state: Any = 0

    @property
    def _type(self) -> str:  # type: ignore[override]
        return _TYPES[self._setting(_ALGORITHM, "algorithm")]

    @property
    def _warns_of_state(self) -> bool:  # type: ignore[override]
        return self.max_iterations is None  # to stop at a limit of one's own is usual here

    def fit(self, X: Iterable[Any], y: Iterable[Any], X_dev: Any = None, y_dev: Any = None) -> Self:
        """With a dev set, it keeps the round that scores best on it."""
        self._refuse_unused_parameters()
        if self._type != "lbfgs":
            warnings.warn(f"for algorithm={self.algorithm!r}, this uses {_WHAT_IS_USED[self._type]}", stacklevel=2)
        spec = self._loaded_templates() or CrfsuiteSpec(format="crfsuite", supervised=True)
        self._fit(spec, sentences_to_fit(X), y, X_dev, y_dev, init=None)
        if self.model_filename:
            self.save(self.model_filename)
        return self

    def _refuse_unused_parameters(self) -> None:
        self._refuse_if_set(_FOR_OTHER_TRAINERS, "it is for a trainer of CRFsuite's that is not offered")
        if not self.all_possible_transitions:
            self._refuse_if_set(["all_possible_transitions"], "every transition has a weight here")
        if self._type != "lbfgs":
            self._refuse_if_set(["delta", "c1"] if self.c1 else ["delta"], "it needs algorithm='lbfgs'")
        if self._type == "mp" and self.c2:
            self._refuse_if_set(["c2"], "the perceptron has no penalty; use algorithm='lbfgs'")
        if self._type == "mp" and not self.all_possible_states:
            self._refuse_if_set(["all_possible_states"], "the perceptron may give any pair a weight")

    def predict_single(self, xseq: Iterable[Any]) -> list[str]:
        return self.predict([xseq])[0]

    def predict_marginals_single(self, xseq: Iterable[Any]) -> list[dict[str, float]]:
        return self.predict_marginals([xseq])[0]

    def score(self, X: Iterable[Any], y: Iterable[Any]) -> float:
        """The share of tokens that are right."""
        predicted = self.predict(X)
        return scores_of(checked_labels(y, predicted), predicted).value_of(ACCURACY) or 0.0

    @property
    def tagger_(self) -> CrfsuiteTagger | None:
        """This and the attributes below are None until there is a model."""
        if not (self.__sklearn_is_fitted__() or (self.model_filename and os.path.exists(self.model_filename))):
            return None
        if self._crfsuite_tagger is None:
            assert isinstance(tagger := self._predictor(), Tagger)
            self._crfsuite_tagger = CrfsuiteTagger(tagger)
        return self._crfsuite_tagger

    @property
    def classes_(self) -> list[str] | None:  # type: ignore[override]
        return self.tagger_.labels() if self.tagger_ else None

    @property
    def state_features_(self) -> dict[tuple[str, str], float] | None:
        """The weights, by feature and label."""
        return self.tagger_.info().state_features if self.tagger_ else None

    @property
    def transition_features_(self) -> dict[tuple[str, str], float] | None:
        """The weights, by the label before and the label after."""
        return self.tagger_.info().transitions if self.tagger_ else None

    @property
    def attributes_(self) -> list[str] | None:
        return list(self.tagger_.info().attributes) if self.tagger_ else None

    @property
    def num_attributes_(self) -> int | None:
        return len(self.tagger_.info().attributes) if self.tagger_ else None

    @property
    def size_(self) -> int | None:
        """The size of the model's file, in bytes."""
        return int(self.tagger_.info().header["size"]) if self.tagger_ else None

    def _set_attributes(self) -> None:
        self._crfsuite_tagger = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_crfsuite_tagger": None}

    def _predictor(self) -> ModelPredictor:
        if not hasattr(self, "_model") and self.model_filename:
            model = open_trained_model(os.fspath(self.model_filename), None)
            if not (isinstance(model, LinearModel) and model.input.has_sequences):
                raise ValueError(f"{self.model_filename} is not a tagger")
            self._model = model
            self._set_attributes()
        return super()._predictor()

    def _flag_value(self, flag: Option[Any]) -> Any:
        if flag is L2:
            return 2 * self._setting(_C2, "c2")
        if flag is PAIRS:
            return "all" if self.all_possible_states else None
        return super()._flag_value(flag)

    def _chosen_rounds(self) -> int | None:
        return None if self._type == "lbfgs" else self._setting(ITER, "max_iterations")

    def _min_count(self) -> int:
        return max(1, ceil(self._setting(_MIN_FREQ, "min_freq")))

    def _after_round(self, learner: AnyLearner, state: State) -> None:
        if self.verbose:
            print(f"round {state.round}  {figure_line(learner.summary(state))}")

    @classmethod
    def _fitted_as(cls, model: Model) -> Self:
        assert isinstance(model, LinearModel)
        crf = cls(
            algorithm="l2sgd" if model.type == "crf" else "lbfgs",
            all_possible_states=PAIRS.value_in(model.options) == "all",
            bio=BIO.value_in(model.options),
            c1=L1.value_in(model.options) / cost_of(model.options),
            c2=L2.value_in(model.options) / cost_of(model.options) / 2,
        )
        return crf._holding(model)
