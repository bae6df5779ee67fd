"""Runs docs/real_arm.md on the emulator, through LeRobot's real drivers, and prints its figures.

python scripts/rehearse.py STAGE OUTPUT_DIR [FOLLOWER.json LEADER.json]

`arm` records, imports, mixes, fine-tunes and rolls out on the task's own desk. On `another_desk`, `cell` measures it
and trains for the cell file, and `recordings` fine-tunes on 20 episodes with no cell file. Finished steps are skipped.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from lerobot_bottle.evaluation import report
from lerobot_bottle.hardware.bench.board import camera_to_body
from lerobot_bottle.hardware.emulator.link import TRUE_CELL, device_flags, launched
from lerobot_bottle.release import trials
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.tasks.options import TEST_SEEDS

REFERENCE, ENV, DESK = "bottle_lift_act_lite", "--env.type=bottle_lift", "--env.cell=another_desk"


class Rehearsal:
    def __init__(self, out: Path, calibrations: list[str]) -> None:
        self.out, self.truth = out, out / "emulator" / TRUE_CELL
        self._arms = [f"--{arm}={path}" for arm, path in zip(("follower", "leader"), calibrations, strict=False)]
        out.mkdir(parents=True, exist_ok=True)

    def run(self, leaves: str, command: str, *flags: object) -> None:
        if not (self.out / leaves).exists():
            with (self.out / "log.txt").open("a") as log:
                words = [str(Path(sys.executable).with_name(command)), *map(str, flags)]
                subprocess.run(words, cwd=self.out, stdout=log, stderr=log, check=True)

    @contextmanager
    def emulator(self, *flags: str) -> Iterator[dict[str, list[str]]]:
        with launched(self.out / "emulator", *self._arms, *flags) as folder:
            yield device_flags(folder, ("front", "wrist"), 480, 640)

    def record(self, episodes: int, *desk: str) -> None:
        data = ["--dataset.repo_id=me/lifts", "--dataset.single_task=Lift the bottle.", "--dataset.root=raw"]
        times = [f"--dataset.num_episodes={episodes}", "--dataset.episode_time_s=8", "--dataset.reset_time_s=3"]
        quick = ["--dataset.streaming_encoding=true", "--dataset.rgb_encoder.vcodec=h264", "--play_sounds=false"]
        with self.emulator(*desk) as flags:
            arms = ["--robot.type=so101_follower", *flags["robot"], "--teleop.type=so101_leader", *flags["teleop"]]
            self.run("raw", "lerobot-record", *arms, *data, *times, *quick)
        self.run("lifts", "lerobot-bottle", "import", "--source=raw", data[0], "--dataset.root=lifts")

    def train(self, name: str, *flags: object) -> Path:
        # Its own test is on the desk that it believes in. `evaluate` below is on the true one.
        self.run(f"{name}/policy", "lerobot-bottle", "run", ENV, *flags, "--test_episodes=100", f"--output_dir={name}")
        return self.out / name / "policy"

    def evaluate(self, name: str, policy: object) -> None:
        for scenes in ("default", "none"):
            desk = [f"--env.cell={self.truth}", "--env.transfer=true", f"--env.randomization={scenes}"]
            folder = f"{name}_{scenes}"
            size = ["--episodes=768", "--baselines=false", "--videos=false", f"--output_dir={folder}"]
            self.run(folder, "lerobot-bottle", "evaluate", ENV, f"--policy.path={policy}", *desk, *size)
            print(f"{name}, randomisation {scenes}: {report.headline(report.read(self.out / folder / report.FILE))}")

    def roll_out(self, name: str, policy: object, episodes: int, *desk: str) -> None:
        folder = f"{name}_trials"
        plan = ["--strategy.type=trials", f"--strategy.episodes={episodes}", f"--strategy.output_dir={folder}"]
        with self.emulator(*desk, "--env.randomization=default", f"--seed={TEST_SEEDS.start}") as flags:
            arm = ["--robot.type=so101_guarded", *flags["robot"]]
            self.run(folder, "lerobot-rollout", f"--policy.path={policy}", *arm, *plan)
        *_, last = (trials.tally(trials.read(self.out / folder / trials.FILE), emulated=True) or {})["runs"]
        print(f"{name} in real time: {report.headline(last)}; {last['late_steps']} of {last['steps']} steps late")

    def arm(self) -> None:
        self.roll_out("reference", REFERENCE, 20)
        self.record(3)
        brief = ["--episodes=200", "--steps=300", "--validation_episodes=16", "--policy.optimizer_lr=2e-4"]
        self.roll_out("tuned", self.train("tuned", f"--policy.path={REFERENCE}", "--recordings=lifts", *brief), 3)

    def cell(self) -> None:
        bottle = ["--bottle.diameter_mm=65", "--bottle.height_mm=210", "--bottle.mass_kg=0.1"]
        with self.emulator(DESK) as flags:
            self.run("check/cell.yaml", "lerobot-bottle", "check", *flags["robot"], *bottle, "--output_dir=check")
        measured, true = (BottleLiftOptions(cell=str(path)) for path in (self.out / "check/cell.yaml", self.truth))
        for name, camera in measured.info.cameras.items():
            error = np.linalg.inv(camera_to_body(true.info.cameras[name])) @ camera_to_body(camera)
            turn_deg, view_deg = np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude()), camera.fovy_deg
            print(f"{name}: {1000 * np.linalg.norm(error[:3, 3]):.1f} mm and {turn_deg:.2f} deg off, view {view_deg}")
        print("elbow_flex:", measured.desk["joints"]["elbow_flex"])
        self.evaluate("before", REFERENCE)
        self.evaluate("cell", self.train("cell", "--env.cell=check/cell.yaml"))

    def recordings(self) -> None:
        self.record(20, DESK)
        self.evaluate("tuned", self.train("tuned", f"--policy.path={REFERENCE}", "--recordings=lifts"))


if __name__ == "__main__":
    stage, out, *calibrations = sys.argv[1:]
    getattr(Rehearsal(Path(out).resolve(), [str(Path(path).resolve()) for path in calibrations]), stage)()
