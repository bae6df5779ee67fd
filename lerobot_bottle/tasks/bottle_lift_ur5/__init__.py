"""`bottle_lift_ur5`: a UR5 picks up a 600 ml bottle by its wrist camera, in steps of the tool."""

from dataclasses import dataclass, replace
from typing import Any

from lerobot_bottle.errors import require_choice
from lerobot_bottle.robots.ur5 import UR5
from lerobot_bottle.settings import merged
from lerobot_bottle.sim.randomization import Range
from lerobot_bottle.sim.ranges import BOTTLE_CAVEAT, BOTTLE_COLORS, ROOM_COLORS, appearance_ranges, precise_servo_ranges
from lerobot_bottle.tasks.options import Camera, TaskInfo, TaskOptions, ToolSteps, vectors
from lerobot_bottle.tasks.reward import LIFT_REWARDS

_COLORS = {"robot": (0.72, 0.74, 0.76), **ROOM_COLORS, **BOTTLE_COLORS}
_STEPS = ToolSteps(
    step_m=0.02, step_rad=0.06, joint_speed_rad_s=1.5, servo_hz=125, rest_rad=(2.83, -1.5, 2.35, -3.44, -1.3, -0.16)
)

INFO = TaskInfo(
    name="bottle_lift_ur5",
    gym_name="BottleLiftUR5-v0",
    version=1,
    instruction="Lift the bottle and hold it upright.",
    robot=UR5,
    fps=20,
    substeps=25,
    seconds=12,
    cameras={"wrist": Camera((0, -0.09, 0.055), look_at=(0, -0.03, 0.33), fovy_deg=65, body="wrist_3", up=(0, -1, 0))},
    overview=Camera(position=(1.05, -1.05, 0.65), look_at=(0.52, 0, 0.25), fovy_deg=38),
    environment_state={
        **vectors(bottle_position="m", bottle_axis="1", bottle_velocity="m/s", bottle_in_tool_frame="m"),
        **{f"{joint}.vel": "rad/s" for joint in UR5.joints},
        "held": "1",
    },
    ranges={
        "bottle_shift_m": Range("bottle_position", -0.08, 0.08, (-0.2, 0.2), 2, start=True),
        "tool_shift_m": Range("tool_start", -0.05, 0.05, (-0.12, 0.12), 3, start=True),
        "tool_turn_deg": Range("tool_start", -10, 10, (-30, 30), 3, start=True),
        "table_height_m": Range("table_pose", -0.02, 0.02, (-0.06, 0.06)),
        "base_shift_m": Range("base_pose", -0.02, 0.02, (-0.06, 0.06), 3),
        "base_turn_deg": Range("base_pose", -3, 3, (-10, 10), 3),
        "bottle_radius_m": Range("bottle_size", 0.0325, 0.0325, (0.02, 0.04)),
        "bottle_height_m": Range("bottle_size", 0.21, 0.21, (0.18, 0.3)),
        "bottle_mass_kg": Range("bottle_mass", 0.08, 0.62, (0.02, 2)),
        "bottle_friction": Range("friction", 0.5, 1.1, (0.05, 2)),
        **precise_servo_ranges(len(UR5.joints)),
        **appearance_ranges(_COLORS, fixed_cameras=(), wrist_cameras=("wrist",)),
    },
    simulation="lerobot_bottle.tasks.bottle_lift_ur5.task:BottleLiftUr5",
    expert="lerobot_bottle.tasks.bottle_lift_ur5.expert:Expert",
    caveats=(
        BOTTLE_CAVEAT,
        "The camera is a pinhole with the D455's field of view, and no blur, distortion, latency or depth.",
    ),
    max_lead=_STEPS.largest,
    rewards=LIFT_REWARDS,
    hidden_ranges=("bottle_mass_kg", "bottle_friction"),
    release_rules=("success >= 0.97", "strict_lift >= 0.93", "unintended_contact <= 0"),
    tool_steps=_STEPS,
    marked="bottle",
    execution_rules={"act_lite": []},
)


@dataclass
class BottleLiftUr5Options(TaskOptions):
    info = INFO

    observation_height: int = 200
    observation_width: int = 320
    # 500 or 1000
    physics_hz: int = 500
    # The expert's paths: diverse, or fixed, with one speed, grasp and way there.
    paths: str = "diverse"
    # Among the disturbances, the jaws close on nothing, or do not close.
    closure_faults: bool = True

    def __post_init__(self) -> None:
        require_choice("physics_hz", self.physics_hz, (500, 1000))
        require_choice("paths", self.paths, ("diverse", "fixed"))
        super().__post_init__()

    def own_info(self) -> TaskInfo:
        return replace(INFO, substeps=self.physics_hz // INFO.fps)

    @property
    def recipes(self) -> dict[str, dict[str, Any]]:
        frames = {"observation_height": 60, "observation_width": 96}
        network = {"image_height": 60, "image_width": 96, "state_history": 16, "chunk_size": 20, "finder": True}
        rule = {"execution": "adaptive", "n_action_steps": 20, "n_action_steps_moving": 5}
        rule |= {"gripper_motion": 0.2, "gripper_between": [0.1, 0.9]}
        own = {
            "steps": 10_000,
            "dataset": {"eval_split": 0.04},
            "env": frames | {"demonstrations": 2500},
            "policy": network | rule | {"optimizer_muon": False, "optimizer_lr": 2e-3},
        }
        return merged(super().recipes, {"act_lite": own, "act": {"env": frames}})
