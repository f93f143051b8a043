"""The fields of a run, and of the two actions that have a meaning inside a plan."""

from datetime import datetime, time, timedelta
from typing import Any, Final

from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.template import is_complex
from homeassistant.helpers.typing import VolDictType
from homeassistant.util import dt as dt_util
import probatio

from ..const import DOMAIN
from ..model.status import Mode

RUN: Final = f"{DOMAIN}.run"
ASK: Final = f"{DOMAIN}.ask"
STEP: Final = f"{DOMAIN}.step"

# A longer time is no different to a home, and would end beyond what a date can show.
_FOR_EVER = timedelta(days=36500)

LABEL = probatio.All(cv.string, probatio.Length(min=1, max=255))


def moment(value: Any) -> float:
    """Validate a date and time, or a time of day, which means the next one."""
    if isinstance(value, str):
        value = dt_util.parse_datetime(value) or dt_util.parse_time(value)
    if isinstance(value, time):
        now = dt_util.now()
        today = datetime.combine(now.date(), value, now.tzinfo)
        value = today if today > now else today + timedelta(days=1)
    if not isinstance(value, datetime):
        raise probatio.Invalid("expected a date and time, or a time of day")
    if abs(value.replace(tzinfo=None) - dt_util.now().replace(tzinfo=None)) > _FOR_EVER:
        raise probatio.Invalid("expected a time within 100 years")
    return dt_util.as_utc(value).timestamp()


def seconds(value: Any) -> float:
    """Validate a duration."""
    period: timedelta = cv.positive_time_period(value)
    return min(period, _FOR_EVER).total_seconds()


def count(least: int, most: int) -> probatio.All[Any]:
    """Return the check of a whole number in a range."""
    return probatio.All(probatio.Coerce(int), probatio.Range(min=least, max=most))


def _steps(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [value]
    if not isinstance(value, list):
        raise probatio.Invalid("expected a list of actions")
    return value


RUN_FIELDS: Final[VolDictType] = {
    probatio.Exclusive("script", "plan"): cv.entity_domain("script"),
    probatio.Exclusive("steps", "plan"): _steps,
    probatio.Optional("finally"): _steps,
    probatio.Optional("variables"): {str: object},
    probatio.Optional("name"): LABEL,
    probatio.Optional("run_id"): LABEL,
    probatio.Optional("key"): LABEL,
    probatio.Optional("mode"): probatio.Coerce(Mode),
    probatio.Optional("start_at"): moment,
    probatio.Optional("grace"): seconds,
}


def run_schema(extra: VolDictType) -> probatio.All[Any]:
    """Return the schema of a request for a run."""
    return probatio.All(
        probatio.Schema(RUN_FIELDS | extra), probatio.AtLeastOne("script", "steps")
    )


def _notify_action(value: Any) -> str:
    # Whatever is named here is handed the token that answers the question.
    name = cv.string(value).removeprefix("notify.")
    if "." in name:
        raise probatio.Invalid("expected a notify action")
    return cv.service(f"notify.{name}")


ASK_FIELDS: Final[VolDictType] = {
    probatio.Required("message"): cv.string,
    probatio.Optional("timeout", default=3600): seconds,
    probatio.Optional("notify"): probatio.All(probatio.EnsureList(), [_notify_action]),
}

STEP_FIELDS: Final[VolDictType] = {
    probatio.Required("action"): cv.service,
    probatio.Optional("target"): dict,
    probatio.Optional("data"): dict,
    probatio.Optional("expect"): object,
    probatio.Optional("if_uncertain"): probatio.In(["retry", "skip", "ask"]),
    probatio.Optional("if_late"): probatio.In(["run", "skip", "ask"]),
    probatio.Optional("retries"): count(0, 100),
    probatio.Optional("timeout"): seconds,
}

ASK_SCHEMA = probatio.Schema(ASK_FIELDS)
STEP_SCHEMA = probatio.Schema(STEP_FIELDS)


def _unless_templated(fields: VolDictType) -> probatio.Schema:
    def lenient(check: Any) -> Any:
        strict = probatio.Schema(check)
        return lambda value: value if is_complex(value) else strict(value)

    return probatio.Schema({key: lenient(check) for key, check in fields.items()})


# What can be checked before templates are rendered.
IN_PLAN_KEYS = {
    ASK: _unless_templated(ASK_FIELDS),
    STEP: _unless_templated(STEP_FIELDS),
}
