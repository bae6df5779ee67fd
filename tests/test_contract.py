"""Every way of spoiling a bundle or mismatching an env is refused by name, before the first action."""

import json
import shlex
import shutil

import numpy as np
import pytest
from conftest import ENV, REFERENCE, TINY, edit_json, run_command
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from safetensors.numpy import load_file, save_file

from lerobot_bottle.cli import main
from lerobot_bottle.contract import fit, stored
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_json, write_json
from lerobot_bottle.policies.checkpoint import reference_policies
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.tasks.task import Task

WEIGHTS, CONFIG, CONTRACT, PRE, POST = stored.WEIGHTS, stored.CONFIG, "contract.json", *stored.PROCESSORS
STATE, FRONT, WRIST = "observation.state", "observation.images.front", "observation.images.wrist"
QUICK = ["--episodes=2", "--videos=false", "--baselines=false"]


def file(pattern, change):
    return lambda folder: change(next(folder.glob(pattern)))


def edit(name, change):
    return file(name, lambda path: edit_json(path, change))


def tensors(pattern, change):
    def spoil(path):
        content = load_file(path)
        change(content)
        save_file(content, path)

    return file(pattern, spoil)


def term(index, **facts):
    return edit(CONTRACT, lambda c: (c["action"] if index is None else c["observations"][index]).update(facts))


def config(**values):
    return edit(CONFIG, lambda c: c.update(values))


def swap_cameras(config):
    config["input_features"][FRONT] = config["input_features"].pop(FRONT)


SPOILED = {
    **{f"no {name}": (file(name, lambda p: p.unlink()), name) for name in (WEIGHTS, CONFIG, CONTRACT, PRE, POST)},
    "renamed weights": (file(WEIGHTS, lambda p: p.rename(p.with_stem("model (1)"))), f"lacks {WEIGHTS}"),
    "half a download": (file(WEIGHTS, lambda p: p.write_bytes(p.read_bytes()[:99_999])), f"{WEIGHTS} is damaged"),
    "a git-lfs pointer": (file(WEIGHTS, lambda p: p.write_text("version 1\noid sha256:0\nsize 1\n")), "placeholder"),
    "other weights": (tensors(WEIGHTS, lambda t: t["network.queries"].fill(0)), f"sha256.{WEIGHTS}"),
    "a missing tensor": (tensors(WEIGHTS, lambda t: t.pop("network.queries")), "tensors.network.queries"),
    "a renamed tensor": (tensors(WEIGHTS, lambda t: t.update(q=t.pop("network.queries"))), "tensors.q:"),
    "a reshaped tensor": (tensors(WEIGHTS, lambda t: t.update({"network.queries": np.ones(3)})), "'[3]' in the files"),
    "a missing statistic": (tensors(WEIGHTS, lambda t: t.pop("state_scaler.scale")), f"{STATE}.normalization.std"),
    "another action scale": (tensors(WEIGHTS, lambda t: t["action_scaler.scale"].fill(1)), "action.scale.std"),
    "broken JSON": (file(CONFIG, lambda p: p.write_text("{")), f"{CONFIG} is not valid JSON"),
    "a config with no inputs": (edit(CONFIG, lambda c: c.pop("input_features")), "input_features"),
    "absolute for relative": (config(relative_actions=False), "learns_offsets"),
    "other heads": (config(n_heads=2), "settings.n_heads: 4 in the contract, 2 in the files"),
    "another chunk": (config(chunk_size=14), "chunk_size"),
    "another history": (config(state_history=2), "state_history"),
    "another rule": (config(execution="ensemble"), "policy.execution.rule"),
    "another image size": (config(image_height=32), "network_size"),
    "swapped cameras": (edit(CONFIG, swap_cameras), "observations.order"),
    "a dropped step": (edit(POST, lambda p: p["steps"].pop(0)), "unnormalizer_processor"),
    "a newer contract": (edit(CONTRACT, lambda c: c.update(format_version=2)), "Upgrade the plugin"),
    "a contract with no hashes": (edit(CONTRACT, lambda c: c.pop("sha256")), "'sha256' is a required property"),
    "a rate as text": (edit(CONTRACT, lambda c: c["rates_hz"].update(control="30")), "$.rates_hz.control"),
    "another rate": (edit(CONTRACT, lambda c: c["rates_hz"].update(control=15)), "15 for the policy, 30 here"),
    "radians": (term(0, units=["radian"] * 6), f"{STATE} (units)"),
    "other joints": (term(0, names=list("abcdef")), f"{STATE} (names)"),
    "reversed actions": (edit(CONTRACT, lambda c: c["action"]["names"].reverse()), "action (names)"),
    "action units": (term(None, units=["percent"] * 6), "action (units)"),
    "deltas": (term(None, kind="delta"), "'delta' for the policy, 'absolute' here"),
    "the tool's frame": (term(None, frame="tool"), "action (frame)"),
    "other limits": (term(None, high=[50] * 6), "action limit (high)"),
    "another lens": (term(1, fovy_deg=40), f"{FRONT} (fovy_deg)"),
    "an older task": (edit(CONTRACT, lambda c: c["fingerprint"].update(version=99)), "version: 99 for the policy"),
    "a moved camera": (
        edit(CONTRACT, lambda c: c["fingerprint"]["cell"]["cameras"]["front"].update(position=[1, 0, 1])),
        "cell.cameras.front.position",
    ),
}
SPOILED_ACT = {
    "no statistics file": (file("*_normalizer*", lambda p: p.unlink()), "lacks policy_preprocessor_step"),
    "a missing statistic": (tensors("*_normalizer*", lambda t: t.pop(f"{STATE}.std")), f"{STATE}.normalization.std"),
    "another mean": (tensors("*_unnormalizer*", lambda t: t["action.mean"].fill(9)), "action.scale.mean"),
    "another mode": (edit(POST, lambda p: p["steps"][0]["config"]["norm_map"].update(ACTION="MIN_MAX")), "scale.mode"),
    "no offsets added back": (edit(POST, lambda p: p["steps"].pop(1)), "absolute_actions_processor"),
    "another activation": (config(feedforward_activation="gelu"), "policy.activation"),
}
MISMATCHED = {
    "--env.cameras=wrist": f"{FRONT} is missing; the env has {STATE}, {WRIST}",
    "--env.obs_type=environment_state_agent_pos": f"{WRIST} is missing",
    "--env.servo=12v": "cell.servo: '7v4' for the policy, '12v' here",
    "--env.observation_width=32": "the crop would keep 50% of the frame's height",
    f"--rename_map={json.dumps({FRONT: WRIST})}": "the same name",
    f"--rename_map={json.dumps({FRONT: WRIST, WRIST: FRONT})}": f"{FRONT} (fovy_deg)",
    "--policy.rule=prefix:17": "from 1 to 16",
}


