"""Generated treebanks."""

import random

NOUNS, VERBS = ["dog", "cat", "bird", "Köpek", "tree", "ship", "lamp"], ["walk", "talk", "jump", "look", "paint"]


def conllu(*sentences):
    """A sentence is a list of (form, lemma, upos, feats, head, deprel)."""
    return "".join(
        f"# sent_id = {number}\n# text = {' '.join(word[0] for word in words)}\n"
        + "".join(
            f"{at}\t{form}\t{lemma}\t{upos}\t_\t{feats}\t{head}\t{deprel}\t_\t_\n"
            for at, (form, lemma, upos, feats, head, deprel) in enumerate(words, 1)
        )
        + "\n"
        for number, words in enumerate(sentences, 1)
    )


def clause(rng, nouns=NOUNS, verbs=VERBS):
    """Such as `the dogs walked a cat .` Any `that` after the verb belongs to the subject, so its arc crosses."""

    def noun_phrase(first, head, relation):
        noun, is_plural = rng.choice(nouns), rng.random() < 0.5
        feats = f"Number={'Plur' if is_plural else 'Sing'}"
        return [
            ("the", "the", "DET", "_", first + 1, "det"),
            (noun + "s" * is_plural, noun, "NOUN", feats, head, relation),
        ]

    verb, is_past = rng.choice(verbs), rng.random() < 0.5
    words = noun_phrase(1, 3, "nsubj")
    words += [(verb + ("ed" if is_past else "s"), verb, "VERB", f"Tense={'Past' if is_past else 'Pres'}", 0, "root")]
    if rng.random() < 0.3:
        words += [("that", "that", "PRON", "_", 2, "acl:relcl")]
    if rng.random() < 0.5:
        words += noun_phrase(len(words) + 1, 3, "obj")
    return [*words, (".", ".", "PUNCT", "_", 3, "punct")]


def treebank_text(sentences, seed=0, **vocabulary):
    rng = random.Random(seed)
    return conllu(*(clause(rng, **vocabulary) for _ in range(sentences)))


def random_heads(rng, length):
    """Any tree may come out."""
    order, heads = rng.sample(range(1, length + 1), length), [0] * length
    for place, word in enumerate(order[1:], 1):
        heads[word - 1] = rng.choice(order[:place])
    return heads


def columns_of(text, *places):
    """For each sentence, those cells of each word."""
    sentences = ([line.split("\t") for line in each.split("\n")] for each in text.strip().split("\n\n"))
    return [[tuple(cells[at] for at in places) for cells in lines if cells[0].isdecimal()] for lines in sentences]
