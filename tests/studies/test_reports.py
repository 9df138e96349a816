import dataclasses
import html.parser
import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import copulax as cx
from copulax.cli import app
from copulax.studies.folder import locked
from tests.studies.means import mean, study

STORED = Path(__file__).parents[1] / "stored"
LABELS = ["=1+1", "<script>alert(1)</script>", r"\input{x} 5% $a_b^c$ & #~", "[a](b) | *c*", "NA"]


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = set(), set(), []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.add(data.strip())


def copulax(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    labelled = dataclasses.replace(study, methods=dict.fromkeys(LABELS, mean))
    cx.run_study(labelled, seed=1, replicates=30, chunk_size=10, grid={"mu": [0.0, 1.0]}, out=out)
    return out


def test_labels_stay_text(finished):
    page = Page((finished / "report.html").read_text("utf-8"))
    assert set(LABELS) <= page.texts and "script" not in page.tags
    assert {"svg", "table"} <= page.tags and not page.links
    markdown = (finished / "tables/01-estimates.md").read_text("utf-8")
    assert set(LABELS) <= Page(MarkdownIt().enable("table").render(markdown)).texts
    for name in ("summary.csv", "replicates.csv", "tables/01-estimates.csv"):
        methods = pd.read_csv(finished / name, keep_default_na=False).method
        assert list(methods.unique()) == ["'=1+1", *LABELS[1:]]
    latex = (finished / "tables/01-estimates.tex").read_text("utf-8")
    assert r"\textbackslash{}input\{x\} 5\% \$a\_b\textasciicircum{}c\$ \& \#" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(finished, tmp_path):
    table = (finished / "tables/01-estimates.tex").read_text("utf-8")
    head = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "a.tex").write_text(head + table + r"\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True)
    assert (tmp_path / "a.pdf").exists()


def test_a_partial_or_live_run_is_reported_without_its_code(finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "out")
    for file in [*out.glob("chunks/c2-*"), *out.glob("chunks/*10-*")]:
        file.unlink(missing_ok=True)
    with locked(out):
        assert "interim" in copulax("report", out).stdout
    assert (out / "summary.csv").read_bytes() == (finished / "summary.csv").read_bytes()
    assert copulax("report", out).exit_code == 0
    assert "20 of 60 replicates" in (out / "report.html").read_text("utf-8")
    rows = pd.read_csv(finished / "replicates.csv").query("mu == 0 and replicate // 10 != 1")
    assert pd.read_csv(out / "summary.csv").ebias[0] == pytest.approx(rows.estimate.mean())


def test_code_runs_only_when_allowed(tmp_path):
    (tmp_path / "code.py").write_text("raise SystemExit(7)")
    config = tmp_path / "own.toml"
    config.write_text('kind = "own-study"\ncode = "code.py"\nseed = 1\nreplicates = 1')
    assert "--allow-code" in copulax("run", config).stderr
    assert copulax("run", config, "--allow-code").exit_code == 7


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.glob("run-*")))
def test_stored_folders_open_and_continue(name, tmp_path):
    out = shutil.copytree(STORED / name, tmp_path / "out")
    before = pd.read_csv(out / "summary.csv")
    assert copulax("report", out).exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv(out / "summary.csv")[list(before)], before)
    done = copulax("run", out / "config.json", "--set", "replicates=7", "--out", out)
    assert "10 of 14 replicates are in the folder" in done.stderr
    assert set(pd.read_csv(out / "summary.csv").replicates) == {7}


def test_a_newer_or_damaged_folder_is_named(finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "out")
    (out / "run.json").write_text(json.dumps({"format": 99}))
    assert "Upgrade copulax" in copulax("report", out).stderr
    (out / "run.json").write_text("{")
    assert "damaged" in copulax("report", out).stderr
    assert "not a run's folder" in copulax("report", tmp_path).stderr
