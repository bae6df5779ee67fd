"""The main job at a small size, from a wheel that is installed outside the checkout."""

import os
import signal
import subprocess
import sys
import sysconfig
import time

import pytest
from conftest import ROOT, run_command

from lerobot_bottle.files import read_json, sha256

JOB = ["run", "--env.type=bottle_lift", "--episodes=4", "--steps=300", "--validation_episodes=2", "--test_episodes=2"]
JOB += ["--policy.image_height=16", "--policy.image_width=16", "--policy.dim_model=16", "--output_dir=job"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The command, in an environment with our wheel that borrows the dependencies of this one but not the checkout."""
    home = tmp_path_factory.mktemp("installed")
    run_command("uv", "build", "--wheel", "--out-dir", home, ROOT)
    run_command("uv", "venv", "--python", sys.executable, home / "venv")
    run_command("uv", "pip", "install", "--no-deps", "--python", home / "venv", *home.glob("*.whl"))
    (packages,) = home.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    where = run_command(home / "venv/bin/python", "-c", "import lerobot_bottle as b; print(b.__file__)", cwd=home)
    assert str(packages) in where
    return home / "venv/bin/lerobot-bottle"


def test_the_wheel_carries_the_reference_policies_and_configs(installed, tmp_path):
    listed = run_command(installed, "list", cwd=tmp_path)
    assert "bottle_lift_act_lite" in listed and "my_desk" in listed


def test_a_killed_run_carries_on_to_a_bundle_and_is_then_left_alone(installed, tmp_path):
    job = tmp_path / "job"
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen([installed, *JOB], cwd=tmp_path, stdout=log, stderr=log, start_new_session=True)
    while not (job / "train/checkpoints/last").exists():
        assert process.poll() is None, (tmp_path / "log").read_text()[-3000:]
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    first = (job / "train/checkpoints/last").resolve() / "pretrained_model/model.safetensors"
    saved_at = first.stat().st_mtime_ns

    assert "Resuming data order" in run_command(installed, *JOB, cwd=tmp_path)
    assert first.stat().st_mtime_ns == saved_at and (job / "policy/replay.mp4").stat().st_size > 1000
    bundle = {path.name: sha256(path) for path in (job / "policy").glob("*.*")}
    expected = {"config.json", "model.safetensors", "train_config.json", "contract.json", "report.json", "README.md"}
    assert expected | {"policy_preprocessor.json", "policy_postprocessor.json"} <= bundle.keys()
    report, selection = read_json(job / "policy/report.json"), read_json(job / "policy/selection.json")
    assert [trial["seed"] for trial in report["trials"]] == [10_000, 10_001]
    assert (
        report["policy"]["sha256"]
        == bundle["model.safetensors"]
        == sha256(
            job / "train/checkpoints" / selection["ranking"][0]["checkpoint"] / "pretrained_model/model.safetensors"
        )
    )
    assert read_json(job / "policy/config.json")["dim_model"] == 16
    assert f"{report['successes']} of 2" in (job / "policy/README.md").read_text()
    for name in bundle.keys() - {"model.safetensors"}:
        assert b"job/" not in (job / "policy" / name).read_bytes(), name

    assert "Success on test seeds" in run_command(installed, *JOB, cwd=tmp_path)
    assert "--seed: 0 there, 1 here" in run_command(installed, *JOB, "--seed=1", cwd=tmp_path, ok=False)
    assert {path.name: sha256(path) for path in (job / "policy").glob("*.*")} == bundle
