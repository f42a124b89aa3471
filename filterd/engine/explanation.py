"""A score, taken apart into what each feature added to it."""

from dataclasses import dataclass

import numpy as np

from filterd.bayes.counts import UNIT, Model
from filterd.engine.recipe import Recipe
from filterd.store.reporters import UserModel
from filterd.verdict import Verdict


@dataclass(frozen=True, slots=True)
class Evidence:
    family: str
    text: str
    site: float  # the log-odds that each model adds
    user: float
    site_counts: tuple[float, float]  # ham and spam, in lessons of full weight
    user_counts: tuple[float, float]

    @property
    def log_odds(self) -> float:
        return self.site + self.user

    def as_json(self) -> dict[str, object]:
        def share(log_odds: float, counts: tuple[float, float]) -> dict[str, float]:
            return {"log_odds": log_odds, "ham": counts[0], "spam": counts[1]}

        return {
            "family": self.family,
            "text": self.text,
            "log_odds": self.log_odds,
            "site": share(self.site, self.site_counts),
            "user": share(self.user, self.user_counts),
        }


@dataclass(frozen=True, slots=True)
class Explanation:
    """The base and the evidence add up to the verdict's log-odds. The strongest comes first."""

    verdict: Verdict
    base: float
    evidence: list[Evidence]

    def as_json(self, limit: int) -> dict[str, object]:
        return {
            **self.verdict.as_json(),
            "base": self.base,
            "evidence": [evidence.as_json() for evidence in self.evidence[:limit]],
            "rest": sum(evidence.log_odds for evidence in self.evidence[limit:]),
        }


def explain(recipe: Recipe, message: bytes, site: Model, user: UserModel) -> Explanation:
    features, tokens = recipe.features(message), recipe.describe(message)
    shares = recipe.classifier.explain(features, site, user.counts)
    distinct, rows = np.unique(features, return_inverse=True)  # a textbook model may repeat one
    columns = (
        distinct,
        np.bincount(rows, shares.site),
        np.bincount(rows, shares.user),
        site.lookup(distinct) / UNIT,
        user.counts.lookup(distinct) / UNIT,
    )
    evidence = [
        Evidence(tokens[key].family, tokens[key].text, by_site, by_user, (*in_site,), (*in_user,))
        for key, by_site, by_user, in_site, in_user in zip(
            *(column.tolist() for column in columns), strict=True
        )
        if by_site or by_user
    ]
    evidence.sort(key=lambda one: -abs(one.log_odds))
    return Explanation(recipe.verdicts(features, site, [user])[0], shares.base, evidence)
