import re
from pathlib import Path

import pytest

import copulax as cx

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
