"""Tokens that stand for several words, as French `du` does for `de le`. CoNLL-U calls them multiword tokens."""

from collections.abc import Iterator

from perceptron.data.formats.tokens.known_words import WordFeatures
from perceptron.data.formats.treebank.sentences import NO_VALUE, Sentence
from perceptron.data.schema import Schema
from perceptron.data.specs import ConlluSpec
from perceptron.data.unicode import lowered, standard_word

Contractions = dict[str, list[str]]  # the words of each token, all in lower case


def contractions_in(sentence: Sentence, names: list[str]) -> Iterator[str]:
    """Each is the token and its words, between tabs."""
    if "id" not in names or "form" not in names:
        return
    number, form = names.index("id"), names.index("form")
    for cells in sentence.lines:
        if len(cells) > 1 and "-" in cells[number]:
            first, last = map(float, cells[number].split("-"))  # which takes any number of digits
            if 0 < first < last <= len(sentence.words):
                forms = [cells[form], *(word[form] for word in sentence.words[int(first) - 1 : int(last)])]
                if all(forms) and NO_VALUE not in forms:
                    yield lowered("\t".join(forms))


def learned_contractions(schema: Schema) -> Contractions:
    """A token gets its commonest words, unless it is more often a word itself. Those of a starting model stay."""
    assert isinstance(spec := schema.input, ConlluSpec)
    found, features = dict(spec.contractions or {}), WordFeatures(spec, schema.keys)
    for joined, count in sorted((schema.contraction_counts or {}).items(), key=lambda item: (-item[1], item[0])):
        token, *words = joined.split("\t")
        row = features.row_of(token)
        if row is None or count > schema.counts[row]:
            found.setdefault(token, words)
    return found


def words_of(token: str, contractions: Contractions) -> list[str]:
    """There are none unless it is a contraction. They get its capitals."""
    if not (words := contractions.get(lowered(standard_word(token)))):
        return []
    if len(token) > 1 and token.isupper():
        return [word.upper() for word in words]
    return [words[0].capitalize(), *words[1:]] if token[0].isupper() else words
