"""Finding and reading files. Only what Home Assistant allows is ever opened."""

import asyncio
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Iterable
import json
import os
from pathlib import Path
import re
import sys
import unicodedata

from homeassistant.core import HomeAssistant

from ..model.errors import Refused
from . import pdf_text
from .records import MAX_DOCUMENT_MIB

_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".pdf")
# Also Word's lock files, and the recycle bins of Windows, Synology and QNAP.
_HIDDEN = (".", "~$", "$RECYCLE.BIN", "#recycle", "#snapshot", "@eaDir", "@Recycle")
_MAX_BYTES = MAX_DOCUMENT_MIB * 2**20
_PDF_SECONDS = 300


def absolute(hass: HomeAssistant, path: str) -> str:
    """Read a relative path from the configuration folder."""
    return os.path.normpath(hass.config.path(path))


def signature(path: str) -> str | None:
    """Return what changes when a file does, or None if it is not there. Blocks."""
    try:
        stat = Path(path).stat()
    except OSError, ValueError:
        return None
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def folder_problem(hass: HomeAssistant, folder: str) -> str | None:
    """Return why a folder cannot be used. Blocks."""
    if "\0" in folder or not hass.config.is_allowed_path(folder):
        return "path_not_allowed"
    return None if Path(folder).is_dir() else "folder_missing"


def scan(
    hass: HomeAssistant, folders: Iterable[str]
) -> tuple[set[str], dict[str, str]]:
    """Return the documents in folders, and the folders that cannot be read. Blocks."""
    found: set[str] = set()
    failed: dict[str, str] = {}

    def note(err: OSError) -> None:
        failed[str(err.filename)] = "document_unreadable"

    for folder in folders:
        if problem := folder_problem(hass, folder):
            failed[folder] = problem
            continue
        for parent, children, names in Path(folder).walk(on_error=note):
            children[:] = [name for name in children if not name.startswith(_HIDDEN)]
            for name in names:
                if name.startswith(_HIDDEN) or not name.lower().endswith(_SUFFIXES):
                    continue
                path = str(parent / name)
                if (shown := path.encode(errors="replace").decode()) == path:
                    found.add(path)
                else:
                    failed[shown] = "document_undecodable"
    return found, failed


async def read(hass: HomeAssistant, path: str) -> tuple[str, float]:
    """Return a document's text and when it was last changed, or refuse it by name."""
    data, changed = await hass.async_add_executor_job(_load, hass, path)
    if path.lower().endswith(".pdf"):
        data = await _from_pdf(path, data)
    return await hass.async_add_executor_job(_decode, path, data), changed


def _load(hass: HomeAssistant, path: str) -> tuple[bytes, float]:
    file = Path(path)
    try:
        if "\0" in path or not hass.config.is_allowed_path(path):
            raise Refused("path_not_allowed", path=path)
        if not path.lower().endswith(_SUFFIXES):
            raise Refused("document_unsupported", path=path)
        if not file.is_file():
            raise Refused("document_missing", path=path)
        if (stat := file.stat()).st_size > _MAX_BYTES:
            raise Refused("document_too_large", path=path)
        return file.read_bytes(), stat.st_mtime
    except OSError as err:
        raise Refused("document_unreadable", path=path) from err


def _decode(path: str, data: bytes) -> str:
    if len(data) > _MAX_BYTES:
        raise Refused("document_too_large", path=path)
    try:
        # UTF-8, or whichever form of Unicode a byte-order mark names.
        text = data.decode(json.detect_encoding(data))
    except UnicodeError as err:
        raise Refused("document_undecodable", path=path) from err
    if "\0" in text:
        raise Refused("document_undecodable", path=path)
    if not (text := text.strip()):
        raise Refused("document_empty", path=path)
    return unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text))


async def _from_pdf(path: str, data: bytes) -> bytes:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", pdf_text.__file__),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        # Home Assistant may have installed pypdf in a folder of its own.
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    try:
        async with asyncio.timeout(_PDF_SECONDS):
            text, _ = await process.communicate(data)
    except TimeoutError as err:
        raise Refused("document_unreadable", path=path) from err
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode == pdf_text.ENCRYPTED:
        raise Refused("document_encrypted", path=path)
    if process.returncode:
        raise Refused("document_unreadable", path=path)
    return text.replace(b"\0", b"")
