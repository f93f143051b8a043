"""A household's questions. The answers are model-labelled."""

from datetime import timedelta

from homeassistant.util import dt as dt_util
import pytest

from custom_components.agent_ledger.memory.records import Scope
from custom_components.agent_ledger.model.errors import Refused

FACTS = {
    "old key": "The spare key is under the mat",
    "key": "We moved the spare key to the hook in the garden shed, behind the paint",
    "wifi": "The guest Wi-Fi password is on the fridge",
    "bins": "Recycling is collected every second Friday",
    "boiler": "We bought the boiler from Harris Heating",
    "compound": "Der Haustürschlüssel liegt bei Frau Weber",
    "parts": "Der Filter der Waschmaschine sitzt unten rechts",
    "french": "Le médecin de Zoé est à côté de l'école",
    "chinese": "备用钥匙在厨房的抽屉里",
    "cat": "猫每天早上七点吃饭",
    "will": "Will likes oat milk",
}
QUESTIONS = [
    ("en", "Where is the spare key?", "key"),
    ("en", "what's the wifi", "wifi"),
    ("en", "When do they collect the recycling?", "bins"),
    ("en", "who did we buy it from", "boiler"),
    ("en", "Who is Will?", "will"),
    ("en", "What is my blood group?", None),
    ("en", "Schlüssel", "compound"),
    ("en", "钥匙在哪里？", "chinese"),
    ("de", "Wo ist der Schluessel?", "compound"),
    ("de", "Haustür", "compound"),
    ("de", "Wo ist der Waschmaschinenfilter?", "parts"),
    ("de", "Wo ist der Regenschirm?", None),
    ("fr", "ou sont les medecins", "french"),
    ("fr", "ÉCOLE", "french"),
    ("zh-Hans", "猫", "cat"),
    ("zh-Hans", "护照在哪里", None),
    ("en", 'boiler" OR t:* NEAR( -- {x} ^', "boiler"),
    ("en", '"*', None),
    ("en", "", None),
]


async def texts(memory, owner, query, **options):
    return [item.text for item in await memory.recall(owner, query, **options)]


@pytest.mark.parametrize(("language", "query", "answer"), QUESTIONS)
async def test_the_answer_comes_first(hass, memory, language, query, answer):
    hass.config.language = language
    for text in FACTS.values():
        await memory.remember(None, text)
    assert (await texts(memory, "ann", query))[:1] == (
        [FACTS[answer]] if answer else []
    )


async def test_last_tuesday_finds_what_was_said_that_day(memory):
    now = dt_util.now()
    for back in range(1, 15):
        at = now - timedelta(back)
        await memory.remember("ann", f"plumber {at:%j}", speaker="Ann", at=at)
    tuesday = now - timedelta((now.weekday() - 1) % 7 or 7)
    for query in ("the plumber last Tuesday", "What did I say last Tuesday?"):
        assert (await texts(memory, "ann", query))[0] == f"plumber {tuesday:%j}"


async def test_a_fact_beats_the_earlier_asking_of_the_question(memory):
    await memory.remember(None, FACTS["key"])
    await memory.remember("ann", "where is the spare key", thread="t")
    assert (await texts(memory, "ann", "where is the spare key"))[0] == FACTS["key"]


@pytest.mark.parametrize("other", ["bob", None, ""])
async def test_nobody_reaches_anothers_personal_memory(memory, other):
    secret = await memory.remember("ann", "gift for Bob", key="gift")
    await memory.remember("ann", "gift talk", speaker="bob", thread="t")
    await memory.remember(other, "hello", speaker="ann", thread="u")
    assert await texts(memory, other, "gift today", scope=Scope.HOUSEHOLD) == []
    assert await texts(memory, other, "gift") == []
    assert [item.text for item in (await memory.browse(other)).items] == ["hello"]
    for named in ({"memory_id": secret}, {"key": "gift"}, {"thread": "t"}):
        with pytest.raises(Refused):
            await memory.forget(other, **named)
    with pytest.raises(Refused):
        await memory.edit(other, secret, "mine")
    assert len(await texts(memory, "ann", "gift")) == 2


async def test_a_key_replaces_and_an_edit_is_recalled(memory):
    first = await memory.remember("ann", "car on level two", key="car")
    assert await texts(memory, "ann", "car") == ["car on level two"]
    assert await memory.remember("ann", "car on level five", key="car") == first
    assert await texts(memory, "ann", "car") == ["car on level five"]
    await memory.edit("ann", first, "bike outside")
    assert await texts(memory, "ann", "car bike") == ["bike outside"]


async def test_recent_turns_are_the_owners_last_within_a_budget(memory):
    for owner, text in (("ann", "one"), ("ann", "two"), ("bob", "x"), ("ann", "three")):
        await memory.remember(owner, text, thread="t")
    turns = await memory.recent_turns("ann", characters=8)
    assert [turn.text for turn in turns] == ["two", "three"]


async def test_old_turns_and_expired_facts_go_and_other_facts_stay(freezer, memory):
    await memory.remember("ann", "milk fact")
    await memory.remember("ann", "milk turn", thread="t")
    await memory.remember("ann", "milk soon", expires=dt_util.now() + timedelta(1))
    freezer.tick(timedelta(2))
    assert await texts(memory, "ann", "milk") == ["milk fact", "milk turn"]
    freezer.tick(timedelta(29))
    await memory.catch_up()
    assert memory.health.memories == 1


@pytest.mark.parametrize("text", [" ", "x" * 65537, "a\0b", "\ud800"], ids=range(4))
async def test_bad_text_is_refused(memory, text):
    with pytest.raises(Refused):
        await memory.remember("ann", text)


async def test_one_long_fact_does_not_crowd_out_the_others(memory):
    await memory.remember(None, "jam, jam and more jam. " * 2500)
    for n in range(5):
        await memory.remember(None, f"jam on shelf {n}")
    assert len(await memory.recall(None, "jam", limit=6)) == 6


async def test_a_score_says_nothing_of_anothers_memories(reopen, model):
    memory = await reopen(embeddings_url=model.url)

    async def scores():
        await memory.catch_up()
        return [(i.text, i.score) for i in await memory.recall("ann", "Bob's red car")]

    for text in ("the car is red", "red jam", "tea", "Bob has a vehicle"):
        await memory.remember("ann", text, thread="t")
    before = await scores()
    for text in ("red red car", "a vehicle", "jam"):
        await memory.remember("bob", text, thread="t", speaker="Bob")
    assert await scores() == before


async def test_the_same_key_or_thread_is_another_for_each_owner(memory):
    for owner in ("ann", "bob", None):
        await memory.remember(owner, f"code of {owner}", key="code")
        await memory.remember(owner, f"talk of {owner}", thread="t")
    assert await memory.forget("bob", key="code") == 1
    assert await memory.forget("bob", thread="t") == 1
    assert await texts(memory, "bob", "code talk") == ["code of None"]
    assert len(await texts(memory, "ann", "code talk")) == 3
