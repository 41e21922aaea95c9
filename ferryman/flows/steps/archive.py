"""The `unzip` step. Nothing is written to disk, so a member's name cannot lead anywhere."""

import io
import zipfile
import zlib
from fnmatch import fnmatchcase

from ferryman.errors import Reject
from ferryman.flows import text
from ferryman.flows.results import Fail, Ok, Step
from ferryman.formats import charsets

MAX_BYTES = 64 * 2**20
MAX_MEMBERS = 10_000
_TEXT_FILES = (".xml", ".json", ".txt", ".csv", ".tsv", ".html", ".htm", ".yaml", ".yml")


def unzip(
    step: Step,
    /,
    archive: bytes,
    member: str = "*",
    all: bool = False,
    max_bytes: int = MAX_BYTES,
    encoding: str | None = None,
) -> Ok | Fail:
    """Return the bytes of the one member that matches or, with `all`, the `name` and `body` of each.

    `encoding` is that of the names which the archive does not mark as UTF-8. Windows uses its OEM code page for them.
    """
    if not isinstance(archive, bytes):
        raise Reject(f"archive: must be bytes, such as an http step's body, not {type(archive).__name__}")
    # Each member has one entry in the directory. Counting them first spares reading a huge one.
    if archive.count(b"PK\x01\x02") > MAX_MEMBERS:
        return Fail(f"the archive has more than {MAX_MEMBERS} members", "too-large")
    try:
        with zipfile.ZipFile(io.BytesIO(archive), metadata_encoding=encoding and charsets.codec(encoding)) as opened:
            files = [it for it in opened.infolist() if not it.is_dir() and not it.filename.startswith("__MACOSX/")]
            chosen = [it for it in files if _matches(it.filename, member)]
            if not chosen:
                hint = "; if those names are garbled, give their encoding:" * any(map(_is_unmarked, files))
                return Fail(f'no member matches "{member}"; the archive has {_listed(files)}{hint}', "missing")
            if len(chosen) > 1 and not all:
                return Fail(f'{len(chosen)} members match "{member}": {_listed(chosen)}', "ambiguous")
            if (size := sum(it.file_size for it in chosen)) > max_bytes:
                return Fail(f"{size} bytes are over the limit of {max_bytes}; raise max_bytes:", "too-large")
            found = [{"name": it.filename, "body": _read(opened, it)} for it in chosen]
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        return Fail(f"the archive cannot be read: {error}", "invalid")
    return Ok(found if all else found[0]["body"])


def _matches(name: str, pattern: str) -> bool:
    path = name.replace("\\", "/").lower()
    return any(it == pattern.lower() or fnmatchcase(it, pattern.lower()) for it in (path, path.rpartition("/")[2]))


def _is_unmarked(member: zipfile.ZipInfo) -> bool:
    return not member.filename.isascii() and not member.flag_bits & 0x800


def _listed(members: list[zipfile.ZipInfo]) -> str:
    return ", ".join(it.filename for it in members[:10]) + (", …" if len(members) > 10 else "") or "none"


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.flag_bits & 1:
        raise zipfile.BadZipFile(f"{member.filename} is encrypted")
    # zipfile can bound only these two while it inflates them.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile(f"{member.filename} is neither stored nor deflated")
    with archive.open(member) as file:
        content = file.read(member.file_size + 1)
    return text.marked(content) if member.filename.lower().endswith(_TEXT_FILES) else content
