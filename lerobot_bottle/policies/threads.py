"""When torch should keep to one thread. Several spin on cores that others need, and wait long for one that is taken."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from lerobot_bottle.contract import IMAGES, Contract


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def is_small(agreed: Contract) -> bool:
    """Whether one thread is ample to run this policy for one robot."""
    sees = any(seen["key"].startswith(IMAGES) for seen in agreed["observations"])
    return not sees or agreed["policy"]["settings"].get("backbone") == "cnn"
