"""The UR5, the RG2, the Nova 2 and the Panda against their makers' figures, and the Cartesian controller."""

import json
from pathlib import Path

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from lerobot_bottle.cartesian import Controller, to_matrix, turn_between
from lerobot_bottle.robots.panda import PANDA
from lerobot_bottle.robots.ur5 import UR5
from lerobot_bottle.robots.xtrainer import NOVA2, START, XTRAINER, as_left
from lerobot_bottle.sim.model import robot_spec
from lerobot_bottle.sim.tool import chain_of, controller_settings
from lerobot_bottle.tasks.bottle_lift_ur5 import INFO

MAKERS = json.loads(Path(__file__).with_name("arm_makers.json").read_text())
REST = np.array([INFO.tool_steps.rest_rad])


def posed(robot, values):
    model = robot_spec(robot).compile()
    data = mujoco.MjData(model)
    for joint, value in values.items():
        data.joint(joint).qpos = value
    for follower, (motor, ratio) in robot.linkage.items():
        data.joint(follower).qpos = ratio * data.joint(motor).qpos
    mujoco.mj_kinematics(model, data)
    return model, data


@pytest.mark.parametrize(("robot", "beyond_m"), [(UR5, 0.2), (NOVA2, 0.197), (PANDA, 0)], ids=["ur5", "nova2", "panda"])
def test_frames_masses_limits_torques_and_speeds_are_the_makers(robot, beyond_m):
    maker, arm = MAKERS[robot.name], robot.weightless
    for pose in maker["poses"]:
        model, data = posed(robot, dict(zip(arm, pose["joint_rad"], strict=False)))
        bodies = [model.joint(joint).bodyid[0] for joint in arm]
        centres = data.xipos[bodies] - data.body("base").xpos
        np.testing.assert_allclose(centres, pose["link_centres_m"][: len(arm)], atol=2e-5)
        (position,), (rotation,) = chain_of(robot).pose(np.array([pose["joint_rad"][: len(arm)]]))
        np.testing.assert_allclose(position - beyond_m * rotation[:, 2], pose["ends_m"][0], atol=2e-5)
        quarter = Rotation.from_euler("z", 90 * (robot is PANDA), degrees=True).as_matrix()
        np.testing.assert_allclose(rotation, pose["end_rotation"] @ quarter, atol=2e-5)
    for name, figures in zip(robot.joints, maker["joints"], strict=False):
        joint, torque = model.joint(name), model.actuator(name).forcerange[1]
        assert joint.range == pytest.approx([figures["lower"], figures["upper"]], abs=1e-5)
        assert model.body_mass[joint.bodyid[0]] == pytest.approx(figures["link_kg"], abs=1e-6)
        if figures["effort"]:  # Dobot gives none.
            assert (torque, torque / joint.damping[0]) == pytest.approx((figures["effort"], figures["velocity"]))


def test_the_rg2s_pads_follow_the_makers_linkage_and_its_effort_is_bounded():
    for pose in MAKERS["rg2"]["poses"]:
        model, data = posed(UR5, {"gripper": pose["joint_rad"][0]})
        flange = data.body("wrist_3")
        pads = [(data.geom(f"{side}_pad").xpos - flange.xpos) @ flange.xmat.reshape(3, 3) for side in ("right", "left")]
        beside_links = [[-0.00127, 0, 0.0014], [0.00127, 0, 0.0014]]  # Where the maker puts each pad's box.
        np.testing.assert_allclose(pads, np.add(pose["ends_m"], beside_links), atol=3.5e-4)
    (figures,) = MAKERS["rg2"]["joints"]
    assert model.actuator("gripper").forcerange[1] == figures["effort"] and UR5.high_rad[-1] == pytest.approx(
        figures["upper"]
    )
    model, data = posed(UR5, {"gripper": UR5.to_rad(np.zeros(7))[-1]})
    assert mujoco.mj_geomDistance(
        model, data, model.geom("left_pad").id, model.geom("right_pad").id, 1, None
    ) == pytest.approx(0, abs=3e-4)


@given(arrays(float, 7, elements=st.floats(-1, 1)))
def test_the_right_arm_mirrors_the_left_at_the_negation_of_its_readings(change):
    left = START[:7] + change * [1, 1, 1, 1, 1, 1, 0]
    assert np.array_equal(as_left(as_left(left, True), True), left)
    _, data = posed(
        XTRAINER, dict(zip(XTRAINER.joints, XTRAINER.to_rad(np.r_[left, as_left(left, True)]), strict=True))
    )
    one, other = data.site("left_tool"), data.site("right_tool")
    np.testing.assert_allclose(one.xpos * [-1, 1, 1] + [1.06, 0, 0], other.xpos, atol=1e-9)
    np.testing.assert_allclose(
        one.xmat.reshape(3, 3) * [[1, -1, -1], [-1, 1, 1], [-1, 1, 1]], other.xmat.reshape(3, 3), atol=1e-9
    )
    assert np.degrees(START[7:13]).round().tolist() == [90, 0, 90, 0, -90, -90]


@given(arrays(float, (2, 3), elements=st.floats(-1.5, 1.5)))
def test_rotations_compose_on_the_left(vectors):
    turn, rotation = to_matrix(vectors)[:, None]
    np.testing.assert_allclose(turn[0], Rotation.from_rotvec(vectors[0]).as_matrix(), atol=1e-12)
    np.testing.assert_allclose(turn_between(rotation, turn @ rotation)[0], vectors[0], atol=1e-9)


def controller(**changes):
    made = Controller(controller_settings(UR5, INFO.controller) | changes)
    made.reset(0, REST[0])
    return made


@given(arrays(float, 7, elements=st.floats(-50, 50)))
def test_no_action_takes_the_tool_or_a_joint_past_its_bound(action):
    made = controller()
    targets = made.targets([0], REST, action[None], 0)[:, 0]
    (before, after), rotations = made.chain.pose(np.vstack([REST, targets[-1:, :6]]))
    assert np.linalg.norm(after - before) <= 0.0201 and 0 <= targets[0, 6] <= 1 and not made.lost[0]
    assert np.linalg.norm(turn_between(rotations[:1], rotations[1:])) <= 0.0601
    assert np.abs(np.diff(targets[:, :6], axis=0)).max() <= 1.5 / 125 + 1e-9
    assert made.clipped[0, 0] == (np.linalg.norm(action[:3]) > 0.0200002 or np.linalg.norm(action[3:6]) > 0.0600002)


def test_joints_slow_down_together_and_ticks_come_at_125_hz():
    action = np.array([[0.015, 0.01, 0, 0, 0, 0.02, 1]])
    free, slow = controller(), controller(joint_speed_rad_s=0.1)
    ways = [made.targets([0], REST, action, 0)[-1, 0, :6] - REST[0] for made in (free, slow)]
    np.testing.assert_allclose(ways[1], ways[0] * 0.005 / np.abs(ways[0]).max(), atol=1e-12)
    assert free.clipped.tolist() == [[0, 0]] and slow.clipped.tolist() == [[0, 1]]
    times_s = np.concatenate([(step + free.ticks(step)) / 20 for step in range(20)])
    np.testing.assert_allclose(times_s, np.arange(125) / 125, atol=1e-12)


def test_a_pose_out_of_reach_holds_the_arm():
    made, stretched = controller(), np.array([[0, -1e-3, 1e-3, -np.pi / 2, -np.pi / 2, 0]])
    made.reset(0, stretched[0])
    targets = made.targets([0], stretched, np.array([[-0.02, 0, 0, 0, 0, 0, 1]]), 0)
    assert made.lost[0] and np.allclose(targets[:, 0, :6], stretched)
