"""A task from outside the package: a Panda brings its tool to a ball. Every command loads this, so it is only facts."""

from dataclasses import dataclass

from lerobot_bottle.robots.panda import PANDA
from lerobot_bottle.sim.randomization import Range
from lerobot_bottle.sim.ranges import ROOM_COLORS, appearance_ranges, precise_servo_ranges
from lerobot_bottle.tasks.options import Camera, TaskInfo, TaskOptions, ToolSteps, register, vectors

REST_RAD = (0, 0, 0, -2, 0, 2, 0.8)
STEPS = ToolSteps(step_m=0.02, step_rad=0.05, joint_speed_rad_s=1.5, servo_hz=20, rest_rad=REST_RAD)
COLORS = {"robot": (0.9, 0.9, 0.9), "ball": (0.1, 0.7, 0.2), **ROOM_COLORS}


@dataclass
class BallTouchOptions(TaskOptions):
    info = TaskInfo(
        name="ball_touch",
        gym_name="BallTouch-v0",
        version=1,
        instruction="Bring the tool to the ball.",
        robot=PANDA,
        fps=20,
        substeps=4,
        seconds=4,
        cameras={"wrist": Camera((0.06, 0, 0.05), look_at=(0.02, 0, 0.4), fovy_deg=80, body="hand", up=(1, 0, 0))},
        overview=Camera((1.4, 0.7, 0.7), look_at=(0.4, 0, 0.25), fovy_deg=40),
        environment_state=vectors(to_ball="m"),
        ranges={
            "ball_shift_m": Range("ball_position", -0.1, 0.1, (-0.2, 0.2), 2, start=True),
            **precise_servo_ranges(len(PANDA.joints)),
            **appearance_ranges(COLORS, fixed_cameras=(), wrist_cameras=("wrist",)),
        },
        simulation="ball_touch.task:BallTouch",
        expert="ball_touch.task:Expert",
        caveats=("The ball cannot be felt.",),
        max_lead=STEPS.largest,
        tool_steps=STEPS,
    )


register(BallTouchOptions)
