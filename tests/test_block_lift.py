"""`block_lift`, and the tools that find a weak arm."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import ROOT, TINY, run_command
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from lerobot_bottle.cli import main
from lerobot_bottle.contract import stored
from lerobot_bottle.data import manifest
from lerobot_bottle.evaluation import groups, report
from lerobot_bottle.evaluation.statistics import behind, holm
from lerobot_bottle.files import read_json
from lerobot_bottle.policies.act_lite.tool_space import ToolSpace
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.release.bundle import copy_policy
from lerobot_bottle.release.card import render_card
from lerobot_bottle.robots.xtrainer import NOVA2, START, XTRAINER, as_left
from lerobot_bottle.rollout import expert, rollout
from lerobot_bottle.sim.tool import chain_of
from lerobot_bottle.tasks.block_lift import BlockLiftOptions, grasp
from lerobot_bottle.tasks.task import Outcome

BLOCK, POLICY = "--env.type=block_lift", "block_lift_act_lite"
DATA = "data/chunk-000"


@pytest.mark.parametrize("options", [{}, {"foam": True}, {"flipped": "right_joint6"}])
def test_the_expert_uses_the_nearer_arm_and_one_roll_and_leaves_the_other_still(options):
    task = BlockLiftOptions(**options).make(24)
    for episode in rollout(task, expert(task), range(24)):
        x, y, z = episode.evidence["block_pose"][0, :3]
        right = x > 0.53
        assert episode.outcome is Outcome.SUCCESS and episode.groups["arm"] == ("right" if right else "left")
        assert 0.3 <= np.hypot(min(x, 1.06 - x), y) <= 0.68 and z == pytest.approx(
            0.01 + 0.05 * task.options.foam, abs=1e-3
        )
        idle, working = np.split(episode.action, 2, axis=1)[:: 1 if right else -1]
        assert np.ptp(idle, axis=0).max() == 0 and episode.metrics["idle_drift_deg"] < 0.05
        assert np.abs(as_left(working, right)[:, 5] - START[5]).max() < np.radians(97)


def test_mirrored_scenes_give_mirrored_motion_and_jaws_that_straddle_the_block_alike():
    def play(side):
        ranges = {"block_side": [side, side], "arm_start_deg": [0, 0], "block_sweep": [0.05, 1]}
        task = BlockLiftOptions(randomization={"base": "none", "ranges": ranges}).make(8)
        return list(rollout(task, expert(task), range(8)))

    for left, right in zip(play(0), play(1), strict=True):
        steps = min(len(left), len(right))
        np.testing.assert_allclose(left.action[:steps, :7], as_left(right.action[:steps, 7:], True), atol=0.02)
        for episode in (left, right):
            squeeze, along = episode.evidence["finger_a_force_n"][-1], episode.environment_state[-1, 3:6]
            assert abs(squeeze @ along) < 0.15 * np.linalg.norm(squeeze)
        mirrored = right.evidence["finger_b_force_n"][-1] * [-1, 1, 1]
        np.testing.assert_allclose(left.evidence["finger_a_force_n"][-1], mirrored, atol=2)


def test_a_fingertip_may_brush_the_table_and_the_arm_may_not():
    task = BlockLiftOptions(randomization="none").make(1)
    task.reset(np.array([0]))
    task.lay_block(np.array([0]), np.array([[0.3, 0.5]]), np.zeros(1))
    arm = task.working_arm()
    position, rotation = grasp.ARM.pose(arm[:, :6])
    for height_m in np.linspace(position[0, 2], 0.003, 60):
        position[0, 2] = height_m
        arm[:, :6] = grasp.ARM.solve(arm[:, :6], position, rotation, 2)[0]
        task.step(task.as_action(arm))
    for _ in range(10):
        task.step(task.as_action(arm))
    assert task.running[0] and task.evidence()["overlap_m"][0] > 0
    task.reset(np.array([0]))
    while task.running[0]:  # With the hand pointing up, the elbow comes down until the wrist lands.
        arm = task.working_arm()
        arm[0, [1, 4]] += [-0.06 * (arm[0, 4] < -1), -0.1 * (arm[0, 4] > -1.5)]
        task.step(task.as_action(arm))
    assert task.outcome[0] == Outcome.CONTACT


def test_a_flipped_joint_is_called_out_in_the_report_and_the_card(tmp_path, capsys):
    copy_policy(locate(POLICY), tmp_path)
    quick = ["--episodes=48", "--seed=0", "--baselines=false", "--videos=false", "--policy.rule=prefix:8"]
    main(
        ["evaluate", BLOCK, "--env.flipped=right_joint6", f"--policy.path={POLICY}", *quick, f"--output_dir={tmp_path}"]
    )
    weak = report.read(tmp_path / "report.json")["weak_groups"]
    trained_on = stored.read(tmp_path)["data"]["groups"]["arm"]["right"]
    assert (weak[0]["axis"], weak[0]["group"], weak[0]["training_episodes"]) == ("arm", "right", trained_on)
    assert sum(weak[0]["failures"].values()) == weak[0]["episodes"] - weak[0]["successes"]
    assert not any("left" in group["group"] for group in weak) and "Behind: arm right" in capsys.readouterr().out
    copy_policy(locate(POLICY), tmp_path, {"execution": "prefix", "n_action_steps": 8})
    assert f"Training episodes: {trained_on}. Failures:" in render_card(tmp_path).partition("## Results")[0]


@given(st.integers(0, 30), st.integers(0, 30), st.integers(1, 30), st.integers(1, 30))
def test_behind_is_fishers_test(won, others_won, lost, others_lost):
    expected = fisher_exact([[won, lost], [others_won, others_lost]], alternative="less").pvalue
    assert behind(won, won + lost, won + others_won, won + others_won + lost + others_lost) == pytest.approx(expected)


def test_many_equal_groups_rarely_raise_a_false_alarm():
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])
    random, alarms = np.random.default_rng(0), 0
    for _ in range(60):
        won = random.binomial(40, 0.8, 20).tolist()
        cells = {str(index): {"episodes": 40, "successes": count} for index, count in enumerate(won)}
        result = {"episodes": 800, "successes": sum(won), "groups": {"cell": cells}, "trials": []}
        alarms += bool(groups.weak_groups(result, None))
    assert alarms <= 5


def test_a_policy_trained_without_foam_is_refused_on_it(refusal):
    assert "cell.foam: False for the policy, True here" in refusal(
        "evaluate", BLOCK, "--env.foam=true", f"--policy.path={POLICY}"
    )


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("block") / "data"
    state = ["--env.obs_type=environment_state_agent_pos", "--env.disturbances=false", "--eval_split=0.4"]
    for episodes in (56, 160):
        main(
            ["collect", BLOCK, *state, f"--episodes={episodes}", "--dataset.repo_id=me/block", f"--dataset.root={root}"]
        )
    return root


def test_a_dataset_and_its_held_out_part_are_balanced_by_arm_and_reach(dataset):
    rows = manifest.read(dataset)
    assert len({row["seed"] for row in rows}) == 160
    for split, each in (("train", 12), ("validation", 8)):
        counts = manifest.tally([row["groups"] for row in rows if row["split"] == split])["arm_and_reach"]
        assert len(counts) == 8 and all(abs(count - each) <= 4 for count in counts.values())


def audited(dataset, folder, spoil):
    root = shutil.copytree(dataset, folder / "data")
    for path in (root / DATA).iterdir():
        table = pd.read_parquet(path)
        for key in ("observation.state", "action"):
            values = np.stack(table[key])
            spoil(values, table.episode_index.to_numpy(), np.minimum(table.frame_index.to_numpy() / 40, 1))
            table[key] = list(values)
        table.to_parquet(path)
    main(["audit", f"--dataset.root={root}", "--replays=0", f"--output_dir={folder}"])
    return read_json(folder / "audit.json")


def test_audit_finds_neither_habit_in_the_experts_data(dataset, tmp_path):
    result = audited(dataset, tmp_path, lambda *_: None)
    assert result["idle_drift_deg"]["max"] < 0.05 and not result["split_joints"] and not result["warnings"]


def test_audit_finds_an_idle_arm_that_swings(dataset, tmp_path):
    def swing(values, _, progress):
        values[:, [4, 11]] += 0.3 * progress[:, None]

    result = audited(dataset, tmp_path, swing)
    assert result["idle_drift_deg"]["p50"] == pytest.approx(17.2, abs=0.1) and "idle arm" in result["warnings"][0]


@pytest.mark.parametrize("joints", [[12], [5, 12]])
def test_audit_finds_a_wrist_that_takes_either_roll(dataset, tmp_path, joints):
    right = np.array([row["groups"]["arm"] == "right" for row in manifest.read(dataset)])
    other_way = np.random.default_rng(0).random(160) < 0.5

    def scatter(values, episode, progress):
        for joint in joints:
            values[:, joint] += np.pi * progress * (other_way & (right == (joint == 12)))[episode]

    split = audited(dataset, tmp_path, scatter)["split_joints"]
    assert list(split) == ["left_joint6.pos", "right_joint6.pos"][-len(joints) :]
    assert split["right_joint6.pos"]["apart_deg"] == pytest.approx(180, abs=25)


def test_the_gpu_recipe_trains_and_select_plots_held_out_loss_against_success(tmp_path):
    recipe = f"--config_path={ROOT}/env_configs/recipes/block_lift_gpu.yaml"
    small = [f"--{size}_{side}=32" for size in ("env.observation", "policy.image") for side in ("height", "width")]
    run_command("lerobot-train", recipe, *TINY, *small, "--num_workers=0", f"--output_dir={tmp_path}/run")
    training = read_json(locate(f"{tmp_path}/run") / "train_config.json")["policy"]
    assert (training["dim_model"], training["n_heads"], training["n_decoder_layers"], training["use_vae"]) == (
        256,
        8,
        4,
        False,
    )
    assert (
        training["optimizer_lr"] == pytest.approx(10 * training["optimizer_lr_resnet"]) and training["chunk_size"] == 32
    )
    main(
        ["select", BLOCK, f"--policy.path={tmp_path}/run", "--episodes=1", "--rules=", f"--output_dir={tmp_path}/best"]
    )
    losses = [entry["held_out_loss"] for entry in read_json(tmp_path / "best/selection.json")["ranking"]]
    assert len(set(losses)) == 2 and (tmp_path / "best/selection.png").is_file()


def test_a_move_in_tool_space_moves_the_tool_so_and_the_reference_exports(tmp_path):
    space, state = ToolSpace(2, 14, XTRAINER), START + 0.2
    moves = torch.zeros(1, 6, 14)
    moves[0, range(6), [0, 1, 2, 7, 8, 9]] = 0.1
    offsets = space.offsets(moves, space(torch.tensor(state).float()[None])[1], torch.ones(14))[0].numpy()
    for arm, rows in ((slice(6), slice(3)), (slice(7, 13), slice(3, 6))):
        (before, *after), (rotation, *_) = chain_of(NOVA2).pose(np.vstack([state[arm], (state + offsets)[rows, arm]]))
        np.testing.assert_allclose((after - before) @ rotation, 0.004 * np.eye(3), atol=4e-4)
    main(["export", f"--policy.path={POLICY}", f"--output_dir={tmp_path}"])
    assert (tmp_path / "policy.onnx").is_file()
