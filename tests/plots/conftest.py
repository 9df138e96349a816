import matplotlib.pyplot as plt
import pytest

import copulax as cx


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def vine():
    """The D-vine 2 - 0 - 3 - 1. Clayton's tau is θ / (θ + 2)."""
    pairs = [(2.0, 0), (6.0, 90), (0.5, 180), (3.0, 270), (1.0, 0), (0.25, 0)]
    return cx.Vine.from_pairs(
        cx.Structure.dvine([2, 0, 3, 1]), [cx.pair("clayton", *pair) for pair in pairs]
    )
