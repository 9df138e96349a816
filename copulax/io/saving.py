"""Saved models: a zip of `model.json` and the bytes of its arrays."""

import json
import zipfile
from pathlib import Path
from typing import Any

from copulax import __version__
from copulax.errors import InputError
from copulax.io.encoding import decode, encode
from copulax.io.writing import atomically

FORMAT = 1
MAX_BYTES = 1 << 32  # Unpacked.
_INDEX = "model.json"


def save(model: Any, path: str | Path) -> None:
    """Write a model, fit, posterior or predicted law, or a list or dictionary of them.

    A file that is there already is replaced only once the new one is whole. A fit keeps the values
    that it was fitted to; `fit.model` holds only parameters, and any empirical margins.
    """
    if isinstance(model, str | Path):
        raise InputError("save takes the model first, and then the path.")
    arrays: dict[str, bytes] = {}
    record = {"format": FORMAT, "copulax": __version__, "model": encode(model, arrays)}
    members = {_INDEX: json.dumps(record, separators=(",", ":")).encode()} | arrays
    if sum(map(len, members.values())) > MAX_BYTES:
        raise InputError(f"A saved model may hold {MAX_BYTES >> 30} GiB.")
    with atomically(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            # Without a date, equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def load(path: str | Path) -> Any:
    """What `save` wrote, in this release or an earlier one. No code in the file can run."""
    with Path(path).open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} holds more than a saved model's {MAX_BYTES >> 30} GiB.")
            record = json.loads(archive.read(_INDEX))
            if record["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {record['format']}, from copulax {record['copulax']}, but "
                    f"this release reads up to {FORMAT}. Upgrade copulax."
                )
            return decode(record["model"], archive.read)
        except InputError:
            raise
        except Exception as error:  # Damage can surface from zip, JSON, NumPy or pandas.
            reason = f"{type(error).__name__}: {str(error)[:200]}"
            raise InputError(f"{path} is damaged, or is not a saved model ({reason}).") from error
