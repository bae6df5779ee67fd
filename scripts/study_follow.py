"""The figures of `follow_gripper` that `run` does not give, on 256 test seeds.

python scripts/study_follow.py parts OUTPUT_DIR      # trains without the ramp, and without the subject's joints
python scripts/study_follow.py logs OUTPUT_DIR CSV...  # subjects from logs with a `timestamp` and joints in percent
python scripts/study_follow.py arms OUTPUT_DIR       # `film` on two emulated arms
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from lerobot_bottle.cli import main
from lerobot_bottle.data.units import PERCENT, to_degrees
from lerobot_bottle.evaluation import report
from lerobot_bottle.files import write_json
from lerobot_bottle.hardware.emulator.link import ask, device_flags, launched
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.policies.player import trained
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.robots.so101.calibration import DEG_PER_TICK, Calibration
from lerobot_bottle.tasks.follow_gripper import FollowGripperOptions
from lerobot_bottle.tasks.options import TEST_SEEDS

ENV, REFERENCE, FPS = "--env.type=follow_gripper", "follow_gripper_ppo", 30
SEEDS = TEST_SEEDS[:256]


def show(name: str, player: report.Player) -> None:
    result = report.score(player, SEEDS, name)
    figures = ", ".join(f"{key} {value:.4f}" for key, value in result["metrics"].items() if "_m" not in key)
    print(f"{name}: {result['successes']} succeed, {figures}", flush=True)


def parts(out: Path) -> None:
    (flat := out / "flat.yaml").write_text("stages:\n  - rewards: {effort: -0.3, jerk: -12}\n")
    env = FollowGripperOptions()
    for name, flag in {"no_ramp": f"--curriculum={flat}", "no_joints": "--env.observed=30"}.items():
        main(["run", ENV, flag, "--test_episodes=1", f"--output_dir={out / name}"])
        show(name, trained(out / name / "policy", env))
    show("reference", trained(locate(REFERENCE), env))


def logs(out: Path, *paths: str) -> None:
    """They come with no calibration, so our model's ranges stand in for that arm's."""
    (out / "meta").mkdir(exist_ok=True)
    rows = []
    for index, log in enumerate(map(pd.read_csv, paths)):
        times = np.arange(log.timestamp.min(), log.timestamp.max(), 1 / FPS)
        percent = np.column_stack([np.interp(times, log.timestamp, log[name]) for name in SO101.feature_names])
        joints = list(np.rint(to_degrees(percent, PERCENT, Calibration.nominal()) / DEG_PER_TICK) * DEG_PER_TICK)
        frames = {"observation.state": joints, "action": joints, "frame_index": np.arange(len(times))}
        pd.DataFrame(frames | {"episode_index": index, "task_index": 0}).to_parquet(out / f"{index}.parquet")
        rows.append({"episode_index": index, "length": len(times)})
    for name, lines in (("episodes", rows), ("tasks", [{"task_index": 0, "task": "A real log"}])):
        (out / f"meta/{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    features = dict.fromkeys(("observation.state", "action"), {"dtype": "float32", "names": SO101.feature_names})  # noqa: RUF024
    sizes = {"total_episodes": len(rows), "total_frames": sum(row["length"] for row in rows), "chunks_size": 1000}
    layout = {"codebase_version": "v2.1", "fps": FPS, "data_path": "{episode_index}.parquet"}
    write_json(out / "meta/info.json", layout | sizes | {"features": features})
    flags = [f"--env.subjects={out}", f"--episodes={len(SEEDS)}", "--videos=false", f"--output_dir={out / 'report'}"]
    main(["evaluate", ENV, f"--policy.path={REFERENCE}", *flags])


def arms(out: Path) -> None:
    for seed in SEEDS[:4]:
        with launched(out / f"emulator_{seed}", ENV, f"--seed={seed}") as folder:
            subject = [f"--subject.port={folder}/leader", f"--subject.calibration={folder}/leader.json"]
            main(
                [
                    "film",
                    *device_flags(folder, ("wrist",), 360, 500)["robot"],
                    *subject,
                    f"--output_dir={out / str(seed)}",
                ]
            )
            print(f"Seed {seed}: {ask(folder, 'verdict')}", flush=True)


if __name__ == "__main__":
    study, folder, *more = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    {"parts": parts, "logs": logs, "arms": arms}[study](Path(folder).resolve(), *more)  # type: ignore[operator]
