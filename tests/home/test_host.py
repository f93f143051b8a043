"""The kernel's word on the clock is read from where its headers say."""

import subprocess

import pytest

from custom_components.agent_ledger.home import host

LAYOUT = f"""
#include <stddef.h>
#include <sys/timex.h>
_Static_assert(offsetof(struct timex, maxerror)
    == {host._MAX_ERROR} * sizeof(long), "");
_Static_assert(sizeof(struct timex) <= {len(host._Timex())} * sizeof(long), "");
"""


def test_layout_is_the_kernels():
    check = ["cc", "-fsyntax-only", "-xc", "-"]
    assert subprocess.run(check, input=LAYOUT, text=True, check=False).returncode == 0


@pytest.mark.parametrize(
    ("result", "error", "is_set"),
    [(0, 500, True), (5, 500, True), (5, 16_000_000, False), (-1, 0, False)],
)
def test_only_a_bounded_error_vouches(monkeypatch, result, error, is_set):
    def adjtimex(timex):
        assert not any(timex), "This would set the clock"
        timex[host._MAX_ERROR] = error
        return result

    monkeypatch.setattr(host, "_ADJTIMEX", adjtimex)
    assert host.clock_is_set() is is_set


def test_boot_id_lasts():
    assert host.boot_id() == host.boot_id() != ""
