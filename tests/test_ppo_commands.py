import json
import shutil
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from conftest import BIN, ENV, ROOT, run_command
from safetensors.numpy import load_file

from lerobot_bottle.cli import main
from lerobot_bottle.contract import stored
from lerobot_bottle.files import read_json
from lerobot_bottle.policies.checkpoint import locate

PPO, TRAINED = "--policy.type=ppo", "bottle_lift_ppo"
# A rollout lasts 4 steps, so the checkpoint at step 10 falls inside one.
SMALL = ["--policy.rollout_worlds=4", "--policy.rollout_steps=8", "--policy.epochs=2", "--batch_size=16"]
SMALL += ["--policy.validation_episodes=2", "--policy.rollout_time_share=0.2", "--steps=20", "--save_freq=10"]


def tensors(checkpoint):
    """The weights, the normaliser, the optimiser's moments and the rollout."""
    paths = [checkpoint / "pretrained_model" / stored.WEIGHTS, *checkpoint.glob("training_state/[op]*.safetensors")]
    return {(path.name, name): values for path in paths for name, values in load_file(path).items()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ppo")
    (folder / "plan.yaml").write_text("stages: [{until: {steps: 4}}, {until: {steps: 12}}, {env: {disturbances: yes}}]")
    during = ["--env_eval_freq=20", "--eval.n_episodes=2", "--eval.max_episode_steps=5"]
    flags = [f"--env.curriculum={folder}/plan.yaml", f"--output_dir={folder}/run"]
    run_command("lerobot-train", PPO, ENV, *SMALL, *during, *flags)
    return folder / "run"


def test_a_run_has_its_log_its_plot_its_best_checkpoint_and_a_contract(run):
    log = pd.read_csv(run / "learning.csv")
    assert log.stage.dropna().tolist() == [0, 1, 1, 1, 2] and (run / "learning.png").stat().st_size > 10_000
    assert log.step[log.deterministic_success.notna()].tolist() == [10, 20] and "sampled_success" in log
    assert locate(str(run)).parent.name == "best" and list(run.glob("eval/*/*/*.mp4"))
    agreed = stored.verify(locate(str(run)))
    assert agreed["action"]["mapping"] == "clip(state + scale.std * clip(output, -1, 1), low, high)"
    assert agreed["data"]["frames"] == log.frames.sum() and agreed["data"]["rollouts"]["demonstrations"] == 0


def test_a_resumed_run_equals_an_unbroken_one(run, tmp_path):
    shutil.copytree(run / "checkpoints/000010", tmp_path / "checkpoints/000010")
    config = tmp_path / "checkpoints/000010/pretrained_model/train_config.json"
    run_command("lerobot-train", f"--config_path={config}", "--resume=true", f"--output_dir={tmp_path}")
    unbroken, resumed = (folder / "checkpoints/000020" for folder in (run, tmp_path))
    one, other = tensors(unbroken), tensors(resumed)
    assert one.keys() == other.keys() and len({file for file, _ in one}) == 3
    assert [key for key in one if key[1] != "worlds.outputs" and not np.array_equal(one[key], other[key])] == []
    for name in ("ppo_state.json", "optimizer_param_groups.json"):
        assert read_json(unbroken / "training_state" / name) == read_json(resumed / "training_state" / name)


def test_a_transfer_keeps_actor_and_critic_and_starts_all_else_anew(tmp_path):
    frozen = ["--policy.optimizer_lr=0", "--policy.target_kl=0", "--steps=1"]
    run_command("lerobot-train", f"--policy.path={TRAINED}", ENV, *SMALL[:5], *frozen, f"--output_dir={tmp_path}/run")
    before, after = load_file(ROOT / "policies" / TRAINED / stored.WEIGHTS), tensors(tmp_path / "run/checkpoints/last")
    assert all(np.array_equal(before[name], after[stored.WEIGHTS, name]) for name in before)
    assert after["optimizer_state.safetensors", "state/0/step"] == 1
    assert pd.read_csv(tmp_path / "run/learning.csv").step.tolist() == [0, 1]


def test_two_processes_play_other_episodes_and_end_with_the_same_weights(tmp_path):
    (tmp_path / "train.py").write_text(
        "import os, sys\n"
        "from lerobot.scripts import lerobot_train as script\n"
        "from safetensors.torch import save_file\n"
        "make, made = script.make_policy, []\n"
        "script.make_policy = lambda **options: made.append(make(**options)) or made[0]\n"
        "script.main()\n"
        "save_file(made[0].state_dict(), os.environ['RANK'] + '.safetensors')\n"
    )
    launch = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "train.py"]
    run_command("torchrun", *launch, PPO, ENV, *SMALL, "--output_dir=run", cwd=tmp_path)
    first, second = (load_file(tmp_path / f"{rank}.safetensors") for rank in (0, 1))
    assert all(np.array_equal(first[name], second[name]) for name in first) and first["actor.4.weight"].any()
    assert first["state_scaler.count"] == 2 * 5 * 32
    states = sorted(tmp_path.glob("run/checkpoints/000020/training_state/ppo_rank_*"))
    assert len({seed for path in states for seed in load_file(path)["worlds.seeds"]}) == 8


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--dataset.repo_id=me/lift", "Give no --dataset.repo_id"),
        ("--env.obs_type=pixels_agent_pos", "--env.obs_type makes no sense"),
        ("--dataset.image_transforms.enable=true", "--dataset.image_transforms makes no sense"),
        ("--eval_steps=5", "--eval_steps makes no sense"),
        ("--optimizer.type=sgd", "--optimizer makes no sense"),
        ("--accelerator.gradient_accumulation.steps=2", "gradient_accumulation makes no sense"),
        ("--save_checkpoint=false", "--save_checkpoint makes no sense"),
        ("--batch_size=100000", "--batch_size"),
        ("--policy.gamma=1.5", "--policy.gamma"),
        ("--policy.chunk_size=3", "Unknown flag '--policy.chunk_size'. Valid: .*--policy.gamma"),
        ("--env.colour=red", "Unknown flag '--env.colour'. Valid: .*--env.servo"),
        ("--epochs=3", "Unknown flag '--epochs'. Valid: .*--steps"),
        ("--env.curriculum=nowhere", "Unknown curriculum"),
    ],
)
def test_settings_that_make_no_sense_are_refused_by_name(flag, message, monkeypatch, tmp_path):
    from lerobot.scripts import lerobot_train

    monkeypatch.setattr(
        sys, "argv", [str(BIN / "lerobot-train"), PPO, ENV, "--steps=1", f"--output_dir={tmp_path}/run", flag]
    )
    with pytest.raises(SystemExit, match=message):
        lerobot_train.main()


