"""Writing files so that an interruption never leaves half of one, and finding the shipped ones."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lerobot_bottle.errors import UserError

HASHED = "sha256:"
"""What a record puts before the hash that stands for a user's file."""


def shipped(folder: str) -> Path:
    """`policies` or `env_configs`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "_shipped" / folder
    return in_wheel if in_wheel.is_dir() else package.parent / folder


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON ({error}). Restore it from its source.") from error


def read_versioned(path: Path, supported: int) -> dict[str, Any]:
    content = read_json(path)
    found = content.get("format_version") if isinstance(content, dict) else None
    if found != supported:
        fix = "Upgrade the plugin" if isinstance(found, int) else "Restore it from its source"
        raise UserError(f"{path} has format_version {found!r}, and this release reads {supported}. {fix}.")
    return content


def visible_files(folder: Path) -> list[Path]:
    """All files below, in order, but for hidden ones such as locks and half-written files."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return [path for path in paths if not any(part[0] == "." for part in path.relative_to(folder).parts)]


def sha256(*paths: Path) -> str:
    """Of their contents, one after another."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def differences(old: Any, new: Any, sides: tuple[str, str] = ("there", "here"), path: str = "") -> list[str]:
    """Where two JSON values differ, a line each."""
    if old == new:
        return []
    if all(isinstance(terms, list) and all(isinstance(t, dict) and "key" in t for t in terms) for terms in (old, new)):
        old, new = ({"order": [t["key"] for t in terms], **{t["key"]: t for t in terms}} for terms in (old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        return [line for key in old | new for line in differences(old.get(key), new.get(key), sides, f"{path}.{key}")]
    return [f"{path.lstrip('.')}: {old!r} {sides[0]}, {new!r} {sides[1]}"]


def require_new(path: Path) -> Path:
    """An empty folder counts as new."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise UserError(f"{path} exists and is left as it is. Choose another --output_dir.")
    return path


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, which becomes the new `folder` if the block ends without an error."""
    partial = require_new(folder).resolve().with_name(f".{folder.resolve().name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        partial.replace(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def resumable(folder: Path, marker: str, job: dict[str, Any], flag: str) -> Iterator[None]:
    """Hold `folder` for a job: a new or empty one, or one where the same job began. Anything else is refused.

    `marker` is the file in the folder that records the job, and `flag` the option that chooses the folder.
    """
    record = folder / marker
    lock = FileLock(folder / ".lock", timeout=0)
    if not record.is_file() and (folder.is_file() or visible_files(folder)):
        raise UserError(f"{folder} already holds other files and is left as it is. Choose another {flag}.")
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another process is writing to {folder}. Wait for it, or choose another {flag}.") from None
    try:
        if not record.is_file():
            write_json(record, job)
        elif changed := differences(read_json(record), json.loads(json.dumps(job))):
            raise UserError(
                f"{folder} was made with other settings and is left as it is ({'; '.join(changed)}). "
                f"Repeat those settings to continue it, or choose another {flag}."
            )
        yield
    finally:
        lock.release()
