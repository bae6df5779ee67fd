"""`follow_gripper`: its geometry, subjects, baselines, export and release rules, and `film` on emulated arms."""

import av
import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from conftest import ROOT, run_command
from hypothesis import given
from hypothesis import strategies as st
from test_import import lifts, write_v21

from lerobot_bottle.cli import main
from lerobot_bottle.evaluation import report, rules
from lerobot_bottle.files import read_json
from lerobot_bottle.hardware.emulator.film_set import FilmSet
from lerobot_bottle.hardware.emulator.link import COMMANDS, ask, device_flags, launched, read_log
from lerobot_bottle.hardware.marker import CubeFinder
from lerobot_bottle.policies.player import trained
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.robots.so101.calibration import DEG_PER_TICK
from lerobot_bottle.rollout import expert, rollout
from lerobot_bottle.tasks.follow_gripper import FollowGripperOptions, subjects
from lerobot_bottle.tasks.follow_gripper import viewfinder as view
from lerobot_bottle.tasks.task import Outcome

FOLLOW, CAMERAMAN = "--env.type=follow_gripper", "follow_gripper_ppo"


@given(st.floats(-1, 1), st.floats(-1, 1), st.floats(0.2, 2))
def test_a_box_and_its_point_are_each_others_inverse(x, y, size):
    box = np.array([[x, y, size]])
    assert np.allclose(view.box_of(view.point_of(box)), box)
    assert np.degrees(
        np.arctan(view.point_of(np.array([[1, 1, size]]))[0, 1:] / view.point_of(np.array([[1, 1, size]]))[0, 0])
    ) == pytest.approx([-30, -22.5])


def test_commands_are_clipped_deltas_and_the_observation_has_its_45_values_in_order():
    env = gym.make("lerobot_bottle/FollowGripper-v0", randomization="none")
    first, _ = env.reset(seed=0)
    second, *_ = env.step(np.array([50, 0, -2, 0, 0, 0], np.float32))
    before, after = (dict(zip(view.NAMES, seen["environment_state"], strict=True)) for seen in (first, second))
    assert len(view.NAMES) == 45 and [view.NAMES[i] for i in (12, 23, 30, 33, 44)] == [
        "ex",
        "tof_n",
        "base_vx_n",
        "f1_n",
        "fd6_n",
    ]
    assert [180 * (after[name] - before[name]) for name in ("g1_n", "g3_n")] == pytest.approx([5, -2], abs=1e-3)
    assert (after["a1_prev"], after["a3_prev"]) == pytest.approx((1, -0.4))
    assert np.allclose(180 * second["environment_state"][:6], second["agent_pos"], atol=1e-3)


def test_holding_still_rarely_sees_it_and_the_baselines_rank_as_they_should():
    scores = {
        name: report.score(report.baseline(name, FollowGripperOptions()), range(count), name)["metrics"]
        for name, count in {"zero": 512, "head_only": 64, "expert": 64}.items()
    }
    assert (
        scores["zero"]["in_frustum"] <= 0.2 < scores["head_only"]["in_frustum"] < 0.9 < scores["expert"]["in_frustum"]
    )
    assert scores["zero"]["jerk"] == scores["zero"]["contacts"] == 0


def test_the_detection_has_its_noise_and_drop_outs_and_an_episode_is_its_seeds_alone():
    task = FollowGripperOptions().make(24)
    episodes = list(rollout(task, expert(task), range(24)))
    seen = np.concatenate([e.environment_state[1:] for e in episodes])
    true = view.box_of(np.concatenate([e.evidence["tip_in_view_m"][:-1] for e in episodes]))
    inside, found = (np.abs(true[:, :2]) <= 1).all(axis=1), seen[:, view.SEEN] == 1
    assert not found[~inside].any() and found[inside].mean() == pytest.approx(0.95, abs=0.015)
    assert (seen[found, view.BOX] - true[found]).std(axis=0) == pytest.approx([0.02] * 3, rel=0.1)
    assert not seen[~found, view.BOX].any() and (seen[~found, 19] > 0).all()
    alone = FollowGripperOptions().make(1)
    assert np.allclose(next(rollout(alone, expert(alone), [7])).environment_state, episodes[7].environment_state)


def test_the_subjects_own_gripper_can_hide_its_fingertip_and_touching_the_table_fails():
    task = FollowGripperOptions(randomization="none").make(200)
    task.reset(np.arange(200))
    task.qpos[:, :6] = SO101.to_rad(np.array([0, -35, 30, 0, -87, 0]))
    task.subject_rad[:] = np.random.default_rng(0).uniform(SO101.low_rad, SO101.high_rad, (200, 6))
    task.subject_rad[0] = 0  # Pointing at the camera.
    task.batch.forward(np.arange(200))
    seen = task._look(task.running)
    assert seen["visible"][0] and 0.03 < seen["occluded"].sum() / seen["in_frustum"].sum() < 0.6
    task = FollowGripperOptions(randomization="none").make(1)
    task.reset(np.array([0]))
    while task.running[0]:
        task.step([[0, 5, 0, 0, 0, 0]])
    assert task.outcome[0] == Outcome.CONTACT and task.metrics()["contacts"][0] > 0.1


