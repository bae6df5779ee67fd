"""Release rules, such as `jerk <= 0.42`, `visible > baselines` or `visible >= 0.97 * ceiling`."""

import operator
import re
from collections.abc import Sequence
from typing import Any

from lerobot_bottle.errors import UserError, require_choice

SUCCESS, BASELINES, CEILING = "success", "baselines", "ceiling"

_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?"
_RULE = re.compile(rf"(\w+) *([<>]=?) *(?:({_NUMBER})|(?:({_NUMBER}) *\* *)?([a-z_]+))")


def parse(rule: str, metrics: Sequence[str], others: Sequence[str]) -> tuple[str, str, float, str | None]:
    """The metric, the sign, a number, and what that number multiplies, if anything."""
    if not (match := _RULE.fullmatch(rule.strip())):
        raise UserError(f"Cannot read the rule {rule!r}. Write it as `jerk < 0.42` or `success > 0.9 * expert`.")
    metric, sign, bound, factor, other = match.groups()
    require_choice("metric in a rule", metric, [SUCCESS, *metrics])
    if other:
        require_choice("name in a rule", other, others)
    return metric, sign, float(bound or factor or 1), other


def judge(rules: Sequence[str], report: dict[str, Any]) -> list[dict[str, Any]]:
    """Each rule with the figures on its two sides. One about something that was not measured is not met."""

    def figure(score: dict[str, Any], metric: str) -> float:
        return score["successes"] / score["episodes"] if metric == SUCCESS else score["metrics"][metric]

    verdicts, scores = [], report.get(BASELINES, {})
    for rule in rules:
        metric, sign, bound, other = parse(rule, list(report["metrics"]), re.findall(r"[a-z_]+", rule))
        against = (
            [1.0] if other is None else [figure(s, metric) for name, s in scores.items() if other in (name, BASELINES)]
        )
        if other == CEILING and "vantage" in report:
            against = [report["vantage"][CEILING]]
        value, hardest = figure(report, metric), max if ">" in sign else min
        limit = bound * hardest(against) if against else None
        met = limit is not None and _SIGNS[sign](value, limit)
        verdicts.append({"rule": rule.strip(), "value": value, "limit": limit, "met": met})
    return verdicts
