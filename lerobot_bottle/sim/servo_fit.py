"""The servo gain and command delay with which the simulated arm follows commands as a recorded one did."""

from collections.abc import Iterable
from itertools import product

import mujoco
import numpy as np
from mjbatch import Batch

from lerobot_bottle.robots.robot import Robot, Servo
from lerobot_bottle.sim.arm import Arm
from lerobot_bottle.sim.model import ModelFields, physics_model, robot_spec

_CANDIDATES = np.array(list(product(np.geomspace(0.4, 2.5, 21), range(7))))
_STEPS, _SETTLING_STEPS, _SPANS = 32, 12, 24
_MIN_MOTION_DEG, _SQUEEZE_DEG, _STALLED_DEG = 5.0, 3.0, 0.1


def _grips(jaw_deg: np.ndarray, target_deg: np.ndarray) -> bool:
    stalled = (np.abs(jaw_deg[4:] - jaw_deg[:-4]) < 4 * _STALLED_DEG) & ((jaw_deg - target_deg)[:-4] > _SQUEEZE_DEG)
    return bool(stalled.any())


def fit_servo(
    robot: Robot, servo: Servo, fps: int, substeps: int, logs: Iterable[tuple[np.ndarray, np.ndarray]]
) -> dict[str, float] | None:
    """Replay the liveliest spans of (states, actions) under each candidate. None if the arm hardly moved.

    The gripper is left out, and so are spans in which it holds something, whose weight is unknown.
    """
    spans = [
        robot.to_rad(np.array([state[start : start + _STEPS], action[start : start + _STEPS]]))
        for state, action in logs
        for start in range(0, len(state) - _STEPS + 1, _STEPS // 4)
    ]
    spans = [span for span in spans if not _grips(*np.degrees(span[:, :, -1]))]
    motion = np.degrees([np.ptp(span[0, _SETTLING_STEPS:, :-1], axis=0).max() for span in spans])
    chosen = [spans[i] for i in np.argsort(-motion, kind="stable")[:_SPANS] if motion[i] >= _MIN_MOTION_DEG]
    if not chosen:
        return None
    state_rad, action_rad = np.tile(np.stack(chosen, axis=2), (1, 1, len(_CANDIDATES), 1))
    gain, delay = np.repeat(_CANDIDATES, len(chosen), axis=0).T[:, :, None]
    spec = robot_spec(robot, servo)
    spec.option.timestep = 1 / (fps * substeps)
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    batch, worlds = Batch(physics_model(spec), len(gain)), np.arange(len(gain))
    arm, fields = Arm(batch, robot), ModelFields(batch.model, len(worlds))
    arm.randomize(worlds, {"servo_gain": gain, "delay_frames": delay, "calibration_offset_deg": 0 * gain}, fields)
    for name, values in fields.items():
        batch.expand(name)[:] = values
    arm.place(worlds, state_rad[0])
    errors = []
    for step in range(_STEPS - 1):
        arm.command(worlds, robot.from_rad(action_rad[step]), np.full(len(worlds), step))
        batch.step(worlds, nstep=substeps)
        if step < _CANDIDATES[:, 1].max():  # Earlier commands are unknown, so it is led until they are past.
            batch.bind("qpos")[:, arm.dofs] = state_rad[step + 1]
        elif step >= _SETTLING_STEPS:
            errors.append((arm.joint_rad - state_rad[step + 1])[:, :-1] ** 2)
    rms_deg = np.degrees(np.sqrt(np.mean(errors, axis=(0, 2)).reshape(len(_CANDIDATES), -1).mean(axis=1)))
    best_gain, best_delay = _CANDIDATES[rms_deg.argmin()].tolist()
    return {"gain": round(best_gain, 2), "delay_frames": best_delay, "error_deg": round(float(rms_deg.min()), 2)}
