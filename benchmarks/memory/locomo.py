"""Recall@10 on LoCoMo, categories 1 to 4, with one memory per conversation."""

import argparse
import asyncio
from datetime import UTC, datetime
import json
from pathlib import Path
import re
from statistics import mean

from .hub import opened, served


def turns(sample):
    """Yield each turn's ID, its text with any caption, and its labels."""
    conversation = sample["conversation"]
    for thread, session in conversation.items():
        if isinstance(session, list):
            written = conversation[f"{thread}_date_time"]
            at = datetime.strptime(written, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            for turn in session:
                text = f"{turn['text']} {turn.get('blip_caption', '')}".strip()
                labels = {"speaker": turn["speaker"], "thread": thread, "at": at}
                yield turn["dia_id"], text, labels


async def score(sample, url):
    async with opened(url) as memory:
        ids = {
            name: await memory.remember("user", text, **labels)
            for name, text, labels in turns(sample)
        }
        await memory.catch_up()
        shares = []
        for question in sample["qa"]:
            cited = re.findall(r"D:?(\d+):0*(\d+)", " ".join(question["evidence"]))
            evidence = {ids.get(f"D{a}:{b}") for a, b in cited} - {None}
            if evidence and question["category"] < 5:
                items = await memory.recall("user", question["question"], limit=10)
                found = evidence & {item.memory_id for item in items}
                shares.append(len(found) / len(evidence))
        await memory.catch_up()
        assert memory.health.state == "ready", memory.health
        return shares


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--server", help="command that starts an embeddings server")
    args = parser.parse_args()
    with served(args.server) as url:
        each = [asyncio.run(score(s, url)) for s in json.loads(args.data.read_bytes())]
    for name, part in (("first three", each[:3]), ("rest", each[3:]), ("all", each)):
        if shares := [share for conversation in part for share in conversation]:
            print(f"{name}: recall@10 {mean(shares):.3f}, {len(shares)} questions")


if __name__ == "__main__":
    main()
