"""A policy's contract held against a LeRobot robot."""

from typing import Any

import numpy as np

from lerobot_bottle import contract
from lerobot_bottle.contract import Contract, Description, fit
from lerobot_bottle.errors import UserError, listed
from lerobot_bottle.files import differences
from lerobot_bottle.robots.so101.calibration import RECALIBRATE, Calibration
from lerobot_bottle.runtime import STATE
from lerobot_bottle.tasks.cell import Cell, cell_in

_SPREADS = 1.0  # The policy's usual poses lie within so many standard deviations of its data's mean.


def describe_robot(robot: Any, fps: float) -> Description:
    """From its driver, which need not be connected."""

    def vector(features: dict[str, Any]) -> dict[str, Any]:
        names = [name for name, kind in features.items() if kind is float and name.endswith((".pos", ".vel"))]
        units = None
        if hasattr(robot.config, "use_degrees"):
            joint = "degree" if robot.config.use_degrees else "percent_of_range"
            units = ["percent_open" if "gripper" in name else joint for name in names]
        return {"shape": [len(names)], "names": names, "units": units}

    frames = {name: shape for name, shape in robot.observation_features.items() if isinstance(shape, tuple)}
    cameras = {contract.IMAGES + name: {"shape": [shape[2], *shape[:2]]} for name, shape in frames.items()}
    return {
        "fingerprint": None,
        "rates_hz": {"control": fps},
        "observations": {STATE: vector(robot.observation_features), **cameras},
        "action": vector(robot.action_features),
    }


def check_driver(agreed: Contract, robot: Any, fps: float, renamed: dict[str, str]) -> None:
    """Names, units, rates and the cameras' shapes."""
    fit.check(agreed, describe_robot(robot, fps), transfer=False, renamed=renamed, prefix=False, what="robot")
    seen = {term["key"] for term in agreed["observations"]}
    for name, camera in getattr(robot.config, "cameras", {}).items():
        key = contract.IMAGES + name
        if renamed.get(key, key) in seen and camera.fps and camera.fps < 0.99 * fps:
            raise UserError(f"The camera {name} gives {camera.fps} frames a second, and the policy needs {fps:g}.")


def check_cell(agreed: Contract, cell: Cell, transfer: bool) -> None:
    """The desk that the policy is about to run on, against the one that it was trained for."""
    trained = cell_in(agreed)
    if not agreed["fingerprint"]:
        return  # It learned from recordings alone, so nothing says which desk it knows.
    ours, theirs = ({j for j, v in c.get("joints", {}).items() if v.get("sign", 1) < 0} for c in (cell, trained))
    if ours != theirs:
        raise UserError(
            f"{', '.join(sorted(ours ^ theirs))} would turn the wrong way: the sign differs from that in training. "
            "Train for this desk with `lerobot-bottle run --env.cell=FILE`."
        )
    if not transfer and (changed := differences(trained, cell, ("for the policy", "here"))):
        raise UserError(
            f"The policy was trained for another cell:{listed(changed)}Train for this one with `lerobot-bottle run "
            "--env.cell=FILE`, or add --robot.transfer=true to run it here all the same."
        )


def check_calibration(agreed: Contract | None, cell: Cell, calibration: Calibration) -> None:
    if cell.get("calibration", calibration.digest) != calibration.digest:
        raise UserError(
            "The cell was measured with another calibration than this arm's, so its offsets do not hold here. "
            "Run `lerobot-bottle check` on this arm, and give its file as --robot.cell."
        )
    state: dict[str, Any] = next((term for term in (agreed or {}).get("observations", ()) if term["key"] == STATE), {})
    if "std" in (usual := state.get("normalization", {})):
        low, high = calibration.limits
        mean, spread = np.array(usual["mean"]), _SPREADS * np.array(usual["std"])
        short = [
            f"{name} reaches {low[i]:.0f} to {high[i]:.0f}, and the policy works around {mean[i]:.0f}"
            for i, name in enumerate(state["names"][:-1] if state.get("names") else ())
            if mean[i] - spread[i] < low[i] or mean[i] + spread[i] > high[i]
        ]
        if short:
            raise UserError(f"The calibrated ranges are too short for the policy:{listed(short)}{RECALIBRATE}")
