import os
import subprocess
import sys
import tempfile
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

BIN = Path(sys.executable).parent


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
        assert str(stop.value).startswith("error: ") and len(str(stop.value)) < 900
        return str(stop.value)

    return run
