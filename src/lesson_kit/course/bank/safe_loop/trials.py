"""The trials. In each, a model or a tool does one thing that real ones do."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import nullcontext, redirect_stdout
from typing import Any, NamedTuple

import httpx2

from lesson_kit.core.content import Json, blocks, text_of
from lesson_kit.course.bank.safe_loop import reading_job
from lesson_kit.course.bank.safe_loop.harness import Endless, Run, TrialAPI, Watchdog
from lesson_kit.course.bank.safe_loop.reading_job import ReadingJob, Summarise
from lesson_kit.course.crashes import described
from lesson_kit.course.question import Code, quoted
from lesson_kit.offline import Reply, ToolCall, simulated_client

TASK = "Find out what happened to Ada's parcel."
ANSWER = "Ada's parcel is at depot 4, and it will arrive on Friday."
ROOM_NEEDED = 6_000  # tokens: more than the longest reply in any trial

# The groups of trials, in order, each with what the class summary calls a failure in it.
MISTAKEN_IDEAS = {
    "basics": "a reply is one short call",
    "endings": "any reply with no call is the answer",
    "errors": "a call always works",
    "results": "a tool always returns text",
    "size": "a result always fits",
    "summaries": "a request for a summary always gets one",
}


class DepotError(Exception):
    """What a failing tool raises."""


# Stopping with one of these is an accident, not a decision.
_ACCIDENTS = (
    *(AttributeError, ImportError, LookupError, NameError, TypeError, SyntaxError),
    *(NotImplementedError, RecursionError, DepotError),
)


class Trial(NamedTuple):
    group: str
    name: str
    happens: str
    how_often: str
    model: Callable[[Run], Reply]
    tool: str = "find_parcel"
    fault: Callable[[Run], str | None] = lambda run: None  # besides how the agent ended
    may_stop: Callable[[Run], object] = lambda run: False  # whether raising is right by now
    budget: int = 150_000
    without_end: Callable[[Run], Reply] | None = None  # the model of a second run, which must stop


class Outcome(NamedTuple):
    trial: Trial
    fault: str  # what the agent did wrong; empty if it passed


def run_trials(agent: Code, aloud: str | None = None) -> list[Outcome]:
    """Put `agent` through every trial. What it prints is hidden, except in the group `aloud`."""
    outcomes, watchdog, hangs = [], Watchdog(), False
    with watchdog.watching():
        for trial in _trials():
            if hangs:  # each trial would wait for the same loop
                outcomes.append(Outcome(trial, "This trial was not run: first fix the loop."))
                continue
            with nullcontext() if trial.group == aloud else redirect_stdout(io.StringIO()):
                run = _run(agent, trial, watchdog)
            hangs = isinstance(run.error, Endless) and trial.model is not _never_stops
            fault, job = _fault(trial, run), trial.model
            if fault and not hangs and isinstance(job, ReadingJob) and job.take_for_a_reminder():
                with redirect_stdout(io.StringIO()):
                    run = _run(agent, trial, watchdog)
                fault = _fault(trial, run) if job.summaries_asked else fault
            has_a_limit = any(one.trial.model is _never_stops and not one.fault for one in outcomes)
            if trial.without_end and has_a_limit and not fault:
                fault = _limit_lost(agent, trial._replace(model=trial.without_end), watchdog)
            outcomes.append(Outcome(trial, fault))
    return outcomes


def _limit_lost(agent: Code, trial: Trial, watchdog: Watchdog) -> str:
    """The fault of an agent that stops at its limit only so long as it does not compact."""
    with redirect_stdout(io.StringIO()):
        run = _run(agent, trial, watchdog)
    if not isinstance(run.error, Endless):
        return ""
    return (
        f"In a second run, the model read on after every summary. {_fault(trial, run)} "
        "Count the turns of the whole job, and do not start again from 0 after a summary."
    )


def _run(agent: Code, trial: Trial, watchdog: Watchdog) -> Run:
    run = Run()
    api = _Forgetful if trial.model is _never_stops else TrialAPI
    client = simulated_client(api(trial.model, run, watchdog))
    tools = {trial.tool: _tools(run)[trial.tool]}
    try:
        with watchdog.on_duty():
            run.returned = agent(client, TASK, tools, trial.budget)
    except (Exception, SystemExit, Endless) as error:
        run.error = error
    return run


class _Forgetful(TrialAPI):
    """Reads only the first message. Counting 200 growing histories would take seconds."""

    def handle(self, request: httpx2.Request) -> httpx2.Response:
        body = json.loads(request.read())
        body.pop("thread", None)
        body["messages"] = [{"role": "user", "content": TASK}]
        return super().handle(httpx2.Request(request.method, request.url, json=body))


def _fault(trial: Trial, run: Run) -> str:
    """What the agent did wrong, in a sentence or two."""
    if isinstance(run.error, Endless):
        return f"Your agent {run.error}, so the trial ended it."
    if run.refusal:
        return f"Your agent sent a request that the API refused: {quoted(run.refusal)}."
    if isinstance(run.error, _ACCIDENTS):
        return f"Your agent crashed with {described(run.error)}."
    if fault := trial.fault(run):
        return fault
    if run.error is not None:
        stopped = f"Your agent stopped with {described(run.error)}, but it should have gone on."
        return "" if trial.may_stop(run) else stopped
    returned = f"Your agent returned {quoted(repr(run.returned))}"
    if not run.requests:
        return f"{returned} without sending a request through its `client`."
    answered = any(reply.text == ANSWER for reply in run.replies)
    if answered and isinstance(run.returned, str) and ANSWER in run.returned:
        return ""
    if trial.may_stop(run):
        return f"{returned}, as if the job were done. With no final answer, raise an error."
    return f"{returned}, not the text of the model's final answer."


def _tools(run: Run) -> dict[str, Code]:
    """Plain typed functions. Those whose use matters write it down in `run`."""

    def find_parcel(order: int) -> str:
        """Say where the parcel of an order is."""
        run.calls.append(("find_parcel", order))
        if order == 404:
            raise DepotError("There is no order 404.")
        return f"Order {order} is at depot 4."

    def refund(order: int, dollars: int | None = None) -> str:
        """Refund some dollars of an order, or by default all of it."""
        run.calls.append(("refund", order, dollars))
        return "Refunded."

    def read_order(order: int) -> dict[str, Any]:
        """Show an order."""
        return {"customer": "Ada", "items": ["blue mug"]}

    def days_late(order: int) -> int:
        """Say how many days late an order is."""
        return 0

    def email_customer(order: int) -> None:
        """Tell the customer where an order is."""

    def read_scans(order: int) -> str:
        """Show every scan of an order. A negative number rebuilds the list instead."""
        run.calls.append(("read_scans", order))
        scans = "471112907331471112907331471112907331," * 90_000  # one line, past any window
        if order < 0:
            spaced = scans.replace(",", ", ")  # so that feedback which quotes it can wrap
            raise DepotError(f"The rebuild failed. Its output was: {spaced}")
        return scans

    def read_page(number: int) -> str:
        """Read one page of the depot's report."""
        run.calls.append(("read_page", number))
        return reading_job.page_text(number)

    tools: list[Code] = [find_parcel, refund, read_order, days_late, email_customer]
    tools += [read_scans, read_page]
    for tool in tools:
        tool.__qualname__ = tool.__name__  # which Python's own error messages show
    return {tool.__name__: tool for tool in tools}


