"""The days that a query speaks of.

English, German, French, Spanish, Dutch and Chinese are read, on any hub.
A period only ever raises a score, so a date that is misread hides nothing.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
import re

from .text import fold


def _numbered(names: str, first: int) -> dict[str, int]:
    return {
        name: number
        for number, group in enumerate(names.split(), first)
        for name in group.split("|")
    }


_MONTHS = _numbered(
    """january|januar|janvier|enero|januari february|februar|fevrier|febrero|februari
    march|marz|mars|marzo|maart april|avril|abril may|mai|mayo|mei june|juni|juin|junio
    july|juli|juillet|julio august|aout|agosto|augustus september|septembre|septiembre
    october|oktober|octobre|octubre november|novembre|noviembre
    december|dezember|decembre|diciembre""",
    1,
)
_WEEKDAYS = _numbered(
    """monday|montag|lundi|lunes|maandag|周一|星期一
    tuesday|dienstag|mardi|martes|dinsdag|周二|星期二
    wednesday|mittwoch|mercredi|miercoles|woensdag|周三|星期三
    thursday|donnerstag|jeudi|jueves|donderdag|周四|星期四
    friday|freitag|vendredi|viernes|vrijdag|周五|星期五
    saturday|samstag|samedi|sabado|zaterdag|周六|星期六
    sunday|sonntag|dimanche|domingo|zondag|周日|星期日|星期天""",
    0,
)
_COUNTS = _numbered("a|one two three four five six seven eight nine ten", 1)


def _any(*phrases: str) -> str:
    return rf"(?<![a-z])({'|'.join(phrases)})(?![a-z])"


_DAYS_BACK = (
    (2, _any("day before yesterday|vorgestern|avant-hier|anteayer|eergisteren|前天")),
    (
        1,
        _any(
            "yesterday|last night|gestern|hier(?= *[?]| soir| matin)|ayer|gisteren|昨天"
        ),
    ),
    (0, _any("today|tonight|this morning|heute|aujourd.hui|hoy|vandaag|今天")),
)
_WEEKS_BACK = (
    (
        1,
        _any(
            "last week|letzten? woche|semaine derniere|semana pasada|vorige week|上周"
        ),
    ),
    (0, _any("this week|dieser? woche|cette semaine|esta semana|deze week|这周|本周")),
)
_LAST_MONTH = _any(
    "last month|letzten monat|mois dernier|mes pasado|vorige maand|上个月"
)
_WEEKEND = _any("(?:last|at the|over the) weekend|wochenende|week-end dernier")
_WEEKDAY = _any(*_WEEKDAYS)
_AHEAD = _any("next|every|nachsten|jeden|prochain|proximo|volgende|下")
_AGO = rf"\b(\d{{1,3}}|{'|'.join(_COUNTS)}) (day|week)s? ago\b"
_NUMERIC = r"(\d{4})[-年](\d{1,2})[-月](\d{1,2})"
_WRITTEN = (
    r"(?:\b(\d{1,2})(?:st|nd|rd|th|er|\.)? (?:of |de )?)?"
    + _any(*_MONTHS)
    + r"(?: (\d{1,2})(?:st|nd|rd|th)?\b)?(?:,? ?(?:of |de )?(\d{4})\b)?"
)
_ASKS_WHEN = re.compile(
    _any("^when|how long|(?:what|which) (?:year|month|day|date)|^wann|quand|cuando")
    + "|wanneer|什么时候"
)
_TELLS_WHEN = re.compile(
    _any(
        "yesterday|today|tonight|tomorrow|ago|recently|since|weekend|years?|months?",
        "weeks?|last|next|gestern|heute|demain|ayer|gisteren|昨天|今天|明天",
        r"(?:19|20)\d\d",
        *_WEEKDAYS,
        *(month for month in _MONTHS if month != "may"),
    )
)


def asks_when(query: str) -> bool:
    """Whether the answer to a query is a time."""
    return _ASKS_WHEN.search(fold(query)) is not None


def tells_when(text: str) -> bool:
    """Whether a text places something in time."""
    return _TELLS_WHEN.search(fold(text)) is not None


def periods(query: str, now: datetime) -> list[tuple[float, float]]:
    """Return the start and end, as Unix times, of each period that a query names."""
    text, today = fold(query), now.date()

    def midnight(day: date) -> float:
        return datetime.combine(day, time(), now.tzinfo).timestamp()

    return [
        (midnight(first), midnight(first + timedelta(days)))
        for first, days in list(_written(text, today)) or _relative(text, today)
        if 1900 < first.year < 3000
    ][:4]


def _month(year: int, month: int) -> tuple[date, int]:
    first = date(year, month, 1)
    return first, (date(year + month // 12, month % 12 + 1, 1) - first).days


def _written(text: str, today: date) -> Iterator[tuple[date, int]]:
    for parts in re.findall(_NUMERIC, text):
        with suppress(ValueError):
            yield date(*map(int, parts)), 1
    for match in re.finditer(_WRITTEN, text):
        before, name, after, year = match.groups()
        day, month = int(before or after or 0), _MONTHS[name]
        if match[0] == "may" and not text.endswith(("in ", "last "), 0, match.start()):
            continue
        # Without a year, the latest such day that has begun.
        latest = today.year - ((month, day) > (today.month, today.day))
        with suppress(ValueError):
            if day:
                yield date(int(year or latest), month, day), 1
            else:
                yield _month(int(year or latest), month)


def _relative(text: str, today: date) -> list[tuple[date, int]]:
    def last(weekday: int) -> date:
        return today - timedelta((today.weekday() - weekday) % 7 or 7)

    if (match := re.search(_WEEKDAY, text)) and not re.search(_AHEAD, text):
        return [(last(_WEEKDAYS[match[1]]), 1)]
    if match := re.search(_AGO, text):
        count = _COUNTS.get(match[1]) or int(match[1])
        if match[2] == "day":
            return [(today - timedelta(count), 1)]
        return [(today - timedelta(7 * count + 3), 7)]
    for days, pattern in _DAYS_BACK:
        if re.search(pattern, text):
            return [(today - timedelta(days), 1)]
    for weeks, pattern in _WEEKS_BACK:
        if re.search(pattern, text):
            return [(today - timedelta(today.weekday() + 7 * weeks), 7)]
    if re.search(_WEEKEND, text):
        return [(last(6) - timedelta(1), 2)]
    if re.search(_LAST_MONTH, text):
        previous = today.replace(day=1) - timedelta(1)
        return [_month(previous.year, previous.month)]
    return []
