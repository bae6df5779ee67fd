"""Writing files so that an interruption never leaves half of one, and finding the shipped ones."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lerobot_bottle.errors import UserError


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


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def differences(old: Any, new: Any, path: str = "") -> list[str]:
    """Where two JSON values differ, a line each."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = sorted(old.keys() | new.keys())
        return [line for key in keys for line in differences(old.get(key), new.get(key), f"{path}.{key}")]
    return [] if old == new else [f"{path.lstrip('.')}: {old!r} there, {new!r} here"]


@contextmanager
def resumable(folder: Path, marker: str, job: dict[str, Any], flag: str) -> Iterator[None]:
    """Hold `folder` for a job: a new or empty one, or one where the same job began. Anything else is refused.

    `marker` is the file in the folder that records the job, and `flag` the option that chooses the folder.
    """
    record = folder / marker
    lock = FileLock(folder / ".lock", timeout=0)
    if not record.is_file() and any(p.is_file() and p.name[0] != "." for p in (folder, *folder.rglob("*"))):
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
