"""A bundle: a checkpoint that LeRobot loads, with its evidence and card, and nothing about the machine that made it."""

import shutil
from itertools import chain
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from lerobot_bottle.contract import stored
from lerobot_bottle.errors import UserError, listed
from lerobot_bottle.evaluation import assess, report, suite
from lerobot_bottle.files import differences, read_json, read_versioned, write_json
from lerobot_bottle.policies.player import identity
from lerobot_bottle.release import trials
from lerobot_bottle.tasks import cell

TRAINING, SELECTION, CARD = "train_config.json", "selection.json", "README.md"
SELECTION_CHART, SELECTION_VERSION = "selection.png", 1

# Whoever fine-tunes a copy must not push to the repo that it was trained for.
_DETACHED = {"pretrained_path": None, "push_to_hub": False, "repo_id": None}
_EVIDENCE = {
    report.FILE: [assess.MAP, assess.VANTAGE, assess.REPLAY, assess.PREVIEW, f"{assess.VIDEOS}/*.mp4"],
    suite.FILE: [suite.CHART],
    SELECTION: [SELECTION_CHART],
    trials.FILE: [],
}
"""Each record that a bundle may have, with its pictures."""
OPTIONAL_FILES = [TRAINING, cell.FILE, "policy_*.safetensors", *_EVIDENCE, *chain(*_EVIDENCE.values())]


def copy_policy(source: Path, target: Path, settings: dict[str, Any] | None = None) -> None:
    """Copy what LeRobot loads into an existing folder. `settings` are another execution rule's."""
    stored.verify(source)
    for name in stored.files(source):
        shutil.copyfile(source / name, target / name)
    write_json(target / stored.CONFIG, read_json(source / stored.CONFIG) | _DETACHED | (settings or {}))
    stored.seal(target)
    if desk := cell.cell_in(stored.read(target)):
        cell.write_cell(target / cell.FILE, desk)
    if (source / TRAINING).is_file():
        write_json(target / TRAINING, _without_paths(_detached_training(read_json(source / TRAINING))))


def _detached_training(training: dict[str, Any]) -> dict[str, Any]:
    if "trainings" in training:  # Those of a policy's parts.
        return {"trainings": {name: _detached_training(part) for name, part in training["trainings"].items()}}
    training |= {"output_dir": None, "resume": False}
    training["policy"] |= _DETACHED
    training["dataset"] |= {"root": None, "storage_options": None}
    for key in (training["env"] or {}).keys() & {"cache_dir", "server"}:
        training["env"][key] = None
    return {key: value for key, value in training.items() if key not in ("checkpoint_path", "job")}


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    if isinstance(value, str) and any(kind(value).is_absolute() for kind in (PurePosixPath, PureWindowsPath)):
        return PureWindowsPath(value).name  # It splits at either kind of slash.
    return value


def read_evidence(folder: Path) -> dict[str, Any]:
    """The records in the folder, by file name. One that is about another policy is refused."""
    policy, records = identity(stored.verify(folder)), {}
    versions = {suite.FILE: suite.FORMAT_VERSION, SELECTION: SELECTION_VERSION}
    readers = {report.FILE: report.read, trials.FILE: trials.read}
    for name in (name for name in _EVIDENCE if (folder / name).is_file()):
        path = folder / name
        records[name] = readers[name](path) if name in readers else read_versioned(path, versions[name])
        if changed := differences(records[name].get("policy"), policy, (f"in {name}", "in the contract")):
            raise UserError(f"{path} is about another policy:{listed(changed)}Move it away, or make it again.")
    return records


def copy_bundle(source: Path, target: Path) -> None:
    """Copy the policy and its evidence, and none of the other files that may lie beside them."""
    copy_policy(source, target)
    for record in read_evidence(source):
        for path in (path for pattern in (record, *_EVIDENCE[record]) for path in source.glob(pattern)):
            (target / path.relative_to(source)).parent.mkdir(exist_ok=True)
            shutil.copyfile(path, target / path.relative_to(source))
