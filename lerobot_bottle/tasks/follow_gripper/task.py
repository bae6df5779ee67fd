"""The two arms of `follow_gripper`, what the camera can see, and how well it is framed."""

import mujoco
import numpy as np

from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.contacts import add_depth_sensor, every_substep
from lerobot_bottle.sim.kinematics import Kinematics
from lerobot_bottle.sim.model import DRAWN_GROUP, ModelFields, robot_spec
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.tasks.follow_gripper import FollowGripperOptions, subjects
from lerobot_bottle.tasks.follow_gripper import viewfinder as view
from lerobot_bottle.tasks.reward import gate
from lerobot_bottle.tasks.table import add_table
from lerobot_bottle.tasks.task import Outcome, Task

APART_M, DECK_M = 0.9, 0.03
SUBJECT, SUBJECT_GROUP = "subject_", 4
FINGERTIP_M = 0.02
"""What a ray meets this near the fingertip is the fingertip."""

_SERVO = SO101.servos["7v4"]
_SUBJECT_BIT = 4
_CAMERA_REACH_M = (0.1, 0.36)  # From its base, with the gripper level.
_MIN_DISTANCE_M = 0.15
_FRAMED_CENTRE, _FRAMED_SIZE, _WORST_CENTRE_ERROR = 0.15, 0.1, 2.0
_MIN_IN_FRUSTUM = 0.9
_MEANS = ("visible", "in_frustum", "occluded", "framed", "centre_error", "size_error", "jerk", "travel", "contacts")


def cameraman_spec() -> mujoco.MjSpec:
    """An SO-101 with the site `lens`, whose axes point ahead, left and up."""
    spec = robot_spec(SO101, _SERVO)
    spec.body(view.CAMERA.body).add_site(name="lens", pos=view.CAMERA.position, xyaxes=[0, 0, -1, -1, 0, 0], group=3)
    return spec