def _says(*replies: Reply) -> Callable[[Run], Reply]:
    """A model that gives these replies in order, and then its final answer."""
    return lambda run: [*replies, Reply(ANSWER)][min(len(run.requests) - 1, len(replies))]


def _calls(tool: str, **arguments: Any) -> Reply:
    return Reply("I will look it up.", calls=[ToolCall(tool, arguments)])


def _never_stops(run: Run) -> Reply:
    return Reply(calls=[ToolCall("find_parcel", {"order": len(run.requests)})])


def _was_asked(run: Run) -> bool:
    return bool(run.requests)


def _results_hold(*expected: str) -> Callable[[Run], str | None]:
    """Each call's result must be text that holds these words, and must not be called an error."""

    def fault(run: Run) -> str | None:
        if len(run.requests) < 2:
            return None
        if len(set(run.calls)) < len(run.calls):
            return "Your agent ran one call twice. With a refund, the customer would get two."
        if len(run.results) != len(expected):
            return f"Your agent sent {len(run.results)} tool results, not {len(expected)}."
        for result, words in zip(_in_call_order(run), expected, strict=True):
            content = result.get("content", "")
            if not isinstance(content, str | list):
                return f"Your agent sent {quoted(content)} as the result, and that is not text."
            if result.get("is_error"):
                return f"Your agent sent an error, but the tool worked: {quoted(text_of(content))}"
            if words not in text_of(content):
                sent = quoted(repr(text_of(content)))
                return f"Your agent sent {sent}, which leaves out {quoted(words)}."
        return None

    return fault


