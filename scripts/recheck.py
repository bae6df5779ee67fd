"""Judges an evaluation of `bottle_lift` again from its trajectories, with none of the package's code.

python scripts/recheck.py report.json trajectories.parquet
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

RATE_HZ, TIME_LIMIT_S, HOLD_S = 30, 10, 2
CENTRE_OF_MASS = 0.42  # The pose's origin, as a part of the bottle's height.


def succeeded(steps: pd.DataFrame) -> bool:
    pose, fixed, moving = (np.stack(steps[key]) for key in ("bottle_pose", "fixed_jaw_force_n", "moving_jaw_force_n"))
    if not np.isfinite(pose).all() or len(steps) > RATE_HZ * TIME_LIMIT_S:
        return False
    if (steps.arm_overlap_m > 0).any() or (steps.overlap_m >= 0.003).any() or (steps.joint_speed_rad_s > 4.4).any():
        return False
    tilt = np.arccos(Rotation.from_quat(pose[:, 3:], scalar_first=True).as_matrix()[:, 2, 2].clip(-1, 1))
    lowest = pose[:, 2] - CENTRE_OF_MASS * steps.bottle_height_m * np.cos(tilt) - steps.bottle_radius_m * np.sin(tilt)
    presses = np.linalg.norm([fixed, moving], axis=2)
    opposed = (presses > 0.05).all(axis=0) & ((fixed * moving).sum(axis=1) < np.cos(np.radians(120)) * presses.prod(0))
    good = (lowest >= 0.10) & (np.degrees(tilt) <= 20) & opposed
    window = RATE_HZ * HOLD_S + 1
    return bool((good.rolling(window).sum() == window).any())


if __name__ == "__main__":
    trials = json.loads(Path(sys.argv[1]).read_bytes())["trials"]
    judged = {seed: succeeded(steps) for seed, steps in pd.read_parquet(sys.argv[2]).groupby("seed")}
    disputed = [trial["seed"] for trial in trials if judged.get(trial["seed"]) != (trial["outcome"] == "success")]
    print(f"{sum(judged.values())} successes in {len(judged)} trajectories")
    sys.exit(f"The report disagrees on seeds {disputed}" if disputed else 0)
