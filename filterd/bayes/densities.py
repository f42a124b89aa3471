"""Three estimates of how scores are distributed. Each needs at least one sample."""

import math

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


def empirical_cdf(samples: Values, points: Values) -> Values:
    """The share of the samples at or below each point."""
    return np.sort(samples).searchsorted(points, side="right") / len(samples)


def histogram_density(samples: Values, edges: Values) -> Values:
    """Each bin's share of all the samples, inside the edges or not, divided by its width."""
    counts, _ = np.histogram(samples, edges)
    density: Values = counts / len(samples) / np.diff(edges)
    return density


def kernel_density(samples: Values, points: Values, bandwidth: float) -> Values:
    """The mean of one Gaussian a sample, whose standard deviation is the bandwidth."""
    # A point at a time, so that memory follows the samples and not samples times points.
    heights = [np.exp(-0.5 * ((samples - point) / bandwidth) ** 2).mean() for point in points]
    density: Values = np.array(heights) / (bandwidth * math.sqrt(2 * math.pi))
    return density


def silverman_bandwidth(samples: Values) -> float:
    """Silverman's rule of thumb, which long tails do not widen; 0 where all samples are equal."""
    lower, upper = np.quantile(samples, [0.25, 0.75])
    deviation = samples.std(ddof=1) if len(samples) > 1 else 0.0
    spread = min(deviation, (upper - lower) / 1.34) or deviation
    return float(0.9 * spread * len(samples) ** -0.2)
