"""Finding a maker's file: in the folder COPULAX_DATA, in the cache, or at its address."""

import hashlib
import io
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

from copulax.errors import CopulaxError, InputError, require
from copulax.io.writing import cache_folder


class Source(NamedTuple):
    """The files in `folder` that match `pattern`. They come from `address`, which may be a zip."""

    folder: str
    pattern: str
    address: str | None
    sha256: str | None = None


def local(source: Source) -> list[Path]:
    """The files, if they are on this machine already."""
    roots = [Path(root) for root in [os.environ.get("COPULAX_DATA")] if root] + [_cache()]
    found = (sorted((root / source.folder).glob(source.pattern)) for root in roots)
    files = next(filter(None, found), [])
    for file in files if source.sha256 else ():
        _verify(source, file.read_bytes(), str(file))
    return files


def obtain(source: Source) -> list[Path]:
    """The files, downloaded if need be."""
    if files := local(source):
        return files
    where = Path(os.environ.get("COPULAX_DATA") or _cache()) / source.folder
    remedy = f"Fetch {source.address or 'them'}, and put {source.pattern} in {where}."
    if source.address is None:
        raise CopulaxError(f"The maker no longer publishes these files. {remedy}")
    pooch = require("pooch", "data")
    try:
        downloader = pooch.HTTPDownloader(timeout=30)
        _unpack(source, lambda file: downloader(source.address, file, None))
    except (OSError, zipfile.BadZipFile) as error:
        raise CopulaxError(f"The download failed ({type(error).__name__}). {remedy}") from error
    if not (files := local(source)):
        raise CopulaxError(f"{source.address} holds no {source.pattern}.")
    return files


def _cache() -> Path:
    return cache_folder().with_name("copulax-data")


def _unpack(source: Source, download: Callable[[BinaryIO], object]) -> None:
    """A folder appears whole, so that an interrupted download is never taken for the data."""
    target, content = _cache() / source.folder, io.BytesIO()
    download(content)
    files = {source.pattern: content.getvalue()}
    if str(source.address).endswith(".zip"):
        archive = zipfile.ZipFile(content)
        wanted = [name for name in archive.namelist() if PurePosixPath(name).match(source.pattern)]
        files = {PurePosixPath(name).name: archive.read(name) for name in wanted}
    for own in files.values():
        _verify(source, own, f"{source.pattern} from {source.address}")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        staged = Path(scratch, "files")
        if target.exists():
            shutil.copytree(target, staged)
        staged.mkdir(exist_ok=True)
        for name, own in files.items():
            (staged / name).write_bytes(own)
        if target.exists():
            target.rename(Path(scratch, "earlier"))
        staged.rename(target)


def _verify(source: Source, content: bytes, what: str) -> None:
    if source.sha256 and hashlib.sha256(content).hexdigest() != source.sha256:
        raise InputError(f"{what} is not the maker's file: its SHA-256 should be {source.sha256}.")
