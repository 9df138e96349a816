import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

import copulax as cx

U = np.random.default_rng(0).uniform(size=(50, 2))
FRAME = pd.DataFrame({"y": U.ravel(), "t": np.tile([1, 2], 50), "s": np.repeat(range(50), 2)})


def test_importing_changes_no_setting():
    names = "[getattr(copulax, name) for name in copulax.__all__]"
    code = f"import jax, copulax; {names}; assert not jax.config.jax_enable_x64"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: cx.pair("clayton", 2.0).log_prob(U),
        lambda: cx.pair("clayton", 2.0).log_prob([0.2, 0.7]),
        lambda: cx.pair("clayton", U[:, 0]),
        lambda: cx.fit_pair(U, "frank"),
        lambda: cx.select_families(U, cx.Structure.cvine(2)),
        lambda: cx.fit_longitudinal(FRAME, "y ~ 1", subject="s", time="t"),
    ],
)
def test_float64_is_refused_while_64_bit_mode_is_off(call):
    with jax.enable_x64(False), pytest.raises(cx.InputError, match=r"enable_x64\(\)"):
        call()


@pytest.mark.parametrize("x64", [False, True])
def test_float32_data_are_fitted_in_float32(x64):
    u = np.asarray(cx.pair("gumbel", 2.0).sample(jax.random.key(0), 500))
    double = cx.fit_pair(u, "gumbel")
    with jax.enable_x64(x64):
        single = cx.fit_pair(u.astype(np.float32), "gumbel")
    assert single.model.params[0].dtype == np.float32
    assert (
        abs(float(single.model.params[0]) - double.model.params[0])
        < 0.1 * double.standard_errors[0]
    )
