from dataclasses import dataclass
from datetime import datetime
from enum import Enum
import json
from zoneinfo import ZoneInfo

from homeassistant.core import Context, Event, State
from hypothesis import given, strategies as st

from custom_components.agent_ledger.model import codec

ATOMS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(st.characters()),
    st.sampled_from(["$", "of", '"$":']),
    st.binary(),
    st.dates(),
    st.times(),
    st.datetimes(),
    st.timedeltas(),
    st.decimals(allow_nan=False),
)
VALUES = st.recursive(
    ATOMS,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner)
        | st.sets(ATOMS)
        | st.dictionaries(ATOMS, inner)
    ),
    max_leaves=10,
)


@given(VALUES)
def test_a_value_comes_back_as_it_was(value):
    assert codec.loads(codec.dumps(value).encode().decode()) == value
    json.dumps(codec.plain(value))


def test_a_dictionary_that_looks_like_a_tag_stays_a_dictionary():
    value = {"$": "tuple", "of": [1]}
    assert codec.loads(codec.dumps(value)) == value


def test_a_time_keeps_its_zone():
    moment = datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
    back = codec.loads(codec.dumps(moment))
    assert (back.timestamp(), back.tzinfo) == (moment.timestamp(), moment.tzinfo)


def test_states_and_events_come_back_as_objects():
    state = State("light.hall", "on", {"rgb": (1, 2, 3)}, context=Context("user"))
    event = Event("changed", {"new": state})
    back = codec.loads(codec.dumps(event))
    assert back.data["new"].as_dict() == state.as_dict()
    assert (back.time_fired, back.context) == (event.time_fired, event.context)
    assert codec.plain(back)["data"]["new"]["state"] == "on"


def test_other_objects_become_what_a_template_would_read():
    @dataclass
    class Reading:
        unit: Enum
        source: object

    reading = Reading(Enum("Unit", {"LITRE": "l"}).LITRE, range(2))
    assert codec.loads(codec.dumps(reading)) == {"unit": "l", "source": "range(0, 2)"}
