"""Parsing, and scoring trees as the script of the CoNLL 2018 shared task does."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import UserError
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.threads import map_in_order
from perceptron.data.keys import first_name_with
from perceptron.data.label_checks import unlabelled_warnings
from perceptron.data.shard import Shard
from perceptron.data.specs import ConlluSpec
from perceptron.evaluation.metrics import Metric
from perceptron.evaluation.scores import Confusion, Counts, Scores
from perceptron.learners.perceptron.hashed.kernels.table import entry_keys
from perceptron.learners.perceptron.hashed.predictor import TreebankPredictor
from perceptron.learners.perceptron.parser.features import encoded
from perceptron.learners.perceptron.parser.model import BEAM, ParserModel, beam_for
from perceptron.prediction.predictor import NOTHING_TO_SCORE, Detail

LAS = Metric(name="las", title="LAS", higher_is_better=True, pattern="{:.2f}", scale=100)
UAS = Metric(name="uas", title="UAS", higher_is_better=True, pattern="{:.2f}", scale=100)
_MOST_CONFUSIONS = 20
_OF_TAG = "Utag:"
_FEWEST_TAGS_TO_JUDGE, _LEAST_SHARE_OF_KNOWN_TAGS = 3, 0.1

Outcome = tuple[str, str, bool]  # the gold relation, the predicted one, and whether the head is right


class ParserPredictor(TreebankPredictor):
    model: ParserModel

    def __init__(self, model: ParserModel) -> None:
        super().__init__(model)
        assert isinstance(model.input, ConlluSpec)
        self._spec, self._features = model.input, encoded(model.features, model.input)

    def columns(self, shard: Shard) -> list[Sequence[Any]]:
        labels, size = self.model.outputs, BEAM.value_in(self.model.options)
        keys = entry_keys(self.indexed(shard))
        self._check_tags(np.asarray(keys).reshape(-1, len(self._spec.template)))
        heads, places = beam_for(shard, keys, self.table, self._features, self._spec, labels, size).parse()
        return [heads.tolist(), [labels[place] for place in places]]

    def _check_tags(self, keys: NDArray[np.uint64]) -> None:
        """Takes [words, templates]. Tags of another set would give trees that look right, and are nonsense."""
        if self._spec.template_columns < 2 or len(keys) < _FEWEST_TAGS_TO_JUDGE:
            return
        of_tags = keys[:, [template.startswith(_OF_TAG) for template in self._spec.template]]
        if np.count_nonzero(of_tags) < _LEAST_SHARE_OF_KNOWN_TAGS * of_tags.size:
            known = (first_name_with(_OF_TAG, self.model) or "").removeprefix(_OF_TAG)
            raise UserError(
                f"the parser knows hardly any of these words' tags; it needs those that it learned, such as {known}"
            )

    def _outcomes(self, block: Any) -> Counter[Outcome | None]:
        """A word without a gold head has None."""
        shard = self.shard_of(block)
        words = zip(shard.labels, shard.heads or [], *self.columns(shard), strict=True)
        return Counter(
            None if gold == MISSING else (_universal(shard.label_names[gold]), _universal(label), head == gold_head)
            for gold, gold_head, head, label in words
        )

    def evaluate(self, blocks: Iterable[Any], name: str, detail: Detail) -> Scores:
        counted: Counter[Outcome | None] = sum(map_in_order(self._outcomes, blocks), Counter())
        outcomes, unlabelled = {outcome: count for outcome, count in counted.items() if outcome}, counted[None]
        if not (total := sum(outcomes.values())):
            raise UserError(f"{name}: {NOTHING_TO_SCORE}")
        gold, predicted, correct, confused = Counter[str](), Counter[str](), Counter[str](), Counter[tuple[str, str]]()
        for (right, given, has_right_head), count in outcomes.items():
            gold[right] += count
            predicted[given] += count
            correct[right] += count * (has_right_head and right == given)
            confused[right, given] += count * (has_right_head and right != given)
        attached = sum(count for (_, _, has_right_head), count in outcomes.items() if has_right_head)
        return Scores(
            example_count=total,
            figures=[LAS.of(correct.total() / total), UAS.of(attached / total)],
            by_label={
                label: Counts(gold=gold[label], predicted=predicted[label], correct=correct[label])
                for label in sorted(gold | predicted)
            },
            confusions=[
                Confusion(gold=right, predicted=given, count=count)
                for (right, given), count in (+confused).most_common(_MOST_CONFUSIONS)
            ],
            own_constant=LAS.of(0),
            unlabelled=unlabelled,
            warnings=unlabelled_warnings(unlabelled, self._spec, name),
        )


def _universal(relation: str) -> str:
    """Without its subtype, as in `nmod:poss`."""
    return relation.partition(":")[0]
