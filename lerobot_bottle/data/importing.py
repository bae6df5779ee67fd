"""Recorded datasets into our names, units, rate and image size."""

import hashlib
import json
import shlex
from dataclasses import dataclass, field, replace
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from lerobot_bottle.contract import IMAGES, PROVENANCE
from lerobot_bottle.data import FORMAT_VERSION
from lerobot_bottle.data.describe import provenance
from lerobot_bottle.data.images import Videos
from lerobot_bottle.data.plausibility import fit_response, replay_on_model
from lerobot_bottle.data.source import Recording, Source, find_dataset
from lerobot_bottle.data.units import DEGREES, settle_units, to_degrees
from lerobot_bottle.data.writer import DatasetWriter
from lerobot_bottle.errors import UserError, require_choice
from lerobot_bottle.files import resumable, write_json
from lerobot_bottle.robots.so101.calibration import Calibration
from lerobot_bottle.runtime import STATE
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.tasks.options import TaskOptions

REPORT = "meta/import.json"

_STILL_RANGE = 1.0  # In each joint's own units.
_MIN_STEPS = 10
_ON_THE_WRIST = ("wrist", "gripper", "hand")


@dataclass
class Converted:
    """A source's episodes in our units and at our rate, with what was done to them."""

    recordings: list[Recording]
    units: str
    reason: str
    trimmed_s: list[float] = field(default_factory=list)
    left_out: dict[int, str] = field(default_factory=dict)


def convert(source: Source, fps: int, units: str = "", calibration: Calibration | None = None) -> Converted:
    sound = [r for r in source.recordings if np.isfinite(r.agent_pos).all() and np.isfinite(r.action).all()]
    if not sound:
        raise UserError(f"Every episode of {source.root} has a non-finite state or action. Record it again.")
    if provenance(source.root):
        require_choice("--units for a dataset that this plugin wrote:", units or DEGREES, [DEGREES])
        result = Converted([], DEGREES, "this plugin wrote it")
    else:
        result = Converted([], *settle_units(np.concatenate([r.agent_pos for r in sound]), units, calibration))
    damaged = {r.index for r in source.recordings} - {r.index for r in sound}
    result.left_out |= dict.fromkeys(sorted(damaged), "a state or action is not finite")
    for raw in sound:
        agent_pos, action = (to_degrees(track, result.units, calibration) for track in (raw.agent_pos, raw.action))
        # A policy that saw many frames of waiting would learn to wait.
        moved = np.flatnonzero(np.abs(action - action[0]).max(axis=1) > _STILL_RANGE)
        steps = np.arange(moved[0] - 1 if len(moved) else len(raw), len(raw) - 1 + 1e-6, source.fps / fps)
        if len(steps) < _MIN_STEPS:
            result.left_out[raw.index] = f"under {_MIN_STEPS} steps follow its first motion"
            continue
        result.recordings.append(replace(raw, agent_pos=agent_pos, action=action).at(steps))
        result.trimmed_s.append(round(float(steps[0] / source.fps), 3))
    if not result.recordings:
        raise UserError(f"The arm hardly moves in any episode of {source.root}. Check the leader, and record again.")
    return result


def read_motions(name: str, fps: int) -> list[np.ndarray]:
    """Each episode's states, for a task that replays them."""
    try:
        return [recording.agent_pos for recording in convert(Source(find_dataset(name)), fps).recordings]
    except UserError as error:
        raise UserError(
            f"{error} Such flags are for `lerobot-bottle import`, whose dataset can be used here."
        ) from None


def name_cameras(keys: list[str], renamed: dict[str, str]) -> dict[str, str]:
    """The source's key for each of ours. What `renamed` and the names leave open is refused."""
    short = {key: key.removeprefix(IMAGES).removeprefix("observation.") for key in keys}
    given = {old.removeprefix(IMAGES): new.removeprefix(IMAGES) for old, new in renamed.items()}
    for old, new in given.items():
        require_choice("camera in --rename_map", old, short.values())
        if not new.replace("-", "_").isidentifier():
            raise UserError(f"A camera's name has only letters, digits and underscores, unlike {new!r}.")
    names = {key: given.get(name, name) for key, name in short.items()}
    if len(set(names.values())) < len(names):
        raise UserError(f"--rename_map gives two of {', '.join(keys)} the same name.")
    for role in ("wrist", "front"):
        free = [key for key in keys if short[key] not in given and names[key] not in ("wrist", "front")]
        fitting = [key for key in free if any(word in key.lower() for word in _ON_THE_WRIST) == (role == "wrist")]
        if role in names.values() or not fitting:
            continue
        if len(fitting) > 1:
            roles = [name for name in dict.fromkeys((role, "front", "wrist")) if name not in names.values()]
            example = json.dumps(renamed | {key: IMAGES + name for key, name in zip(fitting, roles, strict=False)})
            raise UserError(
                f"Their names do not tell which of {', '.join(fitting)} is the {role} camera. Say so, for instance "
                f"with --rename_map={shlex.quote(example)}"
            )
        names[fitting[0]] = role
    return {IMAGES + name: key for key, name in names.items()}


