"""A lesson: what one reporter said of one message, and what that adds to each model."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from filterd.bayes.classifier import Weights
from filterd.bayes.counts import HAM, SPAM, UNIT, Counts, Features
from filterd.verdict import Label, Source

COLUMN = {Label.HAM: HAM, Label.SPAM: SPAM}


class Lesson(Struct, frozen=True, array_like=True):
    digest: bytes
    label: Label
    weights: Weights | None  # None until its batch ends; it counts for nothing meanwhile
    log_odds_before: float
    source: Source
    time: float

    def as_json(self) -> dict[str, object]:
        weights = self.weights and {
            model: [weight / UNIT for weight in parts]
            for model, parts in self.weights._asdict().items()
        }
        return {
            "digest": self.digest.hex(),
            "label": self.label,
            "weights": weights,
            "log_odds_before": self.log_odds_before,
            "source": self.source,
            "time": self.time,
        }


class Taught(NamedTuple):
    lesson: Lesson
    features: Features


def counts_of(
    lessons: Iterable[Taught], model: Literal["user", "site"], less: Iterable[Taught] = ()
) -> Counts:
    """What the lessons, less some others, add to the reporter's own model or to the site's."""
    return Counts.sum([*_each(lessons, model), *(-counts for counts in _each(less, model))])


def _each(lessons: Iterable[Taught], model: str) -> Iterator[Counts]:
    return (
        Counts.of_lesson(features, COLUMN[lesson.label], getattr(lesson.weights, model))
        for lesson, features in lessons
        if lesson.weights
    )
