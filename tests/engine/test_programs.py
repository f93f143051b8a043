import asyncio
import os
from unittest.mock import patch

from homeassistant.exceptions import ServiceValidationError
from homeassistant.helpers import issue_registry as ir
import pytest

from custom_components.agent_ledger.engine import upkeep
from custom_components.agent_ledger.model.errors import StorageError

PUMP_ON = {"condition": "state", "entity_id": "switch.pump", "state": "on"}


@pytest.fixture
async def job(clocked):
    async def call(action, user=None, **data):
        return await clocked.call(action, user, run_id="job", **data)

    assert (await call("open_run"))["status"] == "running"
    clocked.last = "job"
    return call


async def decision(job, step_id="a", **data):
    return (await job("begin_step", step_id=step_id, **data))["decision"]


async def test_finished_step_is_answered_with_its_result(clocked, job):
    result = {"page_token": "abcdef", "rows": [1, None]}
    assert await decision(job) == "proceed"
    await job("finish_step", step_id="a", result=result)
    await job("finish_step", step_id="a", result="a late second word")
    await clocked.crash()
    assert (await job("open_run"))["started"] is False
    done = {"decision": "done", "result": result}
    assert await job("begin_step", step_id="a") == done
    assert "abcdef" not in str(await clocked.get())
    assert (await job("close_run", result=3))["status"] == "completed"
    assert (await job("close_run", error="again"))["response"] == 3
    assert await job("begin_step", step_id="a") == done
    with pytest.raises(ServiceValidationError, match="already ended"):
        await decision(job, "b")


@pytest.mark.parametrize(
    "expect", [{}, {"expect": PUMP_ON}, {"expect": []}, {"expect": ""}]
)
async def test_only_one_of_many_workers_proceeds(clocked, job, expect):
    for _ in range(2):
        answers = await asyncio.gather(*(decision(job, **expect) for _ in range(8)))
        assert sorted(answers) == ["proceed"] + ["uncertain"] * 7
        await job("finish_step", step_id="a", error="No effect")
    assert await clocked.status() == "running"


async def test_a_repeated_error_does_not_end_another_workers_try(clocked, job):
    first = await job("begin_step", step_id="a")
    failed = {"step_id": "a", "error": "No effect", "attempt": first["attempt"]}
    await job("finish_step", **failed)
    await clocked.crash()
    second = await job("begin_step", step_id="a")
    assert (second["decision"], second["attempt"]) == ("proceed", 2)
    assert (await job("finish_step", **failed))["status"] == "started"
    assert await decision(job) == "uncertain"
    with pytest.raises(ServiceValidationError, match="Attempt 3 at step a"):
        await job("finish_step", **failed | {"attempt": 3})
    await job("finish_step", **failed | {"attempt": 2})
    assert await decision(job) == "proceed"


async def test_of_two_workers_that_have_checked_only_one_proceeds(clocked, job):
    await decision(job)
    decisions = []
    for doubt in [await job("begin_step", step_id="a") for _ in range(2)]:
        await job("finish_step", step_id="a", error="None", attempt=doubt["attempt"])
        decisions.append(await decision(job))
    assert decisions == ["proceed", "uncertain"]


@pytest.mark.parametrize("attempt", [1, 2, 3])
async def test_a_result_counts_from_any_try(clocked, job, attempt):
    """A worker may outlive a person's `retry`, and a restore may forget its try."""
    await decision(job)
    await decision(job)
    await clocked.resolve("retry")
    assert await decision(job) == "proceed"
    await job("finish_step", step_id="a", result=1, attempt=attempt)
    assert await decision(job) == "done"


@pytest.mark.parametrize(
    ("outcome", "then"), [("retry", "proceed"), ("done", "done"), ("skip", "done")]
)
async def test_person_settles_a_step_that_was_never_finished(
    clocked, job, outcome, then
):
    await decision(job, "restored")
    await clocked.crash()
    assert await clocked.status() == "running"
    assert await decision(job, "restored") == "uncertain"
    await clocked.crash()
    assert await clocked.status() == "needs_review"
    (issue,) = ir.async_get(clocked.hass).issues.values()
    assert "has not finished" in issue.translation_placeholders["steps"]
    await clocked.resolve(outcome)
    assert await decision(job, "restored") == then


async def test_expect_proves_only_what_came_true_after_the_step_began(clocked, job):
    await decision(job, expect=PUMP_ON)
    assert await decision(job) == "uncertain"
    await clocked.report("switch.pump", "on")
    assert await decision(job) == "done"
    assert await decision(job, "b", expect=PUMP_ON) == "proceed"
    assert await decision(job, "b", expect=PUMP_ON) == "uncertain"
    with pytest.raises(ServiceValidationError, match="not valid"):
        await decision(job, "c", expect={"condition": "state"})
    assert await decision(job, "c") == "proceed"


