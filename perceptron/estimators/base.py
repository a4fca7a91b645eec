"""What the estimators share: settings in scikit-learn's words, threads, and the model file."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from inspect import signature
from numbers import Integral
from typing import Any, Self, TypeVar

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from perceptron.core.errors import BadRecord, warn
from perceptron.core.files import check_output
from perceptron.core.options import ITER, MIN_COUNT, MIX, SEED, SHARD, Option, OptionValues
from perceptron.core.threads import Map
from perceptron.data.formats.splitting import shards_of
from perceptron.data.schema import Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec, TableSpec
from perceptron.evaluation.scores import Scores
from perceptron.executors.memory.prepared import InMemory
from perceptron.executors.memory.training import threads
from perceptron.learning.learner import AnyLearner, State, new_learner
from perceptron.models.files import save_model
from perceptron.models.model import Model
from perceptron.prediction.predictor import ModelPredictor, shared_predictor
from perceptron.registry import learner_class
from perceptron.serving.rows import is_frame

Value = TypeVar("Value")


class Estimator(BaseEstimator):
    _type: str  # the TYPE that it trains
    _parameters: dict[Option[Any], str]  # for each of the learner's flags that it offers, the parameter that gives it
    _takes_sequences = False
    _warns_of_state = True  # such as that a limit on the iterations was reached

    _flags_kept: tuple[Option[Any], ...] = ()  # those that no parameter gives, and that a loaded model passes on

    _model: Model  # once it is fitted
    # From `load`: the model's settings that no parameter holds, such as its formula. Every later fit has them too.
    _loaded_input: InputSpec | None = None
    _loaded_options: OptionValues = {}
    _own_table: TableSpec | None = None  # what the parameter `formula` came to, in the latest fit
    n_shards: int
    n_jobs: int | None
    random_state: Any

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file that the tools, `make INIT=` and `perceptron.load` read."""
        check_is_fitted(self)
        check_output(os.fspath(path), [])
        save_model(os.fspath(path), self._model)

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()
        if self._loaded_input:
            clone._loaded_input, clone._loaded_options = self._loaded_input, self._loaded_options
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @classmethod
    def _suits(cls, spec: InputSpec) -> bool:
        """Whether it is the estimator for a model of its type that has this input."""
        return cls._takes_sequences == spec.has_sequences and not spec.quantity

    @classmethod
    def _fitted_as(cls, model: Model) -> Self:
        known = {name: flag for flag, name in cls._parameters.items() if flag.name in model.options}
        estimator = cls(**{name: flag.value_in(model.options) for name, flag in known.items()})
        return estimator._holding(model)

    def _holding(self, model: Model) -> Self:
        self._model, self._loaded_input = model, model.input
        self._loaded_options = {flag.name: flag.value_in(model.options) for flag in self._flags_kept}
        self._set_attributes()
        return self

    @property
    def _table(self) -> TableSpec | None:
        """The description of the table to fit, if a formula gives one: the estimator's own, or a loaded model's."""
        spec = self._own_table or self._loaded_input
        return spec if isinstance(spec, TableSpec) and spec.formula else None

    def _loaded_weights(self, X: Any) -> NDArray[np.float64] | None:
        """The column that weighed the rows of a loaded model, if X has it."""
        column = self._table.weight if self._table else None
        is_there = column and column in (getattr(X, "column_names", None) or X.columns)
        return np.asarray(X[column], float) if is_there else None

    def _refuse_formula_without_frame(self, X: Any) -> None:
        if self._table and not is_frame(X):
            raise ValueError(f"the model's formula, {self._table.formula!r}, needs X to be a data frame")

    def _set_attributes(self) -> None:
        """Sets the fitted attributes that follow from the model alone."""

    def _predictor(self) -> ModelPredictor:
        if not self.__sklearn_is_fitted__():  # the whole check takes longer than a prediction
            check_is_fitted(self)
        return shared_predictor(self._model)

    def _setting(self, option: Option[Value], parameter: str) -> Value:
        """The checked value of a parameter; the option's default if this estimator lacks it."""
        return option.parse(getattr(self, parameter, None), spelled=parameter)

    def _flag_value(self, flag: Option[Any]) -> Any:
        """A subclass translates here the values that only scikit-learn has."""
        return self._setting(flag, self._parameters[flag])

    def _gives(self, flag: Option[Any]) -> bool:
        """Whether its parameter counts as a flag that the user gave."""
        return True

    def _refuse_if_set(self, parameters: Iterable[str], cause: str) -> None:
        """Refuses parameters that would have no effect."""
        defaults = signature(type(self)).parameters
        for name in parameters:
            if name in defaults and (value := getattr(self, name)) not in (None, defaults[name].default):
                raise ValueError(f"{name}={value!r} would have no effect: {cause}")

    def _learner(self, init: Model | None = None) -> AnyLearner:
        flags = [flag for flag in learner_class(self._type).flags if flag in self._parameters]
        options = {flag.name: self._flag_value(flag) for flag in flags if self._gives(flag)}
        if isinstance(self.random_state, Integral):
            seed = self._setting(SEED, "random_state")
        else:
            seed = int(check_random_state(self.random_state).randint(2**31))
        kept = {name: value for name, value in self._loaded_options.items() if value}
        given = kept | options | self._fixed_options()
        return new_learner(self._type, given, seed, self._setting(MIX, "mix"), init, self._chosen_rounds())

    def _fixed_options(self) -> OptionValues:
        """Flags that follow from something other than their own parameters."""
        return {}

    def _records_of_shards(self, record_count: int, learner: AnyLearner) -> list[NDArray[np.intp]]:
        """The numbers of each shard's records, as the split of a file would assign them."""
        shard_count = self._setting(SHARD, "n_shards")
        chosen = np.asarray(shards_of(record_count, 0, shard_count, learner.settings.seed))
        shard_ends = np.cumsum(np.bincount(chosen, minlength=shard_count))
        return np.split(np.argsort(chosen, kind="stable"), shard_ends[:-1])

    @contextmanager
    def _threads(self) -> Iterator[Map]:
        """Gives a `map` on n_jobs threads. joblib's own would wait 10 ms for each batch of results."""
        with threads(effective_n_jobs(self.n_jobs)) as parallel_map:
            try:
                yield parallel_map
            except BadRecord as bad:
                raise ValueError(str(bad)) from None

    def _train(
        self,
        learner: AnyLearner,
        spec: InputSpec,
        shards: list[Shard],
        parallel_map: Map,
        init: Model | None = None,
        judge: Callable[[Model, Totals], Scores] | None = None,
    ) -> None:
        on_round = partial(self._after_round, learner)
        training = InMemory(
            learner, spec, shards, self._chosen_rounds(), self._min_count(), init, parallel_map, judge, on_round
        )
        training.ranks.threads = effective_n_jobs(self.n_jobs)
        self._model, self.n_iter_ = training.train(), len(training.rounds())
        if self._warns_of_state and (warning := training.rounds().warning()):
            warn(warning)
        self._set_attributes()

    def _chosen_rounds(self) -> int | None:
        """Only an n_iter that is not the default binds a solver."""
        rounds = self._setting(ITER, "n_iter")
        return None if rounds == ITER.default else rounds

    def _min_count(self) -> int:
        return self._setting(MIN_COUNT, "min_count")

    def _after_round(self, learner: AnyLearner, state: State) -> None:
        """A subclass may report on training here."""
