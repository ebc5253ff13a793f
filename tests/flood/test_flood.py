"""The lab, really run. Each trial is another process, so the tests share one set of them."""

import _thread
import json
import re
import sys
import threading
import time
from contextlib import suppress

import nbformat
import psutil
import pytest

import lesson_kit as kit
from lesson_kit import mini
from lesson_kit.core.files import NOTEBOOKS
from lesson_kit.extras import flood
from lesson_kit.extras.flood.trial import MB
from lesson_kit.extras.flood.worker import READER_BYTES_PER_SECOND


@pytest.fixture(scope="module")
def trials():
    plans = {
        "naive": {},
        "fixed": {"fixes": flood.FIXES},
        "noisy": {"job": "output", "fixes": flood.FIXES},
        "context": {"job": "context"},
        "hidden": {"fixes": "bounded queue"},
        "queue": {"fixes": ["bounded queue"], "size": 31_000},
        "replay": {"fixes": ["bounded queue", "replay buffer"], "size": 31_000},
        "endless": {"job": "output", "size": 10**10, "fixes": flood.FIXES, "seconds": 1},
    }
    return flood.run_each(plans)


def test_the_naive_label_hits_the_queue_limit_where_the_arithmetic_says(trials):
    naive = trials["naive"]
    last = naive.last
    assert naive.outcome == "queue limit"
    assert "Stopped (queue limit)" in repr(naive)
    assert last.published == pytest.approx(3 * last.events**2 / 2, rel=0.05)
    assert last.queued == pytest.approx(last.published - last.delivered, rel=0.01)
    assert last.delivered > 0
    assert 60 * MB < naive.most_memory < 100 * MB
    assert last.context == pytest.approx(1000, rel=0.2)


def test_with_every_fix_the_command_and_a_gigabyte_of_output_stay_small(trials):
    for trial in (trials["fixed"], trials["noisy"]):
        assert trial.outcome == "finished"
        assert trial.last.most_queued <= MB
        assert trial.most_memory < 50 * MB
    assert trials["fixed"].last.events == pytest.approx(41_334, abs=50)
    assert trials["fixed"].last.updates == pytest.approx(413, abs=30)


def test_a_full_context_is_innocent(trials):
    assert trials["context"].last.context == pytest.approx(150_000, rel=0.1)
    assert trials["context"].most_memory < 20 * MB


def test_growth_outside_the_queue_and_a_run_that_goes_on_are_stopped_too(trials):
    assert (trials["hidden"].outcome, trials["endless"].outcome) == ("memory guard", "time limit")


def test_a_true_memory_limit_ends_the_run_on_linux_and_is_refused_elsewhere(monkeypatch):
    if sys.platform == "linux":
        trial = flood.run(memory_limit_mb=100)
        assert trial.outcome == "out of memory"
        assert 64 * MB < trial.most_memory < 130 * MB
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(kit.KitError, match="needs Linux"):
        flood.run(memory_limit_mb=100)


def test_the_table_and_charts_show_what_was_measured(trials):
    two = {name: trials[name] for name in ("naive", "fixed")}
    assert flood.table(two)["outcome"].tolist() == ["queue limit", "finished"]
    assert flood.plot(two).title.startswith("The queue reached 64 MB at worst")
    chart = flood.plot(trials["naive"], "memory")
    assert max(chart.ax.lines[0].get_ydata()) == trials["naive"].most_memory / MB
    assert "simulated model" in chart.alt


