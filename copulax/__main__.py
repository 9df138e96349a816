"""`python -m copulax` is the `copulax` command."""

from copulax.cli import app

app(prog_name="copulax")
