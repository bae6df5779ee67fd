"""Uploads to the Hub. Each is staged in a temporary folder, checked, and sent as one commit."""

import fnmatch
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import httpx, validate_repo_id
from huggingface_hub.utils.sha import git_hash

from lerobot_bottle import contract, runtime
from lerobot_bottle.contract import stored
from lerobot_bottle.data.describe import read_info
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_json, visible_files
from lerobot_bottle.release.bundle import CARD, OPTIONAL_FILES, copy_bundle
from lerobot_bottle.release.card import render_card, render_dataset_card

EXPORT = "onnx"
"""The folder in a bundle whose export is published with it."""

_DATASET_PARTS = ("meta", "data", "videos", "images")
# What an upload deletes from the repo, unless it brings its own. Other files, such as a licence, stay.
_OWNED = {"dataset": [f"{part}/*" for part in _DATASET_PARTS], "model": [*OPTIONAL_FILES, f"{EXPORT}/*"]}
_TOKEN = re.compile(rb"hf_[A-Za-z0-9]{30,}")
_TEXT = (".json", ".jsonl", ".md", ".yaml", ".txt", ".py")


@dataclass(frozen=True)
class Destination:
    """A repo on the Hub.

    Attributes:
        private: None makes a new repo private, and takes an existing one as it is.
        replace: Whether the repo may hold another policy or dataset, which then lives on only in its history.
    """

    repo_id: str
    private: bool | None = True
    replace: bool = False
    dry_run: bool = False
    branch: str | None = None

    def __post_init__(self) -> None:
        try:
            validate_repo_id(self.repo_id)
            _namespace, _name = self.repo_id.split("/")
        except ValueError:
            raise UserError(f"Name the Hub repo as --repo_id=NAMESPACE/NAME, not {self.repo_id!r}.") from None


def publish_policy(folder: Path, to: Destination) -> CommitInfo | None:
    with TemporaryDirectory() as name:
        staged = Path(name)
        copy_bundle(folder, staged)
        if (exported := folder / EXPORT / contract.FILE).is_file():
            own = stored.read(staged)
            theirs = read_json(exported)
            if (theirs["policy"], theirs["sha256"][stored.WEIGHTS]) != (own["policy"], own["sha256"][stored.WEIGHTS]):
                raise UserError(f"{exported.parent} was exported from another policy. Move it away, or export again.")
            (staged / EXPORT).mkdir()
            for file in (contract.FILE, runtime.MODEL, runtime.REFERENCE, "runtime.py"):
                shutil.copyfile(exported.with_name(file), staged / EXPORT / file)
        (staged / CARD).write_text(render_card(staged, to.repo_id), encoding="utf-8")
        files = {path.relative_to(staged).as_posix(): path for path in visible_files(staged)}
        # The same weights may come again with more evidence.
        return _upload(files, to, "model", identity=[stored.WEIGHTS])


def publish_dataset(root: Path, to: Destination) -> CommitInfo | None:
    info = read_info(root)
    if info.get("storage_format") not in (None, "lerobot"):
        raise UserError(f"{root} is a training cache, not a standard dataset. Make one with `lerobot-bottle collect`.")
    parts = (path for part in _DATASET_PARTS for path in visible_files(root / part))
    files = {path.relative_to(root).as_posix(): path for path in parts}
    with TemporaryDirectory() as name:
        files[CARD] = Path(name) / CARD
        files[CARD].write_text(render_dataset_card(root, to.repo_id), encoding="utf-8")
        # The same dataset may come again with more episodes.
        first = [name for name in sorted(files) if name.startswith("data/")][:1]
        return _upload(files, to, "dataset", identity=first, tag=info["codebase_version"])


def _require_nothing_private(files: dict[str, Path]) -> None:
    token, home = get_token(), Path.home()
    for name, path in files.items():
        content = path.read_bytes() if path.suffix in _TEXT else b""
        if _TOKEN.search(content) or (token and token.encode() in content):
            raise UserError(f"{name} holds an access token, so nothing was uploaded. Take it out.")
        if home != home.parent and re.search(rb"(?<![\w.-])" + re.escape(f"{home}/".encode()), content):
            raise UserError(f"{name} holds a path under {home}, so nothing was uploaded. Take it out.")


@contextmanager
def _explained(to: Destination) -> Iterator[None]:
    retry = "Nothing on this machine was changed, and the same command is safe to repeat."
    try:
        yield
    except HfHubHTTPError as error:
        status = error.response.status_code
        fix = f"Log in with a token that may write to {to.repo_id} (`hf auth login`). " if status in (401, 403) else ""
        raise UserError(f"The Hub answered {status} for {to.repo_id}: {error.server_message}. {fix}{retry}") from None
    except (httpx.TransportError, ConnectionError, RuntimeError) as error:
        raise UserError(f"The connection to the Hub failed ({error}). {retry}") from None


def _upload(
    files: dict[str, Path], to: Destination, kind: str, identity: list[str], tag: str | None = None
) -> CommitInfo | None:
    """Make the repo hold `files`. If those named in `identity` are there already, it holds the same thing."""
    _require_nothing_private(files)
    for name, path in list(files.items())[:40]:
        print(f"{path.stat().st_size:>12,}  {name}")
    size_mb = sum(path.stat().st_size for path in files.values()) / 1e6
    print(f"{len(files)} files, {size_mb:.1f} MB, for the {kind} {to.repo_id}")
    if to.dry_run:
        return None
    if not get_token():
        raise UserError("Publishing needs a Hub token that may write. Run `hf auth login`, or set HF_TOKEN.")
    api, where = HfApi(), {"repo_id": to.repo_id, "repo_type": kind}
    adds = {name: CommitOperationAdd(name, path) for name, path in files.items()}
    with _explained(to):
        api.create_repo(**where, private=to.private is not False, exist_ok=True)
        is_private = api.repo_info(**where).private
        if to.private is not None and is_private != to.private:
            state = "private" if is_private else "public"
            raise UserError(
                f"{to.repo_id} exists and is {state}. Add --private={str(is_private).lower()} to upload there."
            )
        if to.branch:
            api.create_branch(**where, branch=to.branch, exist_ok=True)
        tree = api.list_repo_tree(**where, recursive=True, revision=to.branch)
        there = {entry.path: entry for entry in tree if hasattr(entry, "blob_id") and entry.path != ".gitattributes"}
        same = all(name in there and _same_file(there[name], adds[name]) for name in identity)
        if there and not (same or to.replace):
            raise UserError(f"{to.repo_id} holds something else. Choose another --repo_id, or add --replace=true.")
        owned = {name for pattern in _OWNED[kind] for name in fnmatch.filter(there, pattern)}
        stale = [CommitOperationDelete(name) for name in sorted(owned - files.keys())]
        commit = api.create_commit(
            **where, operations=[*adds.values(), *stale], commit_message=f"Publish the {kind}", revision=to.branch
        )
        if tag:  # LeRobot reads a dataset at the tag of its format's version.
            if any(ref.name == tag for ref in api.list_repo_refs(**where).tags):
                api.delete_tag(**where, tag=tag)
            api.create_tag(**where, tag=tag, revision=commit.oid)
    return commit


def _same_file(remote: Any, local: Any) -> bool:
    if remote.lfs:
        return remote.lfs.sha256 == local.upload_info.sha256.hex()
    content = Path(local.path_or_fileobj).read_bytes()
    return remote.blob_id == git_hash(content)
