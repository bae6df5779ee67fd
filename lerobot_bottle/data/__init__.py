"""Episodes to LeRobot datasets."""

CACHE_FORMAT = "lerobot_bottle_cache"
"""The `storage_format` under which LeRobot finds the reader of training caches."""