async def test_expect_that_the_step_did_not_begin_with_proves_nothing(clocked, job):
    await clocked.report("switch.pump", "on")
    await decision(job)
    for expect in (PUMP_ON, []):
        assert await decision(job, expect=expect) == "uncertain"


async def test_claim_that_was_not_stored_is_no_claim(clocked, job, monkeypatch):
    def full(work):
        (future := clocked.hass.loop.create_future()).set_exception(
            StorageError("storage_failed", file="ledger.db", error="full")
        )
        return future

    with monkeypatch.context() as patch:
        patch.setattr(clocked.engine.db, "write", full)
        with pytest.raises(StorageError):
            await decision(job)
    assert await decision(job) == "proceed"


async def test_closing_leaves_open_steps_uncertain(job):
    await decision(job, "cleanup.files")
    run = await job("close_run", error="Out of memory")
    assert (run["status"], run["reason"]) == ("failed", "Out of memory")
    assert [step["status"] for step in run["steps"]] == ["uncertain"]
    assert await decision(job, "cleanup.files") == "uncertain"


async def test_bad_requests_are_refused_by_name(clocked, job, hass_read_only_user):
    plan = await clocked.run({"delay": 60})
    for attempt, message in [
        (job("begin_step", hass_read_only_user, step_id="a"), "no run job"),
        (job("load_checkpoint", hass_read_only_user), "no run job"),
        (job("open_run", hass_read_only_user), "another user"),
        (job("finish_step", step_id="a"), "not been begun"),
        (job("save_checkpoint", state="x" * 2**20), "1 MiB"),
        (clocked.call("open_run", run_id=plan), "different plan"),
        (clocked.call("close_run", run_id=plan), "not opened with open_run"),
    ]:
        with pytest.raises(ServiceValidationError, match=message):
            await attempt


@pytest.fixture
def folder(hass, tmp_path):
    (allowed := tmp_path / "work").mkdir()
    hass.config.allowlist_external_dirs = {str(allowed)}
    return allowed


async def test_newest_sound_checkpoint_is_loaded(clocked, job, folder):
    assert (await job("load_checkpoint"))["checkpoint_id"] is None
    for epoch in (1, 2, 3):
        (folder / f"{epoch}.bin").write_text("weights")
        await job("save_checkpoint", state={"epoch": epoch}, files=f"work/{epoch}.bin")
    await clocked.crash()
    assert (await job("load_checkpoint"))["state"] == {"epoch": 3}
    (folder / "3.bin").write_text("wei")
    (folder / "2.bin").unlink()
    loaded = await job("load_checkpoint")
    assert (loaded["state"], loaded["files"]) == ({"epoch": 1}, ["work/1.bin"])
    assert [s["files"] for s in loaded["skipped"]] == [["work/3.bin"], ["work/2.bin"]]


async def test_checkpoint_files_lie_in_allowed_folders(job, folder):
    (other := folder.parent / "other.txt").write_text("private")
    (folder / "link").symlink_to(other)
    os.mkfifo(folder / "pipe")
    for name in (str(other), "work/../other.txt", "work/link"):
        with pytest.raises(ServiceValidationError, match="allowlist_external_dirs"):
            await job("save_checkpoint", state=1, files=[name])
    for name in ("work/pipe", "work/missing", "work"):
        with pytest.raises(ServiceValidationError, match="not a file"):
            await job("save_checkpoint", state=1, files=[name])


async def test_checkpoints_are_bounded_and_pruned_with_their_run(clocked, job):
    def stored():
        return clocked.engine.db.read(lambda db: db.table("checkpoints").count)

    for state in range(103):
        await job("save_checkpoint", state=state)
    assert (await stored(), (await job("load_checkpoint"))["state"]) == (100, 102)
    await job("close_run")
    clocked.freezer.tick(31 * 86400)
    await upkeep.prune(clocked.engine)
    assert await stored() == 0
    assert (await job("open_run"))["status"] == "completed"


async def test_restored_ledger_lets_nothing_proceed_unasked(clocked, job):
    await clocked.stop()
    with patch("custom_components.agent_ledger.store.stamp.identity", return_value=[1]):
        await clocked.boot()
    assert await decision(job) == "uncertain"
    await clocked.resolve("retry")
    assert await decision(job) == "proceed"
