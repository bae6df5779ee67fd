"""`block_lift`: the nearer of an X-Trainer's two arms lifts a small block."""

from dataclasses import dataclass
from math import cos, radians, sin
from typing import Any

from lerobot_bottle.errors import require_choice
from lerobot_bottle.robots.xtrainer import SIDES, XTRAINER
from lerobot_bottle.sim.randomization import Range
from lerobot_bottle.sim.ranges import DELAY, ROOM_COLORS, appearance_ranges, precise_servo_ranges
from lerobot_bottle.tasks.options import Camera, TaskInfo, TaskOptions, vectors
from lerobot_bottle.tasks.reward import LIFT_REWARDS

FOAM_M = 0.05

_FOVY_DEG = 54.5  # 69 degrees across a frame of 4 by 3.
_WRISTS = tuple(f"{side}_wrist" for side in SIDES)
_RED = (0.8, 0.1, 0.08)
_COLORS = {**{f"{side}_robot": (0.9, 0.9, 0.92) for side in SIDES}, **ROOM_COLORS, "block": _RED}


def _rolled(position: tuple[float, float, float], roll_deg: float, body: str) -> Camera:
    """A camera that looks along z with y down, after a turn about x."""
    x, y, z = position
    forward = (x, round(y - sin(radians(roll_deg)), 4), round(z + cos(radians(roll_deg)), 4))
    return Camera(position, forward, _FOVY_DEG, body, up=(0, -1, 0) if abs(roll_deg) < 90 else (0, 1, 0))


INFO = TaskInfo(
    name="block_lift",
    gym_name="BlockLift-v0",
    version=1,
    instruction="Lift the red block with the nearer arm.",
    robot=XTRAINER,
    fps=30,
    substeps=10,
    seconds=10,
    cameras={
        "top": _rolled((0.53, -0.55, 1.0), -148, "world"),
        **{f"{side}_wrist": _rolled((0, -0.065, 0.03), -15, f"{side}_link6") for side in SIDES},
    },
    overview=Camera(position=(0.53, 1.55, 0.8), look_at=(0.53, 0.15, 0.17), fovy_deg=40),
    environment_state={
        **vectors(block_position="m", block_long_axis="1", left_tool_to_block="m", right_tool_to_block="m"),
        **{f"{joint}.vel": "m/s" if "gripper" in joint else "rad/s" for joint in XTRAINER.joints},
        "held": "1",
    },
    ranges={
        "block_side": Range("block_position", 0, 1, (0, 1), start=True),
        "block_distance_m": Range("block_position", 0.30, 0.68, (0.24, 0.72), start=True),
        "block_sweep": Range("block_position", 0, 1, (-0.1, 1.1), start=True),
        "block_yaw_deg": Range("block_yaw", -90, 90, (-90, 90), start=True),
        "arm_start_deg": Range("arm_start", -2, 2, (-20, 20), len(XTRAINER.joints), start=True),
        "block_mass_kg": Range("block_mass", 0.01, 0.03, (0.005, 0.5)),
        "block_friction": Range("friction", 0.5, 1.1, (0.05, 2)),
        **precise_servo_ranges(len(XTRAINER.joints)),
        **DELAY,
        **appearance_ranges(_COLORS, fixed_cameras=("top",), wrist_cameras=_WRISTS),
        "block_rgb": Range("colors", (0.6, 0, 0), (1, 0.2, 0.2), (0, 1), 3, nominal=_RED),
    },
    simulation="lerobot_bottle.tasks.block_lift.task:BlockLift",
    expert="lerobot_bottle.tasks.block_lift.expert:Expert",
    caveats=(
        "The block is rigid, and is the only object on the table. The foam, where there is any, does not give.",
        "The cameras are pinholes with no blur, distortion or latency.",
    ),
    max_lead=(*[0.15] * 6, 0.5) * len(SIDES),
    rewards=LIFT_REWARDS,
    hidden_ranges=("block_mass_kg", "block_friction", "delay_frames"),
    release_rules=("success >= 0.97",),
    balanced_by="arm_and_reach",
    marked="block",
    execution_rules={"act_lite": ["prefix:4", "prefix:16", "ensemble"]},
)


@dataclass
class BlockLiftOptions(TaskOptions):
    info = INFO

    observation_height: int = 96
    observation_width: int = 128
    # A slab of 50 mm on the table, which makes it another cell.
    foam: bool = False
    # A fault to try tools on: this joint, such as right_joint6, turns the wrong way from its start.
    flipped: str = ""

    def __post_init__(self) -> None:
        require_choice("joint to flip", self.flipped, ["", *XTRAINER.weightless])
        super().__post_init__()

    @property
    def hardware(self) -> dict[str, Any]:
        return {**super().hardware, "foam": self.foam}

    @property
    def recipes(self) -> dict[str, dict[str, Any]]:
        frames = {"observation_height": 84, "observation_width": 112}
        encoder = {"image_height": 84, "image_width": 112, "shared_backbone": True, "cnn_channels": [32, 32, 48, 64]}
        decoder = {"state_layers": [256, 256], "n_decoder_layers": 1, "actions_per_query": 16, "tool_space_arms": 2}
        learning = {"finder": True, "augment_color": 0, "loss_huber": 0.5, "loss_horizon": 8}
        learning |= {"state_history": 3}  # Jaws that stand still, part open, are holding the block.
        learning |= {"augment_wrist_jolt": 0.3}  # Or it would let go of a block that a turned camera shows off centre.
        learning |= {"optimizer_muon": False, "optimizer_lr": 2e-3}
        rule = {"chunk_size": 32, "n_action_steps": 8, "gripper_indices": [6, 13], "gripper_motion": 0.2}
        data = {"demonstrations": 2000, "demonstration_randomization": "block_demonstrations"}
        own = {"steps": 12_000, "dataset": {"eval_split": 0.04}, "policy": encoder | decoder | learning | rule}
        return {"act_lite": own | {"env": frames | data}, "act": {"env": frames}}
