"""`cup_pour`: a Franka Panda picks up a cup and pours what is in it into a vessel."""

from dataclasses import dataclass, replace
from typing import Any

from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.robots.panda import PANDA
from lerobot_bottle.sim.randomization import Range
from lerobot_bottle.sim.ranges import ROOM_COLORS, appearance_ranges, precise_servo_ranges
from lerobot_bottle.tasks.cup_pour import rewards, views
from lerobot_bottle.tasks.cup_pour.views import FULL, LIFT, POUR, REACH, SKILLS
from lerobot_bottle.tasks.options import STATE, Camera, TaskInfo, TaskOptions, ToolSteps

_COLORS = {"robot": (0.93, 0.93, 0.93), **ROOM_COLORS, "cup": (0.92, 0.9, 0.82), "vessel": (0.3, 0.55, 0.8)}
_STEPS = ToolSteps(
    step_m=0.02, step_rad=0.08, joint_speed_rad_s=1.8, servo_hz=60, rest_rad=(-0.3, 0.4, -0.1, -2.1, 0.8, 1.9, -1.6)
)
_SECONDS = {FULL: 20, REACH: 4, LIFT: 3, POUR: 9}

INFO = TaskInfo(
    name="cup_pour",
    gym_name="CupPour-v0",
    version=1,
    instruction="Pour the cup into the vessel.",
    robot=PANDA,
    fps=20,
    substeps=6,
    seconds=_SECONDS[FULL],
    cameras={
        "front": Camera(position=(0.95, 0.05, 0.6), look_at=(0.42, 0.03, 0.08), fovy_deg=58),
        "wrist": Camera((-0.075, 0, 0.02), look_at=(0, 0, 0.16), fovy_deg=85, body="hand", up=(-1, 0, 0)),
    },
    overview=Camera(position=(1.45, 0.55, 0.75), look_at=(0.38, 0, 0.24), fovy_deg=38),
    environment_state=views.NAMES,
    ranges={
        "cup_shift_m": Range("cup_position", -0.1, 0.1, (-0.15, 0.15), 2, start=True),
        "vessel_shift_m": Range("vessel_position", -0.1, 0.1, (-0.15, 0.15), 2, start=True),
        "tool_shift_m": Range("tool_start", -0.03, 0.03, (-0.08, 0.08), 3, start=True),
        "tool_turn_deg": Range("tool_start", -8, 8, (-25, 25), 3, start=True),
        "fill": Range("fill", 0.3, 0.8, (0.05, 0.93)),
        "cup_mass_kg": Range("cup_mass", 0.06, 0.14, (0.02, 0.5)),
        "cup_friction": Range("friction", 0.3, 0.5, (0.1, 2)),
        "pad_friction": Range("friction", 0.7, 1.1, (0.1, 2)),
        **precise_servo_ranges(len(PANDA.joints)),
        **appearance_ranges(_COLORS, fixed_cameras=("front",), wrist_cameras=("wrist",)),
    },
    simulation="lerobot_bottle.tasks.cup_pour.task:CupPour",
    expert="lerobot_bottle.tasks.cup_pour.expert:Expert",
    caveats=(
        "The liquid is a volume model: it does not slosh, splash or cling, and it leaves the cup's balance as it is.",
        "The beads are frictionless, and pass through the robot. To the robot, the cup and the vessel are solid.",
    ),
    max_lead=_STEPS.largest,
    rewards=rewards.WEIGHTS[FULL],
    hidden_ranges=("cup_mass_kg", "cup_friction"),
    release_rules=("success >= 0.95", "spilled < 0.05"),
    tool_steps=_STEPS,
)


@dataclass
class CupPourOptions(TaskOptions):
    info = INFO

    # full, or one of its skills: reach, lift or pour
    task: str = FULL
    # liquid (a volume model) or beads (rigid bodies)
    contents: str = "liquid"
    # What PPO is paid: sparse, dense, binary_gated or gaussian_gated
    reward: str = "gaussian_gated"
    # The first gate opens at this PPO iteration. At 0, it follows the state like the others.
    gate_iteration: int = 0
    # For lift and pour: a file of states that the skill before really ended in, in place of the ideal one.
    handovers: str = ""

    def __post_init__(self) -> None:
        require_choice("task", self.task, (FULL, *SKILLS))
        require_choice("contents", self.contents, ("liquid", "beads"))
        require_choice("reward", self.reward, rewards.MODES)
        require_between("gate_iteration", self.gate_iteration, 0, 10**9)
        if self.gate_iteration and not self.reward.endswith("gated"):
            raise UserError(f"A {self.reward} reward has no gate. Leave out --env.gate_iteration.")
        if self.reward == "sparse" and self.task != FULL:
            raise UserError("The sparse reward is for the full task. Leave out --env.task or --env.reward.")
        if self.handovers and self.task not in (LIFT, POUR):
            raise UserError("--env.handovers is for --env.task=lift or pour.")
        super().__post_init__()

    def own_info(self) -> TaskInfo:
        weights = rewards.SPARSE if self.reward == "sparse" else rewards.WEIGHTS[self.task]
        rules = INFO.release_rules if self.task == FULL else ()
        return replace(INFO, seconds=_SECONDS[self.task], rewards=weights, release_rules=rules)

    def stage(self, task: str) -> "CupPourOptions":
        return CupPourOptions(task=task, obs_type=STATE)

    @property
    def hardware(self) -> dict[str, Any]:
        return {**super().hardware, "task": self.task}

    @property
    def usual_policy(self) -> str:
        return "hierarchical" if self.task == FULL else "ppo"

    @property
    def recipes(self) -> dict[str, dict[str, Any]]:
        def plan(iterations: int, worlds: int, repeat: int, time_share: float, **more: Any) -> dict[str, Any]:
            """An iteration is a rollout of 8 samples from each world, and 5 epochs of 4 minibatches."""
            sampling = {"rollout_worlds": worlds, "rollout_steps": 8, "rollout_repeat": repeat}
            policy = {**sampling, "rollout_time_share": time_share, "validation_episodes": 128, **more}
            return {"steps": 20 * iterations, "save_freq": 5 * iterations, "batch_size": 2 * worlds, "policy": policy}

        ppo = {
            FULL: plan(510, 256, 3, 0.5),  # As many control steps as the three skills and the manager together.
            REACH: plan(120, 256, 3, 0.7),
            LIFT: plan(100, 256, 2, 0.7),
            # An update moves the tilt that it stops at by a fraction of a degree, so it needs many, and lively noise.
            POUR: plan(460, 128, 3, 0.8, entropy_coef=0.015),
        }
        manager = plan(80, 256, 4, 0.45, hidden_sizes=[64, 64], initial_std=0.5, entropy_coef=0.0, gamma=0.8)
        return super().recipes | {
            "ppo": ppo[self.task],
            "hierarchical": manager | {"env": {"curriculum": "cup_pour_manager"}},
        }
