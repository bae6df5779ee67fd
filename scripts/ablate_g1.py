"""What each part of the `staged` policy adds, on the same test seeds.

python scripts/ablate_g1.py RUN_FOLDER OUTPUT_DIR

The run is one of `lerobot-bottle run --env.type=bottle_lift_g1`. Two variants train one stage anew.
"""

import sys
from dataclasses import replace
from pathlib import Path

from lerobot_bottle.cli import main
from lerobot_bottle.evaluation import report
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.policies.player import trained
from lerobot_bottle.tasks.bottle_lift_g1 import APPROACH, GRASP, BottleLiftG1Options
from lerobot_bottle.tasks.options import TEST_SEEDS

SEEDS = TEST_SEEDS[:768]
SHOWN = ("outer_gate_reached", "disturbed_before_stage_2", "final_tilt_deg")


def show(name: str, player: report.Player, out: Path) -> None:
    path = out / f"{name.replace(' ', '_')}.json"
    if not path.is_file():
        report.write(report.score(player, SEEDS, name), path)
    result = report.read(path)
    metrics = ", ".join(f"{key} {result['metrics'][key]:.3f}" for key in SHOWN if key in result["metrics"])
    print(f"{name}: {report.headline(result)} {result['outcomes']} {metrics}", flush=True)


def variant(folder: Path, *flags: str) -> Path:
    main(["run", "--env.type=bottle_lift_g1", "--test_episodes=1", f"--output_dir={folder}", *flags])
    return folder / "policy"


def ablate(run: Path, out: Path) -> None:
    env, whole = BottleLiftG1Options(), run / "policy"
    approach, grasp = (locate(str(run / name / "train")) for name in (APPROACH, "grasp_handovers"))
    show("approach alone", trained(approach, env.stage(APPROACH)), out)
    (fixed := out / "fixed.yaml").write_text("scale: {bottle_position: 0}\n")
    show("grasp alone at one place", trained(grasp, replace(env.stage(GRASP), randomization=str(fixed))), out)
    heavy = variant(out / "heavy", "--policy.masses=0.62", f"--policy.approach={approach}")
    direct = variant(out / "direct", "--env.waypoint_m=0", f"--policy.grasp={grasp}")
    for scenes in (env, replace(env, randomization="wide")):
        sampling = trained(whole, scenes, sample=True)
        players = {
            "staged": trained(whole, scenes),
            "zero residual": trained(whole, scenes, rule="zero_residual"),
            "fixed arm path": trained(whole, scenes, rule="fixed_path"),
            "no mass curriculum": trained(heavy, scenes),
            "no waypoint": trained(direct, replace(scenes, waypoint_m=0.0)),
            "sampled": replace(sampling, actor=sampling.sampler or sampling.actor),
        }
        for name, player in players.items():
            show(f"{name} {scenes.randomization}", player, out)


if __name__ == "__main__":
    ablate(*map(Path, sys.argv[1:]))
