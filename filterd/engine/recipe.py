"""The features, the classifier and the thresholds that the settings choose."""

from collections.abc import Sequence

from filterd.bayes.classifier import Classifier, Score
from filterd.bayes.counts import Features, Model, no_features
from filterd.bayes.weighted import Weighted
from filterd.config import Config
from filterd.message import features
from filterd.store.reporters import UserModel
from filterd.verdict import Result, Verdict, log_odds_of

# How far a user's own reports must lower the log-odds to overrule an earlier filter.
_VOUCHING_LOG_ODDS = -2


class Recipe:
    def __init__(self, config: Config) -> None:
        self._thresholds = config.thresholds
        self._extract, self.describe = features.extract, features.describe
        self.classifier: Classifier = Weighted()
        if config.model.kind != "weighted":
            from filterd.bayes.textbook import Bernoulli, Multinomial
            from filterd.message.words import Words

            words = Words(config.model)
            self._extract, self.describe = words.extract, words.describe
            kind = Bernoulli if config.model.kind == "bernoulli" else Multinomial
            self.classifier = kind(config.model)
        self._last: tuple[bytes | None, Features] = None, no_features()

    def features(self, message: bytes) -> Features:
        """Remembers the last message, which a replay scores and then learns."""
        prefix = message[: features.PREFIX_BYTES]
        if prefix is not self._last[0]:
            self._last = prefix, self._extract(prefix)
        return self._last[1]

    def verdicts(self, found: Features, site: Model, users: Sequence[UserModel]) -> list[Verdict]:
        scores = self.classifier.score(found, site, [user.counts for user in users])
        return list(map(self._decide, scores, users))

    def _decide(self, score: Score, user: UserModel) -> Verdict:
        thresholds = user.state.thresholds or self._thresholds
        spam_above = log_odds_of(thresholds.spam) + score.caution
        if score.log_odds > spam_above:
            result = Result.SPAM
        elif score.log_odds < log_odds_of(thresholds.ham):
            result = Result.HAM
        else:
            result = Result.UNSURE
        vouched = result is Result.HAM and user.state.hams > 0 and score.own < _VOUCHING_LOG_ODDS
        return Verdict(result, score.log_odds, spam_above, score.own != 0, vouched)
