"""The rewards of `cup_pour`. The terms of each phase pass through the gates of all the phases before it."""

import numpy as np

from lerobot_bottle.cartesian import bounded
from lerobot_bottle.tasks.cup_pour.views import FULL, LIFT, LIFTED_M, POUR, REACH, Seen
from lerobot_bottle.tasks.reward import EFFORT, FAILURE, JERK, SUCCESS, gate
from lerobot_bottle.tasks.scripting import ramp

MODES = ("sparse", "dense", "binary_gated", "gaussian_gated")
POURED_RAD = np.radians(120)
"""The tilt that pays best. A learner stops well short of it, and the cup is empty from 90 degrees on."""

_PRICES = {SUCCESS: 0.0, FAILURE: -15.0, EFFORT: -0.3, JERK: -0.6}
_WEIGHTS: dict[str, dict[str, float]] = {
    REACH: {"reach": 3, "open": 1, "align": 2, "there": 3, "knock": -1.5},
    LIFT: {"align": 2, "there": 1, "close": 1, "grip": 1, "lift": 3, "upright": 2, "steady": 1.5},
    POUR: {
        **{"align": 2, "close": 1, "grip": 1, "carry": 9, "upright": 4},
        **{"tilt": 18, "tipping": 15, "poured": 2, "spill": -8},
    },
}
WEIGHTS = {skill: weights | _PRICES for skill, weights in _WEIGHTS.items()}
WEIGHTS[FULL] = WEIGHTS[LIFT] | WEIGHTS[POUR] | WEIGHTS[REACH] | {"steady": 0, "onward": 0, "drag": 0}
SPARSE = {"gripped": 1.0, "lifted": 2.0, SUCCESS: 10.0}


def terms(
    seen: Seen, held: np.ndarray, axes: np.ndarray, command: np.ndarray, mode: str, early: float | None
) -> dict[str, np.ndarray]:
    """Each is at most 1.

    Args:
        held: Where a grip counts as having got to the cup.
        axes: The grasp's rotation, whose last column is the way in.
        command: The last action, in parts of the largest that is allowed.
        early: If the first gate goes by the training's iteration, the part of the wait for it that is left.
    """
    clearance_m, aim_m, tilt_rad = seen["cup_clearance"], seen.size("spout_to_aim"), seen.tilt_rad
    if mode == "sparse":
        return {"gripped": held, "lifted": held & (clearance_m > LIFTED_M)}

    def passed(error: np.ndarray | float, width: float) -> np.ndarray | float:
        if mode == "dense":
            return 1.0
        return gate(np.asarray(error), width) if mode == "gaussian_gated" else np.less(error, width)

    closing, pitching = 1 - command[:, -1].clip(0, 1), np.clip(-command[:, 3:6] @ axes[:, 0], -1, 1)
    # Being off to the side counts more, so that the jaws line up before they arrive.
    miss_m = np.linalg.norm(seen["to_grasp"] @ axes * (2.5, 1.5, 1), axis=1) * ~held
    lead_in = 0.5 if mode == "gaussian_gated" else 1e-9  # A binary gate opens at the very iteration.
    near = passed(miss_m, 0.4) if early is None else passed(max(early, 0), lead_in)
    around = near * passed(miss_m, 0.02)
    lifted = around * held * passed(np.maximum(LIFTED_M - clearance_m, 0) * (tilt_rad < 0.3), 0.06)
    aimed = lifted * passed(aim_m, 0.05)
    # Once the cup is held, the pitch is for pouring.
    turn_rad = seen["turn_to_grasp"] @ axes
    askew_rad = np.where(held, np.linalg.norm(turn_rad[:, 1:], axis=1) / (1 + tilt_rad), seen.size("turn_to_grasp"))
    # Only a tilt towards the vessel counts as pouring, and only over it.
    aside, ahead = seen["cup_axis"] @ axes[:, 0], seen["cup_axis"] @ np.cross((0, 0, 1), axes[:, 0])
    forward_rad = np.arctan2(ahead, seen["cup_axis.z"])
    wrong_rad = np.hypot(aside, forward_rad * (1 - gate(aim_m, 0.08) * (forward_rad > 0)))
    sweeping = np.tanh(np.linalg.norm(seen["tool_velocity"][:, :2], axis=1) / 0.1)
    return {
        "reach": 1 - np.tanh(miss_m / 0.25),
        "open": np.maximum(1 - closing, held),
        "knock": ~held * np.tanh(tilt_rad / 0.1 + seen.size("cup_velocity") / 0.2),
        "align": near * (1 - np.tanh(askew_rad / 0.3)),
        "there": near * (gate(miss_m, 0.04) + gate(miss_m, 0.012)) / 2,
        "close": around * closing,
        "grip": around * held,
        "upright": around * held * (1 - np.minimum(wrong_rad / 0.35, 2.5)),
        "steady": 1 - sweeping,
        "drag": held * sweeping * ramp(clearance_m, 0.06, 0.03),
        "lift": around * held * np.maximum(1 - np.abs(1 - clearance_m / (LIFTED_M + 0.03)), gate(aim_m, 0.08)).clip(0),
        "carry": lifted * (1 - 0.75 * np.minimum(aim_m / 0.7, 1) - 0.25 * np.tanh(aim_m / 0.05)),
        "onward": held * np.vecdot(bounded(command[:, :3], 1), bounded(seen["spout_to_aim"] / 0.05, 1)),
        "tilt": aimed * (1 - np.abs(1 - forward_rad / POURED_RAD)),
        # By the tilt alone, the spills on the way outweigh the gain, and learners stop at 80 degrees.
        "tipping": aimed * pitching * np.clip((POURED_RAD - forward_rad) / 0.3, -1, 1),
        "poured": near * seen["in_vessel"],
        "spill": np.minimum(10 * seen["spilled"], 1),
    }
