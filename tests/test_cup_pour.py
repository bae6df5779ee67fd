"""`cup_pour`: its contents, its rewards, and the `hierarchical` policy."""

import numpy as np
import pytest
from conftest import run_command
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

from lerobot_bottle.cli import main
from lerobot_bottle.contract import stored
from lerobot_bottle.evaluation import report
from lerobot_bottle.files import read_json
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.policies.player import trained
from lerobot_bottle.rollout import HoldStill, expert, rollout
from lerobot_bottle.tasks.cup_pour import CupPourOptions, rewards
from lerobot_bottle.tasks.cup_pour.liquid import CAPACITY_M3, retained_m3
from lerobot_bottle.tasks.cup_pour.task import GRASP_AXES
from lerobot_bottle.tasks.cup_pour.vessels import CUP, VESSEL
from lerobot_bottle.tasks.cup_pour.views import NAMES, Seen
from lerobot_bottle.tasks.task import Outcome

POUR, POLICY = "--env.type=cup_pour", "cup_pour_hierarchical"


@given(st.floats(0, 2.5))
def test_what_a_tilted_cup_keeps_is_what_lies_below_its_lip(tilt_rad):
    x, y, z = np.random.default_rng(0).uniform([-1, -1, 0], [1, 1, 1], (200_000, 3)).T
    below_lip = (z - 1) * CUP.depth_m * np.cos(tilt_rad) - (x - 1) * CUP.inner_m * np.sin(tilt_rad) < 0
    expected = below_lip[np.hypot(x, y) < 1].mean() * (tilt_rad < np.pi / 2)
    assert retained_m3(np.array([tilt_rad]))[0] / CAPACITY_M3 == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize(("contents", "examples"), [("liquid", 12), ("beads", 3)])
def test_contents_are_conserved_however_the_cup_is_swung(contents, examples):
    task, emptied = CupPourOptions(task="pour", contents=contents).make(1), []
    cup, vessel = (task.batch.model.body(pot.name).id for pot in (CUP, VESSEL))

    @settings(max_examples=examples)
    @given(st.integers(0, 9999), st.floats(0, 0.012), st.floats(0.04, 0.08))
    def swing(seed, stride_m, turn_rad):
        task.reset(np.array([seed]))
        shares, whole_kg = [], 1000 * CAPACITY_M3 * task.draw["fill"][0, 0]
        while task.running[0] and len(shares) < 60:
            task.step([[0, stride_m, 0.002, *-turn_rad * GRASP_AXES[:, 0], 0]])
            shares.append(task.contents.shares[0].copy())
        np.testing.assert_allclose(np.sum(shares, axis=1), 1, atol=1e-9)
        assert np.min(shares) >= 0
        emptied.append(1 - shares[-1][0])
        if contents == "liquid":
            mass_kg = task.batch.expand("body_mass")[0, [cup, vessel]] - [
                task.draw["cup_mass_kg"][0, 0],
                VESSEL.mass_kg,
            ]
            np.testing.assert_allclose(mass_kg, whole_kg * shares[-1][:2], atol=1e-9)
            assert (np.diff(shares, axis=0)[:, 1:] >= 0).all()

    swing()
    assert max(emptied) > 0.1


@pytest.mark.parametrize("contents", ["liquid", "beads"])
def test_the_expert_pours_and_the_cameras_see_the_contents_move(contents):
    task = CupPourOptions(contents=contents, randomization="none", observation_height=160, observation_width=160).make(
        2
    )
    episodes = list(rollout(task, expert(task), range(2)))
    assert all(episode.outcome is Outcome.SUCCESS and episode.metrics["spilled"] < 0.05 for episode in episodes)
    frames = task.cameras.render(np.zeros(2, int), np.zeros(2, int), episodes[0].qpos[[0, -1]])["front"].astype(float)
    brown = (frames[..., 0] > 1.7 * frames[..., 1]) & (frames[..., 1] > 2 * frames[..., 2])
    first, last = (np.nonzero(mask)[1] for mask in brown)
    assert len(last) > 15 and (not len(first) or first.max() < last.min())


def test_doing_nothing_missing_the_vessel_and_letting_go_all_fail():
    task = CupPourOptions().make(1)
    assert next(rollout(task, HoldStill(task), [0])).outcome is Outcome.TIMEOUT
    script = expert(task)
    for when, action, outcomes in (
        (lambda seen: seen["cup_clearance"] > 0.09, [0, 0, 0, *-0.06 * GRASP_AXES[:, 0], 0], {Outcome.SPILLED}),
        (
            lambda seen: seen["in_vessel"] > 0.95,
            [0, 0, 0, 0, 0, 0, 1],
            {Outcome.DROPPED, Outcome.TOPPLED, Outcome.TIMEOUT},
        ),
    ):
        task.reset(np.array([0]))
        script.reset()
        while not when(Seen(task.environment_state()))[0]:
            task.step(script.act())
        while task.running[0]:
            task.step([action])
        assert task.outcome[0] in outcomes


@pytest.mark.parametrize("skill", ["reach", "lift", "pour"])
def test_the_expert_does_each_skill_alone(skill):
    task = CupPourOptions(task=skill).make(4)
    assert all(episode.outcome is Outcome.SUCCESS for episode in rollout(task, expert(task), range(4)))


