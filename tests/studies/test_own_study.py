"""A user's study from Python: grids, and a folder that loses and mixes nothing."""

import dataclasses
import errno
import json
import os

import chex
import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import copulax as cx
from copulax.studies import batches
from copulax.studies.folder import locked
from tests.studies.means import mean, simulate, study

MEAN = dataclasses.replace(study, methods={"mean": mean})


def run(out=None, replicates=40, study=MEAN, **options):
    return cx.run_study(study, seed=1, replicates=replicates, out=out, **options)


def contents(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.glob("chunks/*")}


def test_a_grid_matches_theory_and_each_shape_is_traced_once(tmp_path):
    chex.clear_trace_counter()
    # For each n: the fingerprint, and the program.
    counted = dataclasses.replace(study, methods={"mean": chex.assert_max_traces(mean, 4)})
    summary = run(tmp_path, 2000, counted, grid={"n": [4, 100], "mu": [0, 1.5, 7]})
    assert summary[["n", "mu"]].to_numpy().tolist() == [
        [n, m] for n in (4, 100) for m in (0, 1.5, 7)
    ]
    assert (summary.truth == summary.mu).all()
    assert (abs(summary.rmse - summary.n**-0.5) < 4 * summary.rmse_mcse).all()

    alone = study.at(n=100, mu=1.5).replicate(seed=1, index=1234)
    rows = pd.read_csv(tmp_path / "replicates.csv").query("n == 100 and mu == 1.5")
    assert_allclose(rows.set_index("replicate").estimate[1234], alone.data.mean(), rtol=1e-14)


def test_more_replicates_run_only_the_new_ones_and_chunks_change_nothing(tmp_path):
    run(tmp_path, 25, study, chunk_size=4)
    before = contents(tmp_path)
    assert_frame_equal(
        run(tmp_path, 60, study), run(None, 60, study, chunk_size=1), check_exact=True
    )
    assert before.items() < contents(tmp_path).items()
    first, second = json.loads((tmp_path / "run.json").read_text())["runs"]
    assert (first["replicates"], second["replicates"]) == (25, 35)
    assert second["versions"]["jax"] == jax.__version__ and second["devices"] and second["seconds"]


def test_another_run_never_touches_a_folder(tmp_path):
    shift = 0.0
    shifted = dataclasses.replace(MEAN, simulate=lambda key, n=25: simulate(key, n) + shift)
    run(tmp_path, study=shifted)
    before = {p: p.read_bytes() for p in tmp_path.rglob("*") if p.is_file()}
    with pytest.raises(cx.InputError, match="another config"):
        run(tmp_path, study=shifted, settings={"n": 30})
    with pytest.raises(cx.InputError, match="holds 40 replicates"):
        run(tmp_path, 39, shifted)
    with locked(tmp_path), pytest.raises(cx.InputError, match="Another run is writing"):
        run(tmp_path, study=shifted)
    shift = 0.1
    with pytest.raises(cx.InputError, match="the study has changed"):
        run(tmp_path, 50, shifted)
    assert before == {p: p.read_bytes() for p in tmp_path.rglob("*") if p.is_file()}


def test_a_full_disk_and_a_damaged_chunk_lose_nothing_else(tmp_path, monkeypatch):
    space = iter(range(5))

    def fsync(_):
        if next(space, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*chunks"):
        patch.setattr(os, "fsync", fsync)
        run(tmp_path, chunk_size=5)
    first, *others = contents(tmp_path)
    assert len(others) == 2
    first.write_bytes(first.read_bytes()[:-3])
    with pytest.warns(UserWarning, match="damaged"):
        assert_frame_equal(run(tmp_path), run(), check_exact=True)


def test_a_batch_is_halved_when_memory_runs_out(monkeypatch):
    expected, sizes, compute = run(), [], batches._batch

    def within_memory(steps, layout, span):
        sizes.append(layout.size)
        if layout.size > 12:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return compute(steps, layout, span)

    monkeypatch.setattr(batches, "_batch", within_memory)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert_frame_equal(run(), expected, rtol=1e-12)
    assert list(dict.fromkeys(sizes)) == [40, 20, 10]


def test_named_scores_are_averaged():
    def score(_, y):
        return {"mean": y.mean(), "positive": y[0] > 0}

    summary = run(None, 3000, cx.ScoreStudy(simulate, score, {}), grid={"mu": [0.0, 1.0]})
    assert summary.score.tolist() == ["mean", "positive"] * 2
    assert np.all(abs(summary["mean"] - [0, 0.5, 1, 0.8413]) < 4 * summary.mean_mcse)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"grid": {"mus": [1.0]}}, "Did you mean 'mu'"),
        ({}, {"grid": {"n": []}}, "grid.n"),
        ({}, {"grid": {"n": range(40), "mu": range(40)}}, "limit is 1,000"),
        ({}, {"settings": {"n": print}}, "must be a number, text or a list"),
        ({}, {"workers": 0}, "from 1 to"),
        ({"simulate": lambda key, rows: key}, {}, "needs 'rows'"),
        ({"methods": {"m": lambda _, y: y}}, {}, "must return an Estimate"),
        ({"methods": {"m": lambda _, y: cx.Estimate(y)}}, {}, "must return 1 estimates"),
        ({"truth": [3.0]}, {}, "a truth such as"),
    ],
)
def test_mistakes_are_named_and_claim_no_folder(tmp_path, changes, options, message):
    with pytest.raises(cx.InputError, match=message):
        run(tmp_path / "out", study=dataclasses.replace(MEAN, **changes), **options)
    assert not (tmp_path / "out").exists()
