"""`follow_gripper`: one SO-101 keeps another's gripper in the frame of its wrist camera."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lerobot_bottle.errors import require_between
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.randomization import Range
from lerobot_bottle.sim.ranges import ROOM_COLORS, appearance_ranges, servo_ranges
from lerobot_bottle.tasks.follow_gripper import viewfinder
from lerobot_bottle.tasks.options import STATE, Camera, TaskInfo, TaskOptions
from lerobot_bottle.tasks.reward import EFFORT, FAILURE, JERK, SUCCESS

_COLORS = {"robot": (0.9, 0.72, 0.12), **ROOM_COLORS}
_HERE = "lerobot_bottle.tasks.follow_gripper"

INFO = TaskInfo(
    name="follow_gripper",
    gym_name="FollowGripper-v0",
    version=1,
    instruction="Keep the other arm's gripper in the frame.",
    robot=SO101,
    fps=10,
    substeps=6,
    seconds=15,
    cameras={"wrist": viewfinder.CAMERA},
    overview=Camera(position=(0.3, -0.95, 0.5), look_at=(0.46, 0, 0.15), fovy_deg=47),
    environment_state=dict.fromkeys(viewfinder.NAMES, "1"),
    ranges={
        "start_pan_deg": Range("arm_start", -38, 38, (-110, 110), start=True),
        "start_lift_deg": Range("arm_start", -60, -10, (-75, 10), start=True),
        "start_forearm_deg": Range("arm_start", -25, 15, (-35, 20), start=True),
        "start_pitch_deg": Range("arm_start", -38, 58, (-90, 75), start=True),
        "start_roll_deg": Range("arm_start", -107, -67, (-150, -20), start=True),
        "shot_centre": Range("shot", -0.3, 0.3, (-0.8, 0.8), 2, start=True),
        "shot_size_share": Range("shot", 0.1, 0.9, (0, 1), start=True),
        "subject_time_scale": Range("subject", 0.7, 1.3, (0.1, 4), start=True),
        "box_noise": Range("detection", 0.02, 0.02, (0, 0.3), wide=(0.03, 0.03)),
        "box_dropout": Range("detection", 0.05, 0.05, (0, 1), wide=(0.075, 0.075)),
        **servo_ranges(len(SO101.joints)),
        # At 10 Hz, a command arrives within its own step.
        "delay_frames": Range("delay", 0, 0, (-0.5, 7.49)),
        **appearance_ranges(_COLORS, fixed_cameras=(), wrist_cameras=()),
    },
    simulation=f"{_HERE}.task:FollowGripper",
    expert=f"{_HERE}.scripts:LookAt",
    caveats=(
        "The detection is the fingertip's true place with noise and drop-outs. No picture is read in training.",
        "The subject follows its recorded joints exactly, and the two bases stand exactly 0.9 m apart.",
        "Nothing asks for a level horizon, so a policy may roll the camera far to either side.",
    ),
    max_lead=(viewfinder.MAX_DELTA_DEG,) * len(SO101.joints),
    rewards={"aim": 1.5, "seen": 1, "centre": 1, "size": 1, "contact": -3, "low": -2}
    | {SUCCESS: 0, FAILURE: 0, EFFORT: -0.02, JERK: 0},
    hidden_ranges=("servo_gain", "calibration_offset_deg"),
    baselines={"head_only": f"{_HERE}.scripts:HeadOnly"},
    handicaps={"frozen_arm": {"frozen_arm": True}},
    vantage=f"{_HERE}.vantage:survey",
    release_rules=(
        "in_frustum >= 0.98",
        "visible >= 0.97 * ceiling",
        "visible > baselines",
        "framed >= 0.3",
        "centre_error <= 0.14",
        "jerk <= 0.42",
        "contacts <= 0.001",
    ),
)


@dataclass
class FollowGripperOptions(TaskOptions):
    info = INFO

    obs_type: str = STATE
    observation_height: int = 216
    observation_width: int = 300
    # An SO-100 or SO-101 dataset, as `import` reads them, for the subject to replay. By default, generated motions.
    subjects: str = ""
    # Only so many of the observations: 30 leaves out the subject's joints.
    observed: int = len(viewfinder.NAMES)
    # Ignore the commands for shoulder_lift and elbow_flex.
    frozen_arm: bool = False

    def __post_init__(self) -> None:
        require_between("observed", self.observed, len(SO101.joints), len(viewfinder.NAMES))
        super().__post_init__()

    def own_info(self) -> TaskInfo:
        return replace(INFO, environment_state=dict.fromkeys(viewfinder.NAMES[: self.observed], "1"))

    @property
    def command_kind(self) -> str:
        return "delta"

    @property
    def usual_policy(self) -> str:
        return "ppo"

    @property
    def recipes(self) -> dict[str, dict[str, Any]]:
        sampling = {"rollout_steps": 16, "rollout_repeat": 1, "rollout_time_share": 0.35, "rollout_worlds": 512}
        learning = {"gamma": 0.9, "gae_lambda": 0.8, "entropy_coef": 0.0, "target_kl": 0.03}
        return {"ppo": {"steps": 4000, "batch_size": 2048, "policy": sampling | learning}} | super().recipes

    def record(self) -> dict[str, Any]:
        """With no path of this machine, since reports are published."""
        folder = Path(self.subjects).expanduser()
        return super().record() | ({"subjects": folder.name} if folder.is_absolute() else {})

    def describe(self) -> dict[str, Any]:
        described = super().describe()
        if self.obs_type == STATE:
            described["observations"]["observation.environment_state"]["begins_with_state_over"] = viewfinder.HALF_TURN
        return described
