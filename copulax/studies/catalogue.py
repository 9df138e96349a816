"""The configs that ship with the package."""

from pathlib import Path

from copulax.errors import InputError, suggest

_PACKAGE = Path(__file__).parents[1]


def shipped() -> dict[str, Path]:
    """The shipped configs by name. A wheel holds them in the package, and a clone beside it."""
    folder = (
        _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
    )
    return {path.stem: path for path in sorted(folder.glob("*.toml"), key=lambda p: p.stem)}


def description(path: Path) -> str:
    """A shipped config's opening comment."""
    return path.read_text("utf-8").splitlines()[0].removeprefix("# ")


def locate(name: str) -> Path:
    """The config file at this path, or else the shipped one of this name."""
    if Path(name).is_file():
        return Path(name)
    if name in shipped():
        return shipped()[name]
    raise InputError(f"{name!r} is neither a file nor a shipped config. {suggest(name, shipped())}")
