"""The G1 against the maker's figures, and `bottle_lift_g1` with its stages."""

import json
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest

from lerobot_bottle.errors import UserError
from lerobot_bottle.robots.g1 import ARM, G1, LINKAGE
from lerobot_bottle.rollout import HoldStill, expert, rollout
from lerobot_bottle.tasks.bottle_lift_g1 import BottleLiftG1Options
from lerobot_bottle.tasks.bottle_lift_g1.model import g1_spec
from lerobot_bottle.tasks.bottle_lift_g1.sequence import BEGINS, Sequence
from lerobot_bottle.tasks.task import Outcome

MAKER = json.loads(Path(__file__).with_name("g1_maker.json").read_text())
ROLL = ARM.index("wrist_roll")


def test_frames_masses_limits_torques_and_speeds_are_the_makers():
    model = g1_spec(G1["independent"]).compile()
    data, joints = mujoco.MjData(model), [model.joint(name) for name in MAKER["joints"]]
    assert model.njnt == model.nu == len(joints) == 19
    for joint, maker in zip(joints, MAKER["joints"].values(), strict=True):
        torque_nm = model.actuator(joint.name).forcerange[1]
        assert joint.range == pytest.approx([maker["lower"], maker["upper"]], abs=1e-4) and torque_nm == maker["effort"]
        assert torque_nm / joint.damping[0] == pytest.approx(maker["velocity"])
        assert model.body_subtreemass[joint.bodyid[0]] == pytest.approx(maker["carried_kg"], abs=1e-5)
    assert {name: tuple(j["follows"]) for name, j in MAKER["joints"].items() if "follows" in j} == LINKAGE
    for pose in MAKER["poses"]:
        data.qpos[[joint.qposadr[0] for joint in joints]] = pose["joint_rad"]
        mujoco.mj_forward(model, data)
        centres = data.subtree_com[[joint.bodyid[0] for joint in joints]] - data.body("base").xpos
        np.testing.assert_allclose(centres, pose["carried_centre_m"], atol=5e-5)


@pytest.mark.parametrize(("hand", "motors"), [("independent", 12), ("coupled", 6)])
def test_the_script_lifts_with_either_hand_and_doing_nothing_fails(hand, motors):
    task = BottleLiftG1Options(hand=hand, randomization="wide").make(6)
    episodes = list(rollout(task, expert(task), range(6)))
    assert all(episode.outcome is Outcome.SUCCESS for episode in episodes)
    milestones = {"outer_gate_reached": 1, "disturbed_before_stage_2": 0, "ingress_completed": 1, "strict_lift": 1}
    assert episodes[0].metrics.items() >= milestones.items() and episodes[0].action.shape[1] == len(ARM) + motors
    place = {name: task.batch.model.joint(name).qposadr[0] for name in MAKER["joints"]}
    slack = [episodes[0].qpos[:, place[f]] - ratio * episodes[0].qpos[:, place[m]] for f, (m, ratio) in LINKAGE.items()]
    assert (np.abs(slack).max() < 0.03) == (hand == "coupled")
    still = next(rollout(task, HoldStill(task), [0]))
    assert still.outcome is Outcome.TIMEOUT and len(still) == 720 and not still.metrics["outer_gate_reached"]


@pytest.mark.parametrize("decimation", [1, 2, 4])
def test_the_ingress_takes_60_control_steps_at_any_decimation(decimation):
    task = BottleLiftG1Options(decimation=decimation).make(1)
    (episode,) = rollout(task, expert(task), [0])
    roll = episode.action[:, ROLL]
    assert task.batch.model.opt.timestep == pytest.approx(1 / (60 * decimation))
    assert np.flatnonzero(roll == -0.25)[0] - np.flatnonzero(roll)[0] + 1 == 60


def test_default_and_wide_are_the_tasks_ranges():
    default, wide = (BottleLiftG1Options(randomization=r).make_randomization().ends for r in ("default", "wide"))
    assert default["bottle_mass_kg"].ravel().tolist() == [0.62, 0.62] and default["bottle_shift_m"][1, 0] == 0.015
    ends = {"shift_m": (-0.05, 0.05), "mass_kg": (0.08, 0.62), "friction": (0.4, 1), "mass_raised_m": (-0.02, 0.02)}
    for name, pair in ends.items():
        assert wide[f"bottle_{name}"][:, 0] == pytest.approx(pair)


def test_a_raised_centre_of_mass_leaves_the_bottle_standing_on_the_table():
    task = BottleLiftG1Options(randomization="wide").make(8)
    task.reset(np.arange(8))
    for _ in range(10):
        task.step(task.agent_pos())
    assert np.ptp(task.bottle.position[:, 2]) > 0.02 and np.abs(task.bottle.foot()[:, 2]).max() < 2e-4
    assert np.abs(task.bottle.clearance_and_tilt()[0]).max() < 2e-4


def test_the_approach_has_24_observations_and_fails_when_it_moves_the_bottle():
    env = gym.make("lerobot_bottle/BottleLiftG1-v0", task="approach")
    observation, _ = env.reset(seed=0)
    assert sum(values.size for values in observation.values()) == 24 and env.action_space.shape == (4,)
    task = env.unwrapped.simulation
    (arrived,) = rollout(task, expert(task), [0])
    assert arrived.outcome is Outcome.SUCCESS and arrived.metrics["waypoint_error_m"] < 0.015
    assert np.abs(arrived.qpos[-1, 4:7]).max() < 0.01
    task.reset(np.array([0]))
    while task.running[0]:
        task.step(arrived.action[-1:] + np.array([-0.5, 0, 0, 0.5]) * min(1, task.control_step[0] / 90))
    assert task.outcome[0] in (Outcome.DISTURBED, Outcome.PENETRATION)


def test_each_stage_is_shown_in_the_sequence_exactly_what_its_own_env_shows():
    options, shown = BottleLiftG1Options(randomization="none"), {}
    full, sequence = options.make(1), Sequence(G1["independent"], 1, options.waypoint_m)
    full.reset(np.array([3]))

    def stage(name, action):
        def act(*view):
            shown.setdefault(name, (view, full.qpos.copy(), full.batch.bind("qvel").copy()))
            return action()

        return act

    while "grasp" not in shown:
        full.batch.forward(np.array([0]))
        approach = stage("approach", lambda: sequence.scripted_approach(full.scene()))
        full.step(sequence.act(full.scene(), approach, stage("grasp", lambda: np.zeros((1, 12)))))
    assert sequence.clock[0] == BEGINS["side_open"]
    for name, ((state, values), qpos, qvel) in shown.items():
        own = options.stage(name).make(1)
        own.reset(np.array([3]))
        own.qpos[:], own.batch.bind("qvel")[:] = qpos, qvel
        own.batch.forward(np.array([0]))
        assert np.array_equal(own.agent_pos(), state) and np.allclose(own.environment_state(), values, atol=2e-3)
        assert values.shape[1] == len(own.info.environment_state)


def test_a_grasp_starts_at_its_first_phase_and_a_zero_residual_is_the_script():
    task = BottleLiftG1Options(task="grasp", hand="coupled").make(2)
    for episode in rollout(task, HoldStill(task), range(4)):
        assert episode.outcome is Outcome.SUCCESS and not episode.environment_state[0, -4:].any()
    with pytest.raises(UserError, match="must be a file"):
        BottleLiftG1Options(task="grasp", handovers="nowhere")
