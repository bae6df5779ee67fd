"""LeRobot's SO-101 follower behind a guard."""

import atexit
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from lerobot.motors import MotorCalibration
from lerobot.robots.so_follower import SOFollower

from lerobot_bottle.contract import stored
from lerobot_bottle.errors import UserError
from lerobot_bottle.hardware import agreement
from lerobot_bottle.hardware.config_guarded import SO101GuardedConfig
from lerobot_bottle.hardware.emulator.config_camera import EMULATED
from lerobot_bottle.hardware.feeds import Feeds, StaleCameraError
from lerobot_bottle.hardware.limits import Limits
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.robots.so101.calibration import RECALIBRATE, read_calibration
from lerobot_bottle.sim.kinematics import Kinematics
from lerobot_bottle.tasks.bottle_lift import HOME, INFO
from lerobot_bottle.tasks.cell import as_read_in, cell_in, read_cell

logger = logging.getLogger(__name__)

GENTLE_DEG_S = 40.0
JUMP_DEG = 45.0
STALL_S = 0.5
SAG_DEG = 3.0
"""A target must lie this far from its joint to carry the arm's weight."""
CAMERA_PATIENCE_S = 2.0
FOLDED = (0.0, -97.0, 85.0, 60.0, -90.0, 0.0)
"""A pose of the model from which an arm without torque has nowhere to fall."""

_TICK_S, _LONGEST_TICK_S = 1 / 30, 0.05
_LATE = 1.1  # Periods from one step's observation to the next's.
_ARRIVED_DEG = 8.0
_SQUEEZE, _RELEASE = 5.0, 25.0
_RETRIES = 4


class GuardError(UserError):
    """The guard has stopped the arm."""