def import_dataset(
    name: str, root: Path, env: BottleLiftOptions, units: str, calibration: Calibration | None, renamed: dict[str, str]
) -> dict[str, Any]:
    """Write `name` to `root` with the conventions of `env`, continuing from what is there. Returns the report."""
    source = Source(find_dataset(name))
    if root.resolve().is_relative_to(source.root.resolve()):
        raise UserError(f"{root} is within the source, which is never changed. Choose another --dataset.root.")
    cameras = name_cameras(source.cameras, renamed)
    converted = convert(source, env.info.fps, units, calibration)
    recordings = [replace(recording, cameras=cameras) for recording in converted.recordings]
    described = env.describe()
    frame = {"shape": [3, env.observation_height, env.observation_width]}
    described["observations"] = {STATE: described["observations"][STATE], **dict.fromkeys(cameras, frame)}
    if not env.desk:
        described["fingerprint"] = None
    digest = hashlib.sha256()
    for recording in recordings:
        digest.update(recording.agent_pos.tobytes() + recording.action.tobytes())
    made = {"units": converted.units, "fps": source.fps, "cameras": cameras, "joints_sha256": digest.hexdigest()}
    job = {"format_version": FORMAT_VERSION, "description": described, "imported": made}
    with resumable(root, PROVENANCE, job, "--dataset.root"):
        instructions = list(dict.fromkeys(recording.instruction for recording in recordings))
        writer = DatasetWriter(root, described, env.info.robot, instructions, Videos(described))
        with tqdm(desc="Importing", total=len(recordings), initial=writer.episodes, unit="episode") as progress:
            for shard in batched(recordings[writer.episodes :], Videos.episodes_per_file):
                writer.append(shard, source="recorded")
                progress.update(len(shard))
        report = {
            "format_version": FORMAT_VERSION,
            **made,
            "units_because": converted.reason,
            "episodes": [r.index for r in recordings],
            "trimmed_s": converted.trimmed_s,
            "left_out": converted.left_out,
            "replay": replay_on_model(env.info.robot, recordings),
            "servo": fit_response(env, recordings),
        }
        write_json(root / REPORT, report)
    return report


def read_imported(name: str, env: TaskOptions | None = None) -> tuple[list[Recording], str]:
    """The episodes of a dataset that `import` wrote, and their digest. They must show all that `env` observes."""
    root = find_dataset(name)
    made = provenance(root) or {}
    if "imported" not in made:
        raise UserError(
            f"The units of {root} are not settled. Run `lerobot-bottle import --source={shlex.quote(name)} "
            "--dataset.repo_id=NAME`, and use what that writes."
        )
    if not (root / REPORT).is_file():
        raise UserError(f"The import of {root} was interrupted. Run it again to finish it.")
    has = made["description"]["observations"]
    if missing := [key for key in (env.describe()["observations"] if env else ()) if key not in has]:
        raise UserError(
            f"The recordings lack {', '.join(missing)}; they have {', '.join(has)}. Import them with --rename_map, "
            "or train on the cameras that they have with --env.cameras."
        )
    return Source(root).recordings, hashlib.sha256(json.dumps(made).encode()).hexdigest()


def summary(report: dict[str, Any]) -> str:
    replay, trimmed = report["replay"], report["trimmed_s"]
    lines = [f"{len(trimmed)} episodes at {report['fps']:g} Hz, in {report['units']} ({report['units_because']})"]
    lines += [f"Camera {old} is {new}" for new, old in report["cameras"].items() if new != old]
    lines.append(f"Stillness cut from the starts: {sum(trimmed):.1f} s in all, and {max(trimmed):.1f} s at most")
    lines += [f"Episode {index} is left out: {why}" for index, why in list(report["left_out"].items())[:10]]
    past = ", ".join(f"{joint} {excess:.1f}" for joint, excess in replay["past_limit"].items() if excess)
    lines.append(
        f"On our model: {replay['below_table_mm']:.0f} mm below the table at most. Past a limit: {past or 'none'}"
    )
    if replay["suspect"]:
        flips = " or ".join(replay["flips_that_help"])
        lines.append(
            "That is too far for a real arm, so a sign, a zero or the units are wrong. "
            + (f"It would stay up with {flips} turned the other way. " if flips else "")
            + "Measure the arm with `lerobot-bottle check`, and import again with its --cell."
        )
    if servo := report["servo"]:
        lines.append(
            f"The servos follow as ours do with gain {servo['gain']} and a delay of {servo['delay_frames']:g} frames, "
            f"to within {servo['error_deg']} degrees"
        )
    return "\n".join(lines)
