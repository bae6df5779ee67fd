"""LeRobot's real commands with the plugin. These fail when LeRobot changes under one of our patches."""

import json
import sys

import draccus
import pytest
import torch
from conftest import run_command
from huggingface_hub import hf_hub_download
from lerobot.configs.train import TrainPipelineConfig
from lerobot.envs.factory import make_env
from safetensors.torch import load_file

import lerobot_env_bottle  # noqa: F401
from lerobot_bottle.cli import main
from lerobot_bottle.contract import stored
from lerobot_bottle.files import read_json, sha256
from lerobot_bottle.plugin import defaults, patches
from lerobot_bottle.policies.vision import RESNET18_REPO


@pytest.fixture
def parse(monkeypatch):
    """LeRobot's parsing of `lerobot-train` flags, noting what would be generated or patched."""
    done = []
    monkeypatch.setattr(sys, "argv", ["lerobot-train"])
    monkeypatch.setattr(defaults, "generate", lambda config, ppo: done.append("generated"))
    monkeypatch.setattr(patches, "_patch_act", lambda **how: done.append(how))
    monkeypatch.setattr(patches, "_patch_training", lambda: None)
    return lambda *args: (draccus.parse(TrainPipelineConfig, args=list(args)), done)


def test_discovery_finds_the_plugin_and_loads_no_simulator():
    script = """
import sys
from lerobot.utils.import_utils import register_third_party_plugins
register_third_party_plugins()
from lerobot.envs.configs import EnvConfig
from lerobot.configs.policies import PreTrainedConfig
assert "bottle_lift" in EnvConfig.get_known_choices() and "act_lite" in PreTrainedConfig.get_known_choices()
print("loaded:", [name for name in ("mujoco", "warp") if name in sys.modules])
"""
    assert "loaded: []" in run_command("python", "-c", script)


def test_a_command_for_devices_is_not_made_to_load_datasets_or_policies():
    script = """
import sys
import lerobot.scripts.lerobot_calibrate
sys.argv = ["lerobot-calibrate"]
import lerobot_env_bottle
print("loaded:", [name for name in ("lerobot.datasets", "lerobot.policies") if name in sys.modules])
"""
    assert "loaded: []" in run_command("python", "-c", script)


def test_help_keeps_its_text_after_a_parse_without_it(parse, capsys):
    parse("--policy.type=act_lite", "--env.type=bottle_lift")
    with pytest.raises(SystemExit):
        parse("--help")
    assert "Frames of robot state" in " ".join(capsys.readouterr().out.split())


def test_the_recipe_is_logged_uploads_nothing_and_yields_to_the_user(parse, capsys):
    config, done = parse("--policy.type=act", "--env.type=bottle_lift", "--batch_size=3", "--policy.chunk_size=5")
    assert (config.batch_size, config.policy.chunk_size, config.policy.n_action_steps) == (3, 5, 5)
    assert not config.policy.push_to_hub and not config.trackio.push_to_hub and "generated" in done
    log = capsys.readouterr().err
    assert f"using --policy.dim_model={config.policy.dim_model}" in log and "using --batch_size" not in log


def test_demonstrations_are_wide_unless_the_user_chose_a_randomization(parse):
    flags = ["--policy.type=act_lite", "--env.type=bottle_lift"]
    assert parse(*flags)[0].env.demonstration_randomization == "wide"
    assert parse(*flags, "--env.randomization=none")[0].env.demonstration_randomization is None


def test_a_named_repo_is_still_pushed_to(parse):
    assert parse("--policy.type=act_lite", "--env.type=bottle_lift", "--policy.repo_id=me/x")[0].policy.push_to_hub


def test_fine_tuning_never_pushes_to_the_repo_that_the_policy_came_from(parse, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"type": "act", "push_to_hub": True, "repo_id": "them/theirs"}))
    sys.argv.append(f"--policy.path={tmp_path}")
    config, _ = parse("--env.type=bottle_lift", "--dataset.repo_id=me/x")
    config.validate()
    assert config.policy.repo_id == "them/theirs" and not config.policy.push_to_hub


def test_with_the_users_dataset_act_keeps_lerobots_settings(parse):
    config, done = parse("--policy.type=act", "--env.type=bottle_lift", "--dataset.repo_id=me/x")
    assert config.policy == type(config.policy)(push_to_hub=False) and (config.steps, config.batch_size) == (100_000, 8)
    assert done == [{"relative": False, "anneal": False}]