class SO101Guarded(SOFollower):
    """Poses are arrays of the driver's readings, with the gripper last.

    Attributes:
        sent: The last targets that reached the servos.
        counts: Of the control steps so far: all `steps`, those that were `late`, and those that were `limited`.
    """

    config_class = SO101GuardedConfig
    record_sent_action = True
    supports_command_hold = True

    def __init__(self, config: SO101GuardedConfig) -> None:
        super().__init__(config)
        self.ranges = read_calibration(self.calibration_fpath)
        self.contract = stored.verify(locate(config.policy)) if config.policy else None
        self.cell = read_cell(INFO, config.cell) if config.cell or not self.contract else cell_in(self.contract)
        self.model = as_read_in(self.cell, SO101)
        self.counts: Counter[str] = Counter()
        self.sent = self._rest = np.zeros(len(SO101.joints))
        self._feeds = Feeds(self.cameras)
        self.period_s = 1 / self.contract["rates_hz"]["control"] if self.contract else _TICK_S
        self._powered = self._catching_up = self._holding = False
        self._fault: GuardError | None = None
        self._wanted: np.ndarray | None = None
        self._grasp: np.ndarray | None = None
        self._sent_at = self._heard_at = self._observed_at = 0.0

    def _load_calibration(self, fpath: Path | None = None) -> None:
        joints = read_calibration(fpath or self.calibration_fpath).by_joint()
        self.calibration = {joint: MotorCalibration(**values) for joint, values in joints.items()}

    @property
    def is_connected(self) -> bool:
        """The cameras do not count, or LeRobot would skip the parking after losing one."""
        return self.bus.is_connected

    @property
    def emulated(self) -> bool:
        pseudo_terminal = str(Path(self.config.port).resolve()).startswith(("/dev/pts/", "/dev/ttys"))
        return pseudo_terminal or any(camera.type == EMULATED for camera in self.config.cameras.values())

    @property
    def has_torque(self) -> bool:
        return any(self.bus.sync_read("Torque_Enable", num_retry=_RETRIES).values())

    def attach(self) -> None:
        """Open the bus and the cameras, and check all that can be known. Nothing is written to the servos."""
        config, agreed = self.config, self.contract
        if agreed:
            agreement.check_driver(agreed, self, agreed["rates_hz"]["control"], config.rename_map)
            agreement.check_cell(agreed, self.cell, config.transfer)
        agreement.check_calibration(agreed, self.cell, self.ranges)
        try:
            self.bus.connect()
            if not self.is_calibrated:
                raise UserError(f"The servos hold another calibration than {self.calibration_fpath}. {RECALIBRATE}")
            for name, camera in self.cameras.items():
                camera.connect()
                if (shape := camera.async_read(2000).shape) != self.observation_features[name]:
                    raise UserError(f"The camera {name} gives frames of {shape}. Set its height and width to those.")
        except (OSError, RuntimeError, UserError) as error:
            self.disconnect()
            raise UserError(" ".join(str(error).split())) from None

    def connect(self, calibrate: bool = True) -> None:
        """For a policy of our task, this also moves the arm gently to the start."""
        self.attach()
        config = self.config
        windows = np.array([config.windows.get(joint, (-np.inf, np.inf)) for joint in SO101.joints]).T
        low, high = np.stack([self.model.limits, self.ranges.limits, windows], axis=1)
        self._limits = Limits(Kinematics(self.model), low.max(0), high.min(0), config.floor_m, config.max_step_deg)
        atexit.register(self.disconnect)
        try:
            self.sent = self._rest = self.pose()
            if self.has_torque:  # It was left holding, and setting up the servos lets go for a moment.
                if self.sent[-1] - self.bus.read("Goal_Position", SO101.joints[-1]) > _SQUEEZE:
                    raise UserError("The arm still grips something from its last run. Take it out, and try again.")
                self._rest, self._powered = self.reading_of(FOLDED), True
                self._park()
            self._write(self.pose())  # Or they would rush to the goal that they last had.
            self._powered = True
            self.configure()
            if self.contract and self.contract["fingerprint"]:
                self.return_to_start()
        except BaseException:
            self.disconnect()
            raise

    def calibrate(self) -> None:
        raise UserError(f"The guard depends on the calibration, so it cannot change it. {RECALIBRATE}")

    def reading_of(self, model_pose: Sequence[float] | np.ndarray) -> np.ndarray:
        """What this arm reads in a pose of the model."""
        return self.model.from_rad(SO101.to_rad(np.asarray(model_pose)))

    def model_pose_of(self, reading: np.ndarray) -> np.ndarray:
        return SO101.from_rad(self.model.to_rad(reading))

    def pose(self) -> np.ndarray:
        with self._on_the_bus():
            return np.array(list(self.bus.sync_read("Present_Position", num_retry=_RETRIES).values()))

    def get_observation(self) -> dict[str, Any]:
        """While a camera is stale, this waits and the arm holds still."""
        self._raise_fault()
        began, deadline = time.monotonic(), None
        self.counts["late"] += self._wanted is not None and began - self._observed_at > _LATE * self.period_s
        self._observed_at = began
        while True:
            pose = self.pose()
            try:
                frames = self._feeds.read(pose)
                break
            except StaleCameraError as error:
                if deadline is None:
                    logger.warning("%s Holding still.", error)
                    self.hold()
                    deadline = time.monotonic() + CAMERA_PATIENCE_S
                if time.monotonic() > deadline:
                    self._stop(f"{error} Check its cable, and that no other program has it open.")
                time.sleep(_TICK_S)
        self._heard_at = time.monotonic()
        return dict(zip(SO101.feature_names, pose.tolist(), strict=True)) | frames

    def send_action(self, action: dict[str, Any]) -> dict[str, float]:
        self._raise_fault()
        if missing := [name for name in SO101.feature_names if name not in action]:
            self._stop(f"The action lacks {', '.join(missing)}. Use a policy or teleoperator for the SO-101's joints.")
        wanted, now = np.array([float(action[name]) for name in SO101.feature_names]), time.monotonic()
        if not np.isfinite(wanted).all():
            self._stop(f"The action {wanted.tolist()} is not finite. Check the policy with `lerobot-bottle evaluate`.")
        since = now - self._sent_at
        flowing = self._wanted is not None and since < STALL_S
        # A policy starts from where the arm is. A leader arm may be anywhere after a pause.
        before = self._wanted if flowing else self.sent if self.contract else wanted
        if (jump := np.abs(wanted - before)[:-1]).max() > JUMP_DEG:
            joint = SO101.joints[jump.argmax()]
            self._stop(f"The target for {joint} jumped by {jump.max():.0f} degrees. Check its source and its units.")
        self.counts["steps"] += 1
        if self._wanted is not None and now - self._heard_at > STALL_S:
            logger.warning("This action took %.1f s, so it is out of date. Holding still.", now - self._heard_at)
            self.hold()
        else:
            self._follow(wanted, flowing, min(since, _LONGEST_TICK_S))
        self._wanted, self._heard_at = wanted, time.monotonic()
        return self.sent_action

    @property
    def sent_action(self) -> dict[str, float]:
        return dict(zip(SO101.feature_names, self.sent.tolist(), strict=True))

    def _follow(self, wanted: np.ndarray, flowing: bool, seconds: float) -> None:
        present, limits = self.pose(), self._limits
        far = np.abs(wanted.clip(limits.low, limits.high) - present)[:-1].max() > limits.max_step
        self._catching_up = far and (self._catching_up or not flowing)
        speed = min(self.config.max_speed_deg_s, GENTLE_DEG_S if self._catching_up else np.inf)
        self._write(limits.next_target(wanted, present, self.sent, speed * seconds))
        self.counts["limited"] += not np.allclose(self.sent, wanted)
        if present[-1] - self.sent[-1] < _SQUEEZE / 2:
            self._grasp = None
        elif self._grasp is None and present[-1] - self.sent[-1] > _SQUEEZE:
            self._grasp = present

    def hold(self) -> None:
        """Stop where the arm is. The jaws keep their grip."""
        if not self._holding:  # Each new hold would follow the arm's sag downwards.
            present = self.pose()[:-1]
            self._write(np.append(self.sent[:-1].clip(present - SAG_DEG, present + SAG_DEG), self.sent[-1]))
        self._holding = True

    def return_to_start(self) -> None:
        """Put down whatever the jaws hold where they took it, and go gently to the pose that episodes start in."""
        if self._grasp is not None and (opening := self.pose()[-1]) - self.sent[-1] > _SQUEEZE / 2:
            self.glide(np.append(self._grasp[:-1], self.sent[-1]))
            self.glide(np.append(self._grasp[:-1], opening + _RELEASE))
        self._grasp = None
        start = self.reading_of(HOME).clip(self._limits.low, self._limits.high)
        self.glide(np.append(start[:-1], max(start[-1], self.sent[-1])))
        self.glide(start)

    def glide(self, goal: np.ndarray, limits: Limits | None = None) -> None:
        """In a straight line, at the gentle speed."""
        limits = limits or self._limits
        goal, stride = goal.clip(limits.low, limits.high), min(GENTLE_DEG_S, self.config.max_speed_deg_s) * _TICK_S
        origin, self._wanted = self.sent, None
        steps = int(np.abs(goal - origin).max() / stride) + 1
        for step in range(1, steps + round(2 / _TICK_S)):
            present, waypoint = self.pose(), origin + (goal - origin) * min(1, step / steps)
            if step > steps + 4 and np.abs(present - goal)[:-1].max() < _ARRIVED_DEG:
                return
            self._write(limits.next_target(waypoint, present, self.sent, stride))
            time.sleep(_TICK_S)
        joint = np.abs(self.pose() - goal)[:-1].argmax()
        self._stop(f"{SO101.joints[joint]} did not reach {goal[joint]:.0f} degrees. Clear what is in its way.")

    def _park(self) -> None:
        limits = self._limits.admitting(self._rest).admitting(self.pose())
        if self._grasp is not None or np.abs(self.pose() - self._rest)[:-1].max() > _ARRIVED_DEG:
            self.return_to_start()
        self.glide(self._rest, limits)

    def disconnect(self) -> None:
        """Torque is released only once the arm is parked."""
        atexit.unregister(self.disconnect)
        powered, parked, self._powered = self._powered, False, False
        try:
            if powered:
                logger.info("Parking. %s", ", ".join(f"{name}: {count}" for name, count in self.counts.items()))
                with suppress(OSError, RuntimeError, GuardError):
                    if self._fault:  # The port may have gone and come back.
                        self.bus.disconnect(disable_torque=False)
                        self.bus.connect()
                    self.hold()
                    self._park()
                    parked = True
        finally:
            if powered and not parked:
                logger.error("The arm is NOT parked and still has torque. Support it before you cut its power.")
            self.bus.disconnect(disable_torque=parked and self.config.disable_torque_on_disconnect)
            for camera in self.cameras.values():
                if camera.is_connected:
                    camera.disconnect()

    def _write(self, target: np.ndarray) -> None:
        with self._on_the_bus():
            self.bus.sync_write("Goal_Position", dict(zip(SO101.joints, target.tolist(), strict=True)))
        self.sent, self._sent_at, self._holding = target, time.monotonic(), False

    @contextmanager
    def _on_the_bus(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:
            self._fault = GuardError(f"The servos do not answer ({error}). Check the cables and the power supply.")
            raise self._fault from None

    def _stop(self, reason: str) -> NoReturn:
        self.hold()
        self._fault = GuardError(f"Stopped. {reason}")
        raise self._fault

    def _raise_fault(self) -> None:
        if self._fault:
            raise self._fault
