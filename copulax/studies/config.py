"""Reading and validating a config."""

import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from copulax.errors import InputError, check_choice
from copulax.studies.design import Design, assign, explain
from copulax.studies.designs import DESIGNS

MAX_BYTES = 1 << 20


def load_config(path: Path, overrides: Sequence[str] = ()) -> Design:
    """The config in a TOML file, or in a run's `config.json`, with "key=value" overrides.

    A relative path starts from the config's folder if the file gives it, and from the
    working directory if an override does.
    """
    values = _read(path)
    for key in ("data", "other", "code"):
        if isinstance(values.get(key), str):
            values[key] = str((path.parent / Path(values[key]).expanduser()).resolve())
    for override in overrides:
        _override(values, override)
    return design_of(values, path.name)


def design_of(values: dict[str, Any], name: str) -> Design:
    if "kind" not in values:
        raise InputError(f"{name} needs the key 'kind', one of: {', '.join(DESIGNS)}.")
    check_choice("kind", values["kind"], DESIGNS)
    try:
        return DESIGNS[values["kind"]].model_validate(values)
    except ValidationError as error:
        raise InputError(f"{name}: {explain(error)}") from None


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than a config's limit of {MAX_BYTES >> 20} MiB.")
    try:
        values = (json if path.suffix == ".json" else tomllib).loads(path.read_text("utf-8-sig"))
        return dict(values)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as a config must be.") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a valid config: {error}") from None


def _override(values: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set takes key=value, but got {override!r}.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()  # Plain text needs no quotes.
    assign(values, key.strip(), value)
