"""A batch of servo-driven arms as their controller sees them: miscalibrated, and late to obey."""

import mujoco
import numpy as np
from mjbatch import Batch

from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.sim.model import ModelFields
from lerobot_bottle.sim.noise import bursts
from lerobot_bottle.sim.randomization import Draw

_QUEUE = 8  # Longer than the longest delay.


class Arm:
    """`joint_rad` and `speed_rad_s` are the driven joints' true values, shaped (worlds, joints)."""

    def __init__(self, batch: Batch, robot: Robot) -> None:
        self.robot = robot
        # The robot comes first in the model and has no free joint, so a joint has one place in qpos and in qvel.
        dofs = [batch.model.joint(name).dofadr[0] for name in robot.joints]
        self.dofs: slice | list[int] = slice(len(dofs)) if dofs == list(range(len(dofs))) else dofs
        self._qpos, self._qvel = batch.bind("qpos"), batch.bind("qvel")
        self.offset_rad = np.zeros_like(self.joint_rad)
        self.kp = np.zeros_like(self.joint_rad)
        self._ctrl = batch.bind("ctrl")
        self._applied_nm = batch.bind("qfrc_applied")
        self._columns = np.array(dofs)
        model = batch.model
        self._turns = np.array([model.joint(name).type[0] == mujoco.mjtJoint.mjJNT_HINGE for name in robot.joints])
        self._linked = [
            (model.joint(follower).dofadr[0], robot.joints.index(motor), ratio)
            for follower, (motor, ratio) in robot.linkage.items()
            if motor in robot.joints and follower not in robot.joints
        ]
        self._stall_nm = batch.model.actuator_forcerange[:, 1]
        self._delay = np.zeros(batch.num_sims, dtype=int)
        self._queue = np.zeros((batch.num_sims, _QUEUE, len(robot.joints)))

    @property
    def joint_rad(self) -> np.ndarray:
        return self._qpos[:, self.dofs]

    @property
    def speed_rad_s(self) -> np.ndarray:
        return self._qvel[:, self.dofs]

    def randomize(self, worlds: np.ndarray, draw: Draw, fields: ModelFields) -> None:
        self.offset_rad[worlds] = np.radians(draw["calibration_offset_deg"]) * self._turns
        self._delay[worlds] = np.rint(draw["delay_frames"][:, 0]) if "delay_frames" in draw else 0
        fields["actuator_gainprm"][:, :, 0] *= draw["servo_gain"]
        fields["actuator_biasprm"][:, :, 1] *= draw["servo_gain"]
        self.kp[worlds] = fields["actuator_gainprm"][:, :, 0]

    def place(self, worlds: np.ndarray, joint_rad: np.ndarray) -> None:
        joint_rad = self.robot.within_limits(joint_rad)
        self._qpos[np.ix_(worlds, self._columns)] = self._ctrl[worlds] = joint_rad
        self._queue[worlds] = joint_rad[:, None]
        for follower, motor, ratio in self._linked:
            self._qpos[worlds, follower] = ratio * joint_rad[:, motor]

    def as_read(self, joint_rad: np.ndarray) -> np.ndarray:
        """True joint angles as the controller reads and commands them, in the robot's units."""
        return self.robot.from_rad(joint_rad + self.offset_rad).astype(np.float32)

    def command(self, worlds: np.ndarray, action: np.ndarray, control_step: np.ndarray) -> None:
        """Queue one action for each of `worlds`, and hand the servos the one that is due."""
        target_rad = self.robot.to_rad(action) - self.offset_rad.take(worlds, 0)
        self._queue[worlds, control_step % _QUEUE] = self.robot.within_limits(target_rad)
        self._ctrl[worlds] = self._queue[worlds, (control_step - self._delay[worlds]) % _QUEUE]

    def shove(self, worlds: np.ndarray, seeds: np.ndarray, control_step: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """Now and then push the joints off course, by up to `reach` times their stall torque. Returns who is pushed."""
        shoved, pushes = bursts(seeds, control_step, reach.shape[1])
        self._applied_nm[np.ix_(worlds, self._columns)] = pushes * reach * self._stall_nm
        return shoved
