"""Seeded changes to an input, for the tests that must give the same result every time."""

# What the parsers treat specially. The fuzzer gets these too, as its dictionary.
PIECES = [bytes([byte]) for byte in b" \t\n\r:;|#'\"`\\-+.,*^~=%()[]e019a_\0\xff\xc3"]
PIECES += [
    word.encode() for word in ("\n\n", "\ufeff", "語", "😀", "-DOCSTART-", "qid:", "B-", "I-", "NA", "C(", "%x[")
]
PIECES += [b"nan", b"inf", b"1e15", b"1e99", b"1e-44", b"65536", b"4294967296", b"9" * 25, b"\t_" * 9, b"\xff" * 4]


def _mutated_once(content, rng):
    at = rng.randint(0, len(content))
    before, after = content[:at], content[at:]
    how = rng.choice(["insert", "insert", "overwrite", "overwrite", "flip", "delete", "repeat", "cut"])
    piece, length = rng.choice(PIECES), rng.choice([1, 2, 5, 30])
    if how == "insert":
        return before + piece + after
    if how == "overwrite":
        return before + piece + after[len(piece) :]
    if how == "flip" and after:
        return before + bytes([after[0] ^ 1 << rng.randrange(8)]) + after[1:]
    if how == "delete":
        return before + after[length:]
    if how == "repeat":
        return before + after[:length] * rng.choice([1, 20]) + after
    return before


def mutated(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        content = _mutated_once(content, rng)
    return content
