"""`follow_gripper` behind the emulator's ports: the follower films, and the leader's port reads the subject."""

import numpy as np
from scipy.spatial.transform import Rotation

from lerobot_bottle.hardware import marker
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.cameras import Cameras
from lerobot_bottle.sim.model import draw_pattern
from lerobot_bottle.tasks.follow_gripper import FollowGripperOptions
from lerobot_bottle.tasks.follow_gripper.task import SUBJECT, FollowGripper
from lerobot_bottle.tasks.task import Outcome


class FilmSet:
    """One world that never stops. It is its own hand on the leader: the subject replays its seed's motion."""

    chores: tuple[()] = ()

    def __init__(self, env: FollowGripperOptions, first_seed: int) -> None:
        self.task = task = FollowGripper(env, 1)
        task.reset(np.array([first_seed]))
        task.max_steps = np.iinfo(np.int64).max
        spec = task.drawn_scene()
        cube = spec.body(f"{SUBJECT}gripper").add_body(pos=spec.site(f"{SUBJECT}tool").pos)
        for turn in Rotation.from_euler("xy", [(0, 0), (180, 0), (90, 0), (-90, 0), (0, 90), (0, -90)], degrees=True):
            face = cube.add_body(pos=turn.apply([0, 0, -marker.CUBE_M / 2]), quat=turn.as_quat(scalar_first=True))
            draw_pattern(face, marker.FACE, marker.CUBE_M / len(marker.FACE), margin=0)
        size = (env.observation_height, env.observation_width)
        self._cameras = Cameras(spec, task.randomization, task.shape_scene, env.camera_names, *size, shadows=False)
        self._target, self._filmed = self.reading, list[bool]()

    @property
    def reading(self) -> np.ndarray:
        return self.task.agent_pos()[0]

    @property
    def pose(self) -> np.ndarray:
        return SO101.from_rad(self.task.subject_rad[0])

    def step(self, goal: np.ndarray, powered: np.ndarray) -> None:
        task = self.task
        task.finder.goal[0] = self._target = np.where(powered, goal, self._target)
        task.step(np.zeros_like(task.target))
        task.outcome[:] = Outcome.RUNNING

    def frames(self) -> dict[str, np.ndarray]:
        frames = self._cameras.render(self.task.seeds, self.task.control_step, self.task.qpos)
        return {name: frame[0] for name, frame in frames.items()}

    def was_read(self) -> None:
        """Only a cameraman at work reads the subject."""
        self._filmed.append(bool(self.task.now["in_frustum"][0]))

    def verdict(self) -> str:
        filmed, self._filmed = self._filmed, []
        return f"in frustum for {sum(filmed)} of {len(filmed)} steps"
