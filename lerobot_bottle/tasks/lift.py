"""The rule by which every lift is judged."""

from dataclasses import dataclass

import numpy as np

from lerobot_bottle.tasks.task import Outcome

MIN_CLEARANCE_M = 0.10
MAX_TILT_DEG = 20.0
HOLD_S = 2.0
MAX_PENETRATION_M = 0.003
_TOPPLED_DEG = 60.0
_AIRBORNE_M = 0.03


@dataclass
class LiftReading:
    """One control step's measurements, a value per world."""

    clearance_m: np.ndarray
    tilt_deg: np.ndarray
    held: np.ndarray
    arm_contact: np.ndarray
    penetration_m: np.ndarray
    joint_speed_rad_s: np.ndarray
    in_workspace: np.ndarray


class LiftJudge:
    """Keeps each world's hold timer and extremes."""

    def __init__(self, worlds: int, fps: int, speed_limit_rad_s: float, upright: bool = True) -> None:
        """`upright` is whether the object's tilt counts."""
        self._fps, self._speed_limit, self._upright = fps, speed_limit_rad_s, upright
        self._hold_steps = np.zeros(worlds, dtype=int)
        self._peaks = np.zeros((5, worlds))

    def reset(self, worlds: np.ndarray) -> None:
        self._hold_steps[worlds] = self._peaks[:, worlds] = 0

    def update(self, now: LiftReading, stepped: np.ndarray) -> np.ndarray:
        tilt_deg = now.tilt_deg if self._upright else np.zeros_like(now.tilt_deg)
        good = now.held & (now.clearance_m >= MIN_CLEARANCE_M) & (tilt_deg <= MAX_TILT_DEG)
        np.copyto(self._hold_steps, (self._hold_steps + 1) * good, where=stepped)
        # n good readings in a row span n - 1 control periods.
        hold_s = np.maximum(self._hold_steps - 1, 0) / self._fps
        latest = (now.clearance_m, now.tilt_deg, hold_s, now.joint_speed_rad_s, now.penetration_m)
        np.fmax(self._peaks, latest, out=self._peaks, where=stepped)
        fallen = ~now.held & (tilt_deg > _TOPPLED_DEG)
        # A later one overrules an earlier one.
        endings = {
            Outcome.SUCCESS: hold_s >= HOLD_S,
            Outcome.OUT_OF_WORKSPACE: ~now.in_workspace,
            Outcome.TOPPLED: fallen,
            Outcome.OVERSPEED: now.joint_speed_rad_s > self._speed_limit,
            Outcome.PENETRATION: now.penetration_m >= MAX_PENETRATION_M,
        }
        outcome = np.zeros(len(good), dtype=np.int64)
        if np.count_nonzero((*endings.values(), now.arm_contact)):
            for ending, where in endings.items():
                outcome[where] = ending
            landed_hard = ~now.held & endings[Outcome.PENETRATION]
            outcome[(fallen | landed_hard) & (self._peaks[0] > _AIRBORNE_M)] = Outcome.DROPPED
            outcome[now.arm_contact] = Outcome.CONTACT
        return outcome

    def metrics(self) -> dict[str, np.ndarray]:
        names = ("max_lift_m", "max_tilt_deg", "hold_s", "max_joint_speed_rad_s", "max_penetration_m")
        return dict(zip(names, self._peaks.copy(), strict=True))
