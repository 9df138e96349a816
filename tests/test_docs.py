import re
import typing
from pathlib import Path

import pytest

import copulax as cx
from copulax.studies.designs import DESIGNS

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: examples
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (examples := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run_and_print_numbers(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(EXAMPLES[page]), made := {})
    printed = capsys.readouterr().out
    assert re.search(r"\d\.\d", printed) and "nan" not in printed.lower()
    for model in made.values():
        if type(model).__module__.startswith("copulax.") and type(model) is not cx.Study:
            cx.save(model, "model.cx")
            cx.save(cx.load("model.cx"), "again.cx")
            assert Path("again.cx").read_bytes() == Path("model.cx").read_bytes()


def keys(section):
    for name, field in section.model_fields.items():
        yield name
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if hasattr(kind, "model_fields") and not kind.__module__.endswith("regression_models"):
                yield from keys(kind)


@pytest.mark.parametrize("kind", DESIGNS)
def test_the_reference_names_every_key(kind):
    pages = ["configs.md"] + ["polya-samplers.md"] * ("sampler" in kind or "mixture" in kind)
    text = "".join((ROOT / "docs" / page).read_text("utf-8") for page in pages)
    named = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`\n]+)`", text))))
    assert {kind, *keys(DESIGNS[kind])} - named == set()


def test_the_api_reference_is_whole():
    listed = set(re.findall(r"::: copulax\.(\w+)\n", (ROOT / "docs/api.md").read_text("utf-8")))
    assert listed == set(cx.__all__)
