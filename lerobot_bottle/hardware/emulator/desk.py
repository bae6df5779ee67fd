"""The simulated desk behind the follower's servos, and what a person at it would do."""

from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from lerobot_bottle.hardware.bench import board
from lerobot_bottle.hardware.emulator.link import FULL_SIZE
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.robots.so101.calibration import DEG_PER_TICK, Calibration
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.tasks.bottle_lift.task import BottleLift
from lerobot_bottle.tasks.task import Outcome

# How far off a careful person is, at most.
_POSE_ERROR_DEG, _BOARD_ERROR_M, _BOARD_ERROR_DEG = 2.0, 0.002, 0.5
_HELD_UP_M, _HELD_TILT_DEG = 0.26, 35
_SENSOR_NOISE = 2.0


class Desk:
    """One world that never stops: an outcome is noted, and the physics goes on."""

    def __init__(self, env: BottleLiftOptions, calibration: Calibration, first_seed: int) -> None:
        # The jaw turns by whole ticks from closed, so this arm's range says how far 100 opens it.
        gripper = {"span_deg": round(float(calibration.span_ticks[-1] * DEG_PER_TICK), 1)}
        self.cell = cell = env.desk | {"joints": env.desk.get("joints", {}) | {"gripper": gripper}}
        self.task = task = BottleLift(replace(env.on_desk(cell), disturbances=False, residual=False), 1)
        self.expert = task.make_script()
        task.max_steps = np.iinfo(np.int64).max
        self._seeds, self._random = count(first_seed), np.random.default_rng(first_seed)
        self._board: np.ndarray | None = None
        self._still_life: dict[str, np.ndarray] = {}
        task.reset(np.array([first_seed]))
        self._outcome = Outcome.RUNNING
        self._target = self.reading
        self.chores: tuple[Any, ...] = (
            self.place_bottle,
            self.remove_bottle,
            self.pose_by_hand,
            self.lay_board,
            self.hold_up_board,
        )

    @property
    def reading(self) -> np.ndarray:
        return self.task.agent_pos()[0]

    def step(self, goal: np.ndarray, powered: np.ndarray) -> None:
        """A joint without torque stays where it is, as if held by its gears."""
        task = self.task
        self._target = np.where(powered, goal, self._target)
        if powered.any():
            self._board = None
            task.step(self._target[None])
        if self._outcome is Outcome.RUNNING:
            late = task.control_step[0] > task.info.max_steps
            self._outcome = Outcome.TIMEOUT if late else Outcome(task.outcome[0])
        task.outcome[:] = Outcome.RUNNING

    def frames(self) -> dict[str, np.ndarray]:
        if self._board is None:
            return {name: frames[0] for name, frames in self.task.images().items()}
        if not self._still_life:
            # Markers need every pixel and smooth edges, and nothing moves while they are looked at.
            for name, frame in self._bench.render(self.task.arm.joint_rad[0], self._board).items():
                smooth = cv2.resize(frame, FULL_SIZE[::-1], interpolation=cv2.INTER_AREA)
                noise = self._random.normal(0, _SENSOR_NOISE, smooth.shape)
                self._still_life[name] = (smooth + noise).clip(0, 255).astype(np.uint8)
        return self._still_life

    @cached_property
    def _bench(self) -> board.BenchView:
        return board.BenchView(self.task, self.task.options.camera_names, 2 * FULL_SIZE[0], 2 * FULL_SIZE[1])

    def place_bottle(self) -> int:
        """Begin the next seed's episode, with the arm where it is."""
        task, joint_rad = self.task, self.task.arm.joint_rad.copy()
        task.reset(np.array([next(self._seeds)]))
        self._place_arm(joint_rad)
        self._outcome, self._board = Outcome.RUNNING, None
        return int(task.seeds[0])

    def remove_bottle(self) -> None:
        self.task.bottle.remove(np.array([0]))

    def verdict(self) -> str:
        return (self._outcome or Outcome.TIMEOUT).label

    def pose_by_hand(self, pose: list[float]) -> None:
        """`pose` is of the model, so the readings then show this desk's signs and offsets."""
        self.remove_bottle()
        error = self._random.uniform(-_POSE_ERROR_DEG, _POSE_ERROR_DEG, len(pose))
        self._place_arm(SO101.to_rad(pose + error))

    def _place_arm(self, joint_rad: np.ndarray) -> None:
        self.task.arm.place(np.array([0]), joint_rad.reshape(1, -1))
        self.task.batch.forward(np.array([0]))
        self._target, self._still_life = self.reading, {}

    def lay_board(self) -> None:
        self._board, self._still_life = board.on_table(), {}
        self._board[:2, 3] += self._random.uniform(-_BOARD_ERROR_M, _BOARD_ERROR_M, 2)
        turn = Rotation.from_euler("z", self._random.uniform(-_BOARD_ERROR_DEG, _BOARD_ERROR_DEG), degrees=True)
        self._board[:3, :3] = turn.as_matrix() @ self._board[:3, :3]

    def hold_up_board(self, camera: str, about: str) -> None:
        """In front of a fixed camera, tilted `about` its x or y axis."""
        held = np.eye(4)
        held[:3, :3], held[2, 3] = Rotation.from_euler(about, _HELD_TILT_DEG, degrees=True).as_matrix(), _HELD_UP_M
        self._board, self._still_life = board.camera_to_body(self.task.info.cameras[camera]) @ held, {}