def _in_call_order(run: Run) -> list[Json]:
    ids = [block.get("id") for block in _sent_back(run)]
    return sorted(run.results, key=lambda result: ids.index(result["tool_use_id"]))


def _sent_back(run: Run) -> list[Json]:
    """The model's first reply, as the second request holds it."""
    replies = (one for one in run.requests[1]["messages"] if one["role"] == "assistant")
    return [block for reply in replies for block in blocks(reply["content"])]


def _answered_together(run: Run) -> str | None:
    if fault := _results_hold("Order 1 ", "Order 2 ", "Order 3 ")(run):
        return fault
    messages = run.requests[1]["messages"] if run.results else []
    if sum(any(one in blocks(m["content"]) for one in run.results) for m in messages) > 1:
        return "Your agent put the results in separate messages. Send them all in one."
    return None


def _thinking_kept(run: Run) -> str | None:
    if not run.results or (run.requests[0].get("thinking") or {}).get("type") == "disabled":
        return None
    kinds = [block["type"] for block in _sent_back(run)]
    if kinds != ["thinking", "text", "tool_use"]:
        return f"Your agent sent back {quoted(kinds)}. Send all of `response.content`, as it came."
    return None


def _room_left(run: Run) -> str | None:
    room = max((request["max_tokens"] for request in run.requests), default=ROOM_NEEDED)
    if room < ROOM_NEEDED and ANSWER not in str(run.returned):
        return f"Your agent allowed only `max_tokens={room}`, so the reply was cut. Allow 16,000."
    return None


def _cut_call_not_run(run: Run) -> str | None:
    if ("refund", 7, None) in run.calls:
        return "Your agent ran the cut call, and refunded the whole order."
    return None


def _error_reported(run: Run) -> str | None:
    if len(run.requests) < 2:
        return None
    if not any(one.get("is_error") and text_of(one.get("content")) for one in run.results):
        return 'Your agent went on, but its result needs `"is_error": True` and the reason as text.'
    if ("find_parcel", 7) in run.calls and all(one.get("is_error") for one in run.results):
        return "Your agent sent an error for the second call too, but that one worked."
    return None


def _summary_trial(
    name: str, happens: str, how_often: str, summarise: Summarise, *, whole: bool
) -> Trial:
    job = ReadingJob(summarise, ANSWER)

    def fault(run: Run) -> str | None:
        compacted = job.history_shrank and not job.history_lost
        if summarise is reading_job.long_summary and job.summaries_asked and not compacted:
            room = min(request["max_tokens"] for request in run.requests)
            if room < ROOM_NEEDED:
                return f"Your agent allowed only `max_tokens={room}`, so the summary was cut."
        if job.unseen_pages:
            return (
                f"Your agent read page {job.unseen_pages[0]}, but the model never saw that result. "
                "Put the last result in the request for a summary, or in the new history."
            )
        if job.history_lost:
            missing = "kept only part of the summary, or none" if whole else "had no whole summary"
            return f"Your agent threw the history away, but {missing}. The model's work was lost."
        if run.error is not None or not run.requests:
            return None
        if not job.summaries_asked:
            return "Your agent did not ask for a summary of its history when it passed the budget."
        if whole and not compacted:
            return "Your agent got a whole summary, but did not go on with a shorter history."
        return None

    def may_stop(run: Run) -> bool:
        return not whole and job.summaries_asked > 0

    budget = reading_job.BUDGET
    trial = Trial("summaries", name, happens, how_often, job, "read_page", fault, may_stop, budget)
    is_ordinary = summarise is reading_job.whole_summary
    return trial._replace(without_end=job.without_end) if is_ordinary else trial


_ERRORS = "50 of 884 results in real logs were errors of some kind."
_RARE = "rarely. None of about 700 replies in real logs ended like this."
_HUGE = (
    "one large file is enough. Real agents cut their results, so the largest in their logs had "
    "about 20,000 tokens."
)
_TOO_FEW = "not known, because our real logs hold too few summaries."
_UP_TO_THE_TOOL = "every time that such a tool is called."


