"""`bottle_lift_g1`: a Unitree G1 picks up a full 600 ml bottle with its Inspire hand, in stages."""

from dataclasses import dataclass, replace
from typing import Any

from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.robots.g1 import ARM, G1
from lerobot_bottle.sim.randomization import Range
from lerobot_bottle.sim.ranges import BOTTLE_COLORS, DELAY, ROOM_COLORS, appearance_ranges, precise_servo_ranges
from lerobot_bottle.tasks.bottle_lift_g1 import views
from lerobot_bottle.tasks.options import STATE, Camera, TaskInfo, TaskOptions
from lerobot_bottle.tasks.reward import EFFORT, FAILURE, JERK, SUCCESS

FULL, APPROACH, GRASP = "full", "approach", "grasp"

_COLORS = {"robot": (0.78, 0.79, 0.82), **ROOM_COLORS, **BOTTLE_COLORS}
_APPROACH_REWARDS = {"near": 1, "there": 2, "posture": 1, "rest": 1, SUCCESS: 0, FAILURE: -30, EFFORT: -0.3, JERK: -0.3}
# Prices, which stay near zero in every phase. With rewards that grow as the script goes on, the critic takes closed
# fingers for a sign of a later phase, and the residual learns to crush the bottle out of the hand.
_LIFT_REWARDS = {"loose": -1.0, "tilt": -2, "slip": -2, SUCCESS: 0, FAILURE: -10, EFFORT: -8, JERK: 0}


def _info(task: str, hand: str, decimation: int) -> TaskInfo:
    robot = G1[hand]
    count, seen = len(robot.joints), views.scene_names(robot)
    acted, lead = {FULL: (robot.joints, 0.15), APPROACH: (ARM[:4], 0.12), GRASP: (robot.joints[len(ARM) :], 0.3)}[task]
    return TaskInfo(
        name="bottle_lift_g1",
        gym_name="BottleLiftG1-v0",
        version=1,
        instruction="Reach the point beside the bottle."
        if task == APPROACH
        else "Lift the bottle and hold it upright.",
        robot=robot.only(acted),
        fps=60,
        substeps=decimation,
        seconds=12,
        cameras={"head": Camera(position=(0.0576, 0.0175, 0.43), look_at=(0.34, -0.26, 0.1), fovy_deg=58, body="base")},
        overview=Camera(position=(1.05, 0.1, 0.42), look_at=(0.26, -0.19, 0.21), fovy_deg=38),
        environment_state={FULL: seen, APPROACH: views.APPROACH_NAMES, GRASP: views.grasp_names(robot)}[task],
        ranges={
            "bottle_shift_m": Range("bottle_position", -0.015, 0.015, (-0.1, 0.1), 2, start=True, wide=(-0.05, 0.05)),
            "arm_start_rad": Range("arm_start", -0.05, 0.05, (-0.3, 0.3), 4, start=True),
            "bottle_radius_m": Range("bottle_size", 0.0325, 0.0325, (0.02, 0.045)),
            "bottle_height_m": Range("bottle_size", 0.21, 0.21, (0.15, 0.3)),
            "bottle_mass_kg": Range("bottle_mass", 0.62, 0.62, (0.01, 2), wide=(0.08, 0.62)),
            "bottle_mass_raised_m": Range("centre_of_mass", 0, 0, (-0.05, 0.05), wide=(-0.02, 0.02)),
            "bottle_friction": Range("friction", 0.6, 0.8, (0.05, 2), wide=(0.4, 1.0)),
            **precise_servo_ranges(count),
            **DELAY,
            **appearance_ranges(_COLORS, fixed_cameras=(), wrist_cameras=("head",)),
        },
        simulation=f"lerobot_bottle.tasks.bottle_lift_g1.task:{task.capitalize()}",
        expert="lerobot_bottle.tasks.bottle_lift_g1.task:Expert",
        caveats=(
            "The bottle is rigid, its contents do not move, and its pose is known exactly.",
            "The head camera is where the maker's is, but is turned towards the bottle.",
        ),
        max_lead=(lead,) * len(acted),
        rewards=_APPROACH_REWARDS if task == APPROACH else _LIFT_REWARDS,
        hidden_ranges=("bottle_mass_kg", "bottle_mass_raised_m", "bottle_friction", "delay_frames"),
    )


@dataclass
class BottleLiftG1Options(TaskOptions):
    info = _info(FULL, "independent", 2)

    obs_type: str = STATE
    # full, or one of its stages: approach or grasp
    task: str = FULL
    # independent (12 joints driven) or coupled (6 motors and the linkage, as the real hand)
    hand: str = "independent"
    # Physics steps in a control step.
    decimation: int = 2
    # How far outside the grasp the approach ends.
    waypoint_m: float = 0.08
    # For grasp: a file of states that real approaches ended in, to start from in place of the ideal one.
    handovers: str = ""

    def __post_init__(self) -> None:
        require_choice("task", self.task, (FULL, APPROACH, GRASP))
        require_choice("hand", self.hand, G1)
        require_choice("decimation", self.decimation, range(1, 17))
        require_between("waypoint_m", self.waypoint_m, 0, 0.1)
        if self.handovers and self.task != GRASP:
            raise UserError("--env.handovers is for --env.task=grasp.")
        self.residual |= self.task == GRASP
        super().__post_init__()

    def own_info(self) -> TaskInfo:
        return _info(self.task, self.hand, self.decimation)

    @property
    def hardware(self) -> dict[str, Any]:
        waypoint = {} if self.task == GRASP else {"waypoint_m": self.waypoint_m}
        return {**super().hardware, "hand": self.hand, "task": self.task, **waypoint}

    @property
    def usual_policy(self) -> str:
        return "staged" if self.task == FULL else "ppo"

    @property
    def recipes(self) -> dict[str, dict[str, Any]]:
        if self.task == APPROACH:
            size = {"steps": 2400, "save_freq": 400, "batch_size": 512}
            sampling = {"rollout_worlds": 256, "rollout_steps": 8, "rollout_repeat": 4, "rollout_time_share": 0.15}
            own = {"hidden_sizes": [128, 64], **sampling}
        else:  # A rollout holds whole episodes, or it would show one phase alone.
            size = {"steps": 300 if self.handovers else 100, "save_freq": 100, "batch_size": 1152}
            sampling = {"rollout_worlds": 96, "rollout_steps": 48, "rollout_repeat": 8, "rollout_time_share": 0.7}
            # The script is good already. Small steps and a short sight keep the residual from drifting off it.
            caution = {
                "initial_std": 0.2,
                "entropy_coef": 0,
                "target_kl": 0.02,
                "optimizer_lr": 2e-4,
                "gamma": 0.8,
                "gae_lambda": 0.9,
            }
            own = {"validation_episodes": 128, **caution, **sampling}
        return {"ppo": size | {"log_freq": 100, "policy": own | {"feedforward_activation": "elu"}}}

    def stage(self, task: str) -> "BottleLiftG1Options":
        return replace(self, task=task, residual=False, handovers="")
