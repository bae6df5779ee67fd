"""The commands for a real arm, and for rehearsing without one."""

import os
import shlex
import signal
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from lerobot_bottle.cli.common import Command, DatasetPlace, PolicyFolder, output_folder, seed_range
from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.files import require_new
from lerobot_bottle.robots.so101.calibration import Calibration, read_calibration
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks import cell as cells
from lerobot_bottle.tasks.bottle_lift import INFO, BottleLiftOptions
from lerobot_bottle.tasks.follow_gripper import FollowGripperOptions
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED, MAX_EPISODES


@dataclass
class Import(Command):
    """Bring a recorded SO-100 or SO-101 dataset into our names, units, rate and image size."""

    # A folder, a name under HF_LEROBOT_HOME or a Hub repo id, in format v2.1 or v3.0. It is never changed.
    source: str = ""
    dataset: DatasetPlace = field(default_factory=DatasetPlace)
    # degrees, percent (-100 to 100), old_degrees or radians. By default the data must settle it.
    units: str = ""
    # The follower's calibration file, which percent needs.
    calibration: Path | None = None
    # The desk's file from `check`, whose signs and offsets the replay then uses.
    cell: str = ""
    # Our name for each camera whose own does not tell, as JSON.
    rename_map: dict[str, str] = field(default_factory=dict)
    height: int = 96
    width: int = 96

    def execute(self) -> None:
        if not self.source:
            raise UserError("Name the recorded dataset with --source: its folder or its Hub repo id.")
        self.dataset.require_name()
        env = BottleLiftOptions(observation_height=self.height, observation_width=self.width, cell=self.cell)
        calibration = read_calibration(self.calibration) if self.calibration else None
        from lerobot_bottle.data.importing import REPORT, import_dataset, summary

        root = self.dataset.folder()
        report = import_dataset(self.source, root, env, self.units, calibration, self.rename_map)
        print(f"{summary(report)}\nDataset: {root}\nReport: {root / REPORT}")


@dataclass
class Emulate(Command):
    """Run a simulated SO-101 pair and cameras behind ports that LeRobot's own drivers open."""

    # The desk. Here the randomisation is `none` and frames are rendered small, unless you say otherwise.
    env: TaskOptions
    # The calibration file of each arm. By default, those of an arm that is exactly our model.
    follower: Path | None = None
    leader: Path | None = None
    # A dataset that `import` wrote, which the leader plays in place of the expert.
    recordings: str | None = None
    # The leader keeps time with `lerobot-record`, so give both the same times.
    episode_time_s: float = 8
    reset_time_s: float = 3
    # Of the first scene.
    seed: int = FIRST_TRAINING_SEED
    # Where the ports, the cameras, the calibration files and the logs are.
    output_dir: Path = Path("outputs/emulator")
    # Tell the emulator that runs there to fail, or to recover: unplug, garble, jam, freeze, stick or restore.
    tell: str | None = None

    default_env = "bottle_lift"

    def execute(self) -> None:
        from lerobot_bottle.hardware.emulator.link import FULL_SIZE, ask

        folder = self.output_dir.expanduser().absolute()
        if self.tell is not None:
            require_choice("--tell", self.tell, ("unplug", "garble", "jam", "freeze", "stick", "restore"))
            ask(folder, self.tell)
            return
        if os.name != "posix":
            raise UserError("The emulator needs pseudo-terminals. On Windows, run it and LeRobot under WSL.")
        height, width = (360, 500) if isinstance(self.env, FollowGripperOptions) else (96, 128)
        usual: dict[str, Any] = {"randomization": "none", "observation_height": height, "observation_width": width}
        env = replace(self.env, **{name: value for name, value in usual.items() if name not in self.env_flags})
        if not isinstance(env, BottleLiftOptions | FollowGripperOptions):
            raise UserError("Only SO-101s are emulated. Use --env.type=bottle_lift or follow_gripper.")
        require_between("--env.observation_height", env.observation_height, 8, FULL_SIZE[0])
        require_between("--env.observation_width", env.observation_width, 8, FULL_SIZE[1])
        require_between("--episode_time_s", self.episode_time_s, 1, 3600)
        require_between("--reset_time_s", self.reset_time_s, 0, 3600)
        seed_range(self.seed, MAX_EPISODES)
        follower, leader = (read_calibration(p) if p else Calibration.nominal() for p in (self.follower, self.leader))
        recorded = []
        if self.recordings:
            from lerobot_bottle.data.importing import read_imported

            recorded = [recording.action for recording in read_imported(self.recordings)[0]]
        from lerobot_bottle.hardware.emulator.server import Emulator, Rig

        rig = Rig(env, follower, leader, self.seed, self.episode_time_s, self.reset_time_s, recorded)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            Emulator(rig, folder).serve()


@dataclass
class BottleSize:
    diameter_mm: float | None = None
    height_mm: float | None = None
    # With its contents.
    mass_kg: float | None = None


@dataclass
class Check(Command):
    """Hold a policy against your arm and cameras, measure the desk, and write its cell file. Nothing is driven."""

    passes_on = ("--robot.",)

    # Also give the arm's --robot.port, --robot.id and --robot.cameras, as for LeRobot's commands.
    policy: PolicyFolder = field(default_factory=lambda: PolicyFolder("bottle_lift_act_lite"))
    # The rate that it will be run at.
    fps: float = 30
    # The policy's name for each camera that is called otherwise here, as JSON.
    rename_map: dict[str, str] = field(default_factory=dict)
    # Find the joints' signs and offsets, from poses that you put the arm in by hand.
    poses: bool = True
    # Measure the cameras too, with the printed board.
    board: bool = True
    # The width of a black square on your print.
    marker_mm: float = 72
    # An earlier cell file, for whatever is not measured now.
    cell: str = ""
    # 7v4 (the standard kit) or 12v
    servo: str | None = None
    # A dataset that `import` wrote, to fit the servos' gain and delay to. This needs no arm.
    recordings: str | None = None
    bottle: BottleSize = field(default_factory=BottleSize)
    # By default a new folder under outputs.
    output_dir: Path | None = None

    def execute(self) -> None:
        out = output_folder(self.output_dir, "check")
        require_new(out / cells.FILE)
        require_between("--marker_mm", self.marker_mm, 40, 150)
        cell = BottleLiftOptions(cell=self.cell).desk
        cell["bottle"] = cell.get("bottle", {}) | {k: v for k, v in asdict(self.bottle).items() if v is not None}
        cell["servo"] = cell.get("servo", {}) | ({"type": self.servo} if self.servo else {})
        cell = cells.read_cell(INFO, cell)
        robot_flags = {name: value for name, value in self.flags.items() if name.startswith("--robot.")}
        from lerobot_bottle.hardware.bench import check

        if not (robot_flags or self.recordings or self.cell or cell):
            check.write_printouts(out)
            print(f"Print {out / check.BOARD}. Then run this again with --robot.port, --robot.id and --robot.cameras.")
            return
        recordings = check.read_recordings(self.recordings) if self.recordings else None
        if robot_flags:
            robot = check.make_robot(robot_flags, self.policy.locate(), self.rename_map, self.fps)
            cell = check.measure(robot, cell, out, self.poses, self.board and self.poses, self.marker_mm)
        if recordings:
            cell = check.with_fitted_servo(cell, recordings)
        cells.write_cell(out / cells.FILE, cells.read_cell(INFO, cell))
        print(f"Cell: {out / cells.FILE}")
        print(
            f"Train for it: lerobot-bottle run --env.type=bottle_lift --env.cell={shlex.quote(str(out / cells.FILE))}"
        )
