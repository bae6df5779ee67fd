"""Several players on the same seeds, in batches that any process may play."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lerobot_bottle import workers
from lerobot_bottle.evaluation.report import Player, batch_worlds
from lerobot_bottle.rollout import Actor, Episode, rollout
from lerobot_bottle.tasks.task import Task


@contextmanager
def played(
    players: dict[str, Player],
    seeds: range,
    batch_size: int | None = None,
    whole: str = "",
    shared_in: Path | None = None,
) -> Iterator[Iterator[tuple[str, Iterator[Episode]]]]:
    """Each player's name and episodes, in order. Only those of the player `whole` have their arrays.

    With `shared_in`, the launched processes share the batches, and keep them in that folder until the block ends.
    The batches are the same however many processes there are, and so even the rounding of a network is.
    """
    sizes = {name: batch_worlds(player.env, len(seeds), batch_size) for name, player in players.items()}

    @lru_cache(1)
    def stage(name: str) -> tuple[Task, Actor]:
        task = players[name].env.make(sizes[name])
        return task, players[name].actor(task)

    def play(job: dict[str, Any]) -> dict[str, Any]:
        episodes = rollout(*stage(name := job["player"]), range(*job["seeds"]))
        return {"player": name, "episodes": [vars(one if name == whole else one.outline()) for one in episodes]}

    def episodes(name: str, batches: Iterator[dict[str, Any]]) -> Iterator[Episode]:
        every = (Episode(**fields) for batch in batches for fields in batch["episodes"])
        yield from tqdm(every, desc=name, total=len(seeds), unit="episode")

    jobs = (
        {"player": name, "seeds": [first, min(first + size, seeds.stop)]}
        for name, size in sizes.items()
        for first in seeds[::size]
    )
    settings = {
        name: {"policy": p.identity, "env": p.env.record(), "batch": sizes[name]} for name, p in players.items()
    }
    with workers.shared(play, settings, shared_in) if shared_in else nullcontext(workers.alone(play)) as spread:
        yield ((name, episodes(name, own)) for name, own in groupby(spread(jobs), lambda batch: batch["player"]))
