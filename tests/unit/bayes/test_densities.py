import numpy as np
import pytest
from scipy import stats

from filterd.bayes import densities

SAMPLES = np.concatenate(
    [np.random.default_rng(1).normal([-4, 3], [1, 2], (150, 2)).ravel(), [0, 0]]
)
POINTS = np.linspace(-12, 12, 97)


def test_the_empirical_cdf_is_scipys_also_at_tied_samples():
    points = np.concatenate([POINTS, SAMPLES])
    expected = stats.ecdf(SAMPLES).cdf.evaluate(points)
    assert densities.empirical_cdf(SAMPLES, points) == pytest.approx(expected)


def test_the_histogram_density_is_scipys_with_uneven_bins():
    edges = np.array([-12, -5, -4.5, 0, 1, 12])
    expected = stats.rv_histogram(np.histogram(SAMPLES, edges), density=False).pdf(edges[:-1] + 0.1)
    assert densities.histogram_density(SAMPLES, edges) == pytest.approx(expected)


def test_samples_outside_the_edges_still_count_in_the_whole():
    density = densities.histogram_density(np.array([1.0, 1.5, 3, 50]), np.array([0.0, 2, 4]))
    assert density.tolist() == [0.25, 0.125]


@pytest.mark.parametrize("bandwidth", [0.05, 0.7, 5])
def test_the_kernel_estimate_is_scipys(bandwidth):
    expected = stats.gaussian_kde(SAMPLES, bandwidth / SAMPLES.std(ddof=1))(POINTS)
    assert densities.kernel_density(SAMPLES, POINTS, bandwidth) == pytest.approx(expected)


def test_the_bandwidth_ignores_an_outlier():
    samples = np.append(SAMPLES, 1e6)
    expected = 0.9 * stats.iqr(samples) / 1.34 * len(samples) ** -0.2
    assert densities.silverman_bandwidth(samples) == pytest.approx(expected)


@pytest.mark.parametrize("samples", [[2.0], [2.0] * 5])
def test_equal_samples_have_no_bandwidth(samples):
    assert densities.silverman_bandwidth(np.array(samples)) == 0
