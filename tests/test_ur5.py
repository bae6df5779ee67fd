"""`bottle_lift_ur5`: its actions, demonstrations, reference policy and export."""

import gymnasium as gym
import numpy as np
import pytest
from conftest import ROOT, TINY, run_command
from gymnasium.utils.env_checker import check_env
from lerobot.datasets import LeRobotDataset

from lerobot_bottle import runtime
from lerobot_bottle.cartesian import turn_between
from lerobot_bottle.cli import main
from lerobot_bottle.contract import stored
from lerobot_bottle.data import manifest
from lerobot_bottle.data.replay import Replayer
from lerobot_bottle.files import read_json, sha256
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.policies.player import trained
from lerobot_bottle.rollout import HoldStill, expert, rollout
from lerobot_bottle.tasks.bottle_lift_ur5 import BottleLiftUr5Options
from lerobot_bottle.tasks.bottle_lift_ur5.expert import hermite
from lerobot_bottle.tasks.task import Outcome

UR5, POLICY = "--env.type=bottle_lift_ur5", "bottle_lift_ur5_act_lite"


@pytest.fixture(scope="module")
def disturbed():
    task = BottleLiftUr5Options(disturbances=True).make(24)
    return task, list(rollout(task, expert(task), range(24)))


def test_it_is_a_gymnasium_env_with_the_sources_shapes():
    env = gym.make("lerobot_bottle/BottleLiftUR5-v0")
    seen, _ = env.reset(seed=0)
    assert seen["pixels"]["wrist"].shape == (200, 320, 3) and seen["agent_pos"].shape == (16,)
    assert env.action_space.low[-1] == 0 and env.action_space.high[-1] == 1 and env.metadata["render_fps"] == 20
    check_env(
        gym.make("lerobot_bottle/BottleLiftUR5-v0", observation_height=8, observation_width=8).unwrapped,
        skip_render_check=True,
    )


def test_signed_probes_move_the_tool_along_the_base_frames_axes():
    task = BottleLiftUr5Options().make(12)
    task.reset(np.arange(12))
    probes = np.vstack([np.eye(6), -np.eye(6)])
    position, rotation = task.tool_position.copy(), task.tool_rotation.copy()
    for _ in range(6):
        task.step(np.column_stack([probes * np.repeat([0.005, 0.02], 3), np.ones(12)]))
    shift, turn = task.tool_position - position, turn_between(rotation, task.tool_rotation)
    shift, turn, shifts = (
        np.vecmat(shift, task.base_rotation),
        np.vecmat(turn, task.base_rotation),
        probes[:, :3].any(1),
    )
    moved = np.where(shifts[:, None], shift, turn)
    cosines = np.vecdot(moved, probes[:, :3] + probes[:, 3:]) / np.linalg.norm(moved, axis=1)
    assert cosines.min() > 0.998 and np.abs(shift[~shifts]).max() < 0.003 and np.abs(turn[shifts]).max() < 0.006
    np.testing.assert_allclose(
        task.agent_pos()[:, 7:10], np.vecmat(task.tool_position - task.base_position, task.base_rotation), atol=3e-3
    )


def test_the_bottle_is_in_view_at_every_start():
    task = BottleLiftUr5Options(observation_height=40, observation_width=64).make(256)
    task.reset(np.arange(256))
    assert not task.bad_start().any()
    there = task.images()["wrist"]
    task.bottle.remove(np.arange(256))
    assert (there != task.images()["wrist"]).any(axis=3).sum(axis=(1, 2)).min() > 10


def test_the_expert_lifts_alike_at_1_khz_and_doing_nothing_fails():
    tasks = [BottleLiftUr5Options(physics_hz=hz).make(4) for hz in (500, 1000)]
    for one, other in zip(*(rollout(task, expert(task), range(4)) for task in tasks), strict=True):
        assert one.outcome is other.outcome is Outcome.SUCCESS and one.metrics["strict_lift"] == 1
        assert abs(len(one) - len(other)) <= 1 and np.abs(one.agent_pos[:40] - other.agent_pos[:40]).max() < 0.005
        height_m = one.evidence["bottle_pose"][-41:, 2] - 0.42 * 0.21
        assert height_m.min() > 0.15 and np.linalg.norm(one.evidence["left_finger_force_n"][-1]) < 45
    still = next(rollout(tasks[0], HoldStill(tasks[0]), [0]))
    assert still.outcome is Outcome.TIMEOUT and np.ptp(still.agent_pos, axis=0).max() < 1e-3


def test_it_recovers_from_both_closures_and_lifts_only_on_contact(disturbed):
    _, episodes = disturbed
    by_fault = {episode.groups["fault"]: episode for episode in episodes if episode.outcome is Outcome.SUCCESS}
    assert by_fault["empty_closure"].agent_pos[:, 6].min() < 0.3 < by_fault["none"].agent_pos[:, 6].min()
    closings = np.diff(by_fault["incomplete_closure"].action[:, 6] < 0.9, prepend=False).sum()
    assert closings == 3 and sum(episode.outcome is Outcome.SUCCESS for episode in episodes) >= 22
    for episode in by_fault.values():
        rising = (episode.action[:, 2] > 0.006) & (episode.action[:, 6] < 0.5)
        assert rising.any() and episode.environment_state[rising.argmax(), -1] == 1


def test_replays_reproduce_the_state_exactly_whatever_else_is_in_the_batch(disturbed):
    task, episodes = disturbed[0].options.make(3), disturbed[1][:3]
    replayer = Replayer(task, {episode.seed: episode.action for episode in episodes})
    for episode, again in zip(episodes[::-1], rollout(task, replayer, [2, 1, 0]), strict=True):
        assert np.array_equal(episode.qpos, again.qpos) and np.array_equal(episode.agent_pos, again.agent_pos)
    task.reset(np.array([0, 1]))
    for step in range(30):  # The second world begins again out of step with the servos' ticks in the first.
        if step == 3:
            task.reset(np.array([1]), np.array([1]))
        task.step(replayer.act())
    assert np.array_equal(task.qpos[0], episodes[0].qpos[30]) and np.array_equal(task.qpos[1], episodes[1].qpos[27])


