from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from lerobot_bottle.rollout import HoldStill, expert, rollout
from lerobot_bottle.tasks.bottle_lift import INFO, BottleLiftOptions
from lerobot_bottle.tasks.lift import LiftJudge, LiftReading
from lerobot_bottle.tasks.task import Outcome


def play(actor, seeds, worlds=None, **options):
    task = BottleLiftOptions(**options).make(worlds or len(seeds))
    return list(rollout(task, actor(task), seeds))


def outcomes(episodes):
    return Counter(episode.outcome.label for episode in episodes)


def meddling(change):
    """The expert, with `change(task, action)` applied to each of its actions."""

    class Meddler:
        def __init__(self, task):
            self.task, self.expert = task, expert(task)
            self.reset = self.expert.reset

        def act(self):
            action = self.expert.act()
            change(self.task, action)
            return action

    return Meddler


@pytest.mark.parametrize("servo", ["7v4", "12v"])
def test_the_expert_succeeds_smoothly_and_in_varied_ways(servo):
    episodes = play(expert, range(200), servo=servo)
    assert outcomes(episodes)["success"] >= 198
    assert max(np.abs(np.diff(e.action[:, :5], axis=0)).max() for e in episodes) < 8
    assert np.ptp([len(e) for e in episodes]) > 30


def test_the_expert_lifts_only_once_it_holds_the_bottle():
    column = list(INFO.environment_state).index
    for episode in play(expert, range(32)):
        state = episode.environment_state
        grasp = state[:, column("held")].argmax()
        tool_height = state[:, column("tool_position.z")]
        assert grasp > 0 and tool_height[grasp - 10 : grasp + 1].max() < 0.08 < 0.2 < tool_height[-1]


def test_the_expert_tries_again_after_closing_on_nothing():
    def take_the_bottle_away(task, action):
        closing = (task.agent_pos()[:, 5] < 58) & (task.control_step > 25) & ~moved
        task.bottle.position[closing, :2] *= 1.2
        moved[closing] = True

    moved = np.zeros(16, dtype=bool)
    near = {"ranges": {"bottle_distance_m": [0.29, 0.32]}}
    episodes = play(meddling(take_the_bottle_away), range(16), randomization=near)
    assert moved.all() and outcomes(episodes)["success"] >= 15


def test_the_expert_recovers_from_most_shoves():
    episodes = play(expert, range(64), disturbances=True)
    assert all(episode.shoved.any() for episode in episodes if len(episode) > 150)
    assert outcomes(episodes)["success"] >= 50


def test_a_finer_physics_step_gives_the_same_outcomes(monkeypatch):
    coarse = outcomes(play(expert, range(64)))
    monkeypatch.setattr(BottleLiftOptions, "info", replace(INFO, substeps=32))
    assert outcomes(play(expert, range(64))) == coarse


def test_doing_nothing_fails():
    assert outcomes(play(HoldStill, range(64))) == {"timeout": 64}


def test_no_scene_starts_solved_or_in_contact():
    task = BottleLiftOptions().make(4000)
    task.reset(np.arange(4000))
    task.step(task.agent_pos())
    assert task.running.all() and not task.held().any()
    assert task.metrics()["max_lift_m"].max() < 1e-3


def test_a_toss_fails():
    def let_go_on_the_way_up(task, action):
        tossed[task.bottle.clearance_and_tilt()[0] > 0.11] = True
        action[tossed, 5] = 100

    tossed = np.zeros(16, dtype=bool)
    episodes = play(meddling(let_go_on_the_way_up), range(16))
    assert tossed.all() and outcomes(episodes)["dropped"] >= 14 and not outcomes(episodes)["success"]


@pytest.mark.parametrize("pose", [(70, 60, 0, 20, 0, 0), (0, -60, 96, 95, -90, 0)], ids=["table", "itself"])
def test_an_arm_that_hits_something_fails(pose):
    def creep(task, action):
        action[:] = task.agent_pos() + np.clip(np.subtract(pose, task.agent_pos()), -8, 8)

    far = {"ranges": {"bottle_distance_m": [0.5, 0.5], "bottle_bearing_deg": [60, 60]}}
    assert outcomes(play(meddling(creep), range(4), randomization=far)) == {"contact": 4}


def test_a_bad_start_and_a_non_finite_state_have_their_own_outcomes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs the instability to a file here.
    inside = {
        "base": "none",
        "ranges": {"bottle_distance_m": [0.2, 0.2], "bottle_bearing_deg": [0, 0], "bottle_height_m": [0.3, 0.3]},
    }
    assert outcomes(play(HoldStill, range(2), randomization=inside)) == {"reset_error": 2}

    def poison(task, action):
        task.arm.speed_rad_s[(task.control_step == 5) & (task.seeds == 1)] = np.nan

    assert [e.outcome for e in play(meddling(poison), range(3))] == [
        Outcome.SUCCESS,
        Outcome.NON_FINITE,
        Outcome.SUCCESS,
    ]


def judged(steps, **change):
    good = {"clearance_m": 0.1, "tilt_deg": 20, "held": True, "arm_contact": False}
    good |= {"penetration_m": 0.0029, "joint_speed_rad_s": 4.4, "in_workspace": True}
    judge = LiftJudge(1, 30, 4.4)
    for step in range(steps):
        reading = {name: np.array([value]) for name, value in (good | change if step == 30 else good).items()}
        if outcome := judge.update(LiftReading(**reading), np.array([True]))[0]:
            return Outcome(outcome).label
    return "running"


def test_success_takes_two_whole_seconds():
    assert (judged(60), judged(61)) == ("running", "success")


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({"clearance_m": 0.099}, "running"),
        ({"tilt_deg": 20.1}, "running"),
        ({"held": False}, "running"),
        ({"arm_contact": True}, "contact"),
        ({"penetration_m": 0.003}, "penetration"),
        ({"joint_speed_rad_s": 4.41}, "overspeed"),
        ({"in_workspace": False}, "out_of_workspace"),
    ],
)
def test_one_bad_step_spoils_the_hold(change, outcome):
    assert judged(80, **change) == outcome


@pytest.mark.parametrize("worlds", [1, 3])
def test_episodes_do_not_depend_on_the_batch(worlds):
    whole, parts = play(expert, range(10), disturbances=True), play(expert, range(10), worlds, disturbances=True)
    assert [episode.seed for episode in parts] == list(range(10))
    for a, b in zip(whole, parts, strict=True):
        np.testing.assert_allclose(a.qpos, b.qpos, atol=1e-6)
        assert a.outcome == b.outcome
