"""Episodes to LeRobot datasets."""

FORMAT_VERSION = 1
"""Of a dataset's provenance file."""

CACHE_FORMAT = "lerobot_bottle_cache"
"""The `storage_format` under which LeRobot finds the reader of training caches."""
PATCH = 4
"""The side in pixels of the patches that `act_lite` reads, and that marks are counted in."""
MARKS = "observation.marks."
"""In a training cache, before a camera's key: how many of the object's pixels each patch has."""

DISTURBED = "disturbed"
"""A column of our datasets: whether a disturbance acted during the step."""

ACTION_OFFSET = "action_offset"
"""An extra key in our datasets' statistics: a target half a chunk ahead, less the present state."""

COUNTS = "meta/collection.json"
"""In our datasets: how many episodes were attempted, and how many kept."""


def register_cache() -> None:
    from lerobot.datasets.storage import register_dataset_reader

    register_dataset_reader(CACHE_FORMAT, "lerobot_bottle.data.cache")
