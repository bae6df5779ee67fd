"""Runs `collect`, `evaluate` and `suite` on two hosts, and holds the results against one process's.

sudo python scripts/two_hosts.py DIR

The hosts are network namespaces of this Linux machine, joined by a virtual cable. Each has a working folder of its own.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lerobot_bottle.files import read_json, sha256, visible_files

HOSTS = {f"bottle{os.getpid()}{side}": f"10.77.0.{number}" for number, side in enumerate("ab", 1)}
POLICY = ["--policy.path=bottle_lift_act_lite", "--output_dir=out"]
JOBS = {
    "collect": ["--episodes=60", "--dataset.repo_id=me/lifts", "--dataset.root=out"],
    "evaluate": [*POLICY, "--episodes=96", "--batch_size=16", "--videos=false"],
    "suite": [*POLICY, "--episodes=4"],
}


def ip(words: str) -> None:
    subprocess.run(["ip", *words.split()], check=True)


@contextmanager
def two_hosts() -> Iterator[None]:
    first, second = HOSTS
    try:
        for host in HOSTS:
            ip(f"netns add {host}")
        ip(f"-n {first} link add cable type veth peer name cable netns {second}")
        for host, address in HOSTS.items():
            for words in (f"address add {address}/24 dev cable", "link set cable up", "link set lo up"):
                ip(f"-n {host} {words}")
        yield
    finally:
        for host in HOSTS:
            subprocess.run(["ip", "netns", "delete", host])


def start(folder: Path, *command: str) -> subprocess.Popen:
    folder.mkdir(parents=True)
    with (folder / "log.txt").open("w") as log:
        return subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)


def contents(out: Path) -> dict[Path, str]:
    """But for a report's latencies, which are times."""
    return {
        path.relative_to(out): json.dumps(read_json(path) | {"latency_ms": 0})
        if path.name == "report.json"
        else sha256(path)
        for path in visible_files(out)
    }


def compare(name: str, out: Path) -> None:
    command = ["-m", "lerobot_bottle.cli", name, "--env.type=bottle_lift", *JOBS[name]]
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes=2",
        "--num_machines=2",
    ]
    launch += [f"--main_process_ip={next(iter(HOSTS.values()))}", "--main_process_port=29500"]
    running = [start(out / "alone", sys.executable, *command)]
    for rank, host in enumerate(HOSTS):
        running.append(
            start(out / f"host{rank}", "ip", "netns", "exec", host, *launch, f"--machine_rank={rank}", *command)
        )
    if any([process.wait() for process in running]):
        sys.exit(f"{name} failed. The logs are in {out}.")
    alone, shared = contents(out / "alone/out"), contents(out / "host0/out")
    if alone != shared:
        sys.exit(f"{name} gave other files on two hosts. They are in {out}.")
    (share,) = (line for line in (out / "host1/log.txt").read_text().splitlines() if line.startswith("Process 1"))
    print(f"{name}: all {len(alone)} files are the same. {share}")


if __name__ == "__main__":
    with two_hosts():
        for job in JOBS:
            compare(job, Path(sys.argv[1], job))