def test_run_makes_a_bundle_of_a_residual_policy(tmp_path, refusal):
    sizes = ["--steps=2", "--validation_episodes=2", "--test_episodes=4", "--policy.validation_episodes=2"]
    main(["run", ENV, PPO, "--env.residual=true", *sizes, f"--output_dir={tmp_path}"])
    assert read_json(tmp_path / "policy/report.json")["successes"] >= 3
    assert "corrections to the task's scripted expert" in (tmp_path / "policy/README.md").read_text()
    assert "'residual' for the policy" in refusal("evaluate", ENV, f"--policy.path={tmp_path}", "--env.residual=false")


def test_the_reference_policy_lifts_in_both_commands_and_exports(tmp_path):
    flags = [f"--policy.path={TRAINED}", ENV, "--seed=10000"]
    main(["evaluate", *flags, "--episodes=8", "--sample", "--videos=false", f"--output_dir={tmp_path}/ours"])
    ours = read_json(tmp_path / "ours/report.json")
    assert ours["successes"] >= 7 and ours["sampled"]["episodes"] == 8
    run_command("lerobot-eval", *flags, "--eval.n_episodes=8", "--eval.batch_size=8", f"--output_dir={tmp_path}/theirs")
    theirs = json.loads((tmp_path / "theirs/eval_info.json").read_text())
    assert theirs["overall"]["pc_success"] == 100 * ours["successes"] / 8
    main(["export", flags[0], f"--output_dir={tmp_path}/onnx"])
    assert json.loads(run_command("python", tmp_path / "onnx/runtime.py").splitlines()[-1])["error"] <= 1e-4


def test_a_trained_policy_stands_in_for_the_expert(tmp_path):
    place = ["--dataset.repo_id=me/taught", f"--dataset.root={tmp_path}/data"]
    main(["collect", ENV, f"--teacher={TRAINED}", "--episodes=2", "--env.cameras=wrist", *place])
    assert pq.read_table(tmp_path / "data/meta/episodes")["source"].to_pylist() == ["ppo", "ppo"]
    features = read_json(tmp_path / "data/meta/info.json")["features"]
    assert "observation.images.wrist" in features and "observation.environment_state" not in features
    main(["audit", *place, f"--output_dir={tmp_path}/audit"])
    assert read_json(tmp_path / "audit/audit.json")["replay"]["episodes"] == 2
