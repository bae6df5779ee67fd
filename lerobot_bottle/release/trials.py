"""`trials.json`: a policy's attempts on an arm, as whoever watched them judged."""

from pathlib import Path
from typing import Any

from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_versioned

FILE = "trials.json"
FORMAT_VERSION = 1

_FIELDS = {"date": str, "emulated": bool, "note": str, "transfer": bool, "steps": int, "late_steps": int}


def read(path: Path) -> dict[str, Any]:
    record = read_versioned(path, FORMAT_VERSION)
    try:
        for run in record["runs"]:
            # Nothing is assumed, so that a run which does not say what it was is never taken for a real one.
            if any(not isinstance(run[name], kind) for name, kind in _FIELDS.items()):
                raise TypeError(f"a run needs {', '.join(_FIELDS)}")
            if any(outcome not in ("success", "failure", "stopped") for outcome in run["outcomes"]):
                raise TypeError("an outcome is success, failure or stopped")
    except (KeyError, TypeError) as error:
        raise UserError(f"{path} is not a whole record of trials ({error!r}). Restore it, or move it away.") from None
    return record


def tally(record: dict[str, Any] | None, emulated: bool) -> dict[str, Any] | None:
    """The runs of one kind with their counts, and the totals. None if there are no such trials."""
    runs = [
        run | {"episodes": len(run["outcomes"]), "successes": run["outcomes"].count("success")}
        for run in (record["runs"] if record else ())
        if run["emulated"] is emulated and run["outcomes"]
    ]
    totals = {key: sum(run[key] for run in runs) for key in ("episodes", "successes", "steps", "late_steps")}
    return {"runs": runs, **totals} if runs else None