@pytest.fixture
def refused(refusal, monkeypatch, tmp_path):
    monkeypatch.setattr(Task, "step", lambda *_: pytest.fail("The policy acted"))
    return lambda path, *flags: refusal(
        "evaluate", ENV, f"--policy.path={path}", f"--output_dir={tmp_path}/out", *flags
    )


@pytest.mark.parametrize("way", SPOILED)
def test_a_spoiled_bundle(way, bundle, refused):
    spoil, named = SPOILED[way]
    spoil(bundle)
    assert named in refused(bundle)


@pytest.mark.parametrize("way", SPOILED_ACT)
def test_a_spoiled_stock_act(way, act, tmp_path, refused):
    spoil, named = SPOILED_ACT[way]
    spoil(folder := shutil.copytree(act, tmp_path / "act"))
    assert named in refused(folder)
    shutil.rmtree(folder)


@pytest.mark.parametrize("flag", MISMATCHED)
def test_a_mismatched_env(flag, refused):
    assert MISMATCHED[flag] in refused(REFERENCE, flag)


def test_the_contract_is_derived_from_the_tensors_and_meets_its_schema(act):
    Draft202012Validator.check_schema(read_json(stored.SCHEMA))
    folder = reference_policies()[REFERENCE]
    state = stored.verify(folder)["observations"][0]
    assert state["normalization"]["std"] == load_file(folder / WEIGHTS)["state_scaler.scale"].tolist()
    assert stored.verify(act)["observations"][1]["normalization"]["mean"] == pytest.approx([0.485, 0.456, 0.406])


@given(st.permutations(range(6)))
def test_a_contract_accepts_its_own_joint_order_and_no_other(order):
    env, agreed = BottleLiftOptions().describe(), read_json(reference_policies()[REFERENCE] / CONTRACT)
    env["action"]["names"] = [env["action"]["names"][index] for index in order]
    if order == sorted(order):
        fit.check(agreed, env, transfer=False)
    else:
        with pytest.raises(UserError, match=r"action \(names\)"):
            fit.check(agreed, env, transfer=True)


def test_transfer_runs_and_the_report_says_so(tmp_path):
    flags = ["--env.servo=12v", "--env.transfer=true", f"--output_dir={tmp_path}"]
    main(["evaluate", ENV, f"--policy.path={REFERENCE}", *QUICK, *flags])
    assert read_json(tmp_path / "report.json")["transfer"] == ["cell.servo: '7v4' for the policy, '12v' here"]


def test_a_camera_by_another_name_gets_a_fix_that_works_when_pasted(bundle, tmp_path, refusal):
    for name in (CONFIG, CONTRACT, PRE):
        (bundle / name).write_text((bundle / name).read_text().replace(FRONT, "observation.images.top"))
    common = [ENV, f"--policy.path={bundle}", "--seed=10000"]
    message = refusal("evaluate", *common)
    assert "images.top is missing" in message and FRONT in message
    fix = shlex.split(message.rpartition("add: ")[2])
    main(["evaluate", *common, *QUICK, *fix, f"--output_dir={tmp_path}/ours"])
    run_command("lerobot-eval", *common, *fix, "--eval.n_episodes=2", f"--output_dir={tmp_path}/theirs")
    assert read_json(tmp_path / "ours/report.json")["successes"] == 2
    assert read_json(tmp_path / "theirs/eval_info.json")["overall"]["pc_success"] == 100


