"""What the estimators share: settings in scikit-learn's words, threads, and the model file."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from perceptron.core import store
from perceptron.core.errors import BadRecord
from perceptron.core.files import check_output
from perceptron.core.options import ITER, MIN_COUNT, MIX, SEED, SHARD, Option
from perceptron.core.store import Bundle
from perceptron.data.formats.reader import Reader
from perceptron.data.formats.splitting import shards_of
from perceptron.learning.learner import Learner
from perceptron.learning.model_files import model_for
from perceptron.learning.training import Map, new_learner, train
from perceptron.registry import learner_class


class Estimator(BaseEstimator):
    """A subclass names its learner in `_type`, and which parameter gives each of that learner's flags in `_flags`."""

    _type: str
    _flags: dict[str, str]
    _bundle: Bundle
    n_shards: int
    n_jobs: int | None
    random_state: Any

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file that the tools, `make INIT=` and `perceptron.load` read."""
        check_is_fitted(self)
        check_output(os.fspath(path), [])
        store.save(os.fspath(path), self._bundle, durable=True)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_bundle")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @classmethod
    def _holding(cls, bundle: Bundle) -> Self:
        options = bundle.meta["options"]
        estimator = cls(**{name: options[flag] for flag, name in cls._flags.items() if flag in options})
        estimator._bundle = bundle
        estimator._describe()
        return estimator

    def _describe(self) -> None:
        """Sets the fitted attributes that follow from the model alone."""

    @property
    def _model(self) -> Any:
        check_is_fitted(self)
        return model_for(self._bundle)

    def _setting(self, option: Option, name: str) -> Any:
        return option.value(getattr(self, name, None), name)

    def _learner(self) -> Learner:
        declared = {option.name: option for option in learner_class(self._type).declared}
        options = {flag: self._setting(declared[flag], name) for flag, name in self._flags.items() if flag in declared}
        if isinstance(self.random_state, Integral):
            seed = self._setting(SEED, "random_state")
        else:
            seed = int(check_random_state(self.random_state).randint(2**31))
        return new_learner(self._type, options, seed, self._setting(MIX, "mix"), None)

    def _dealt(self, count: int, learner: Learner) -> list[NDArray[np.intp]]:
        """The numbers of each shard's records, as the split of a file would deal them."""
        shards = self._setting(SHARD, "n_shards")
        chosen = np.asarray(shards_of(count, 0, shards, learner.seed))
        return np.split(np.argsort(chosen, kind="stable"), np.cumsum(np.bincount(chosen, minlength=shards))[:-1])

    @contextmanager
    def _threads(self) -> Iterator[Map]:
        """A `map` on joblib's threads."""
        with Parallel(self.n_jobs, require="sharedmem") as parallel:

            def each(function: Callable[..., Any], items: Iterable[Any]) -> Iterable[Any]:
                return parallel(map(delayed(function), items))

            try:
                yield each
            except BadRecord as bad:
                raise ValueError(str(bad)) from None

    def _train(
        self, learner: Learner, reader: Reader, shards: list[Bundle], each: Map, init: Bundle | None = None
    ) -> None:
        def note_round(number: int, state: Bundle) -> None:
            self.n_iter_ = number

        rounds, min_count = self._setting(ITER, "n_iter"), self._setting(MIN_COUNT, "min_count")
        threads = effective_n_jobs(self.n_jobs)
        self._bundle = train(learner, reader, shards, rounds, min_count, init, note_round, each, threads)
        self._describe()
