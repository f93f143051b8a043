"""A language's sentences, filled in with the home's names.

A sentence trigger cannot decline what it has matched, and its slots match anything. So
the triggers hold no slots: every name and number is spelled out, and other sentences
never reach us. The same templates, with their slots, then say what was meant.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
import re
from typing import Any

from hassil import Intents, RecognizeResult, recognize_all
from hassil.util import remove_punctuation
from homeassistant.util.yaml import load_yaml_dict

type Language = dict[str, Any]
# For each list: what is said, and the name that Home Assistant knows it by.
type Names = Mapping[str, Mapping[str, str]]

_LANGUAGES = Path(__file__).parent / "languages"
_SYNTAX = re.compile(r'[()\[\]{}<>|;\\"]')
_DIGIT = "(0|1|2|3|4|5|6|7|8|9)"
_DIGITS = f"{_DIGIT}[{_DIGIT}[{_DIGIT}]][.{_DIGIT}]"
_DIGITS_LIST = {"range": {"from": 0, "to": 999, "words": False, "fractions": "tenths"}}
# Stands for a list with nothing in it. Nobody says this.
_NOTHING = "agentledgernothing"
_COUNTS = ("digits", "ones", "teens", "tens", "a", "fraction")


def load_languages(own: str) -> list[Language]:
    """Read the hub's language, if there is a file for it, and English. Blocks."""
    codes = dict.fromkeys((own, own.partition("-")[0], "en"))
    files = {code: _LANGUAGES / f"{code}.yaml" for code in codes}
    return [
        load_yaml_dict(file) | {"language": code}
        for code, file in files.items()
        if file.exists()
    ]


def spoken(name: str) -> str:
    """Return a name as it is said, with nothing in it that is template syntax."""
    words = map(remove_punctuation, _SYNTAX.sub(" ", name).lower().split())
    return " ".join(filter(None, words))


@dataclass(frozen=True, slots=True)
class Reading:
    """One way to understand a sentence. Times are in seconds, and None if unsaid."""

    intent: str
    slots: dict[str, Any]
    after: float | None
    duration: float | None


def _reading(result: RecognizeResult) -> Reading:
    times: dict[str, float] = {}
    role, count, unit = "", 0.0, 0.0
    for slot in result.entities_list:
        if slot.name in ("after", "duration"):
            times[role := slot.name] = 0
        elif slot.name in _COUNTS:
            count += slot.value
        elif slot.name == "hundred":
            count *= slot.value
        elif slot.name == "unit":
            times[role] += count * (unit := slot.value)
            count = 0
        elif slot.name == "fraction_more":
            times[role] += slot.value * unit
    slots = {slot.name: slot.value for slot in result.entities_list}
    return Reading(result.intent.name, slots, times.get("after"), times.get("duration"))


class Grammar:
    """One language in one home. Building and reading block."""

    def __init__(self, language: Language, names: Names) -> None:
        self.language = language
        self._lists: Names = language["lists"] | {
            name: values or {_NOTHING: _NOTHING} for name, values in names.items()
        }
        lists = {
            name: {"values": [{"in": f"({a})", "out": b} for a, b in values.items()]}
            for name, values in self._lists.items()
        }
        self._intents = Intents.from_dict(
            {
                "language": language["language"],
                "intents": {
                    intent: {"data": [{"sentences": sentences}]}
                    for intent, sentences in language["sentences"].items()
                },
                "expansion_rules": language["rules"],
                "lists": lists | {"digits": _DIGITS_LIST},
            }
        )

    def triggers(self, without: Collection[str]) -> list[str]:
        """Return the sentences, but for some intents', with no rule or list left."""
        return [
            self._spelled_out(sentence)
            for intent, sentences in self.language["sentences"].items()
            if intent not in without
            for sentence in sentences
        ]

    def _spelled_out(self, template: str) -> str:
        def replace(found: re.Match[str]) -> str:
            rule, name = found.groups()
            if rule:
                return self._spelled_out(self.language["rules"][rule])
            return _DIGITS if name == "digits" else f"({'|'.join(self._lists[name])})"

        return re.sub(r"<(\w+)>|\{(\w+)\}", replace, template)

    def read(self, text: str) -> list[Reading]:
        """Return every way to understand a sentence."""
        return [*map(_reading, recognize_all(text, self._intents))]
