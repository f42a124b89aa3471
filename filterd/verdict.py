"""The words that every part of filterd uses for what a message is."""

import math
from dataclasses import dataclass
from enum import StrEnum

# The name of the model that everyone shares. No address is empty, so no user can take it.
SITE = ""


class Label(StrEnum):
    """What a person says that a message is."""

    HAM = "ham"
    SPAM = "spam"


class Result(StrEnum):
    """What filterd says that a message is."""

    HAM = "ham"
    UNSURE = "unsure"
    SPAM = "spam"
    UNSCORED = "unscored"


class Reason(StrEnum):
    """Why a message is unscored. It reaches the header, the log and the metrics."""

    STORE = "store-unavailable"
    DAMAGED = "model-damaged"
    DEADLINE = "deadline"
    ERROR = "internal-error"


class Source(StrEnum):
    """The way in which a report arrived."""

    CLI = "cli"
    HTTP = "http"
    IMAP = "imap"
    SPAMD = "spamd"
    IMPORT = "import"  # inferred from a folder, so it never overrules the others


@dataclass(frozen=True, slots=True)
class Verdict:
    result: Result
    log_odds: float = 0.0
    spam_above: float = 0.0  # the log-odds that this recipient's spam has to exceed
    personal: bool = False  # the recipient's own model took part
    vouched: bool = False  # ham, and the recipient's own reports say so
    reason: Reason | None = None

    @property
    def probability(self) -> float:
        return probability_of(self.log_odds)

    @property
    def model(self) -> str:
        return "user" if self.personal else "site"

    def as_json(self) -> dict[str, str | float]:
        return {
            "verdict": self.result,
            "probability": self.probability,
            "log_odds": self.log_odds,
            "model": self.model,
        }


def probability_of(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)  # unlike exp, tanh cannot overflow


def log_odds_of(probability: float) -> float:
    return math.log(probability / (1 - probability))
