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
    opening = np.clip(task.arm.joint_rad[:, -1] / _OPEN_RAD, 0, 1)
    clearance_m, tilt_deg = bottle.clearance_and_tilt()
    upright, around = gate(tilt_deg, MAX_TILT_DEG), gate(miss_m, 0.03)
    return {
        "reach": 1 - np.tanh(miss_m / 0.2),
        "level": level,
        "open": np.maximum(opening, np.maximum(around, held)),
        "surround": around * upright,
        "close": around * np.maximum(1 - opening, held),
        "grip": held * upright,
        "lift": held * upright * np.clip(clearance_m / _CARRY_M, 0, 1),
        "hold": held * gate(tilt_deg, MAX_TILT_DEG / 2) * gate(clearance_m - _CARRY_M, 0.05),
    }
