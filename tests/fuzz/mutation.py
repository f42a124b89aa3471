"""Make new inputs out of good ones."""

COMMON_WORDS = [b"\r", b"\n", b"\r\n", b"\r\n\r\n", b" ", b"\t", b"\0", b"\xff", b":", b"9" * 30]
LONGEST = 600_000  # past both the scored prefix and what is held in memory


def mutate(chance, samples, words):
    data = chance.choice(samples)
    for _ in range(chance.choice([1, 1, 2, 4, 8, 20])):
        start = chance.randint(0, len(data))
        end = start + chance.choice([0, 0, 0, 1, 2, 10, 100])
        data = (data[:start] + _patch(chance, samples, words) + data[end:])[:LONGEST]
    return data


def _patch(chance, samples, words):
    sample = chance.choice(samples)
    start = chance.randint(0, len(sample))
    patch = chance.choice(
        [
            b"",
            chance.randbytes(chance.randint(1, 4)),
            chance.choice(COMMON_WORDS),
            chance.choice(words),
            chance.choice(words) + chance.choice(words),
            sample[start : start + chance.randint(1, 80)],
        ]
    )
    # Long runs are what reach limits, and what show a pattern that backtracks.
    return patch * chance.choices([1, 5, 1000, 30_000], [400, 30, 6, 1])[0]


def split(chance, data):
    """The same bytes in random pieces."""
    cuts = sorted(chance.randint(0, len(data)) for _ in range(chance.choice([0, 1, 3, 30])))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
