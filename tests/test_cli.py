import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import copulax as cx
from copulax.cli import app
from tests.panels import autoregressive, gaussian_panel

CONFIGS = Path(__file__).parents[1] / "configs"
ANALYSIS = """
kind = "longitudinal-analysis"
data = "panel.csv"
subject = "subject"
block = "block"
time = "time"
formula = "y ~ x + block"
model.families = ["gaussian"]
holdout = { subjects = ["=1+1"], from_block = 8 }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working directory with a user's table and config."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "cache"))
    frame = gaussian_panel(0, 16, 10, autoregressive(3, 0.8))
    frame["subject"] = frame.subject.astype(str).replace("0", "=1+1")
    frame.to_csv("panel.csv", index=False)
    (tmp_path / "analysis.toml").write_text(ANALYSIS)
    return tmp_path


def copulax(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_list():
    listed = [line.split()[0] for line in copulax("list").stdout.splitlines()]
    assert listed == sorted(path.stem for path in CONFIGS.glob("*.toml"))
    assert "quickstart" in listed


@pytest.mark.parametrize(
    "precision", ["float64", pytest.param("float32", marks=pytest.mark.thorough)]
)
def test_quickstart_in_a_new_process(folder, precision):
    command = [
        sys.executable,
        "-m",
        "copulax",
        "run",
        "quickstart",
        "--set",
        f"precision={precision}",
    ]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"PYTHONIOENCODING": "utf-8"},
    )
    (out,) = (folder / "results").iterdir()
    summary = pd.read_csv(out / "summary.csv")
    assert "clayton.theta[1,2]" in done.stdout and "100 of 100" in done.stderr
    assert len(summary) == 44 and summary.failed.sum() == 0
    assert (
        abs(summary.ecp.mean() - 0.95) < 0.03 and abs((summary.ase / summary.ese).mean() - 1) < 0.1
    )
    chunks = pd.concat(map(pd.read_csv, sorted((out / "chunks").iterdir())), ignore_index=True)
    pd.testing.assert_frame_equal(chunks, pd.read_csv(out / "replicates.csv"))
    assert json.loads((out / "config.json").read_text())["level"] == 0.95
    assert any((folder / "cache").iterdir())


def test_an_analysis_writes_its_tables_and_keeps_other_results_safe(folder):
    assert copulax("run", "analysis.toml", "--out", "out").exit_code == 0
    accuracy = pd.read_csv("out/accuracy.csv").set_index(["held_out", "model"]).mae["later blocks"]
    assert accuracy["vine"] < accuracy["no dependence"]
    assert "'=1+1" in set(pd.read_csv("out/predictions.csv").subject)

    before = (folder / "out/summary.csv").read_bytes()
    assert copulax("run", "out/config.json", "--out", "out").exit_code == 0
    assert (
        "another config"
        in copulax("run", "analysis.toml", "--out", "out", "--set", "model.trees=1").stderr
    )
    assert "not empty" in copulax("run", "analysis.toml", "--out", ".").stderr
    pd.read_csv("panel.csv")[:-1].to_csv("panel.csv", index=False)
    assert "other data" in copulax("run", "analysis.toml", "--out", "out").stderr
    assert (folder / "out/summary.csv").read_bytes() == before


def test_a_copula_and_a_density_are_fitted_to_a_workbook(folder):
    x = np.random.default_rng(0).multivariate_normal([0, 5], [[1, 0.6], [0.6, 1]], 1000)
    pd.DataFrame(x, columns=["Oil ", "<b>gas"]).to_excel("prices.xlsx", startrow=2)
    common = 'data = "prices.xlsx"\ncolumns = ["oil", "<b>gas"]\n'
    (folder / "a.toml").write_text(common + 'kind = "copula-analysis"\nfamilies = ["gaussian"]')
    (folder / "b.toml").write_text(common + 'kind = "density-estimate"')
    assert [copulax("run", f"{n}.toml", "--out", n).exit_code for n in "ab"] == [0, 0]
    assert pd.read_csv("a/summary.csv").estimate.item() == pytest.approx(0.6, abs=0.06)
    assert cx.load("a/model.cx").model.names == ("oil", "<b>gas")
    assert pd.read_csv("b/summary.csv")["50.0%"].tolist() == pytest.approx([0, 5], abs=0.12)

    page = (folder / "a/report.html").read_text("utf-8")
    assert "&lt;b&gt;gas" in page and "<b>gas" not in page and "data:image/png" in page
    (folder / "prices.xlsx").unlink()
    assert copulax("report", "a").exit_code == 0
    assert (folder / "a/report.html").read_text("utf-8") == page


def test_a_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    (folder / "panel.xlsx").touch()
    result = copulax("run", "analysis.toml", "--set", "data=panel.xlsx")
    assert result.exit_code == 1 and 'pip install ".[data]"' in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["quickstrat"], "Did you mean 'quickstart'"),
        (["quickstart", "--set", "replicate=3"], "Did you mean 'replicates'"),
        (["quickstart", "--set", "replicates=0"], "replicates: Input should be greater"),
        (["quickstart", "--set", "seed"], "key=value"),
        (["quickstart", "--set", "subjects=10000000"], "at most"),
        (
            ["quickstart", "--set", "between=[{family='joe', params=[0.5]}]"],
            "between.0: joe: theta",
        ),
        (["quickstart", "--set", "within=[{family='joe', times=[2, 9]}]"], "within.0.times"),
        (["quickstart", "--set", "blocks=5000"], "may have 1000 responses"),
        (["table-2-2", "--set", "between=[]"], "needs a copula in `between`"),
        (["table-2-2", "--set", "within=['frank x']"], "within.0.params.0"),
        (["efficiency", "--set", "only=['A4']"], "Unknown scenario 'A4'"),
        (["efficiency", "--set", "scenarios.A2.subject=5"], "scenarios.A2: Unknown key"),
        (["efficiency", "--set", "scenarios.A2.like=A3"], "earlier scenario 'A3'"),
        (["efficiency", "--set", "scenarios.A3.between=['joe 0']"], "scenarios.A3: between.0"),
        (["efficiency", "--set", "scenarios={'../a' = {}}"], "should match pattern"),
        (["mis-selection", "--set", "families=['t']"], "Unknown family 't'"),
        (["prediction", "--set", "blocks=4"], "scenarios.3S: within_block.5"),
        (["ontario"], "--set data="),
        (["ontario", "--set", "data=absent.csv"], "data: there is no file"),
        (["ontario", "--set", "data=panel.csv"], "no column 'station'"),
        (["analysis.toml", "--set", "model.familes=[]"], "model: Unknown key 'familes'"),
        (["analysis.toml", "--set", "holdout.subjects=['z']"], "no subject 'z'"),
        (["analysis.toml", "--set", "formula=y ~ log(x)"], "not finite in line"),
        (["quickstart", "--set", "grid.subject=[5]"], "grid: subject = 5: Unknown key"),
        (["analysis.toml", "--workers", "2"], "Only simulation studies"),
        (["panel.csv"], "not a valid config"),
    ],
)
def test_a_mistake_gets_a_short_message_and_writes_nothing(folder, arguments, message):
    result = copulax("run", *arguments)
    assert result.exit_code == 1 and message in result.stderr
    assert len(result.stderr) < 400 and not (folder / "results").exists()
