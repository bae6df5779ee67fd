"""The shaped reward of `bottle_lift`. Each term lies between 0 and 1, and each phase keeps those before it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lerobot_bottle.tasks.lift import MAX_TILT_DEG, MIN_CLEARANCE_M
from lerobot_bottle.tasks.reward import gate

if TYPE_CHECKING:
    from lerobot_bottle.tasks.bottle_lift.task import BottleLift

_GRASP_ABOVE_CENTRE_M = 0.012
_DEPTH_M, _BESIDE_M = 0.022, 0.005  # The bottle's axis behind the tool point, and its side beside it.
_OPEN_RAD = 0.95
_CARRY_M = MIN_CLEARANCE_M + 0.05


def reward_terms(task: BottleLift) -> dict[str, np.ndarray]:
    bottle, held = task.bottle, task.held()
    grasp = bottle.position + _GRASP_ABOVE_CENTRE_M * bottle.axis()
    ahead, above, aside = np.vecmat(grasp - task.tool_position, task.tool_rotation).T
    ahead, aside = ahead + _DEPTH_M, aside - bottle.radius - _BESIDE_M
    # Being off to the side counts more, so that the jaws line up before they arrive.
    miss_m = np.sqrt(ahead**2 + (1.5 * above) ** 2 + (2 * aside) ** 2)
    level = gate(np.arccos(task.tool_rotation[:, 2, 1].clip(-1, 1)), 0.6)
    opening = task.arm.joint_rad[:, -1] / _OPEN_RAD
    clearance_m, tilt_deg = bottle.clearance_and_tilt()
    upright, around = gate(tilt_deg, MAX_TILT_DEG), gate(miss_m, 0.03)
    # These two answer at once to a command, before the jaws touch or the bottle moves.
    closing = np.clip(0.5 + (task.agent_pos() - task.target)[:, -1] / task.info.max_lead[-1], 0, 1)
    unsupported_n = np.abs(9.81 * task.draw["bottle_mass_kg"][:, 0] - np.add(*task.jaw_forces)[:, 2])
    return {
        "reach": 1 - np.tanh(miss_m / 0.2),
        "level": level,
        "open": np.maximum(1 - (1 - around) * np.abs(1 - opening).clip(0, 1), held),
        "surround": around * upright,
        "close": np.maximum(gate(miss_m, 0.025), held) * (closing + np.maximum(2 - 2 * opening, held).clip(0, 1)) / 2,
        "grip": held * upright,
        "support": held * (1 - np.tanh(unsupported_n / 4)),
        "lift": held * upright * np.tanh(2 * clearance_m.clip(0) / _CARRY_M),
        "hold": held * gate(tilt_deg, MAX_TILT_DEG / 2) * gate(clearance_m - _CARRY_M, 0.05),
        "knock": ~held * np.tanh(tilt_deg / 5 + np.linalg.norm(bottle.velocity, axis=1) / 0.1),
        "haste": ~held * gate(miss_m, 0.1) * np.tanh(np.square(task.arm.speed_rad_s[:, :-1]).sum(axis=1) / 4),
    }
