"""Recall@10 on LoCoMo, through the actions of one real hub per conversation."""

import argparse
import asyncio
from datetime import UTC, datetime
import json
from pathlib import Path
import re
from statistics import mean
from tempfile import TemporaryDirectory

from demo.hub import Hub

from .hub import served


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


def questions(sample):
    """Yield each question of categories 1 to 4, and the IDs of its evidence turns."""
    known = {name for name, _, _ in turns(sample)}
    for question in sample["qa"]:
        cited = re.findall(r"D:?(\d+):0*(\d+)", " ".join(question["evidence"]))
        evidence = {f"D{a}:{b}" for a, b in cited} & known
        if evidence and question["category"] < 5:
            yield question["question"], evidence


async def score(sample, url, folder):
    async with Hub(folder) as hub:
        options = {"embeddings_url": url or "", "embeddings_model": "all-minilm"}
        hub.files.set_entry("agent_ledger", options=options)
        await hub.boot()
        names = {}
        for name, text, labels in turns(sample):
            labels["at"] = labels["at"].isoformat()
            stored = await hub.ledger("remember", text=text, **labels)
            names[stored["memory_id"]] = name
        # A check answers once everything is embedded.
        report = await hub.ledger("check_memory")
        assert not report["embeddings_problem"], report
        shares = []
        for query, evidence in questions(sample):
            results = (await hub.ledger("recall", query=query, limit=10))["results"]
            found = {names[result["memory_id"]] for result in results}
            shares.append(len(evidence & found) / len(evidence))
        assert await hub.state("sensor.agent_ledger_memory") == "ready"
        return shares


def report(name, shares):
    print(f"{name}: recall@10 {mean(shares):.3f}, {len(shares)} questions", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--server", help="command that starts an embeddings server")
    args = parser.parse_args()
    every = []
    with served(args.server) as url:
        for number, sample in enumerate(json.loads(args.data.read_bytes()), 1):
            with TemporaryDirectory() as folder:
                shares = asyncio.run(score(sample, url, Path(folder)))
            report(f"conversation {number}", shares)
            every += shares
    report("all", every)


if __name__ == "__main__":
    main()
