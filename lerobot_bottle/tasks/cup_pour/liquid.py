"""Liquid as a volume: what the tilted cup cannot keep runs over its rim, and falls ballistically."""

import mujoco
import numpy as np
from mjbatch import Batch
from scipy.spatial.transform import Rotation

from lerobot_bottle.cartesian import unit
from lerobot_bottle.sim.model import DRAWN, SHOWN, ModelFields
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.tasks.cup_pour.vessels import CUP, FLOOR_M, VESSEL, Pots, rim_point

CAPACITY_M3, DENSITY_KG_M3 = CUP.area_m2 * CUP.depth_m, 1000
COLOR = (0.33, 0.17, 0.06, 1)

_GRAVITY, _DOWN = 9.81, np.array([0, 0, -1.0])
_DRAIN_S = 0.12  # The time constant with which the excess leaves.
_HEAD_M = (0.001, 0.01)  # The depth over the rim, which sets the stream's speed.
_STREAM_M = 0.008
_PIECES = 4
_GEOMS = ("in_cup", "in_vessel", "puddle", *(f"stream{piece}" for piece in range(_PIECES)))


def retained_m3(tilt_rad: np.ndarray) -> np.ndarray:
    """The most that the cup holds at a tilt. Once its floor shows, that is a cylindrical wedge."""
    radius, depth, slope = CUP.inner_m, CUP.depth_m, np.tan(np.clip(tilt_rad, 1e-9, np.pi / 2 - 1e-4))
    wet = np.minimum(depth / slope, 2 * radius)
    chord, angle = np.sqrt(wet * (2 * radius - wet)), np.arccos(1 - wet / radius)
    wedge = depth / (3 * wet) * (chord * (3 * radius**2 - chord**2) + 3 * radius**2 * (wet - radius) * angle)
    return np.where(wet < 2 * radius, wedge.clip(0) * (tilt_rad < np.pi / 2), CUP.area_m2 * (depth - radius * slope))