def earned(iteration=0, steps=400, **options):
    task, totals = CupPourOptions(randomization="none", **options).make(1), []
    task.iteration, script = iteration, expert(task)
    task.reset(np.array([0]))
    script.reset()
    while task.running[0] and len(totals) < steps:
        task.step(script.act())
        totals.append(sum(task.info.rewards[name] * term[0] for name, term in task.reward_terms().items()))
    return np.array(totals)


def test_the_reward_modes_pay_as_they_are_named():
    paid = {mode: earned(reward=mode) for mode in rewards.MODES}
    assert set(paid["sparse"]) == {0, 1, 3} and not paid["sparse"][:15].any()
    assert paid["dense"][0] > paid["gaussian_gated"][0] and all(totals[-1] > totals[0] for totals in paid.values())
    seen = Seen(np.zeros((40, len(NAMES))))
    seen["to_grasp"][:], seen["cup_axis.z"][:] = np.linspace(0.06, 0, 40)[:, None] * GRASP_AXES[:, 2], 1
    binary, smooth = (
        rewards.terms(seen, seen.held, GRASP_AXES, np.zeros((40, 7)), mode, None)["close"] for mode in rewards.MODES[2:]
    )
    assert set(binary) == {0, 1} and smooth[0] < 0.01 and smooth[-1] == 1 and np.diff(smooth).max() < 0.1


def test_a_gate_at_an_iteration_opens_at_once_or_by_degrees():
    binary, smooth = (
        [earned(iteration, 5, reward=mode, gate_iteration=100)[-1] for iteration in (0, 60, 99, 100, 300)]
        for mode in ("binary_gated", "gaussian_gated")
    )
    assert binary[0] == binary[2] < binary[3] == binary[4] == smooth[4]
    assert smooth[0] < smooth[1] < smooth[2] == pytest.approx(smooth[3], rel=1e-3)


def test_the_manager_goes_back_to_reaching_where_a_fixed_order_cannot():
    env = CupPourOptions(disturbances=True)
    manager, fixed = (
        report.score(trained(locate(POLICY), env, rule=rule), range(32), rule)["groups"]["upset"]
        for rule in ("manager", "sequence")
    )
    for upset in ("moved_at_the_grasp", "slipped"):
        assert manager[upset]["successes"] >= 0.75 * manager[upset]["episodes"]
        assert fixed[upset]["successes"] < 0.5 * fixed[upset]["episodes"]


def test_a_run_trains_the_missing_skill_from_real_handovers_and_then_a_manager_over_frozen_skills(tmp_path):
    small = ["--steps=8", "--policy.epochs=1", "--policy.validation_episodes=1", "--test_episodes=1"]
    main(["run", POUR, f"--policy.reach={POLICY}", f"--policy.lift={POLICY}", *small, f"--output_dir={tmp_path}"])
    trainings = read_json(tmp_path / "policy/train_config.json")["trainings"]
    assert list(trainings) == ["pour", "manager"] and trainings["pour"]["env"]["handovers"] == "after_lift.safetensors"
    assert load_file(tmp_path / "after_lift.safetensors")["qpos"][:, 11].min() > 0.13
    new, old = (load_file(folder / "model.safetensors") for folder in (tmp_path / "policy", locate(POLICY)))
    assert all(np.array_equal(new[key], old[key]) for key in old if key.startswith(("parts.reach", "parts.lift")))
    assert new["actor.4.weight"].shape == (3, 64) and new["actor.4.weight"].any()
    parts = stored.verify(tmp_path / "policy")["policy"]["settings"]["parts"]
    assert {name: part["fingerprint"]["cell"]["task"] for name, part in parts.items()} == {name: name for name in parts}
    assert not any(str(tmp_path) in path.read_text() for path in (tmp_path / "policy").glob("*.json"))


def test_it_runs_in_lerobot_eval_and_as_onnx(tmp_path):
    one = ["--eval.n_episodes=1", "--eval.batch_size=1", f"--output_dir={tmp_path}/eval"]
    run_command("lerobot-eval", f"--policy.path={POLICY}", POUR, *one)
    assert read_json(tmp_path / "eval/eval_info.json")["overall"]["pc_success"] == 100
    main(["export", f"--policy.path={POLICY}", f"--output_dir={tmp_path}/onnx"])
    assert (tmp_path / "onnx/cartesian.py").is_file()


def test_collect_writes_its_cameras(tmp_path):
    small = ["--env.observation_height=16", "--env.observation_width=16", "--episodes=2", "--dataset.repo_id=me/pour"]
    main(["collect", POUR, *small, f"--dataset.root={tmp_path}/data"])
    assert "observation.images.wrist" in read_json(tmp_path / "data/meta/info.json")["features"]
    main(["audit", f"--dataset.root={tmp_path}/data", f"--output_dir={tmp_path}"])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["run", POUR, "--policy.reach=bottle_lift_ppo"], "does not fit"),
        (["run", "--env.type=bottle_lift", "--policy.type=hierarchical"], "cup_pour"),
        (["run", POUR, "--env.reward=dense", "--env.gate_iteration=5"], "no gate"),
        (["run", POUR, "--episodes=5"], "its own rollouts"),
        (["evaluate", POUR, "--env.contents=tea"], "Valid: liquid, beads"),
        (["evaluate", POUR, "--env.task=lift", f"--policy.path={POLICY}"], "another cell"),
    ],
)
def test_what_does_not_fit_is_refused(args, message, refusal):
    assert message in refusal(*args)
