"""What the engine asks of a kind of naive Bayes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from filterd.bayes.counts import Features, Model, Site
from filterd.verdict import Label


class Score(NamedTuple):
    log_odds: float
    own: float  # how much of the log-odds comes from the user's own reports
    caution: float  # what to add to the spam threshold because the models know little


class Weights(NamedTuple):
    """What a lesson counts for in each part of each model, in 1/UNIT of a lesson."""

    user: tuple[int, ...]
    site: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Shares:
    """A score taken apart: base + site.sum() + user.sum() is its log-odds."""

    base: float
    site: NDArray[np.float64]  # one for each feature
    user: NDArray[np.float64]


class Classifier(Protocol):
    """A user with no lessons has an empty model. Nothing here changes a model."""

    def new_site(self) -> Site:
        """An empty site model, in the shape that this classifier reads best."""

    def score(self, features: Features, site: Model, users: Sequence[Model]) -> list[Score]:
        """One score for each user."""

    def explain(self, features: Features, site: Model, user: Model) -> Shares: ...

    def weigh(self, features: Features, label: Label, site: Model, user: Model | None) -> Weights:
        """Weigh a lesson that is in neither model. The site's own lessons have no user.

        The models may know only these features, and `weigh` runs once a lesson in a refit.
        """