def test_a_hermite_path_passes_its_knots_without_a_kink():
    knots = np.random.default_rng(0).uniform(0, 0.1, (4, 3)) + np.arange(4)[:, None] * [0.2, 0, 0]
    ends = np.r_[0, np.linalg.norm(np.diff(knots, axis=0), axis=1).cumsum()]
    before, at, after = (hermite(np.tile(knots, (4, 1, 1)), ends + shift) for shift in (-1e-6, 0, 1e-6))
    np.testing.assert_allclose(at, knots, atol=1e-12)
    np.testing.assert_allclose((after - at)[1:3], (at - before)[1:3], atol=1e-9)


@pytest.mark.parametrize(
    ("first", "last", "steps"), [(1, 1, 20), (0.9, 0.75, 20), (1, 0.7, 5), (0.5, 0.5, 5), (0, 0, 20)]
)
def test_the_reference_runs_20_actions_unless_the_gripper_moves_or_is_halfway(first, last, steps):
    policy = stored.read(locate(POLICY))["policy"]
    queue, chunk = runtime.ChunkQueue(policy["execution"], 1, 20, 7), np.zeros((1, 20, 7))
    chunk[0, :, 6] = np.linspace(first, last, 20) + 1e-6
    queue.push(np.ones(1, bool), chunk)
    assert queue.left[0] == steps and policy["state_history"] == 16


def test_a_standard_dataset_has_a_manifest_and_no_chunk_in_it_crosses_a_fault(tmp_path, monkeypatch):
    from lerobot.datasets import factory
    from lerobot.scripts import lerobot_train
    from torch.utils.data import default_collate

    from lerobot_bottle.plugin import patches
    from lerobot_bottle.policies.act_lite.configuration_act_lite import ActLiteConfig

    small = ["--env.observation_height=16", "--env.observation_width=16", "--episodes=4", "--eval_split=0.25"]
    main(["collect", UR5, *small, "--dataset.repo_id=me/ur5", f"--dataset.root={tmp_path}/data"])
    assert [row["split"] for row in manifest.read(tmp_path / "data")] == ["train"] * 3 + ["validation"]
    main(["audit", f"--dataset.root={tmp_path}/data", f"--output_dir={tmp_path}"])
    assert read_json(tmp_path / "audit.json")["replay"] == {"episodes": 4, "max_state_error": 0}

    monkeypatch.setattr(factory, "resolve_delta_timestamps", factory.resolve_delta_timestamps)
    monkeypatch.setattr(lerobot_train, "_preprocess_dataset_batch", lerobot_train._preprocess_dataset_batch)
    patches._hide_faults()
    plain = LeRobotDataset("me/ur5", tmp_path / "data", episodes=[0, 1])
    times = factory.resolve_delta_timestamps(ActLiteConfig(chunk_size=20, state_history=16), plain.meta)
    dataset = LeRobotDataset("me/ur5", tmp_path / "data", episodes=[0, 1], delta_timestamps=times)
    batch = lerobot_train._preprocess_dataset_batch(default_collate(list(dataset)), [], {}, lambda batch: batch)
    faulty, episode = (np.array(plain.hf_dataset[key][:]).ravel() for key in ("disturbed", "episode_index"))
    for frame, pad in enumerate(batch["action_is_pad"].numpy()):
        sound = np.r_[~faulty[frame:] & (episode[frame:] == episode[frame]), False]
        assert (~pad).sum() == min(20, sound.argmin())
    history = batch["observation.state"][episode.argmax()]
    assert faulty.any() and (history == history[-1]).all()


def test_the_export_gives_the_joint_targets_that_the_simulation_followed(tmp_path):
    main(["export", f"--policy.path={POLICY}", f"--output_dir={tmp_path}"])
    script = "import runtime, sys; runtime.Policy('.').controller; assert 'lerobot_bottle' not in sys.modules"
    run_command("python", "-c", script, cwd=tmp_path)
    policy, player = runtime.Policy(tmp_path), trained(locate(POLICY), BottleLiftUr5Options())
    task = player.env.make(1)
    task.reset(np.array([0]))
    actor, ticks = player.actor(task), 0
    for _ in range(40):
        seen = {"observation.state": task.agent_pos()[0], "observation.images.wrist": task.images()["wrist"][0]}
        targets = policy.joint_targets(seen)
        task.step(actor.act())
        np.testing.assert_allclose(targets[-1], task.arm.as_read(task.batch.bind("ctrl"))[0], atol=2e-3)
        ticks += len(targets)
    assert ticks == 250


def test_the_gpu_recipe_trains(tmp_path):
    recipe = f"--config_path={ROOT}/env_configs/recipes/bottle_lift_ur5_gpu.yaml"
    run_command(
        "lerobot-train", recipe, *TINY, "--num_workers=0", f"--env.cache_dir={tmp_path}", f"--output_dir={tmp_path}/run"
    )
    agreed = stored.verify(locate(f"{tmp_path}/run"))
    settings, (listing,) = agreed["policy"]["settings"], tmp_path.glob(f"*/{manifest.FILE}")
    assert settings["use_vae"] and settings["backbone"] == "resnet18" and settings["state_history"] == 16
    assert agreed["observations"][1]["network_size"] == [200, 320]
    assert agreed["data"]["manifest_sha256"] == sha256(listing) and agreed["data"]["held_out"] == 1
