"""Axes, lines and marks as inline SVG. Colours come from the page, by class."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Values = NDArray[np.float64]

_WIDTH, _HEIGHT = 440, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 420, 12, 252
_STEPS = 6  # between the ticks of an axis, at most


@dataclass(frozen=True, slots=True)
class Axis:
    """It runs from its first tick to its last, unless it is given another end."""

    title: str
    ticks: Sequence[float]
    unit: str = ""
    scale: Callable[[Values], Values] = np.positive
    end: float | None = None

    @classmethod
    def linear(cls, title: str, low: float, high: float, unit: str = "") -> Self:
        """Round ticks that cover low to high."""
        rough = (high - low) / _STEPS or 1
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls(title, [step * number for number in range(first, last + 1)], unit)

    @classmethod
    def count(cls, title: str, total: int) -> Self:
        """Whole numbers from 0 to exactly the total."""
        ticks = cls.linear(title, 0, max(total, _STEPS)).ticks
        return cls(title, [tick for tick in ticks if tick <= total], end=total)

    @classmethod
    def rare(cls, title: str, samples: int) -> Self:
        """Percentages by powers of ten, down to about one of the samples, and then 0."""
        decades = max(1, math.floor(math.log10(max(samples, 1))))
        ticks = [0.0, *(100 / 10**decade for decade in range(decades, -1, -1))]
        return cls(title, ticks, "%", lambda values: np.arcsinh(2 * values / ticks[1]))

    def mirrored(self) -> "Axis":
        """The same percentages, counted down from 100."""
        ticks = [100 - tick for tick in reversed(self.ticks)]
        return Axis(self.title, ticks, self.unit, lambda values: -self.scale(100 - values))

    def pixels(self, values: ArrayLike, start: int, end: int) -> Values:
        """Values beyond the axis land on its ends."""
        ends = self.scale(np.array([self.ticks[0], self.end or self.ticks[-1]], float))
        return np.interp(self.scale(np.array(values, float, ndmin=1)), ends, [start, end]).round(1)

    def label(self, tick: float) -> str:
        return f"{tick:,.8g}".replace("-", "−") + self.unit


class Chart:
    """Later marks are drawn over earlier ones."""

    def __init__(self, x: Axis, y: Axis) -> None:
        self._x, self._y = x, y
        self._marks: list[str] = []

    def line(self, style: str, xs: ArrayLike, ys: ArrayLike) -> None:
        self._marks.append(f'<polyline class="line {style}" points="{self._points(xs, ys)}"/>')

    def area(self, style: str, xs: Values, ys: Values) -> None:
        """A line, shaded down to the foot of the chart."""
        foot = self._y.ticks[0]
        self.shade(style, [xs[0], *xs, xs[-1]], [foot, *ys, foot])
        self.line(style, xs, ys)

    def band(self, style: str, low: float, high: float) -> None:
        """A stretch of the x axis, shaded from foot to top."""
        foot, top = self._y.ticks[0], self._y.ticks[-1]
        self.shade(style, [low, low, high, high], [foot, top, top, foot])

    def shade(self, style: str, xs: ArrayLike, ys: ArrayLike) -> None:
        self._marks.append(f'<polygon class="shade {style}" points="{self._points(xs, ys)}"/>')

    def dot(self, style: str, x: float, y: float, tip: str) -> None:
        [left], [top] = self._across(x), self._down(y)
        self._marks.append(
            f'<circle class="dot {style}" cx="{left}" cy="{top}" r="4.5">'
            f"<title>{escape(tip)}</title></circle>"
        )

    def svg(self, description: str) -> str:
        x, y = self._x, self._y
        frame = [
            f'<path class="grid" d="M{left} {_TOP}V{_BOTTOM}"/>'
            + _text("tick", left, _BOTTOM + 18, x.label(tick))
            for tick, left in zip(x.ticks, self._across(x.ticks), strict=True)
        ] + [
            f'<path class="grid" d="M{_LEFT} {top}H{_RIGHT}"/>'
            + _text("tick side", _LEFT - 8, top + 4, y.label(tick))
            for tick, top in zip(y.ticks, self._down(y.ticks), strict=True)
        ]
        return (
            f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(description)}">'
            + "".join(frame + self._marks)
            + _text("title", (_LEFT + _RIGHT) / 2, _HEIGHT - 6, x.title)
            + f'<g transform="rotate(-90)">{_text("title", -(_TOP + _BOTTOM) / 2, 12, y.title)}</g>'
            + "</svg>"
        )

    def _across(self, values: ArrayLike) -> Values:
        return self._x.pixels(values, _LEFT, _RIGHT)

    def _down(self, values: ArrayLike) -> Values:
        return self._y.pixels(values, _BOTTOM, _TOP)

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> str:
        """One point for each pixel passed, so that the page does not grow with the stream."""
        points = np.column_stack([self._across(xs), self._down(ys)])
        moved = np.diff(points.round(), axis=0, prepend=-1).any(axis=1)
        return " ".join(f"{left:g},{top:g}" for left, top in points[moved].tolist())


def _text(style: str, left: float, top: float, text: str) -> str:
    return f'<text class="{style}" x="{left:g}" y="{top:g}">{escape(text)}</text>'