def test_every_fix_together_is_what_mini_ships_with():
    switched = {field for fields in flood.FIXES.values() for field in fields}
    assert set(vars(mini.Bounds())) - switched == {"accumulator"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux uses a worker twice")
def test_a_trial_is_not_changed_by_the_trials_before_it(trials):
    """A used worker gives the same memory figure as one that has just started."""
    used = flood.run("heredoc", ["short label"], size=31_000)
    first, *others = flood._idle_workers
    first.kill()
    first.wait()
    flood._idle_workers[:] = [first]
    fresh = flood.run("heredoc", ["short label"], size=31_000)
    flood._idle_workers.extend(others)  # the tests below need not wait for new ones
    assert used.most_memory == pytest.approx(fresh.most_memory, abs=1.5 * MB)
    assert used.most_memory > used.last.published


def test_only_the_replay_buffers_own_limit_keeps_memory_flat(trials):
    unbounded, bounded = trials["queue"], trials["replay"]
    assert max(unbounded.last.most_queued, bounded.last.most_queued) <= MB
    assert bounded.most_memory < 20 * MB < 150 * MB < unbounded.most_memory


def test_a_trial_that_fails_says_why_and_the_next_one_runs():
    broken = flood.Setup("no such job", 1, (), 10, 0)
    with pytest.raises(kit.KitError, match="KeyError: 'no such job'"):
        flood._carry_out(broken, threading.Event())
    assert flood.run(size=300).outcome == "finished"


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def wait_until(is_done):
    deadline = time.monotonic() + 200
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("together", [True, False], ids=["run_each", "run"])
def test_an_interrupt_stops_the_trial_and_its_command(together, monkeypatch):
    endless = {"job": "output", "size": 10**10, "fixes": flood.FIXES}
    workers, started, take_worker = [], [], flood._worker

    def noted_worker():
        workers.append(psutil.Process((worker := take_worker()).pid))
        return worker

    def has_a_command():
        started[:] = [one for worker in workers for one in (worker, *worker.children(True))]
        with suppress(psutil.Error, OSError):  # a process that is starting cannot be read yet
            return any("block" in " ".join(process.cmdline()) for process in started)

    def interrupt():
        wait_until(has_a_command)
        _thread.interrupt_main()

    monkeypatch.setattr(flood, "_worker", noted_worker)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        flood.run_each(dict.fromkeys("abc", endless)) if together else flood.run(**endless)
    # A trial that was left to finish would keep its worker, or start the third.
    wait_until(lambda: not any(map(is_running, started)))
    assert len(workers) == 1 + together


def test_the_command_is_as_long_as_asked():
    task = [{"role": "user", "content": "Write."}]
    client = flood.heredoc_client(1234)
    tools = [{"name": "run_command", "input_schema": {"type": "object"}}]
    reply = client.messages.create(model=kit.MODEL, max_tokens=2000, tools=tools, messages=task)
    assert len(json.dumps(reply.content[-1].input)) == 1234


@pytest.mark.parametrize("bad", [{"job": "x"}, {"fixes": ["x"]}, {"size": 10**9}, {"seconds": 0}])
def test_bad_arguments_are_named(bad):
    with pytest.raises(kit.KitError, match=r"no job 'x'|no fix 'x'|size must|seconds must"):
        flood.run(**bad)


def test_a_misspelt_argument_is_named_with_its_trial():
    with pytest.raises(kit.KitError, match=r"'short'.*'fix'"):
        flood.run_each({"short": {"fix": "short label"}})


def test_the_table_takes_what_the_chart_takes(trials):
    assert flood.table(trials["naive"]).index.tolist() == ["heredoc"]
    for show in (flood.table, flood.plot):
        with pytest.raises(kit.KitError, match="Pass a trial"):
            show(list(trials.values()))


def test_the_notebooks_prose_agrees_with_its_outputs():
    notebook = nbformat.read(NOTEBOOKS / "10_the_progress_label_flood.ipynb", as_version=4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "\n".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs)
    prose, bounds = str([cell.source for cell in notebook.cells]), mini.Bounds()
    for phrase in (
        f"last {bounds.label_characters} characters",
        f"every {bounds.label_every} chunks",
        f"holds {bounds.queue_bytes // MB} MB",
        f"last {bounds.replay_bytes // MB} MB",
        f"last {bounds.output_characters:,} characters",
        f"one update to {bounds.event_bytes // MB} MB",
        f"{READER_BYTES_PER_SECOND // 1000} KB a second",
    ):
        assert phrase in prose
    assert "labels: 2.56 GB" in shown
    assert round(int(re.search(r"context was (\S+)", shown)[1].replace(",", "")), -3) == 1_000
    timings = re.findall(r"([\d.]+) s, then [\d.]+ s: ([\d.]+) times as long", shown)
    (linear, linear_growth), (helper, helper_growth) = (map(float, row) for row in timings)
    assert helper > 2 * linear
    assert 3 <= linear_growth <= 5 < helper_growth, "refresh notebook 10 on a quiet machine"
    assert "fresh ids: 5\none id:    1" in shown
    assert re.search(r"careless: passed.*\nhonest: prompt is too long", shown)