def test_other_runs_are_untouched(parse, capsys):
    config, done = parse("--policy.type=act", "--env.type=pusht", "--dataset.repo_id=me/x")
    assert config.policy.push_to_hub and config.trackio.push_to_hub and not done
    assert "lerobot_bottle" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--env.cameras=top", "Valid: front, wrist"),
        ("--env.fps=15", "Valid: 30"),
        ("--policy.backbone=x", "Valid: cnn"),
    ],
)
def test_a_wrong_value_stops_lerobot_with_a_short_error(parse, flag, message):
    with pytest.raises(SystemExit, match=message):
        parse("--policy.type=act_lite", "--env.type=bottle_lift", flag)


def test_evaluation_during_training_never_plays_a_test_seed(parse):
    config, _ = parse("--policy.type=act_lite", "--env.type=bottle_lift", "--seed=10005")
    env = make_env(config.env, n_envs=2)["bottle_lift"][0]
    on_test_seeds = env.reset(seed=[10_005, 10_006])[0]["observation.state"]
    assert (on_test_seeds == env.reset(seed=[5, 6])[0]["observation.state"]).all()


def test_bare_act_starts_from_imagenet_anneals_and_saves_a_contract(act):
    assert read_json(act / "config.json")["pretrained_backbone_weights"] is None
    assert read_json(act / "train_config.json")["scheduler"]["type"] == "cosine_annealing_with_warmup"
    imagenet = load_file(hf_hub_download(RESNET18_REPO, "model.safetensors"))["conv1.weight"]
    assert torch.allclose(load_file(act / "model.safetensors")["model.backbone.conv1.weight"], imagenet, atol=1e-3)
    contract = read_json(act / "contract.json")
    assert [term["key"].split(".")[-1] for term in contract["observations"]] == ["state", "front", "wrist"]
    assert contract["policy"]["learns_offsets"] and contract["rates_hz"]["control"] == 30
    assert contract["sha256"] == {path.name: sha256(path) for path in act.glob("*.safetensors")}


def both_evaluations(policy, folder, episodes, *flags):
    common = [f"--policy.path={policy}", "--env.type=bottle_lift", "--seed=10000", *flags]
    run_command("lerobot-eval", *common, f"--eval.n_episodes={episodes}", f"--output_dir={folder}/theirs")
    main(
        [
            "evaluate",
            *common,
            "--videos=false",
            "--baselines=false",
            f"--episodes={episodes}",
            "--batch_size=3",
            f"--output_dir={folder}/ours",
        ]
    )
    theirs = read_json(folder / "theirs/eval_info.json")["per_task"][0]["metrics"]["per_episode"]
    ours = read_json(folder / "ours/report.json")["trials"]
    assert [(e["seed"], e["success"]) for e in theirs] == [(t["seed"], t["outcome"] == "success") for t in ours]
    for a, b in zip(theirs, ours, strict=True):
        assert a["metrics"]["max_joint_speed_rad_s"] == pytest.approx(b["metrics"]["max_joint_speed_rad_s"], abs=0.02)
    return ours


def test_both_commands_agree_on_act(act, tmp_path):
    assert len(both_evaluations(act, tmp_path, 2)) == 2


def test_both_commands_agree_on_the_reference_policy(tmp_path):
    trials = both_evaluations("bottle_lift_act_lite", tmp_path, 10)
    assert sum(trial["outcome"] == "success" for trial in trials) >= 8


def test_lerobot_eval_refuses_another_cell(act, tmp_path):
    flags = [f"--policy.path={act}", "--env.type=bottle_lift", "--env.servo=12v"]
    assert "cell.servo: '7v4' for the policy, '12v' here" in run_command("lerobot-eval", *flags, ok=False, cwd=tmp_path)


def test_training_is_evaluated_on_the_way_even_with_no_camera(state_run):
    assert list(state_run.glob("eval/**/*.mp4"))


def test_fine_tuning_on_a_collected_dataset_writes_a_new_contract(tmp_path):
    data = ["--dataset.repo_id=me/lift", f"--dataset.root={tmp_path}/data"]
    size = ["--env.observation_height=30", "--env.observation_width=40"]
    main(["collect", "--env.type=bottle_lift", "--episodes=1", "--env.servo=12v", *size, *data])
    flags = [
        "--policy.path=bottle_lift_act_lite",
        "--steps=2",
        "--num_workers=0",
        f"--output_dir={tmp_path}/run",
    ]
    run_command("lerobot-train", *flags, *data)
    contract = stored.verify(tmp_path / "run/checkpoints/last/pretrained_model")
    assert contract["fingerprint"]["cell"]["servo"] == "12v" and contract["data"]["episodes"] == 1
