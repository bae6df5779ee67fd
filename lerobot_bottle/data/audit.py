"""Checks a LeRobot v3 dataset against itself and, if `collect` made it, against the simulation."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from lerobot_bottle.data import habits
from lerobot_bottle.data.describe import feature_names, provenance, read_info, simulated
from lerobot_bottle.data.replay import audit_in_simulation, first_scenes
from lerobot_bottle.data.source import split_episodes
from lerobot_bottle.data.stats import histogram, like_a_degree
from lerobot_bottle.evaluation.plots import figure
from lerobot_bottle.files import sha256, visible_files, write_json
from lerobot_bottle.runtime import STATE

FILE, CHART = "audit.json", "audit.png"
FORMAT_VERSION = 1

_STILL_DEG_S = 3.0
_RANKS = (50, 95, 100)


@dataclass
class Tracks:
    index: int
    state: np.ndarray
    action: np.ndarray


def audit(root: Path, out: Path, replays: int, previous: dict[str, Any] | None = None) -> dict[str, Any]:
    """`problems` lists what makes the dataset unfit to train on. The rest describes it."""
    info, made = read_info(root), simulated(root)
    files = [path for path in visible_files(root) if path.name not in (FILE, CHART)]
    hashes = {path.relative_to(root).as_posix(): sha256(path) for path in tqdm(files, desc="Hashing", unit="file")}
    before = previous["sha256"] if previous else hashes
    problems = [
        f"{name} differs from the earlier audit" for name in before | hashes if before.get(name) != hashes.get(name)
    ]
    frames = _read(root / "data", ["episode_index", "frame_index", STATE, "action"], problems)
    rows = _read(root / "meta/episodes", None, problems).to_pylist()
    recordings = [Tracks(index, *pair) for index, pair in split_episodes(frames).items()] if len(frames) else []
    problems += _inconsistencies(info, rows, recordings) + _video_problems(root, info, rows)
    result: dict[str, Any] = {"format_version": FORMAT_VERSION, "problems": problems}
    result |= {"episodes": len(recordings), "frames": len(frames)}
    sound = [r for r in recordings if len(r.state) > 1 and np.isfinite(r.state).all() and np.isfinite(r.action).all()]
    if sound:
        names = feature_names(info["features"][STATE]) or list(map(str, range(sound[0].state.shape[1])))
        degree = _a_degree(root, sound)
        result |= _motion(sound, names, info["fps"], degree)
        seeds = {row["episode_index"]: row["seed"] for row in rows if row.get("seed") is not None}
        scenes = None
        if made and (scripted := [(seeds[r.index], r.state, r.action) for r in sound if r.index in seeds]):
            result |= audit_in_simulation(made, scripted, replays, problems)
            scenes = first_scenes(made, [seed for seed, *_ in scripted]) if len(scripted) == len(sound) else None
        result |= _habits(sound, names, degree, scenes)
        _chart(result, out / CHART)
    write_json(out / FILE, result | {"sha256": hashes})
    return result


def summary(result: dict[str, Any]) -> str:
    lines = [f"{result['episodes']} episodes, {result['frames']} frames, {len(result['problems'])} problems"]
    if pauses := result.get("pauses"):
        lines.append(
            f"Still in {pauses['still_share']:.0%} of frames, for up to {pauses['longest_s']['max']:.1f} s, "
            f"and for up to {pauses['opening_s']['max']:.1f} s at an episode's start"
        )
    for axis, counts in result.get("groups", {}).items():
        lines.append(f"By {axis}: {', '.join(f'{name} {count}' for name, count in counts.items())}")
    if replay := result.get("replay"):
        lines.append(f"{replay['episodes']} replayed, with states up to {replay['max_state_error']:.3g} off")
    if drift := result.get("idle_drift_deg"):
        lines.append(f"The idle arm drifts {drift['p50']:.1f} degrees at the median, and {drift['max']:.1f} at most")
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in result.get("warnings", ()))])


def _read(folder: Path, columns: list[str] | None, problems: list[str]) -> pa.Table:
    tables = []
    for path in sorted(folder.glob("*/*.parquet")):
        try:
            kept = columns or [name for name in pq.read_schema(path).names if not name.startswith("stats/")]
            tables.append(pq.read_table(path, columns=kept))
        except pa.ArrowException as error:
            problems.append(f"{folder.name}/{path.parent.name}/{path.name} is unreadable: {str(error)[:120]}")
    return pa.concat_tables(tables, promote_options="permissive") if tables else pa.table({})


def _inconsistencies(info: dict[str, Any], rows: list[dict[str, Any]], recordings: list[Tracks]) -> list[str]:
    found = {"total_episodes": len(recordings), "total_frames": sum(len(r.state) for r in recordings)}
    problems = [
        f"{key} is {info[key]} in meta/info.json, and {n} in data" for key, n in found.items() if info[key] != n
    ]
    lengths, seen = {row["episode_index"]: row["length"] for row in rows}, dict[bytes, int]()
    for r in recordings:
        if lengths.get(r.index) != len(r.state):
            problems.append(
                f"episode {r.index} has {len(r.state)} frames, and meta/episodes says {lengths.get(r.index)}"
            )
        if not (np.isfinite(r.state).all() and np.isfinite(r.action).all()):
            problems.append(f"episode {r.index} has a non-finite state or action")
        if (
            first := seen.setdefault(hashlib.sha256(r.state.tobytes() + r.action.tobytes()).digest(), r.index)
        ) != r.index:
            problems.append(f"episode {r.index} is a copy of episode {first}")
    return problems


def _video_problems(root: Path, info: dict[str, Any], rows: list[dict[str, Any]]) -> list[str]:
    needed: Counter[str] = Counter()
    for key in (key for key, feature in info["features"].items() if feature["dtype"] == "video"):
        for row in rows:
            place = {name: row[f"videos/{key}/{name}"] for name in ("chunk_index", "file_index")}
            needed[info["video_path"].format(video_key=key, **place)] += row["length"]
    problems = []
    for name, count in needed.items():
        try:
            with (root / name).open("rb") as file, av.open(file, "r") as video:
                held = sum(packet.size > 0 for packet in video.demux(video=0))
        except (OSError, av.FFmpegError):
            held = 0
        if held < count:
            problems.append(f"{name} has {held} readable frames, and its episodes need {count}")
    return problems


def _a_degree(root: Path, recordings: list[Tracks]) -> np.ndarray:
    """About as small a change in each value of the state. Others' datasets give no units, but radians are small."""
    if made := provenance(root):
        return like_a_degree(made["description"]["observations"][STATE]["units"])
    radians = all(np.abs(r.state).max() <= 2 * np.pi for r in recordings)
    return like_a_degree(["radian" if radians else "degree"] * recordings[0].state.shape[1])


