"""The command that runs the cameraman on real arms."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lerobot_bottle.cli.common import Command, PolicyFolder, output_folder
from lerobot_bottle.errors import UserError, require_between
from lerobot_bottle.files import require_new
from lerobot_bottle.tasks.follow_gripper import FollowGripperOptions

_ROBOT_FLAGS = (
    "port",
    "id",
    "calibration_dir",
    "cameras",
    "num_read_retries",
    "cell",
    "max_speed_deg_s",
    "max_step_deg",
    "floor_m",
    "windows",
)


@dataclass
class Subject:
    port: str = ""
    # That arm's calibration file.
    calibration: Path = Path()


@dataclass
class Film(Command):
    """Keep another arm's gripper in the frame of a guarded SO-101's wrist camera, and save the video."""

    passes_on = ("--robot.",)

    # Also give the camera arm's --robot.port, --robot.id and its one camera in --robot.cameras.
    policy: PolicyFolder = field(default_factory=lambda: PolicyFolder("follow_gripper_ppo"))
    subject: Subject = field(default_factory=Subject)
    # Where the gripper should be: right of and below the centre, each from -1 to 1, and its size.
    shot: tuple[float, float, float] = (0.0, 0.0, 0.65)
    seconds: float = 15
    # The camera's vertical field of view.
    fovy_deg: float = 45
    # By default a new folder under outputs.
    output_dir: Path | None = None

    def execute(self) -> None:
        from lerobot_bottle.hardware import marker

        out = output_folder(self.output_dir, "film")
        video = require_new(out / "film.mp4")
        if not (robot_flags := {name: value for name, value in self.flags.items() if name.startswith("--robot.")}):
            marker.write_pdf(out / "cube.pdf")
            print(f"Print {out / 'cube.pdf'}. Then run this again with the --robot and --subject flags.")
            return
        require_between("--seconds", self.seconds, 0.1, 86_400)
        require_between("--fovy_deg", self.fovy_deg, 20, 120)
        for value, limits in zip(self.shot, ((-0.5, 0.5), (-0.5, 0.5), (0.3, 1.2)), strict=True):
            require_between("Each value in --shot", value, *limits)
        from lerobot_bottle.hardware import filming
        from lerobot_bottle.hardware.config_guarded import parse_flags
        from lerobot_bottle.hardware.guarded import SO101Guarded
        from lerobot_bottle.policies.actor import LoadedPolicy
        from lerobot_bottle.policies.player import trained
        from lerobot_bottle.video import write_video

        folder, env = self.policy.locate(), FollowGripperOptions()
        trained(folder, env)
        robot = SO101Guarded(parse_flags(robot_flags, _ROBOT_FLAGS))
        if len(robot.cameras) != 1:
            raise UserError("Give the wrist camera alone in --robot.cameras.")
        policy, found, faults = LoadedPolicy(folder, {}), list[bool](), list[UserError]()
        with filming.subject_reader(self.subject.port, self.subject.calibration) as subject, robot:
            takes = filming.film(robot, subject, policy, self.shot, round(self.seconds * env.info.fps), self.fovy_deg)
            write_video(video, _frames(takes, found, faults), env.info.fps)
        print(f"The cube was found in {sum(found)} of {len(found)} frames.\nVideo: {video}")
        if faults:
            raise faults[0]


def _frames(takes: Iterator[tuple[Any, bool]], found: list[bool], faults: list[UserError]) -> Iterator[Any]:
    """Ctrl-C or a fault only ends them, so that the video so far is kept."""
    try:
        for frame, seen in takes:
            found.append(seen)
            yield frame
    except (KeyboardInterrupt, UserError) as error:
        if not found:
            raise
        faults += [error] if isinstance(error, UserError) else []
