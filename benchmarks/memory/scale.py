"""Recall among 100,000 memories, beside a bare FTS5 query over the same texts.

The memories are LoCoMo's turns, repeated. Vectors are random and the endpoint answers
at once, so that only the hub's own work is timed, in processor time, which
other programs disturb less than the clock.
"""

import asyncio
from itertools import cycle, islice
import json
from pathlib import Path
import random
import re
import sqlite3
from statistics import median
import sys
import time

import psutil

from custom_components.agent_ledger.memory import embeddings, tables, words
from custom_components.agent_ledger.memory.records import Draft, Kind

from .hub import opened
from .locomo import turns

COUNT, DIMENSIONS = 100_000, 384
STOP = set(words.STOP_WORDS["en"].split())
RANDOM = random.Random(0)
LANDMARK = RANDOM.randbytes(DIMENSIONS)


class Instant:
    async def embed(self, texts, timeout):
        return embeddings.Embedded(LANDMARK, [RANDOM.randbytes(DIMENSIONS)])


async def main(data):
    samples = json.loads(data.read_bytes())
    said = [(n, t[1], t[2]) for n, s in enumerate(samples) for t in turns(s)]
    queries = [q["question"] for s in samples for q in s["qa"]][::5]
    bare = sqlite3.connect(":memory:")
    bare.execute("CREATE VIRTUAL TABLE t USING fts5(text, tokenize=porter)")
    rows = [(f"{labels['speaker']} {text}",) for _, text, labels in said]
    bare.executemany("INSERT INTO t VALUES (?)", islice(cycle(rows), COUNT))

    async with opened() as memory:
        vault, indexer = memory._vault, memory._keeper.indexer  # noqa: SLF001

        def fill(db):
            for i, (n, text, labels) in enumerate(islice(cycle(said), COUNT)):
                thread = f"{i // len(said)} {n} {labels['thread']}"
                at, speaker = labels["at"].timestamp(), labels["speaker"]
                draft = Draft(Kind.TURN, "user", text, at, None, speaker, thread)
                tables.put(db, vault.analyser, draft)
            embeddings.start_space(db, LANDMARK)
            embeddings.store(
                db, ((RANDOM.randbytes(DIMENSIONS), i + 1) for i in range(COUNT))
            )

        await vault.write(fill)
        before = psutil.Process().memory_info().rss
        for indexer.endpoint in (None, Instant()):
            ours, theirs = [], []
            for query in queries:
                kept = [w for w in re.findall(r"\w+", query.lower()) if w not in STOP]
                start = time.process_time()
                bare.execute(
                    "SELECT rowid, text FROM t WHERE t MATCH ? ORDER BY rank LIMIT 10",
                    [" OR ".join(f'"{word}"' for word in kept)],
                ).fetchall()
                middle = time.process_time()
                await memory.recall("user", query)
                ours.append(time.process_time() - middle)
                theirs.append(middle - start)
            added = (psutil.Process().memory_info().rss - before) / 1e6
            print(
                f"{'vectors' if indexer.endpoint else 'text'}:"
                f" {median(ours) * 1000:.1f} ms, bare {median(theirs) * 1000:.1f} ms,"
                f" ratio {median(ours) / median(theirs):.2f}, {added:.0f} MB added"
            )
        times = []
        for item in (await memory.browse("user", limit=9)).items:
            start = time.process_time()
            await memory.forget("user", memory_id=item.memory_id)
            times.append(time.process_time() - start)
        size = vault.path.stat().st_size / 1e6
        print(f"forget: {median(times) * 1000:.0f} ms, in a file of {size:.0f} MB")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
