"""`bottle_lift`: an SO-101 lifts a bottle off the table and holds it upright."""

from dataclasses import dataclass, replace
from typing import Any

from lerobot_bottle.errors import UserError, require_choice
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.randomization import Range
from lerobot_bottle.sim.ranges import BOTTLE_CAVEAT, BOTTLE_COLORS, ROOM_COLORS, appearance_ranges, servo_ranges
from lerobot_bottle.tasks.cell import fitted_to, read_cell
from lerobot_bottle.tasks.options import Camera, TaskInfo, TaskOptions, vectors
from lerobot_bottle.tasks.reward import EFFORT, FAILURE, JERK, SUCCESS

HOME = (0.0, -85.0, 68.0, 42.0, -90.0, 40.0)
"""The pose that episodes start near, in the robot's units: drawn back, jaws level, camera on top."""

_COLORS = {"robot": (0.9, 0.72, 0.12), **ROOM_COLORS, **BOTTLE_COLORS}


INFO = TaskInfo(
    name="bottle_lift",
    gym_name="BottleLift-v0",
    version=1,
    instruction="Lift the bottle and hold it upright.",
    robot=SO101,
    fps=30,
    substeps=4,
    seconds=10,
    cameras={
        "front": Camera(position=(0.62, 0, 0.42), look_at=(0.29, 0, 0.05), fovy_deg=66),
        "wrist": Camera(position=(0, 0.055, -0.051), look_at=(0, 0, -0.139), fovy_deg=85, body="gripper", up=(0, 1, 0)),
    },
    overview=Camera(position=(0.48, -0.54, 0.33), look_at=(0.21, 0, 0.13), fovy_deg=38),
    environment_state={
        **vectors(bottle_position="m", bottle_axis="1", bottle_velocity="m/s"),
        **vectors(tool_position="m", bottle_in_tool_frame="m"),
        **{f"{joint}.vel": "rad/s" for joint in SO101.joints},
        "bottle_radius": "m",
        "bottle_height": "m",
        "held": "1",
    },
    ranges={
        "bottle_distance_m": Range("bottle_position", 0.29, 0.39, (0.15, 0.5), start=True),
        "bottle_bearing_deg": Range("bottle_position", -30, 30, (-90, 90), start=True),
        "arm_start_deg": Range("arm_start", -8, 8, (-45, 45), len(SO101.joints), start=True),
        "bottle_radius_m": Range("bottle_size", 0.017, 0.025, (0.008, 0.04)),
        "bottle_height_m": Range("bottle_size", 0.10, 0.15, (0.06, 0.3)),
        "bottle_mass_kg": Range("bottle_mass", 0.03, 0.15, (0.01, 1)),
        "bottle_friction": Range("friction", 0.5, 1.1, (0.05, 2)),
        **servo_ranges(len(SO101.joints)),
        **appearance_ranges(_COLORS, fixed_cameras=("front",), wrist_cameras=("wrist",)),
    },
    simulation="lerobot_bottle.tasks.bottle_lift.task:BottleLift",
    expert="lerobot_bottle.tasks.bottle_lift.expert:BottleLiftExpert",
    caveats=(
        BOTTLE_CAVEAT,
        "The cameras are pinholes with no blur, distortion or latency.",
        "Of the wrist camera only the mount collides, so a deep grip can put the bottle's cap inside the lens.",
    ),
    max_lead=(6, 10, 10, 10, 5, 20),
    rewards={
        **{"reach": 2, "level": 0.6, "open": 0.3, "surround": 0.5, "close": 2},
        **{"grip": 1, "support": 1, "lift": 3, "hold": 1, SUCCESS: 1},
        **dict.fromkeys(("knock", "haste", FAILURE, EFFORT, JERK), 0),  # The curriculum brings these in.
    },
    hidden_ranges=("bottle_mass_kg", "bottle_friction", *servo_ranges(len(SO101.joints))),
    execution_rules={"act_lite": ["prefix:8"]},  # The others lose by far, and each takes 10 s to try.
)


@dataclass
class BottleLiftOptions(TaskOptions):
    info = INFO

    # 7v4 (the standard kit) or 12v
    servo: str = "7v4"
    # A desk's YAML file, as `lerobot-bottle check` writes it.
    cell: str = ""

    def __post_init__(self) -> None:
        self.desk = read_cell(INFO, self.cell)
        super().__post_init__()
        require_choice("servo", self.servo, SO101.servos)
        measured = self.desk.get("servo", {}).get("type", self.servo)
        if self.servo not in (measured, BottleLiftOptions.servo):
            raise UserError(f"The cell has {measured} servos, not {self.servo}. Change the file, or drop --env.servo.")
        self.servo = measured

    def own_info(self) -> TaskInfo:
        return fitted_to(self.desk, INFO)

    def on_desk(self, cell: Any) -> "BottleLiftOptions":
        """With a cell file's contents."""
        return replace(self, cell=cell)

    @property
    def hardware(self) -> dict[str, Any]:
        return {**super().hardware, "servo": self.servo, **({"file": self.desk} if self.desk else {})}

    def record(self) -> dict[str, Any]:
        return super().record() | ({"cell": self.desk} if self.desk else {})
