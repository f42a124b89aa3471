"""Score, learn and explain: the one path that every way in calls."""

from filterd.engine.engine import Engine, SiteSummary, open_engine
from filterd.engine.explanation import Evidence, Explanation
from filterd.engine.teacher import Learned, Outcome, Report

__all__ = [
    "Engine",
    "Evidence",
    "Explanation",
    "Learned",
    "Outcome",
    "Report",
    "SiteSummary",
    "open_engine",
]