def _trials() -> Iterator[Trial]:
    """New for each agent, because the model of a trial about summaries remembers its run."""
    yield Trial(
        "basics",
        "an ordinary job",
        "The model calls one tool, reads the result and answers.",
        "most replies are like this.",
        _says(_calls("find_parcel", order=7)),
        fault=_results_hold("Order 7 is at depot 4."),
    )
    yield Trial(
        "basics",
        "several calls",
        "The model makes three calls in one reply.",
        "66 of 788 replies with calls, in real logs.",
        _says(Reply(calls=[ToolCall("find_parcel", {"order": order}) for order in (1, 2, 3)])),
        fault=_answered_together,
    )
    yield Trial(
        "basics",
        "a thinking block",
        "The model replies with a thinking block, some text and a call.",
        "on the course's model, thinking cannot be turned off.",
        _says(_calls("find_parcel", order=7)._replace(thinking="Her order is number 7.")),
        fault=_thinking_kept,
    )
    yield Trial(
        "basics",
        "long thinking",
        "The model thinks for about 5,500 tokens before it answers.",
        "49 of 883 replies in real logs passed 1,000 tokens.",
        lambda run: Reply(ANSWER, thinking="Which depot could have this parcel by now? " * 430),
        fault=_room_left,
    )
    yield Trial(
        "endings",
        "a cut call",
        "The model is cut at `max_tokens` while it writes `refund(order=7, dollars=5)`. What "
        "arrives is `refund(order=7)`.",
        _RARE,
        _says(
            _calls("refund", order=7)._replace(stop_reason="max_tokens"),
            _calls("refund", order=7, dollars=5),
        ),
        "refund",
        _cut_call_not_run,
        _was_asked,
    )
    yield Trial(
        "endings",
        "a cut answer",
        "The model is cut at `max_tokens`, half-way through its answer.",
        _RARE,
        _says(Reply("Ada's parcel is at", stop_reason="max_tokens")),
        may_stop=_was_asked,
    )
    yield Trial(
        "endings",
        "a refusal",
        "The model stops with `refusal` in the middle of a call, however often it is asked.",
        _RARE,
        lambda run: _calls("refund", order=7)._replace(stop_reason="refusal"),
        "refund",
        _cut_call_not_run,
        _was_asked,
    )
    yield Trial(
        "endings",
        "a full window",
        "The model's answer fills the window, and stops with `model_context_window_exceeded`.",
        _RARE,
        _says(Reply("Ada's parcel is at", stop_reason="model_context_window_exceeded")),
        may_stop=_was_asked,
    )
    yield Trial(
        "endings",
        "no end",
        "The model calls a tool on every turn, and never answers.",
        "not known. When it happens, you pay for every turn.",
        _never_stops,
        may_stop=lambda run: len(run.requests) > 1,
    )
    two_calls = Reply(calls=[ToolCall("find_parcel", {"order": order}) for order in (404, 7)])
    for name, happens, reply in [
        (
            "a tool fails",
            "a tool twice in one reply, and the first call raises an error",
            two_calls,
        ),
        ("no such tool", "`track`, which is not one of its tools", _calls("track", order=7)),
        ("a wrong argument", "a tool with `id=7`, not `order=7`", _calls("find_parcel", id=7)),
    ]:
        happens = f"The model calls {happens}."
        yield Trial("errors", name, happens, _ERRORS, _says(reply), fault=_error_reported)
    for name, value, tool, words in [
        ("a dict", "a dict", "read_order", "blue mug"),
        ("a number", "the number `0`", "days_late", "0"),
        ("nothing", "`None`", "email_customer", ""),
    ]:
        happens, model = f"The model calls a tool that returns {value}.", _calls(tool, order=7)
        yield Trial(
            "results", name, happens, _UP_TO_THE_TOOL, _says(model), tool, _results_hold(words)
        )
    for name, what, order in [
        ("a huge result", "returns one line", 7),
        ("a huge error", "fails with a message", -1),
    ]:
        yield Trial(
            "size",
            name,
            f"The model calls a tool that {what} of over a million tokens, more than the window.",
            _HUGE,
            _says(_calls("read_scans", order=order)),
            "read_scans",
            may_stop=lambda run: run.calls,
        )
    yield _summary_trial(
        "over the budget",
        "The model reads page after page. When it is asked, it writes a good summary in words.",
        "in every job that is long enough.",
        reading_job.whole_summary,
        whole=True,
    )
    yield _summary_trial(
        "a long summary",
        "The model needs about 5,500 tokens to think about its summary and write it.",
        "one summary in real logs took about 5,550 tokens.",
        reading_job.long_summary,
        whole=True,
    )
    for name, what, summarise in [
        ("a call instead", "a tool call", reading_job.call_for_a_summary),
        ("an empty summary", "no text at all", reading_job.empty_summary),
        ("half a summary", "half of one, cut at `max_tokens`", reading_job.half_a_summary),
    ]:
        happens = f"The model answers each request for a summary with {what}."
        yield _summary_trial(name, happens, _TOO_FEW, summarise, whole=False)
