"""The errors that copulax raises on purpose."""

import difflib
import importlib
from collections.abc import Collection
from typing import Any


class CopulaxError(Exception):
    """Base class. Its message is written for the user, so the command line prints it alone."""


class InputError(CopulaxError, ValueError):
    """Data, parameters or settings that cannot be used."""


class ConvergenceError(CopulaxError, RuntimeError):
    """A fit that did not reach an optimum."""


class MissingExtraError(CopulaxError, ModuleNotFoundError):
    """An optional dependency that is not installed."""


def suggest(name: object, choices: Collection[object]) -> str:
    """A sentence that offers the choice nearest to `name`, or else lists the choices."""
    spelled = [str(choice) for choice in choices]
    folded = {choice.lower(): choice for choice in spelled}
    nearest = difflib.get_close_matches(str(name).lower(), folded, n=1, cutoff=0.7)
    if nearest:
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"Choose from: {', '.join(spelled[:20])}{', ...' if len(spelled) > 20 else '.'}"


def check_choice(what: str, name: object, choices: Collection[object]) -> None:
    """Raise unless `name` is one of `choices`."""
    if name not in list(choices):
        raise InputError(f"Unknown {what} {name!r}. {suggest(name, choices)}")


def require(module: str, extra: str) -> Any:
    """An optional dependency, or an error that says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'This needs {module}. In a clone of copulax, run: pip install ".[{extra}]"'
        ) from error
