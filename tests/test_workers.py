import json
import os
import socket
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from conftest import ENV, REFERENCE, run_command
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from lerobot_bottle import workers
from lerobot_bottle.cli import main
from lerobot_bottle.evaluation import assess, report
from lerobot_bottle.files import sha256, visible_files
from lerobot_bottle.rollout import expert
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions

SQUARES = """
import json, os, signal, sys, time
import numpy as np
from lerobot_bottle import workers

def work(job):
    if os.environ["RANK"] == "1" and job >= 4:
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.2)
    return {"by": os.environ["RANK"], "square": np.full(1_200_000, job**2)}

with workers.shared(work, {"flag": sys.argv[1]}) as spread:
    print(json.dumps([(result["by"], int(result["square"][-1])) for result in spread(range(12))]))
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def launch(*args):
    two = ["--multi_gpu", "--num_processes=2", "--main_process_ip=127.0.0.1", f"--main_process_port={free_port()}"]
    return run_command("accelerate", "launch", *two, "-m", "lerobot_bottle.cli", *args)


def on_two_machines(*flags):
    """With no launcher to stop the other process when one dies. Each one's exit code and output."""
    place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    running = [
        subprocess.Popen([sys.executable, "-c", SQUARES, flag], env=os.environ | place | {"RANK": str(rank)}, **pipes)
        for rank, flag in enumerate(flags)
    ]
    return [(process.communicate(timeout=120)[0], process.returncode) for process in running]


def hashes(folder):
    return {path.relative_to(folder): sha256(path) for path in visible_files(folder)}


@given(arrays.arrays(st.sampled_from(["f4", "f8", "i8", "u1", "?"]), arrays.array_shapes(min_side=0)), st.text())
def test_a_message_arrives_as_it_was_sent(array, text):
    back = workers.unpack(workers.pack({"text": text, "parts": [array.T, {"n": 2**62}]}))
    assert back["text"] == text and back["parts"][1] == {"n": 2**62}
    np.testing.assert_array_equal(back["parts"][0], array.T, strict=True)


def test_two_processes_collect_the_same_files_as_one(tmp_path):
    flags = [ENV, "--episodes=20", "--env.observation_height=16", "--env.observation_width=16", "--dataset.repo_id=a/b"]
    main(["collect", *flags, f"--dataset.root={tmp_path / 'one'}"])
    output = launch("collect", *flags, f"--dataset.root={tmp_path / 'two'}")
    assert "Process 1 did " in output and "Process 1 did 0" not in output
    assert hashes(tmp_path / "one") == hashes(tmp_path / "two")


def test_two_processes_evaluate_as_one_does(tmp_path):
    flags = [ENV, f"--policy.path={REFERENCE}", "--episodes=7", "--batch_size=2", "--videos=false"]
    main(["evaluate", *flags, f"--output_dir={tmp_path / 'one'}"])
    assert "Process 1 did 0" not in launch("evaluate", *flags, f"--output_dir={tmp_path / 'two'}")
    one, two = (report.read(tmp_path / name / report.FILE) | {"latency_ms": None} for name in ("one", "two"))
    assert json.dumps(one) == json.dumps(two)
    assert sha256(tmp_path / "one" / assess.TRAJECTORIES) == sha256(tmp_path / "two" / assess.TRAJECTORIES)
    assert not list(tmp_path.rglob(".*"))


def test_the_leader_does_what_a_killed_follower_left():
    (printed, code), (_, killed) = on_two_machines("a", "a")
    results = json.loads(printed.splitlines()[-1])
    assert (code, killed) == (0, -9) and [square for _, square in results] == [n**2 for n in range(12)]
    assert Counter(by for by, _ in results)["1"] > 0


def test_a_follower_with_other_settings_gives_no_result():
    (printed, code), (complaint, refused) = on_two_machines("a", "b")
    assert not code and {by for by, _ in json.loads(printed.splitlines()[-1])} == {"0"}
    assert refused and "flag: 'a' in the first process, 'b' here" in complaint


def test_an_interrupted_evaluation_plays_no_finished_batch_again(tmp_path):
    begun, fatal = [], [4]

    def actor(task):
        script = expert(task)
        reset = script.reset

        def noting_reset():
            if (first := int(task.seeds[0])) in fatal:
                raise KeyboardInterrupt
            begun.append(first)
            reset()

        script.reset = noting_reset
        return script

    player = report.Player(BottleLiftOptions(), actor, {"type": "expert"})
    with pytest.raises(KeyboardInterrupt):
        assess.assess(player, range(6), tmp_path, 2, videos=False, shared=True)
    fatal.clear()
    result = assess.assess(player, range(6), tmp_path, 2, videos=False, shared=True)
    assert begun == [0, 2, 4] and result["trials"] == report.score(player, range(6), "")["trials"]
