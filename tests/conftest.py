import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

# Set before anything loads torch or LeRobot. Two test processes share the cores, and none writes to the user's caches.
SCRATCH = tempfile.TemporaryDirectory()
os.environ.update(OMP_NUM_THREADS="1", HF_LEROBOT_HOME=SCRATCH.name, TRACKIO_DIR=SCRATCH.name)
os.environ.update(HF_DATASETS_CACHE=SCRATCH.name, CUDA_VISIBLE_DEVICES="")
for display in ("DISPLAY", "WAYLAND_DISPLAY"):
    os.environ.pop(display, None)

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

BIN, ROOT = Path(sys.executable).parent, Path(__file__).parents[1]
ENV, REFERENCE = "--env.type=bottle_lift", "bottle_lift_act_lite"
TINY = ["--steps=2", "--batch_size=2", "--env.demonstrations=2"]


def pytest_runtest_setup(item):
    if item.get_closest_marker("arm") and not find_spec("rustypot"):
        pytest.skip("The servo driver is not installed. `make test` runs this in .venv-arm.")


def run_command(name, *args, ok=True, **kwargs):
    """Run an installed command, and return all that it printed."""
    done = subprocess.run([BIN / name, *map(str, args)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **kwargs)
    output = done.stdout.decode()
    assert (done.returncode == 0) == ok, output[-4000:]
    return output


@pytest.fixture
def refusal():
    """Run `lerobot-bottle` in this process, expect it to refuse, and return its message."""
    from lerobot_bottle.cli import main

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, args)))
        assert str(stop.value).startswith("error: ") and len(str(stop.value)) < 2000
        return str(stop.value)

    return run


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.fixture(scope="session")
def calibration(tmp_path_factory):
    """A follower's file that is as lopsided as real ones are."""
    rows = [
        (-310, 760, 3190),
        (1420, 905, 3270),
        (-1650, 880, 3085),
        (75, 840, 3150),
        (1200, 130, 3960),
        (-20, 1510, 2980),
    ]
    joints = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
    path = tmp_path_factory.mktemp("calibration") / "arm.json"
    content = {
        joint: {"id": i + 1, "drive_mode": 0, "homing_offset": homing, "range_min": low, "range_max": high}
        for i, (joint, (homing, low, high)) in enumerate(zip(joints, rows, strict=True))
    }
    path.write_text(json.dumps(content, indent=4))
    return path


@pytest.fixture
def hub(tmp_path):
    """The server. `hub.run` runs a command that knows no other, with empty caches."""
    from hub import TOKEN, Hub

    with Hub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        homes = {name: str(tmp_path / name) for name in ("HF_HOME", "HF_HUB_CACHE", "HF_LEROBOT_HOME")}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HF_HUB_")}
        server.env = inherited | homes | {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}
        server.run = partial(run_command, env=server.env, cwd=tmp_path)
        server.publish = partial(server.run, "lerobot-bottle", "publish")
        yield server
        server.shutdown()


@pytest.fixture
def bundle(tmp_path):
    """A copy of the reference policy."""
    return shutil.copytree(ROOT / "policies" / REFERENCE, tmp_path / "bundle")


@pytest.fixture(scope="session")
def act(tmp_path_factory):
    """A checkpoint of the bare stock-ACT command."""
    cwd = tmp_path_factory.mktemp("act")
    run_command("lerobot-train", "--policy.type=act", ENV, *TINY, cwd=cwd)
    (checkpoint,) = cwd.glob("outputs/train/*/*/checkpoints/000002/pretrained_model")
    return checkpoint


@pytest.fixture(scope="session")
def state_run(tmp_path_factory):
    """A run of act_lite on the true state, with its options on, that is evaluated on the way."""
    run = tmp_path_factory.mktemp("state") / "run"
    options = ["--policy.state_history=3", "--policy.execution=adaptive", "--policy.use_vae=true"]
    during = ["--env_eval_freq=2", "--eval.n_episodes=2", "--eval.max_episode_steps=10", f"--output_dir={run}"]
    state = "--env.obs_type=environment_state_agent_pos"
    run_command("lerobot-train", "--policy.type=act_lite", ENV, state, *TINY, *options, *during)
    return run
