"""A point in time, as people type it."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

import click

_AGE = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+?)(?: ago)?")
_UNITS = ("seconds", "minutes", "hours", "days", "weeks")


class TimeOption(click.ParamType[datetime]):
    """An age such as `2h` or `7 days`, or an ISO date, which is local unless it names a zone."""

    name = "time"

    def convert(self, value: Any, param: Any, ctx: Any) -> datetime:
        text = str(value).strip()
        try:
            if age := _AGE.fullmatch(text.lower()):
                (unit,) = (unit for unit in _UNITS if unit.startswith(age[2]))
                return datetime.now(UTC) - timedelta(**{unit: float(age[1])})
            return datetime.fromisoformat(text.upper().replace("/", "-")).astimezone(UTC)
        except (ValueError, OverflowError):
            self.fail(
                f"{text!r} is not a time. Give an age such as 90m, 2h or 7d, or a date with the "
                "year first, such as 2026-03-01 or 2026-03-01 14:00.",
                param,
                ctx,
            )
