import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: examples
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (examples := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run_and_print_numbers(page, capsys):
    exec("\n".join(EXAMPLES[page]), {})
    printed = capsys.readouterr().out
    assert re.search(r"\d\.\d", printed) and "nan" not in printed.lower()
