"""The base of this plugin's policies."""

from typing import Any

from lerobot.policies.pretrained import PreTrainedPolicy


class StrictLoading:
    """Comes before LeRobot's `PreTrainedPolicy` among a policy's bases."""

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """As LeRobot's, except that a missing or surplus tensor is an error."""
        return PreTrainedPolicy.from_pretrained.__func__(cls, *args, **{**kwargs, "strict": True})