def test_subjects_keep_the_speed_cap_and_test_motions_are_not_trained_on(tmp_path):
    assert np.abs(np.diff(subjects.motions("", np.arange(16), np.full(16, 4.0), 151, 10), axis=1)).max() <= 0.3 + 1e-8
    state, action = lifts()[0]
    marked = [(np.where(np.arange(6) == 4, 10.0 * index, state), action) for index in range(8)]
    source = str(
        write_v21(tmp_path / "source", lambda v: np.rint(v / DEG_PER_TICK) * DEG_PER_TICK, cameras=(), tracks=marked)
    )
    played = [
        set(np.rint(np.degrees(subjects.motions(source, first + np.arange(60), np.ones(60), 5, 10)[:, 0, 4]) / 10))
        for first in (0, 10_000, 1_000_000)
    ]
    assert played == [{0}, {1}, {2, 3, 4, 5, 6, 7}]


def test_an_evaluation_has_the_baselines_the_ceiling_the_rules_and_a_marked_video(tmp_path):
    flags = [FOLLOW, f"--policy.path={CAMERAMAN}", "--env.observation_height=72", "--env.observation_width=100"]
    main(["evaluate", *flags, "--episodes=1", "--release_rules=jerk < 0, visible > zero", f"--output_dir={tmp_path}"])
    result = read_json(tmp_path / "report.json")
    assert list(result["baselines"]) == ["expert", "zero", "head_only", "frozen_arm"]
    assert result["vantage"]["places"] == 600 and result["vantage"]["ceiling"] >= result["vantage"]["mean"] > 0.5
    assert [rule["met"] for rule in result["rules"]] == [False, True] and (tmp_path / "vantage.png").is_file()


def test_rules_are_judged_against_numbers_baselines_and_the_ceiling(refusal):
    score = {"episodes": 10, "successes": 9, "metrics": {"seen": 0.8}}
    others = {"a": score | {"metrics": {"seen": 0.7}}, "b": score | {"metrics": {"seen": 0.85}}}
    given = ["success >= .9", "seen > a", "seen > baselines", "seen < baselines", "seen>=0.9*b", "seen > 0.5 * ceiling"]
    verdicts = rules.judge(given, score | {"baselines": others})
    assert [v["met"] for v in verdicts] == [True, True, False, False, True, False] and verdicts[-1]["limit"] is None
    assert "metric in a rule 'jerks'" in refusal("evaluate", FOLLOW, "--release_rules=jerks < 1")
    assert "Cannot read" in refusal("run", "--env.type=bottle_lift", "--release_rules=success is good")


def test_the_export_takes_a_batch_of_raw_observations(tmp_path):
    main(["export", f"--policy.path={CAMERAMAN}", f"--output_dir={tmp_path}/onnx"])
    session = onnxruntime.InferenceSession(tmp_path / "onnx/policy.onnx")
    ends = [(end.name, end.type, end.shape) for end in (*session.get_inputs(), *session.get_outputs())]
    assert ends == [("obs", "tensor(float)", ["batch", 45]), ("act", "tensor(float)", ["batch", 6])]
    player = trained(ROOT / "policies" / CAMERAMAN, FollowGripperOptions())
    task = player.env.make(1)
    (episode,) = rollout(task, player.actor(task), [0])
    assert np.allclose(session.run(None, {"obs": episode.environment_state})[0], episode.action, atol=1e-3)


def test_a_policy_trained_on_the_first_30_observations_runs_on_all_45(tmp_path):
    small = ["--steps=2", "--batch_size=16", "--policy.rollout_worlds=4", "--policy.validation_episodes=1"]
    run_command(
        "lerobot-train", "--policy.type=ppo", FOLLOW, "--env.observed=30", *small, f"--output_dir={tmp_path}/run"
    )
    flags = ["--episodes=1", "--videos=false", "--baselines=false", f"--output_dir={tmp_path}"]
    main(["evaluate", FOLLOW, f"--policy.path={tmp_path}/run", *flags])
    assert read_json(tmp_path / "report.json")["env"]["observed"] == 45


def test_the_cube_is_found_where_the_fingertip_is():
    film_set = FilmSet(FollowGripperOptions(randomization="none", observation_height=360, observation_width=500), 1)
    task, errors = film_set.task, []
    script = expert(task)
    script.reset()
    for step in range(60):
        task.step(script.act())
        if step % 10 == 9 and (found := CubeFinder(45).find(film_set.frames()["wrist"])) is not None:
            errors.append(np.linalg.norm(found - task.tip_in_view()[0]))
    assert len(errors) >= 4 and np.median(errors) < 0.02


@pytest.mark.arm
def test_film_drives_one_emulated_arm_under_the_guard_and_only_reads_the_other(tmp_path):
    with launched(tmp_path / "set", FOLLOW) as folder:
        subject = [f"--subject.port={folder}/leader", f"--subject.calibration={folder}/leader.json"]
        main(
            [
                "film",
                *device_flags(folder, ("wrist",), 360, 500)["robot"],
                *subject,
                "--seconds=3",
                f"--output_dir={tmp_path}",
            ]
        )
        inside, steps = (int(word) for word in ask(folder, "verdict").split() if word.isdigit())
        assert inside > steps / 2 and not any(read_log(folder / COMMANDS)[-1]["torque"])
    with av.open(tmp_path / "film.mp4") as video:
        assert sum(1 for _ in video.decode()) == 30
