"""Sharing a command's jobs among the processes of `accelerate launch`, on one machine or several.

The first process leads: it posts the jobs, takes the results in order and writes every output. A job's result does not
depend on who does it, so the leader simply does the job of a follower that has gone quiet. Jobs and results are JSON
with arrays in it, and travel through the launcher's key-value store, so the machines need no shared disk.
"""

import hashlib
import json
import os
import shutil
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from importlib.metadata import version
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from lerobot_bottle.errors import UserError, listed
from lerobot_bottle.files import atomic, differences

UNFINISHED = ".unfinished"

_PIECE_BYTES = 4_000_000  # The store refuses values of over 8 MB.
_AHEAD, _PATIENCE, _POLL_S = 2, 2, 0.02
_JSON, _ARRAY = "json", "__array__"

type Work = Callable[[Any], Any]
type Map = Callable[[Iterable[Any]], Iterator[Any]]


def cores() -> int:
    """This process's share of the machine."""
    return max(1, (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def rank_and_count() -> tuple[int, int]:
    if "MASTER_ADDR" not in os.environ:
        return 0, 1
    from accelerate.utils import get_cpu_distributed_information

    place = get_cpu_distributed_information()
    return place.rank, place.world_size


def pack(value: Any) -> bytes:
    arrays: dict[str, np.ndarray] = {}

    def set_aside(array: Any) -> Any:
        arrays[name := str(len(arrays))] = np.array(array, order="C", copy=None)
        return {_ARRAY: name}

    text = json.dumps(value, default=set_aside)
    return save(arrays | {_JSON: np.frombuffer(text.encode(), np.uint8)})


def unpack(packed: bytes) -> Any:
    arrays = load(packed)
    return json.loads(arrays[_JSON].tobytes(), object_hook=lambda v: arrays[v[_ARRAY]] if _ARRAY in v else v)


def alone(work: Work) -> Map:
    return partial(map, work)


@contextmanager
def shared(work: Work, settings: Any, keep_in: Path | None = None) -> Iterator[Map]:
    """Give the leader a `map` of `work`. A follower serves it, and then exits.

    Args:
        settings: All that a result depends on besides its job, as JSON. Every process must have the same.
        keep_in: A folder in which results wait until the block ends well, so that no later attempt repeats them.
    """
    rank, processes = rank_and_count()
    versions = {name: version(name) for name in ("lerobot_env_bottle", "mujoco")}
    settings = json.loads(json.dumps({**versions, **settings}))
    kept = _Kept(work, settings, keep_in)
    if processes == 1:
        yield alone(kept.do)
    elif rank:
        if _Team(rank, processes, kept).follow(settings):
            kept.clear()
        sys.exit()
    else:
        team, finished = _Team(rank, processes, kept), False
        team.post("settings", settings)
        try:
            yield team.map
            finished = True
        finally:
            team.dismiss(finished)
    kept.clear()


class _Kept:
    def __init__(self, work: Work, settings: Any, folder: Path | None) -> None:
        self._work, self._settings, self._folder = work, settings, folder and folder / UNFINISHED

    def _path(self, job: Any) -> Path | None:
        return self._folder and self._folder / hashlib.sha256(pack([self._settings, job])).hexdigest()

    def has(self, job: Any) -> bool:
        return bool((path := self._path(job)) and path.is_file())

    def do(self, job: Any) -> Any:
        path = self._path(job)
        return unpack(path.read_bytes()) if path and path.is_file() else self.keep(job, self._work(job))

    def keep(self, job: Any, result: Any) -> Any:
        if (path := self._path(job)) and not path.is_file():
            # Another process with the same disk may be writing the same bytes, or clearing the folder.
            with suppress(FileNotFoundError), atomic(own := path.with_suffix(f".{os.getpid()}")) as new:
                new.write_bytes(pack(result))
            with suppress(FileNotFoundError):
                own.replace(path)
        return result

    def clear(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


class _Team:
    """Jobs are numbered as they are posted. Whoever first counts a job's `claim` up does it."""

    def __init__(self, rank: int, processes: int, kept: _Kept) -> None:
        from torch.distributed import PrefixStore, rendezvous

        store, *_ = next(rendezvous("env://", rank, processes, timeout=timedelta(days=7)))
        self._store = PrefixStore(f"lerobot_bottle/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}", store)
        self._rank, self._processes, self._kept = rank, processes, kept
        self._posted, self._longest_s = 0, 0.0

    def post(self, key: str, value: Any) -> None:
        packed = pack(value)
        starts = range(0, len(packed), _PIECE_BYTES)
        for index, start in enumerate(starts):
            self._store.set(f"{key}/{index}", packed[start : start + _PIECE_BYTES])
        self._store.set(key, str(len(starts)))

    def _pieces(self, key: str) -> list[str]:
        return [f"{key}/{index}" for index in range(int(self._store.get(key)))]

    def _read(self, key: str) -> Any:
        return unpack(b"".join(map(self._store.get, self._pieces(key))))

    def _free(self, key: str) -> None:
        for piece in self._pieces(key):
            self._store.delete_key(piece)

    def _claim(self, number: int) -> bool:
        return self._store.add(f"claim/{number}", 1) == 1

    def dismiss(self, finished: bool) -> None:
        self.post("finished", finished)
        self._store.set(f"job/{self._posted}", "0")  # It wakes those who wait.

    def follow(self, settings: Any) -> bool:
        """Returns whether the leader came to its end."""
        if changed := differences(self._read("settings"), settings, ("in the first process", "here")):
            raise UserError(f"The processes disagree:{listed(changed)}Give each the same flags, files and versions.")
        done = 0
        for number in count():
            self._store.wait([f"job/{number}"])
            if self._store.check(["finished"]):
                break
            if self._claim(number):
                job = self._read(f"job/{number}")
                self._free(f"job/{number}")
                self.post(f"result/{number}", self._kept.do(job))
                done += 1
        print(f"Process {self._rank} did {done} of the jobs.", file=sys.stderr)
        return self._read("finished")

    def map(self, jobs: Iterable[Any]) -> Iterator[Any]:
        waiting: deque[tuple[int, Any]] = deque()
        results: dict[int, Any] = {}
        jobs = iter(jobs)
        while True:
            for job in islice(jobs, _AHEAD * self._processes - len(waiting)):
                number, self._posted = self._posted, self._posted + 1
                if self._kept.has(job):
                    self._claim(number)
                    results[number] = self._kept.do(job)
                self.post(f"job/{number}", None if number in results else job)
                waiting.append((number, job))
            if not waiting:
                return
            self._finish_first(waiting, results)
            yield results.pop(waiting.popleft()[0])

    def _finish_first(self, waiting: deque[tuple[int, Any]], results: dict[int, Any]) -> None:
        """While a follower is at it, do later jobs. When there are none and it takes too long, do it too."""
        (first, first_job), unclaimed, idle_s = waiting[0], iter(waiting), 0.0
        while first not in results:
            if self._store.check([key := f"result/{first}"]):
                results[first] = self._kept.keep(first_job, self._read(key))
                self._free(key)
            elif mine := next((entry for entry in unclaimed if self._claim(entry[0])), None):
                self._free(f"job/{mine[0]}")
                began = time.monotonic()
                results[mine[0]] = self._kept.do(mine[1])
                self._longest_s = max(self._longest_s, time.monotonic() - began)
            elif idle_s >= _PATIENCE * self._longest_s:
                results[first] = self._kept.do(first_job)
            else:
                time.sleep(_POLL_S)
                idle_s += _POLL_S
