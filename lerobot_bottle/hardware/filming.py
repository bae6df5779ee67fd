"""A `follow_gripper` policy on a real arm, under the guard, while it reads the subject's joints."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from lerobot.motors import MotorCalibration
from lerobot.robots.so_follower import SOFollower, SOFollowerRobotConfig
from tqdm import trange

from lerobot_bottle.contract import ENVIRONMENT_STATE, vector_sizes
from lerobot_bottle.errors import UserError
from lerobot_bottle.hardware.guarded import SO101Guarded
from lerobot_bottle.hardware.marker import CubeFinder
from lerobot_bottle.policies.actor import LoadedPolicy
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.robots.so101.calibration import read_calibration
from lerobot_bottle.runtime import STATE
from lerobot_bottle.sim.kinematics import Kinematics
from lerobot_bottle.tasks.follow_gripper import INFO
from lerobot_bottle.tasks.follow_gripper import viewfinder as view

START = (0.0, -35.0, 30.0, 15.0, -87.0, 10.0)
"""A pose of the model in the middle of those that episodes start in."""

_ON_AXIS_M = 0.03


@contextmanager
def subject_reader(port: str, calibration: Path) -> Iterator[Callable[[], np.ndarray]]:
    """Yields a function that gives the other arm's joints in radians. Nothing is written to its servos."""
    bus = SOFollower(SOFollowerRobotConfig(port=port)).bus
    bus.calibration = {name: MotorCalibration(**v) for name, v in read_calibration(calibration).by_joint().items()}

    def read() -> np.ndarray:
        return SO101.to_rad(np.array(list(bus.sync_read("Present_Position", num_retry=4).values())))

    try:
        bus.connect()
        if not bus.is_calibrated:
            raise UserError(f"The subject's servos hold another calibration than {calibration}. Give that arm's file.")
        yield read
    except ConnectionError as error:
        raise UserError(f"The subject's servos do not answer: {' '.join(str(error).split())}") from None
    finally:
        bus.disconnect(disable_torque=False)


def _range_m(kinematics: Kinematics, pose: np.ndarray, tip: np.ndarray | None) -> float:
    """What a range sensor would read: the cube if it is straight ahead, and else the table."""
    if tip is not None and np.hypot(*tip[1:]) < _ON_AXIS_M:
        return float(tip[0])
    gripper = kinematics.body_to_world(pose, view.CAMERA.body)
    height_m, descent = gripper[2] @ [*view.CAMERA.position, 1], gripper[2, 2]
    return float(height_m / descent) if descent > 0 else view.RANGE_M


def film(
    robot: SO101Guarded,
    subject: Callable[[], np.ndarray],
    policy: LoadedPolicy,
    shot: tuple[float, float, float],
    steps: int,
    fovy_deg: float,
) -> Iterator[tuple[np.ndarray, bool]]:
    """Each step's frame, and whether the cube was found in it. The policy sees the model's angles, not readings."""
    (camera,), sizes, world = robot.cameras, vector_sizes(policy.contract), np.ones(1, dtype=bool)
    finder, cube, kinematics = view.Viewfinder(1), CubeFinder(fovy_deg), Kinematics(SO101)
    robot.period_s = 1 / INFO.fps
    robot.glide(robot.reading_of(START))
    finder.reset(world, np.array(START), np.array(shot))
    subject_rad, due = subject(), time.monotonic()
    for _ in trange(steps, desc="Filming", unit="step"):
        seen = robot.get_observation()
        pose = robot.model_pose_of(np.array([seen[name] for name in SO101.feature_names]))
        tip, before, subject_rad = cube.find(seen[camera]), subject_rad, subject()
        finder.detect(view.box_of(np.ones((1, 3)) if tip is None else tip[None]), world & (tip is not None), world)
        range_m, speed_rad_s = np.array([_range_m(kinematics, pose, tip)]), INFO.fps * (subject_rad - before)
        values = finder.observe(pose[None], range_m, subject_rad[None], speed_rad_s[None])
        delta = policy.act({STATE: np.float32(pose[None]), ENVIRONMENT_STATE: values[:, : sizes[ENVIRONMENT_STATE]]})
        target = robot.reading_of(finder.obey(delta, world)[0])
        robot.send_action(dict(zip(SO101.feature_names, target, strict=True)))
        finder.goal[0] = robot.model_pose_of(robot.sent)  # Or it would run on past the guard's limits.
        yield seen[camera], tip is not None
        due = max(due + 1 / INFO.fps, time.monotonic())
        time.sleep(max(0, due - time.monotonic()))
