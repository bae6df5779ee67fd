import json
from pathlib import Path

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.ik import InverseKinematics
from lerobot_bottle.sim.model import robot_spec
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions

MAKER = json.loads(Path(__file__).with_name("so101_maker.json").read_text())


def arm(servo="7v4"):
    model = robot_spec(SO101, SO101.servos[servo]).compile()
    return model, mujoco.MjData(model)


def tool_and_gap(model, data, joint_rad):
    data.qpos[:] = joint_rad
    mujoco.mj_kinematics(model, data)
    gap = mujoco.mj_geomDistance(model, data, model.geom("fixed_tip").id, model.geom("moving_tip").id, 1, None)
    return data.site("tool").xpos - data.body("base").xpos, gap


def test_tool_point_and_jaw_gap_match_the_makers_model():
    model, data = arm()
    for pose in MAKER["poses"]:
        tool, gap = tool_and_gap(model, data, pose["joint_rad"])
        assert np.linalg.norm(tool - pose["tool_m"]) < 1e-4
        assert gap == pytest.approx(pose["jaw_gap_m"], abs=2e-3)


def test_masses_and_limits_are_the_makers():
    model, _ = arm()
    np.testing.assert_allclose(model.body_mass[model.body_mass > 0], MAKER["masses_kg"])
    np.testing.assert_allclose(model.jnt_range, MAKER["limits_rad"], atol=1e-4)


@pytest.mark.parametrize(("servo", "stall_nm"), [("7v4", 1.62), ("12v", 2.94)])
def test_a_servo_stalls_and_runs_free_at_its_rated_figures(servo, stall_nm):
    model, data = arm(servo)
    data.ctrl[:] = 10
    mujoco.mj_forward(model, data)
    np.testing.assert_allclose(data.actuator_force, [stall_nm] * 5 + [stall_nm / 2])
    model.opt.gravity[:] = 0
    data.ctrl[:], data.qpos[4] = [0, 0, 0, 0, 10, 0], -2.5
    mujoco.mj_step(model, data, 400)
    assert data.qvel[4] == pytest.approx(4.4, rel=0.01)


def test_real_units_round_trip_and_100_is_open():
    real = np.array([0, -90, 90, 45, 0, 100], dtype=np.float32)
    assert SO101.from_rad(SO101.to_rad(real)).astype(np.float32).tolist() == real.tolist()
    np.testing.assert_allclose(SO101.to_rad(real)[:5], np.radians(real[:5]))
    assert tool_and_gap(*arm(), SO101.to_rad(real))[1] > 0.12
    assert tool_and_gap(*arm(), SO101.to_rad(0 * real))[1] < 0.004


@given(st.lists(st.floats(-180, 180), min_size=6, max_size=6))
def test_any_values_round_trip(values):
    np.testing.assert_allclose(SO101.from_rad(SO101.to_rad(np.array(values))), values, atol=1e-9)


def test_the_range_of_lag_includes_the_four_frames_of_real_arms():
    task = BottleLiftOptions().make(32)
    task.reset(np.arange(32))
    start = task.agent_pos()
    for step in range(30):  # A steady turn of one degree a frame, so that degrees behind are frames behind.
        action = start + np.array([0, 0, 0, 0, step, 0])
        lag = (action - task.agent_pos())[:, 4]
        task.step(action)
    assert 2 < lag.min() < 3.5 and 4 < lag.max() < 6


def test_ik_reaches_poses_that_the_arm_can_take():
    model, data = arm()
    poses = np.random.default_rng(0).uniform(-0.6, 0.6, (16, 6))

    def frames(joint_rad):
        seen = [
            (tool_and_gap(model, data, q), data.site("tool").xpos.copy(), data.site("tool").xmat[1::3].copy())
            for q in joint_rad
        ]
        return np.array([row[1] for row in seen]), np.array([row[2] for row in seen])

    poses[:, 4] -= 1.5
    position, direction = frames(poses)
    ik = InverseKinematics(robot_spec(SO101, SO101.servos["7v4"]), 16, "tool", axis=1)
    solved = ik.solve(
        np.arange(16), np.tile([0, 0, 0, 0, -1.5, 0], (16, 1)), np.zeros((16, 3)), position, direction, 30
    )
    np.testing.assert_allclose(frames(solved)[0], position, atol=2e-4)
    np.testing.assert_allclose(frames(solved)[1], direction, atol=5e-3)
