import json
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import REFERENCE, edit_json, run_command
from hypothesis import given
from hypothesis import strategies as st

from lerobot_bottle import runtime
from lerobot_bottle.cli import main
from lerobot_bottle.contract import stored
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.policies.vision import fit_image
from lerobot_bottle.release.bundle import copy_policy


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """An environment with numpy and onnxruntime, and nothing else."""
    home = tmp_path_factory.mktemp("bare")
    run_command("uv", "venv", "--python", sys.executable, home)
    (packages,) = home.glob("lib/*/site-packages")
    for name in ("numpy", "numpy.libs", "onnxruntime"):
        (packages / name).symlink_to(Path(sysconfig.get_path("purelib")) / name)
    assert "No module named 'torch'" in run_command(home / "bin/python", "-c", "import torch", ok=False)
    return home / "bin/python"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    main(["export", f"--policy.path={REFERENCE}", f"--output_dir={folder}"])
    return folder


def error(python, folder):
    return json.loads(run_command(python, folder / "runtime.py").splitlines()[-1])["error"]


def test_the_reference_policy_gives_pytorchs_actions_over_whole_episodes_without_torch(exported, bare_python):
    reference = np.load(exported / "reference.npz")
    assert reference["first"].sum() == 2 and len(reference["action"]) > 200 and np.ptp(reference["action"][:, 1]) > 60
    assert error(bare_python, exported) <= 1e-4
    assert b"site-packages" not in (exported / "policy.onnx").read_bytes()


def test_so_does_stock_act(act, bare_python, tmp_path):
    main(["export", f"--policy.path={act}", f"--output_dir={tmp_path}"])
    assert error(bare_python, tmp_path) <= 1e-4


def test_so_does_an_ensemble_with_history_and_no_task(state_run, bare_python, tmp_path):
    copy_policy(locate(str(state_run)), tmp_path, {"execution": "ensemble"})
    edit_json(tmp_path / "contract.json", lambda contract: contract.update(fingerprint=None))
    assert stored.verify(tmp_path)["policy"]["state_history"] == 3
    main(["export", f"--policy.path={tmp_path}", f"--output_dir={tmp_path}/onnx"])
    assert error(bare_python, tmp_path / "onnx") <= 1e-4


@given(st.integers(16, 500), st.integers(16, 700), st.sampled_from([(64, 64), (24, 40)]))
def test_the_runtime_crops_and_resizes_as_training_does(rows, columns, size):
    frame = np.random.default_rng(0).integers(256, size=(rows, columns, 3), dtype=np.uint8)
    expected = fit_image(torch.from_numpy(frame).permute(2, 0, 1)[None].float(), *size)[0].permute(1, 2, 0)
    np.testing.assert_allclose(runtime.fit_frame(frame, *size), expected, atol=0.01)


FRAME = np.zeros((48, 64, 3), np.uint8)
SEEN = {"observation.state": np.zeros(6), "observation.images.front": FRAME, "observation.images.wrist": FRAME}


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ({"observation.state": np.zeros(6)}, "needs observation.images.front"),
        (SEEN | {"observation.images.wrist": FRAME / 255}, "must be uint8"),
        (SEEN | {"observation.images.wrist": FRAME.T}, "must be uint8"),
        (SEEN | {"observation.state": np.full(6, np.nan)}, "6 finite values"),
    ],
)
def test_the_runtime_refuses_a_wrong_observation(exported, observation, message):
    with pytest.raises(ValueError, match=message):
        runtime.Policy(exported).act(observation)