def _fall_s(drop_m: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    return (velocity[:, 2] + np.sqrt(velocity[:, 2] ** 2 + 2 * _GRAVITY * drop_m.clip(0))) / _GRAVITY


class Liquid:
    """Attribute `shares` is the part of each world's contents in the cup, in the vessel and spilled."""

    @staticmethod
    def add_to(spec: mujoco.MjSpec) -> None:
        shape = mujoco.mjtGeom
        for name in _GEOMS:  # Posed askew, or the compiler would tie them to the world's frame.
            kind = shape.mjGEOM_CAPSULE if name.startswith("stream") else shape.mjGEOM_ELLIPSOID
            kind = shape.mjGEOM_CYLINDER if name == "in_vessel" else kind
            spec.worldbody.add_geom(
                name=name, type=kind, size=[1e-4] * 3, pos=[0, 0, -0.1], euler=[1, 2, 3], rgba=COLOR, **DRAWN
            )

    def __init__(self, batch: Batch, cup: Pots, vessel: Pots, draw: Draw, period_s: float) -> None:
        self._batch, self._cup, self._vessel, self._draw = batch, cup, vessel, draw
        self._bodies = [batch.model.body(pot.name).id for pot in (CUP, VESSEL)]
        self._drained = 1 - np.exp(-period_s / _DRAIN_S)
        self.shares = np.zeros((batch.num_sims, 3))
        self._stream = np.zeros((batch.num_sims, 6))  # Its volume in a step, its velocity, and where it last missed.

    def reset(self, worlds: np.ndarray) -> None:
        self.shares[worlds], self._stream[worlds] = (1, 0, 0), 0

    def update(self, stepped: np.ndarray) -> None:
        cup, vessel, whole_m3 = self._cup, self._vessel, CAPACITY_M3 * self._draw["fill"][:, 0]
        excess_m3 = np.nan_to_num(self.shares[:, 0] * whole_m3 - retained_m3(cup.tilt_rad())).clip(0)
        self._stream[stepped, 0] = (self._drained * excess_m3)[stepped]
        if not len(worlds := np.flatnonzero(stepped & (excess_m3 > 1e-10))):
            return
        lip = rim_point(cup.position, cup.axis, _DOWN)
        speed = np.sqrt(_GRAVITY * np.clip(excess_m3 / CUP.area_m2, *_HEAD_M))
        velocity = cup.velocity_at(lip) + speed[:, None] * unit(cup.axis * (1, 1, 0))
        drop_m = lip[:, 2] - vessel.position[:, 2] - VESSEL.height_m / 2
        landing = (lip + _fall_s(drop_m, velocity)[:, None] * velocity)[:, :2]
        margin_m = VESSEL.inner_m - np.linalg.norm(landing - vessel.position[:, :2], axis=1)
        caught = np.clip(0.5 + margin_m / _STREAM_M, 0, 1)[worlds]
        out = (self._drained * excess_m3 / whole_m3)[worlds]
        self.shares[worlds] += out[:, None] * np.column_stack([-np.ones_like(out), caught, 1 - caught])
        self._stream[worlds, 1:4] = velocity[worlds]
        self._stream[worlds[caught < 1], 4:] = landing[worlds[caught < 1]]
        moved_kg = (DENSITY_KG_M3 * out * whole_m3[worlds])[:, None] * np.column_stack([-np.ones_like(out), caught])
        self._batch.expand("body_mass")[np.ix_(worlds, self._bodies)] += moved_kg
        self._batch.set_const(worlds)

    def shown(self) -> np.ndarray:
        return np.hstack([self._cup.position, self._cup.axis, self._vessel.position, self.shares, self._stream])

    @staticmethod
    def shape(fields: ModelFields, draw: Draw) -> None:
        whole_m3 = CAPACITY_M3 * draw["fill"]
        fields["body_mass"][:, fields.model.body(CUP.name).id] += DENSITY_KG_M3 * whole_m3[:, 0]
        fields["body_mass"][:, fields.model.body(VESSEL.name).id] = VESSEL.mass_kg
        if SHOWN in draw:
            _draw(fields, whole_m3, *np.split(draw[SHOWN], [3, 6, 9, 12, 13, 16], axis=1))


def _draw(fields: ModelFields, whole_m3: np.ndarray, *shown: np.ndarray) -> None:
    cup, axis, vessel, shares, flow_m3, velocity, puddle = shown
    in_cup_m3, in_vessel_m3, spilled_m3 = (whole_m3 * shares).T
    zeros, outward = np.zeros(len(cup)), unit(axis * (1, 1, 0) + (1e-6, 0, 0))

    def place(name: str, seen: np.ndarray, position: np.ndarray, size: list, turn: np.ndarray | None = None) -> None:
        geom = fields.model.geom(name).id
        fields["geom_pos"][seen, geom] = position[seen]
        fields["geom_size"][seen, geom] = np.column_stack([zeros + part for part in size])[seen]
        rotation = Rotation.from_rotvec(0 * cup if turn is None else turn)
        fields["geom_quat"][:, geom] = rotation.as_quat(scalar_first=True)

    # In the cup, a level ellipse from the low wall to the other wall or to the floor.
    tilt_rad, radius = np.arccos(axis[:, 2].clip(0.05, 1)), CUP.inner_m
    low_m = np.minimum(in_cup_m3 / CUP.area_m2 + radius * np.tan(tilt_rad), CUP.depth_m)
    length_m = np.minimum(2 * radius / np.cos(tilt_rad), low_m / np.maximum(np.sin(tilt_rad), 1e-6))
    edge = rim_point(cup, axis, outward + _DOWN) - (CUP.depth_m - low_m)[:, None] * axis
    width_m = radius * np.sqrt(length_m * np.cos(tilt_rad) / (2 * radius))
    yaw = np.column_stack([zeros, zeros, np.arctan2(outward[:, 1], outward[:, 0])])
    place("in_cup", shares[:, 0] > 0.02, edge - length_m[:, None] / 2 * outward, [length_m / 2, width_m, 0.001], yaw)
    half_m = in_vessel_m3 / VESSEL.area_m2 / 2
    middle = vessel + np.column_stack([zeros, zeros, FLOOR_M + half_m - VESSEL.height_m / 2])
    place("in_vessel", half_m > 1e-4, middle, [VESSEL.inner_m, half_m, 0])
    spread_m = np.sqrt(spilled_m3.clip(0) / (np.pi * 0.003))
    place("puddle", spread_m > 0.002, np.column_stack([puddle, zeros]), [spread_m, spread_m, 0.002])
    lip = rim_point(cup, axis, _DOWN)
    times_s = np.linspace(0, 1, _PIECES + 1)[:, None, None] * _fall_s(lip[:, 2] - FLOOR_M, velocity)[:, None]
    points = lip + times_s * velocity + times_s**2 * _GRAVITY / 2 * _DOWN
    thickness_m = np.minimum(np.sqrt(flow_m3[:, 0] / 0.08), _STREAM_M)
    for piece, way in enumerate(np.diff(points, axis=0)):
        turn = unit(np.cross(_DOWN, way)) * np.arccos((unit(way) @ _DOWN).clip(-1, 1))[:, None]
        size = [thickness_m, np.linalg.norm(way, axis=1) / 2, 0]
        place(f"stream{piece}", thickness_m > 5e-4, points[piece] + way / 2, size, turn)
