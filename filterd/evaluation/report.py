"""A replay as one HTML page that needs no script, no other file and no network."""

from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files

from filterd import __version__
from filterd.config import Thresholds
from filterd.evaluation.figures import Figure, figures
from filterd.evaluation.measures import CONFIDENCE, Headline, Measures, Trial, measure

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{name}: filterd evaluation</title>
<style>{style}</style>
</head>
<body>
<header><p>filterd evaluation</p><h1>{name}</h1><dl>{facts}</dl></header>
<main>
<section class="headlines">{headlines}{verdicts}</section>
<section>{figures}</section>
</main>
<footer>Each message was scored before its label was known.
Ranges are {confidence:.0%} confidence intervals. Written by filterd {version}.</footer>
</body>
</html>
"""


def render(
    name: str, settings: Mapping[str, object], trials: Sequence[Trial], thresholds: Thresholds
) -> str:
    """The page for at least one trial. It holds figures only, and nothing from the mail."""
    measures = measure(trials)
    facts = {"scored": f"{measures.hams:,} ham and {measures.spams:,} spam", **settings}
    return _PAGE.format(
        name=escape(name),
        style=files(__package__).joinpath("report.css").read_text(encoding="utf-8"),
        facts="".join(
            f"<div><dt>{escape(key)}</dt><dd>{escape(str(value))}</dd></div>"
            for key, value in facts.items()
        ),
        headlines="".join(map(_headline, measures.headlines())),
        verdicts=_verdicts(measures),
        figures="".join(map(_figure, figures(trials, measures, thresholds))),
        confidence=CONFIDENCE,
        version=__version__,
    )


def _headline(headline: Headline) -> str:
    name, value, interval, basis = map(escape, headline)
    return (
        f'<article><h2>{name}</h2><p class="value">{value}</p>'
        f'<p class="basis">{basis}</p><p class="interval">{interval}</p></article>'
    )


def _verdicts(measures: Measures) -> str:
    results = next(iter(measures.verdicts.values()))
    head = "".join(f'<th scope="col">{result}</th>' for result in results)
    rows = "".join(
        f'<tr><th scope="row">was {label}</th>'
        + "".join(f"<td>{count:,}</td>" for count in counts.values())
        + "</tr>"
        for label, counts in measures.verdicts.items()
    )
    return f"<article><h2>Verdicts</h2><table><tr><td></td>{head}</tr>{rows}</table></article>"


def _figure(figure: Figure) -> str:
    title, caption = f"<h2>{escape(figure.title)}</h2>", escape(figure.caption)
    if figure.chart is None:
        return f'<figure>{title}<p class="empty">{caption}</p></figure>'
    legend = "".join(
        f'<li><i class="{style}"></i>{escape(name)}</li>' for style, name in figure.legend.items()
    )
    return (
        f"<figure>{title}<ul>{legend}</ul>{figure.chart.svg(figure.title)}"
        f"<figcaption>{caption}</figcaption></figure>"
    )
