"""Two reports on the same episodes, and what can be concluded from them."""

from lerobot_bottle.errors import UserError, listed
from lerobot_bottle.evaluation import report
from lerobot_bottle.evaluation.report import Report
from lerobot_bottle.evaluation.statistics import POWER, paired
from lerobot_bottle.files import differences

FILE = "comparison.json"
FORMAT_VERSION = 1

_OWN_OPTIONS = ("obs_type", "observation_height", "observation_width", "cameras", "residual", "transfer")


def compare(first: Report, second: Report) -> Report:
    """Each policy may have had its own observations, but the scenes must be the same."""
    one, other = (
        {"seeds": r["seeds"], "env": {key: value for key, value in r["env"].items() if key not in _OWN_OPTIONS}}
        for r in (first, second)
    )
    if changed := differences(one, other, ("in the first", "in the second")):
        raise UserError(f"The two did not play the same episodes:{listed(changed)}Evaluate both with the same flags.")
    sides = {side: {"policy": r["policy"], **report.brief(r)} for side, r in (("first", first), ("second", second))}
    test = paired(report.successes(first), report.successes(second))
    return {"format_version": FORMAT_VERSION, **test, **sides, **one}


def verdict(comparison: Report) -> str:
    low, high = (100 * end for end in comparison["difference95"])
    table = comparison["table"]
    if comparison["better"]:
        conclusion = f"The {comparison['better']} is better."
    elif comparison["more_episodes"]:
        conclusion = (
            f"Not settled. About {comparison['more_episodes']:,} more episodes ({comparison['episodes_to_settle']:,} "
            f"in all) would show a difference of this size {POWER:.0%} of the time. Fix the number before you play."
        )
    else:
        conclusion = "No difference was seen. More episodes would narrow the interval."
    return (
        f"First:  {report.headline(comparison['first'])}\nSecond: {report.headline(comparison['second'])}\n"
        f"Only the first succeeded in {table['only_first']}, and only the second in {table['only_second']}.\n"
        f"Difference: {100 * comparison['difference']:+.1f} points (95% interval {low:+.1f} to {high:+.1f}); "
        f"exact paired p = {comparison['p_value']:.3g}\n{conclusion}"
    )