def _habits(recordings: list[Tracks], names: list[str], degree: np.ndarray, scenes: np.ndarray | None) -> Any:
    """Starts are alike by their first state and, where they are known, by their `scenes`."""
    states = [r.state / degree for r in recordings]
    starts = np.array([state[0] for state in states])
    # Where actions are no targets for the state, the state shows where they led.
    ends = np.array([(r.action if r.action.shape == r.state.shape else r.state)[-1] / degree for r in recordings])
    split, warnings = habits.split_joints(names, starts if scenes is None else np.hstack([starts, scenes]), ends)
    if drift := habits.idle_drift(names, states):
        return {"idle_drift_deg": drift[0], "split_joints": split, "warnings": drift[1] + warnings}
    return {"split_joints": split, "warnings": warnings}


def _motion(recordings: list[Tracks], names: list[str], fps: float, degree: np.ndarray) -> dict[str, Any]:
    speeds = [np.abs(np.diff(r.state.astype(float), axis=0)) * fps for r in recordings]
    moving = [np.flatnonzero(np.append((speed / degree).max(axis=1) >= _STILL_DEG_S, True)) for speed in speeds]
    pauses = {
        "opening_s": [steps[0] / fps for steps in moving],
        "longest_s": [(np.diff(steps, prepend=-1).max() - 1) / fps for steps in moving],
    }

    def ranks(values: Any) -> dict[str, float]:
        return dict(zip(("p50", "p95", "max"), np.percentile(values, _RANKS).round(3).tolist(), strict=True))

    speed, first = np.concatenate(speeds), np.array([r.state[0] for r in recordings], dtype=float)
    return {
        "speeds_per_s": dict(zip(names, map(ranks, speed.T), strict=True)),
        "pauses": {
            "still_share": round(float(((speed / degree).max(axis=1) < _STILL_DEG_S).mean()), 4),
            **{name: ranks(values) for name, values in pauses.items()},
        },
        "coverage": {
            **{f"first {name}": histogram(values) for name, values in zip(names, first.T, strict=True)},
            "duration_s": histogram(np.array([len(r.state) / fps for r in recordings])),
            "peak speed_per_s": histogram(np.array([values.max() for values in speeds])),
            "longest pause_s": histogram(np.array(pauses["longest_s"])),
        },
    }


def _chart(result: dict[str, Any], path: Path) -> None:
    histograms = result.get("starts", {}) | result["coverage"]
    rows = -(-len(histograms) // 4)
    with figure(path, 10, 1.9 * rows, rows, 4) as grid:
        for axes, (name, h) in zip(grid.flat, histograms.items(), strict=False):
            axes.stairs(h["counts"], np.linspace(h["low"], h["high"], len(h["counts"]) + 1), fill=True)
            axes.set_title(name, fontsize=10)
        for axes in grid.flat[len(histograms) :]:
            axes.set_axis_off()
