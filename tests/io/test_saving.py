import contextlib
import datetime
import json
import os
import zipfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import copulax as cx
from tests.fuzzing import mutated
from tests.stored.models import LATER, answers

STORED = Path(__file__).parents[1] / "stored"
LONGITUDINAL = STORED / "models-format-1/longitudinal.cx"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "model.cx"


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, change(content.decode()) if name == "model.json" else content)
    return target


@pytest.mark.parametrize("file", sorted(STORED.glob("models-*/*.cx")), ids=lambda file: file.stem)
def test_stored_files_answer_as_they_did_before_they_were_saved(file, path):
    cx.save(model := cx.load(file), path)
    expected = np.loadtxt(file.with_suffix(".txt"))
    # Standard errors by differences magnify another processor's rounding.
    assert_allclose(answers(file.stem, model), expected, rtol=1e-6)
    assert repr(cx.load(path)) == repr(model)
    assert b"private" not in zipfile.ZipFile(path).read("model.json")


def test_labels_of_any_kind_survive(path):
    frame = pd.DataFrame(
        {
            "mixed": pd.Series([1, "1", None], dtype=object),
            "text": ["é", None, "=1"],
            "grade": pd.Categorical(["b", "a", "b"], ["b", "a"], ordered=True),
            "count": pd.array([1, None, 3], "Int64"),
            "when": pd.date_range("2020-03-28", periods=3, tz="Europe/Paris"),
            "day": [datetime.date(2020, 1, k) for k in (1, 2, 3)],
            "month": pd.period_range("2020-01", periods=3, freq="M"),
            7: np.float32([np.inf, np.nan, 0.1]),
        }
    ).set_axis(pd.MultiIndex.from_arrays([list("aab"), [1.5, 2, 2]], names=["p", None]))
    cx.save({(1, "k"): [frame, jax.random.key(3)]}, path)
    found, key = cx.load(path)[1, "k"]
    pd.testing.assert_frame_equal(found, frame, check_exact=True)
    assert key == jax.random.key(3)


def test_a_failed_save_keeps_the_earlier_file(path, monkeypatch):
    cx.save(cx.pair("joe", 2.0), path)
    with pytest.raises(cx.InputError, match="Cannot save a function"):
        cx.save([cx.pair("joe", 3.0), lambda: 0], path)
    monkeypatch.setattr(os, "fsync", lambda _: os.stat(path / "absent"))  # noqa: PTH116
    with pytest.raises(OSError, match=r"model\.cx"):
        cx.save(cx.pair("joe", 3.0), path)
    assert cx.load(path).params == (2.0,) and list(path.parent.iterdir()) == [path]


def test_double_precision_is_not_lost_in_loading():
    with jax.enable_x64(False), pytest.raises(cx.InputError, match="enable_x64"):
        cx.load(STORED / "models-format-1/pair.cx")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format":1', '"format":99', "Upgrade copulax"),
        ("longitudinal.layout.Layout", "studies.folder.RunFolder", "not part of a model"),
        ("longitudinal.layout.Layout", "longitudinal.layout.dataclass", "not part of a model"),
        ('"calendar"', '"predict"', "other fields"),
        ("center(x)", "__import__('os').getpid()", "is not allowed"),
    ],
)
def test_a_changed_file_is_refused_and_runs_nothing(path, old, new, message):
    with pytest.raises(cx.InputError, match=message):
        cx.load(rewritten(LONGITUDINAL, path, lambda text: text.replace(old, new))).predict(LATER)


@settings(max_examples=200)
@given(st.data())
def test_damage_is_named_or_harmless(path, data):
    source = STORED / "models-format-1/pair.cx"
    content = bytearray(source.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content[: data.draw(st.sampled_from([place, None]))])
    with contextlib.suppress(cx.InputError):
        cx.save(cx.load(path), path)
        assert repr(cx.load(path)) == repr(cx.load(source))


@settings(max_examples=100)
@given(st.data())
def test_any_json_loads_or_is_refused(path, data):
    rewritten(LONGITUDINAL, path, lambda text: json.dumps(data.draw(mutated(json.loads(text)))))
    try:
        cx.load(path)
    except cx.InputError as error:
        assert len(str(error)) < 500
