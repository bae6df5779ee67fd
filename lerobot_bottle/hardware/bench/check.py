"""The steps of `check`. The servos are only read, and let go of if the person asks."""

from pathlib import Path
from typing import Any

import numpy as np

from lerobot_bottle.contract import IMAGES, stored
from lerobot_bottle.data.importing import read_imported
from lerobot_bottle.data.plausibility import fit_response
from lerobot_bottle.data.source import Recording
from lerobot_bottle.errors import UserError
from lerobot_bottle.hardware import agreement
from lerobot_bottle.hardware.bench import board, pictures, poses, survey
from lerobot_bottle.hardware.config_guarded import parse_flags
from lerobot_bottle.hardware.guarded import FOLDED, SO101Guarded
from lerobot_bottle.hardware.operator import Operator
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.robots.so101.calibration import DEG_PER_TICK
from lerobot_bottle.tasks.bottle_lift import INFO, BottleLiftOptions
from lerobot_bottle.tasks.cell import Cell

BOARD, POSES, BEFORE, AFTER = "board.pdf", "poses.png", "cameras.png", "cameras_fitted.png"

_STILL_DEG, _TRIES = 1.0, 30
_MOVED_PART = 0.05  # Of the frame's height.

type Shot = tuple[np.ndarray, dict[str, np.ndarray]]
"""The arm's readings, and a frame by the task's name for each camera."""


def write_printouts(out: Path) -> None:
    board.write_pdf(out / BOARD)
    pictures.draw_poses(out / POSES)


def make_robot(flags: dict[str, str], policy: Path, renamed: dict[str, str], fps: float) -> SO101Guarded:
    """From --robot.* flags. It is held against the policy's contract, all but its cell, and is not yet connected."""
    config = parse_flags(flags, ("port", "id", "calibration_dir", "cameras", "use_degrees", "num_read_retries"))
    config.rename_map = renamed
    robot, agreed = SO101Guarded(config), stored.verify(policy)
    agreement.check_driver(agreed, robot, fps, renamed)
    agreement.check_calibration(agreed, {}, robot.ranges)
    return robot


def measure(robot: SO101Guarded, cell: Cell, out: Path, by_hand: bool, with_board: bool, marker_mm: float) -> Cell:
    """`cell` with what could be measured."""
    robot.attach()
    try:
        print("The policy's names, units, rate and ranges fit this arm and its cameras.")
        pictures.compare_views(out / BEFORE, cell, *_shoot(robot), None)
        print(f"See that each camera is the one that its label says: {out / BEFORE}")
        if not by_hand:
            agreement.check_calibration(None, cell, robot.ranges)
            return cell
        write_printouts(out)
        shots, held_up = _guide(robot, out, with_board)
    finally:
        robot.disconnect()
    readings = np.array([reading for reading, _ in shots])
    signs, offsets = poses.signs_and_offsets(readings)
    cameras, laid = cell.get("cameras", {}), None
    if with_board:
        angles = np.column_stack([signs * (readings[:, :-1] - offsets), readings[:, -1]])
        measured, correction, laid = _survey(shots, held_up, angles, marker_mm / board.MARKER_MM)
        cameras, offsets = cameras | measured, offsets - signs * correction[:-1]
    joints: dict[str, Any] = {}
    for joint, sign, offset in zip(SO101.joints[:-1], signs.tolist(), offsets.tolist(), strict=True):
        joints[joint] = {"sign": int(sign), "offset_deg": round((offset + 180) % 360 - 180, 1)}
        print(f"{joint:<14} sign {sign:+.0f}, offset {joints[joint]['offset_deg']:+.1f} degrees")
    joints[SO101.joints[-1]] = {"span_deg": round(float(robot.ranges.span_ticks[-1] * DEG_PER_TICK), 1)}
    cell = cell | {"calibration": robot.ranges.digest, "joints": joints, "cameras": cameras}
    pictures.compare_views(out / AFTER, cell, *shots[1], laid)
    print(f"The two should now overlap: {out / AFTER}")
    return cell


def _shoot(robot: SO101Guarded) -> Shot:
    names = {name: robot.config.rename_map.get(IMAGES + name, name).removeprefix(IMAGES) for name in robot.cameras}
    for _ in range(_TRIES):
        before = robot.pose()
        frames = {names[name]: camera.async_read(2000) for name, camera in robot.cameras.items()}
        if np.abs(robot.pose() - before).max() < _STILL_DEG:
            return before, {name: frames[name] for name in INFO.cameras if name in frames}
    raise UserError("The arm keeps moving. Rest your elbow on the table, hold it still, and run this again.")