class FollowGripper(Task):
    """Attributes `now` are the last step's value of each metric."""

    def __init__(self, options: FollowGripperOptions, worlds: int) -> None:
        super().__init__(options, worlds)
        lens, joints = self.batch.site("lens"), len(SO101.joints)
        self.lens_position, self.lens_rotation = lens.xpos, lens.xmat.reshape(worlds, 3, 3)
        self.tip_position = self.batch.site(f"{SUBJECT}tool").xpos
        self.subject_rad, self._subject_rad_s = self.qpos[:, joints:], self.batch.bind("qvel")[:, joints:]
        self.finder, self._kinematics, self._subjects = view.Viewfinder(worlds), Kinematics(SO101), options.subjects
        self._obeys = np.isin(SO101.joints, ("shoulder_lift", "elbow_flex"), invert=True) | (not options.frozen_arm)
        self._motion = np.zeros((worlds, self.max_steps + 1, joints))
        self._touch = every_substep(self.batch, "touch")
        self._rays = np.zeros((worlds, 2))
        self._sums = np.zeros((len(_MEANS), worlds))
        self._start_xy, self._before = np.zeros((worlds, 2)), np.zeros((2, worlds, joints))
        self.now: dict[str, np.ndarray] = dict(zip(_MEANS, self._sums.copy(), strict=True))

    def build_scene(self) -> mujoco.MjSpec:
        spec, subject = cameraman_spec(), mujoco.MjSpec.from_file(str(SO101.mjcf))
        for geom in spec.geoms:
            geom.conaffinity |= _SUBJECT_BIT * bool(geom.conaffinity)
        for geom in subject.geoms:  # It meets only the other arm, and nothing deflects it.
            if geom.group != DRAWN_GROUP:
                geom.contype, geom.conaffinity, geom.group = _SUBJECT_BIT, 0, SUBJECT_GROUP
            elif geom.material:
                geom.material, geom.rgba = "", [0.9, 0.9, 0.92, 1]
        for joint in subject.joints:
            joint.armature = 1e6
        subject.delete(subject.material("robot"))
        spec.attach(
            subject, prefix=SUBJECT, frame=spec.worldbody.add_frame(pos=[APART_M, 0, DECK_M], quat=[0, 0, 0, 1])
        )
        add_table(spec, centre=(APART_M / 2, 0), half_size=(0.7, 0.5))
        deck = {"pos": [APART_M, 0, DECK_M / 2], "size": [0.08, 0.1, DECK_M / 2], "rgba": [0.3, 0.3, 0.33, 1]}
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, contype=0, conaffinity=0, **deck)
        return spec

    def add_sensors(self, spec: mujoco.MjSpec) -> None:
        add_depth_sensor(spec, "touch", self.info.substeps)

    def shape_scene(self, fields: ModelFields, draw: Draw) -> None:
        """Nothing differs."""

    def start(self, worlds: np.ndarray, draw: Draw) -> None:
        scale = draw["subject_time_scale"][:, 0]
        motion = subjects.motions(self._subjects, self.seeds[worlds], scale, self._motion.shape[1], self.info.fps)
        self._motion[worlds], self.subject_rad[worlds] = motion, motion[:, 0]
        pan, lift, forearm, pitch, roll = (draw[f"start_{n}_deg"] for n in ("pan", "lift", "forearm", "pitch", "roll"))
        pose = np.hstack([pan, lift, forearm - lift, pitch - forearm, roll, 0 * roll + 10])
        self.arm.place(worlds, SO101.to_rad(pose))
        usual = [[self._kinematics.site(p, "tool") for p in poses] for poses in SO101.from_rad(motion[:, 12::30])]
        tip = np.mean(usual, axis=1) * [-1, -1, 1] + [APART_M, 0, DECK_M]
        self._start_xy[worlds] = tip[:, :2]
        apart_m = np.hypot(*tip[:, :2].T)[:, None] - _CAMERA_REACH_M
        smallest, largest = view.size_at(np.maximum(apart_m, _MIN_DISTANCE_M)).T
        shot = np.column_stack([draw["shot_centre"], smallest + draw["shot_size_share"][:, 0] * (largest - smallest)])
        self.finder.reset(worlds, self.agent_pos()[worlds], shot)
        self._sums[:, worlds] = self._before[0, worlds] = 0
        self._before[1, worlds] = self.agent_pos()[worlds]

    def reset(self, seeds: np.ndarray, worlds: np.ndarray | None = None) -> None:
        super().reset(seeds, worlds)
        self._look(np.isin(np.arange(self.worlds), np.arange(len(seeds)) if worlds is None else worlds))

    def bad_start(self) -> np.ndarray:
        return self.batch.sensor("touch")[:, 0] < -1e-6

    def shove_reach(self) -> np.ndarray:
        return np.ones((self.worlds, len(SO101.joints)))

    def all_targets(self, action: np.ndarray) -> np.ndarray:
        last = self._motion.shape[1] - 1
        # An emulator goes on past the time limit, where the motion runs backwards.
        frame = last - np.abs((self.control_step + 1) % (2 * last) - last)
        speed_rad_s = (self._motion[np.arange(self.worlds), frame] - self.subject_rad) * self.info.fps
        np.copyto(self._subject_rad_s, speed_rad_s, where=self.running[:, None])
        return self.finder.obey(action * self._obeys, self.running)

    def tip_in_view(self) -> np.ndarray:
        return np.vecmat(self.tip_position - self.lens_position, self.lens_rotation)

    def _look(self, worlds: np.ndarray) -> dict[str, np.ndarray]:
        """Detect the fingertip in the worlds of this mask, and measure the shot."""
        to_tip, box = self.tip_position - self.lens_position, view.box_of(self.tip_in_view())
        distance_m = np.maximum(np.linalg.norm(to_tip, axis=1), 1e-9)
        directions = np.stack([to_tip / distance_m[:, None], self.lens_rotation[:, :, 0]], axis=1)
        self.batch.rays(
            np.repeat(self.lens_position[:, None], 2, axis=1), directions, self._rays, ids=np.flatnonzero(worlds)
        )
        self._rays[self._rays < 0] = view.RANGE_M
        in_frustum = (np.abs(box[:, :2]) <= 1).all(axis=1)
        hidden = self._rays[:, 0] < distance_m - FINGERTIP_M
        chance = uniform(self.seeds, "box", 7, self.control_step)
        normal = np.sqrt(-2 * np.log1p(-chance[:, :3])) * np.cos(2 * np.pi * chance[:, 3:6])
        seen = in_frustum & ~hidden & (chance[:, 6] >= self.draw["box_dropout"][:, 0])
        self.finder.detect(box + self.draw["box_noise"] * normal, seen, worlds)
        miss = box - self.finder.shot
        centre_error, size_error = np.minimum(np.hypot(*miss[:, :2].T), _WORST_CENTRE_ERROR), np.abs(miss[:, 2])
        return {
            "visible": in_frustum & ~hidden,
            "in_frustum": in_frustum,
            "occluded": in_frustum & hidden,
            "framed": (centre_error < _FRAMED_CENTRE) & (size_error < _FRAMED_SIZE),
            "centre_error": centre_error,
            "size_error": size_error,
        }

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        latest = np.array([self.finder.command, self.agent_pos()])
        change, self._before = np.abs(latest - self._before), latest
        moved = {"jerk": change[0].mean(axis=1), "travel": change[1].sum(axis=1)}
        self.now = self._look(stepped) | moved | {"contacts": self._touch.min(axis=1) < 0}
        self._sums += np.array([self.now[name] for name in _MEANS]) * stepped
        means = self.metrics()
        ending = np.where(means["in_frustum"] >= _MIN_IN_FRUSTUM, Outcome.SUCCESS, Outcome.LOST)
        ending[means["contacts"] > 0] = Outcome.CONTACT
        return np.where(self.control_step >= self.max_steps, ending, Outcome.RUNNING)

    def environment_state(self) -> np.ndarray:
        values = self.finder.observe(self.agent_pos(), self._rays[:, 1], self.subject_rad, self._subject_rad_s)
        return values[:, : len(self.info.environment_state)]

    def reward_terms(self) -> dict[str, np.ndarray]:
        now, tip, wanted = self.now, self.tip_in_view(), view.point_of(self.finder.shot)
        cos = np.vecdot(tip, wanted) / np.linalg.norm(tip, axis=1) / np.linalg.norm(wanted, axis=1)
        return {
            "aim": 1 - np.arccos(cos.clip(-1, 1)) / np.radians(60),
            "seen": now["visible"] * 1.0,
            "centre": gate(now["centre_error"], 0.2),
            "size": now["in_frustum"] * np.exp(-now["size_error"] / 0.2),
            "contact": now["contacts"] * 1.0,
            "low": gate(self.lens_position[:, 2].clip(0.08) - 0.08, 0.04),
        }

    def metrics(self) -> dict[str, np.ndarray]:
        means = dict(zip(_MEANS, self._sums / np.maximum(self.control_step, 1), strict=True))
        return means | dict(zip(("start_x_m", "start_y_m"), self._start_xy.T.copy(), strict=True))

    def evidence(self) -> dict[str, np.ndarray]:
        return {"tip_in_view_m": self.tip_in_view(), "sight_m": self._rays[:, 0], "contact": self.now["contacts"]}

    def groups(self) -> dict[str, np.ndarray]:
        return {"pace": np.where(self.draw["subject_time_scale"][:, 0] < 1, "slow", "fast")}

    def marks(self, seen: np.ndarray, evidence: dict[str, np.ndarray]) -> list[tuple[str, float, float, float]]:
        if len(seen) <= view.SHOT.stop:
            return []
        stretch = view.HALF_VIEW[0] / view.HALF_VIEW[1]
        boxes = {"lime": seen[view.SHOT], **({"yellow": seen[view.BOX]} if seen[view.SEEN] else {})}
        boxes |= {"red": view.box_of(evidence["tip_in_view_m"][None])[0] * [1, 1, 0]} if evidence else {}
        return [(color, x * stretch, y, size) for color, (x, y, size) in boxes.items()]
