"""A user's desk, as a cell file describes it: how its arm reads, where its cameras are, and what is lifted."""

from dataclasses import replace
from math import radians
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from lerobot_bottle.errors import UserError, require_choice
from lerobot_bottle.files import atomic
from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.settings import find_yaml, number, read_yaml, section
from lerobot_bottle.sim.randomization import Range
from lerobot_bottle.tasks.options import Camera, TaskInfo

FILE = "cell.yaml"
FORMAT_VERSION = 1

type Cell = dict[str, Any]
"""A cell file's checked contents. Whatever it leaves out is as in the task."""

_JOINT = {"sign": (-1, 1), "offset_deg": (-180, 180)}
_GRIPPER = {"span_deg": (60, 180)}
_SERVO = {"gain": (0.3, 2.5), "delay_frames": (0, 6)}
_BOTTLE = {"diameter_mm": (20, 76), "height_mm": (70, 280), "mass_kg": (0.01, 0.7)}
_VECTORS = ("position", "look_at", "up")
# The range that each figure is the centre of, the size of its unit there, and the part by which it varies.
_CENTRES = {
    ("servo", "gain"): ("servo_gain", 1, 0.2),
    ("bottle", "diameter_mm"): ("bottle_radius_m", 0.0005, 0.06),
    ("bottle", "height_mm"): ("bottle_height_m", 0.001, 0.06),
    ("bottle", "mass_kg"): ("bottle_mass_kg", 1, 0.3),
}


def read_cell(info: TaskInfo, choice: str | Path | Cell) -> Cell:
    """From a shipped example's name, a YAML file or its contents. Nothing gives the task's own cell."""
    if not choice:
        return {}
    given = choice if isinstance(choice, dict) else read_yaml(find_yaml("cell", str(choice), "cells"))
    try:
        return _checked(info, given)
    except UserError as error:
        raise UserError(f"{'The cell' if isinstance(choice, dict) else choice}: {error}") from None


def write_cell(path: Path, cell: Cell) -> None:
    text = yaml.safe_dump({"format_version": FORMAT_VERSION, **cell}, sort_keys=False, default_flow_style=None)
    with atomic(path) as partial:
        partial.write_text(f"# For --env.cell and --robot.cell. Positions are in metres.\n{text}", encoding="utf-8")


def _numbers(what: str, given: Any, limits: dict[str, Any]) -> dict[str, float]:
    return {k: number(f"{what} {k}", v, *limits[k]) for k, v in section(f"{what} key", given, list(limits)).items()}


def _checked(info: TaskInfo, given: Any) -> Cell:
    given = section("key", given, ["format_version", "calibration", "joints", "servo", "cameras", "bottle"])
    if number("format_version", given.get("format_version", FORMAT_VERSION), 1, 1000) != FORMAT_VERSION:
        raise UserError(f"This release reads format_version {FORMAT_VERSION}. Upgrade the plugin.")
    joints = {
        name: _numbers(name, joint, _GRIPPER if name == info.robot.joints[-1] else _JOINT)
        for name, joint in section("joint", given.get("joints"), list(info.robot.joints)).items()
    }
    for name, joint in joints.items():
        if "sign" in joint:
            require_choice(f"sign of {name}", joint["sign"], (1, -1))
            joint["sign"] = int(joint["sign"])
    servo = dict(section("servo key", given.get("servo"), ["type", *_SERVO]))
    kind = {"type": servo.pop("type")} if "type" in servo else {}
    for name in kind.values():
        require_choice("servo type", name, info.robot.servos)
    cameras = section("camera", given.get("cameras"), list(info.cameras))
    cell = {
        "calibration": str(given.get("calibration") or ""),
        "joints": joints,
        "servo": kind | _numbers("servo", servo, _SERVO),
        "cameras": {name: _camera(name, camera, info.cameras[name]) for name, camera in cameras.items()},
        "bottle": _numbers("bottle", given.get("bottle"), _BOTTLE),
    }
    return {key: part for key, part in cell.items() if part}


def _camera(name: str, given: Any, nominal: Camera) -> dict[str, Any]:
    camera: dict[str, Any] = {}
    for key, value in section(f"{name} key", given, [*_VECTORS, "fovy_deg"]).items():
        if key not in _VECTORS:
            camera[key] = number(f"{name} {key}", value, 10, 150)
        elif isinstance(value, list | tuple) and len(value) == 3:
            camera[key] = [number(f"Each value in {name} {key} (in metres)", part, -2.5, 2.5) for part in value]
        else:
            raise UserError(f"{name} {key} must be three numbers, such as {list(getattr(nominal, key))}.")
    mounted = replace(nominal, **camera)
    if np.linalg.norm(np.cross(np.subtract(mounted.look_at, mounted.position), mounted.up)) < 1e-6:
        raise UserError(f"{name} must look_at another point than its position, and not along its `up`.")
    return camera


def as_read_in(cell: Cell, robot: Robot) -> Robot:
    """The robot in the numbers that this arm's driver gives: `reading = sign * angle + offset`."""
    scales, zeros = list(robot.rad_per_unit), list(robot.zero_rad)
    for name, joint in cell.get("joints", {}).items():
        index, sign = robot.joints.index(name), joint.get("sign", 1)
        scales[index] = radians(joint["span_deg"]) / 100 if "span_deg" in joint else sign * scales[index]
        zeros[index] -= sign * radians(joint.get("offset_deg", 0))
    return replace(robot, rad_per_unit=tuple(scales), zero_rad=tuple(zeros))


def fitted_to(cell: Cell, info: TaskInfo) -> TaskInfo:
    """The task on this desk. Randomisation then varies it about the cell's figures."""
    ranges = dict(info.ranges)

    def centre(name: str, middle: float, spread: float) -> Range:
        low, high = np.clip([middle - spread, middle + spread], *ranges[name].limits).tolist()
        return replace(ranges[name], low=low, high=high, nominal=middle)

    for (part, key), (name, unit, share) in _CENTRES.items():
        if value := cell.get(part, {}).get(key):
            ranges[name] = centre(name, value * unit, value * unit * share)
    if (delay := cell.get("servo", {}).get("delay_frames")) is not None:
        ranges["delay_frames"] = centre("delay_frames", delay, 1.5)
    cameras = {name: replace(own, **cell.get("cameras", {}).get(name, {})) for name, own in info.cameras.items()}
    return replace(info, robot=as_read_in(cell, info.robot), cameras=cameras, ranges=ranges)


def cell_in(contract: dict[str, Any]) -> Cell:
    """The cell file that a policy was trained with, if any."""
    return (contract["fingerprint"] or {}).get("cell", {}).get("file", {})