def test_a_policy_runs_on_its_prefix_of_the_envs_observations(tmp_path, refusal):
    """A state policy, cut down to one that was trained before the env's last four terms were added."""
    state, key = "--env.obs_type=environment_state_agent_pos", "observation.environment_state"
    run_command("lerobot-train", "--policy.type=act_lite", ENV, state, *TINY, f"--output_dir={tmp_path}/run")
    folder = tmp_path / "run/checkpoints/last/pretrained_model"
    cut = ("env_scaler.mean", "env_scaler.scale", "network.state.0.weight")
    tensors(WEIGHTS, lambda t: t.update({name: t[name][..., :-4].copy() for name in cut}))(folder)
    edit_json(folder / CONFIG, lambda c: c["input_features"][key].update(shape=[20]))
    whole = read_json(folder / CONTRACT)

    def declare(part):
        terms = {fact: whole["observations"][1][fact][part] for fact in ("names", "units")}
        write_json(folder / CONTRACT, whole | {"observations": [whole["observations"][0], {"key": key, **terms}]})
        stored.seal(folder)

    declare(slice(20))
    main(["evaluate", ENV, f"--policy.path={folder}", *QUICK, f"--output_dir={tmp_path}/ours"])
    flags = ["--seed=10000", "--eval.n_episodes=2", f"--output_dir={tmp_path}/theirs"]
    run_command("lerobot-eval", ENV, f"--policy.path={folder}", *flags)
    theirs = read_json(tmp_path / "theirs/eval_info.json")["per_task"][0]["metrics"]["per_episode"][0]["metrics"]
    ours = read_json(tmp_path / "ours/report.json")["trials"][0]["metrics"]
    assert theirs["max_joint_speed_rad_s"] == pytest.approx(ours["max_joint_speed_rad_s"], abs=0.01)
    declare(slice(4, None))
    assert f"{key} (names)" in refusal("evaluate", ENV, f"--policy.path={folder}")


def short_refusal(*command, **options):
    printed = run_command(*command, ok=False, **options)
    assert "Traceback" not in printed
    return printed


def test_lerobots_commands_refuse_a_spoiled_bundle(bundle, tmp_path):
    SPOILED["a missing tensor"][0](bundle)
    commands = {"eval": [ENV], "train": ["--dataset.repo_id=me/x"], "rollout": ["--robot.type=sim"]}
    for name, flags in commands.items():
        assert "network.queries" in short_refusal(f"lerobot-{name}", f"--policy.path={bundle}", *flags, cwd=tmp_path)


def test_lerobot_eval_refuses_a_flag_that_changes_what_the_weights_mean(tmp_path):
    flags = [f"--policy.path={REFERENCE}", ENV, "--policy.relative_actions=false", "--policy.n_action_steps=4"]
    printed = short_refusal("lerobot-eval", *flags, cwd=tmp_path)
    assert "relative_actions: True in training, False asked for" in printed and "n_action_steps" not in printed


@pytest.mark.arm
def test_lerobot_rollout_refuses_a_real_arm_that_differs_before_it_connects(tmp_path):
    cameras = {
        name: {"type": "opencv", "index_or_path": f"{tmp_path}/{name}", "width": 640, "height": 480, "fps": 30}
        for name in ("top", "wrist")
    }
    arm = ["--robot.type=so101_follower", f"--robot.port={tmp_path}/port", f"--robot.cameras={json.dumps(cameras)}"]
    flags = [f"--policy.path={REFERENCE}", "--fps=15", "--robot.use_degrees=false"]
    printed = short_refusal("lerobot-rollout", *arm, *flags, cwd=tmp_path)
    for named in ("30 for the policy, 15.0 here", "percent_of_range", f'{{"observation.images.top": "{FRONT}"}}'):
        assert named in printed


def test_lerobot_rollout_runs_a_simulated_arm_that_fits(tmp_path):
    flags = [f"--policy.path={REFERENCE}", "--robot.type=sim", "--robot.env.type=bottle_lift", "--duration=1"]
    assert "Rollout finished" in run_command("lerobot-rollout", *flags, "--play_sounds=false", cwd=tmp_path)


def test_fine_tuning_refuses_a_dataset_whose_joints_are_in_another_order(tmp_path):
    data = ["--dataset.repo_id=me/lift", f"--dataset.root={tmp_path}/data"]
    main(["collect", ENV, "--episodes=1", "--env.observation_height=16", "--env.observation_width=16", *data])
    (tmp_path / "data/meta/lerobot_bottle.json").unlink()
    edit_json(
        tmp_path / "data/meta/info.json", lambda i: [i["features"][k]["names"].reverse() for k in (STATE, "action")]
    )
    printed = short_refusal("lerobot-train", f"--policy.path={REFERENCE}", *data, "--steps=1", cwd=tmp_path)
    assert "does not fit this dataset" in printed and "action (names)" in printed
