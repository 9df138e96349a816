import io

import jax
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import ndtr, ndtri

import copulax as cx
from copulax.plots.densities import GRID, SHARES, copula_density, kernel_density

SCORES = np.stack(np.meshgrid(GRID, GRID, indexing="ij"), axis=-1)


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def scatters(figure):
    return [np.asarray(c.get_offsets()) for c in figure.findobj(PathCollection)]


def outlines(figure):
    return [contours for contours in figure.findobj(ContourSet) if not contours.filled]


def test_gaussian_contours_are_the_ellipses_that_hold_their_share():
    (contours,) = outlines(cx.plot_contours(cx.pair("gaussian", -0.6)))
    precision = np.linalg.inv([[1, -0.6], [-0.6, 1]])
    for path, share in zip(contours.get_paths(), SHARES, strict=True):
        distances = np.sum(path.vertices @ precision * path.vertices, axis=1)
        assert_allclose(stats.chi2.cdf(distances, 2), share, atol=0.003)


@pytest.mark.parametrize("rotation", [0, 90, 270])
def test_an_asymmetric_copula_is_drawn_the_right_way_round(rotation):
    copula = cx.pair("tawn", (0.4, 0.9, 3.0), rotation)
    normal = stats.norm.pdf(SCORES).prod(axis=-1)
    assert_allclose(copula_density(copula), np.exp(copula.log_prob(ndtr(SCORES))) * normal, 1e-8)
    (contours,) = outlines(cx.plot_contours(copula))
    points = np.resize(contours.get_paths()[0].vertices, SCORES.shape)
    heights = np.exp(copula.log_prob(ndtr(points))) * stats.norm.pdf(points).prod(axis=-1)
    assert_allclose(heights, contours.levels[0], rtol=0.03)


def test_the_kernel_estimate_approaches_the_density():
    law = stats.multivariate_normal([0.3, -0.2], [[1, 0.6], [0.6, 0.7]])
    estimate = kernel_density(law.rvs(200_000, random_state=0))
    assert np.abs(estimate - law.pdf(SCORES)).max() < 0.05 * estimate.max()


def test_a_pair_goes_over_its_data_on_the_axes_given():
    data = pd.DataFrame({"a": [0.1, 0.5, np.nan], "b": [0.8, 0.3, 0.5]})
    figure, axes = plt.subplots()
    assert cx.plot_contours(cx.pair("gaussian", 0.5), data, ax=axes) is figure
    assert_allclose(scatters(figure)[0], ndtri(data[:2]))
    assert axes.get_ylabel().endswith(" b") and axes.get_title() == "gaussian, τ = 0.33"


def test_each_edge_of_a_vine_shows_its_own_conditional_values(vine):
    u = np.array(vine.sample(jax.random.key(0), 1500))
    u[:500, 1] = np.nan
    figure = cx.plot_contours(vine, u, names=list("zyxw"))
    taus = [stats.kendalltau(*points.T).statistic for points in scatters(figure)]
    assert_allclose(taus, [0.5, -0.75, 0.2, -0.6, 1 / 3, 1 / 9], atol=0.06)
    counts = [round(len(points), -2) for points in scatters(figure)]
    assert counts == [1500, 1500, 1000, 1500, 1000, 1000]
    assert {"x, z", "x, w\n| z", "clayton 270°", "τ = −0.60", "Tree 3"} <= set(texts(figure))


def test_pairs_use_the_rows_that_each_pair_has():
    u = pd.DataFrame(
        {
            "a": [0.1, 0.2, 0.3, 0.4, 0.5, np.nan],
            "b": [0.2, 0.1, 0.5, 0.6, 0.7, 0.05],
            "c": [np.nan, 0.9, 0.8, 0.7, 0.6, 1.0],
        }
    )
    figure = cx.plot_pairs(u)
    assert texts(figure)[1:] == ["a", "b", "c", "τ = 0.80", "τ = −1.00", "τ = −1.00"]
    assert_allclose(scatters(figure)[0], u[["b", "a"]][:5])
    assert len(outlines(figure)) == 3


@pytest.mark.filterwarnings("error")
def test_awkward_names_and_columns_are_drawn():
    x = np.random.default_rng(0).random(3000)
    u = pd.DataFrame({r"$\oops_$": x, "_twin": x, "constant": 0.5, "empty": np.nan, 7: x > 0.5})
    figure = cx.plot_pairs(u)
    figure.savefig(io.BytesIO())
    assert {r"$\oops_$", "_twin", "7", "τ = ?", "τ = 1.00"} <= set(texts(figure))
    assert max(map(len, scatters(figure))) == 2000
    cx.plot_contours(cx.pair("gaussian", 0.5), u.iloc[:, :2]).savefig(io.BytesIO())


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: cx.plot_pairs([[0.5, 3.0]]), r"must lie in \[0, 1\]"),
        (lambda: cx.plot_pairs([0.5, 0.3]), r"shape \(n, d\)"),
        (lambda: cx.plot_pairs(np.zeros((5, 31))), "room for 30 variables"),
        (lambda: cx.plot_pairs(np.broadcast_to(0.5, (10**7, 2))), "sample of the rows"),
        (lambda: cx.plot_pairs(np.zeros((5, 2)), names="ab"), "2 variables, but 1 names"),
        (lambda: cx.plot_contours(np.zeros((5, 2))), "use plot_pairs"),
        (lambda: cx.plot_contours(cx.pair("gaussian", np.zeros(3))), "scalar parameters"),
    ],
)
def test_a_mistake_is_named_and_opens_no_figure(draw, message):
    with pytest.raises(cx.InputError, match=message):
        draw()
    assert not plt.get_fignums()


def test_single_precision_and_pyplot():
    with jax.enable_x64(False):
        figure = cx.plot_contours(cx.pair("gaussian", 0.0))
    assert figure is plt.gcf()
    assert_allclose(outlines(figure)[0].levels, (1 - np.array(SHARES)) / (2 * np.pi), rtol=0.03)