def _guide(robot: SO101Guarded, out: Path, with_board: bool) -> tuple[list[Shot], dict[str, list[np.ndarray]]]:
    """A shot in each pose, and for each fixed camera two frames of the board held up close."""
    operator, shots = Operator(robot.config.port), []
    if robot.has_torque:
        operator.do("The arm is about to go limp. Hold it up.", "remove_bottle")
        robot.bus.disable_torque()
    held_up: dict[str, list[np.ndarray]] = {}
    for name in (name for name in _shoot(robot)[1] if with_board and INFO.cameras[name].body == "world"):
        for about, edge in (("x", "top"), ("y", "left")):
            where = f"so that it fills half of the {name} camera's view, with its {edge} edge tilted well away"
            operator.do(
                f"Hold the board ({out / BOARD}) flat on a book, {where}.", "hold_up_board", camera=name, about=about
            )
            held_up.setdefault(name, []).append(_shoot(robot)[1][name])
    if with_board:
        operator.do("Tape the board to the table, as its own text says.", "lay_board")
    for index, pose in enumerate(poses.POSES):
        where = f"pose {index + 1} of {out / POSES}, {poses.instruction(index)}"
        operator.do(f"Hold the arm in {where}.", "pose_by_hand", pose=pose.tolist())
        shots.append(_shoot(robot))
    operator.do("Fold the arm back to rest.", "pose_by_hand", pose=list(FOLDED))
    return shots, held_up


def _survey(
    shots: list[Shot], held_up: dict[str, list[np.ndarray]], angles: np.ndarray, scale: float
) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """The cameras as in a cell file, what to add to `angles`, and where the board lay."""
    sizes = {name: frame.shape[:2] for name, frame in shots[0][1].items()}
    views = {name: [board.find_corners(frames[name], scale) for _, frames in shots] for name in sizes}
    for name in held_up:
        _require_fixed(name, views[name], sizes[name][0])
    cameras, correction, laid = {}, np.zeros(angles.shape[1]), board.on_table(scale)
    for name in (name for name in views if name not in held_up):
        lens, sound = survey.Lens.fit(name, views[name], *sizes[name])
        mounting, correction, laid = survey.fit_wrist(lens, INFO.cameras[name], sound, angles, laid)
        cameras[name] = lens.mounting(mounting)
    for name, frames in held_up.items():
        clearest = max(views[name], key=lambda view: len(view[0]))
        if len(clearest[0]) < survey.MIN_CORNERS:
            raise UserError(f"The camera {name} does not see the board on the table. Aim it there, or move it nearer.")
        lens, sound = survey.Lens.fit(name, [clearest, *(board.find_corners(f, scale) for f in frames)], *sizes[name])
        cameras[name] = lens.mounting(laid @ np.linalg.inv(lens.board_to_camera(sound[0])))
    for name, camera in cameras.items():
        away_cm = 100 * np.linalg.norm(np.subtract(camera["position"], INFO.cameras[name].position))
        print(f"{name:<14} {away_cm:.1f} cm from the task's own place, with {camera['fovy_deg']} degrees of view")
    return cameras, correction, laid


def _require_fixed(name: str, views: list[survey.Corners], height: int) -> None:
    places: dict[bytes, list[np.ndarray]] = {}
    for points, pixels in views:
        for point, pixel in zip(points, pixels, strict=True):
            places.setdefault(point.tobytes(), []).append(pixel)
    if any(np.ptp(pixels, axis=0).max() > _MOVED_PART * height for pixels in places.values()):
        raise UserError(
            f"The view of the camera {name} moves with the arm, so it is the wrist's: the two feeds are swapped. "
            "Exchange them in --robot.cameras. If they are not, fasten the camera and the board."
        )


def read_recordings(name: str) -> list[Recording]:
    return read_imported(name)[0]


def with_fitted_servo(cell: Cell, recordings: list[Recording]) -> Cell:
    fitted = fit_response(BottleLiftOptions().on_desk(cell), recordings)
    if fitted is None:
        raise UserError("The arm moves too little in the recordings to fit its servos. Record some brisk motions.")
    print("Servos: gain {gain}, delay {delay_frames:g} frames, following to {error_deg} degrees".format(**fitted))
    return cell | {"servo": cell.get("servo", {}) | {key: fitted[key] for key in ("gain", "delay_frames")}}
