"""Automations and scripts as their YAML files have them, with tags left unresolved.

A loaded config holds the values of its secrets, and a number shows no sign of having
been one. So whatever is shown or copied is read from the file again, where `!secret`
is only a name. No secrets file is ever opened.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
import re
from typing import Any, NamedTuple

from homeassistant.util.yaml import SECRET_YAML
import yaml

from ..home import internals

# Text that every version of YAML reads as text. The editor's is not the hub's.
_SAFELY_PLAIN = re.compile(r"[^\W\d].")
_NAME = re.compile(r"\w[\w./-]*")


class Tagged(NamedTuple):
    """A `!secret`, `!env_var` or `!include`, as it was written."""

    tag: str
    argument: str


class _Loader(yaml.CSafeLoader):
    pass


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def choose_scalar_style(self) -> Any:
        """Write `!secret name` as people do, without quotes."""
        event: Any = self.event
        if event.tag.startswith("!") and _NAME.fullmatch(event.value):
            return ""
        return super().choose_scalar_style()


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    style = "|" if "\n" in text else None if _SAFELY_PLAIN.match(text) else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style)


_Loader.add_multi_constructor("!", lambda _, __, node: Tagged(node.tag, node.value))
_Dumper.add_representer(Tagged, lambda dumper, it: dumper.represent_scalar(*it))
_Dumper.add_representer(str, _text)
# Home Assistant loads a blueprint into subclasses of these.
_Dumper.add_multi_representer(str, _text)
_Dumper.add_multi_representer(dict, yaml.SafeDumper.represent_dict)
_Dumper.add_multi_representer(list, yaml.SafeDumper.represent_list)


def dump(config: dict[str, Any]) -> str:
    """Write a config, tags and all."""
    return yaml.dump(
        config, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000
    )


def walk(value: Any) -> Iterator[Any]:
    """Yield a value and all that is in it, keys included."""
    yield value
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from walk(item)


def _agrees(written: Any, loaded: Any) -> bool:
    if isinstance(written, dict) and isinstance(loaded, dict):
        # Loading renames some keys, such as `service`.
        return all(_agrees(written[k], loaded[k]) for k in written if k in loaded)
    if isinstance(written, list) and isinstance(loaded, list):
        pairs = map(_agrees, written, loaded, strict=True)
        return len(written) == len(loaded) and all(pairs)
    return isinstance(written, Tagged) or bool(written == loaded)


type _Index = dict[tuple[frozenset[Any], str | None], list[dict[str, Any]]]


def _index(file: str) -> _Index:
    """Read a file, and list its mappings by their keys and alias."""
    index: _Index = defaultdict(list)
    try:
        content = yaml.load(Path(file).read_bytes(), _Loader)
    except OSError, yaml.YAMLError:
        return index
    for value in walk(content):
        if isinstance(value, dict):
            alias = value.get("alias")
            name = alias if isinstance(alias, str) else None
            index[frozenset(value), name].append(value)
    return index


def find(configs: list[dict[str, Any]]) -> list[dict[str, Any] | None]:
    """Return each config as written, or None where its file no longer says so.

    This reads files, and so must not run in the event loop.
    """
    index = cache(_index)

    def one(loaded: dict[str, Any]) -> dict[str, Any] | None:
        files = {*filter(None, map(internals.source_file, walk(loaded)))}
        if not files:
            return loaded
        matches = [
            written
            for file in files
            if Path(file).name != SECRET_YAML
            for alias in {loaded.get("alias"), None}
            for written in index(file).get((frozenset(loaded), alias), ())
            if _agrees(written, loaded)
        ]
        return matches[0] if matches and all(m == matches[0] for m in matches) else None

    return [one(loaded) for loaded in configs]
