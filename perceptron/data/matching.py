"""Refusing a lexicon or a cross that makes no feature in all the training data.

Each shard lists those that did make one: a cross by its two letters, and a lexicon as `lexicon 1`.
"""

from collections.abc import Collection

from perceptron.core.errors import UserError
from perceptron.data.specs import InputSpec, TemplateSpec, VwSpec


def lexicon_name(number: int) -> str:
    return f"lexicon {number}"


def check_matched(spec: InputSpec, by_shard: list[list[str] | None]) -> None:
    """None stands for a shard that is trained alone, but is only a part of the data."""
    if None not in by_shard and (fault := unmatched_setting(spec, {name for each in by_shard for name in each or []})):
        raise UserError(fault)


def unmatched_setting(spec: InputSpec, matched: Collection[str]) -> str | None:
    """The message for the first setting that has had no effect, if there is one."""
    for cross in (isinstance(spec, VwSpec) and spec.crosses) or []:
        if cross not in matched:
            return (
                f"--cross {cross} crosses nothing: no row has features in namespaces that start with both of its "
                "letters; for |user and |ad, write --cross ua"
            )
    for number, _ in enumerate((isinstance(spec, TemplateSpec) and spec.lexicons) or [], 1):
        if lexicon_name(number) not in matched:
            return (
                f"LEXICON (--lexicon): file {number} matches no token of the training data; each line must be a "
                "phrase, a tab and its value, without quotes, as in New York<TAB>LOC; or a word and its vector"
            )
    return None
