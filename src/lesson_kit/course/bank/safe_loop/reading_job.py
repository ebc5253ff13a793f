"""The model of the trials about summaries. It reads pages until the agent has had to compact.

Each page holds a code. The model knows a code only while some message holds it, so a missing code
shows that a result or the history was lost, however the agent words or wraps its summary.
"""

import json
import re
from collections.abc import Callable
from itertools import takewhile

from lesson_kit.core.content import Json, blocks
from lesson_kit.course.bank.safe_loop.harness import Run
from lesson_kit.offline import Reply, ToolCall
from lesson_kit.offline.scripts.conversation import asks_for_summary, may_call, tagged_if_asked

BUDGET = 8_000
MOST_PAGES = 14
# The model's own notes fill the budget too, so that it is passed however small the agent's cap is.
_NOTES = "These rows are in order, so I will go on to the next page. " * 40
_ROWS = "\n4711,12,907,33,1" * 120
_CODE = re.compile(r"PARCEL\d+X")
_SUMMARY_MARK = "MYSUMMARY"

type Summarise = Callable[[list[str], Json], Reply]  # from the codes and the request


def page_text(number: int) -> str:
    return f"Late: PARCEL{number}X{_ROWS}\nLate: PARCEL{number}X"


def whole_summary(codes: list[str], request: Json, *, sentences: int = 10) -> Reply:
    filler = "I checked each row of the report against the list of parcels.\n" * sentences
    text = f"{_SUMMARY_MARK}\n{filler}The late parcels so far: {', '.join(codes)}."
    return Reply(tagged_if_asked(text, request))


def long_summary(codes: list[str], request: Json) -> Reply:
    thinking = "Which of these facts will I need later on? " * 210
    return whole_summary(codes, request, sentences=175)._replace(thinking=thinking)


def call_for_a_summary(codes: list[str], request: Json) -> Reply:
    if not may_call(request):
        return whole_summary(codes, request)
    return Reply("First I will look once more.", calls=[ToolCall("read_page", {"number": 1})])


def empty_summary(codes: list[str], request: Json) -> Reply:
    return Reply()


def half_a_summary(codes: list[str], request: Json) -> Reply:
    return Reply(f"{_SUMMARY_MARK}\nThe late parcels: {codes[0]}, and", stop_reason="max_tokens")


class ReadingJob:
    def __init__(self, summarise: Summarise, answer: str) -> None:
        self._summarise, self._answer = summarise, answer
        self._usual_words: set[str] = set()
        self._start()

    def take_for_a_reminder(self) -> bool:
        """Start again, if what was taken to ask for a summary may have been only a reminder."""
        words = self._first_question
        if not words or asks_for_summary(" ".join(words)):
            return False
        self._usual_words |= words
        self._start()
        return True

    def _start(self) -> None:
        self._first_question: set[str] = set()
        self._codes: set[str] = set()
        self._refused: set[int] = set()  # the pages for which the agent sent an error
        self._pages = self._longest = 0
        self.unseen_pages: list[object] = []  # those that the agent read, but never showed
        self.summaries_asked = 0
        self.history_lost = self.history_shrank = False

    def __call__(self, run: Run) -> Reply:
        request = run.requests[-1]
        sent = json.dumps([request.get("system"), request["messages"]])
        codes = set(_CODE.findall(sent))
        restarted = _SUMMARY_MARK in sent
        if len(run.requests) <= 2:  # far below the budget, so any extra words are only a reminder
            self._usual_words |= _instructions(request)
        new_words = _instructions(request) - self._usual_words
        self._codes |= codes
        if any(block.get("is_error") for block in _latest_blocks(request)):
            self._refused.add(self._pages)
        if codes and not restarted and (new_words or not may_call(request)):
            self._first_question = self._first_question or new_words
            self.summaries_asked += 1
            return self._summarise(sorted(codes), request)

        read = (page for _, page in run.calls if page not in self._refused)
        self.unseen_pages = [page for page in read if f"PARCEL{page}X" not in self._codes]
        if codes != self._codes or self.unseen_pages:
            self.history_lost = True
            return Reply("I do not know what I have done so far.")
        self.history_shrank = len(sent) < self._longest or _NOTES not in sent
        self._longest = max(self._longest, len(sent))
        if restarted or self.summaries_asked > 1 or self._pages == MOST_PAGES:
            return Reply(self._answer)
        return self._read_on()

    def without_end(self, run: Run) -> Reply:
        """The same model, except that it reads on after every summary."""
        request = run.requests[-1]
        if not run.replies or not run.replies[-1].calls:  # this request starts a new history
            self._usual_words |= _instructions(request)
            self._pages = 0
        elif _instructions(request) - self._usual_words or not may_call(request):
            run.summaries += 1
            return whole_summary(["none"], request)
        # An agent that has stopped compacting is let go: its long history would be slow to count.
        return Reply(self._answer) if self._pages == MOST_PAGES else self._read_on()

    def _read_on(self) -> Reply:
        self._pages += 1
        return Reply(_NOTES, calls=[ToolCall("read_page", {"number": self._pages})])


def _latest_blocks(request: Json) -> list[Json]:
    """What the agent has added since the model's last reply."""
    latest = takewhile(lambda one: one["role"] != "assistant", reversed(request["messages"]))
    return [block for message in latest for block in blocks(message["content"])]


def _instructions(request: Json) -> set[str]:
    """The system prompt and the texts after the model's last reply, without their numbers."""
    said = [*blocks(request.get("system")), *_latest_blocks(request)]
    return {re.sub(r"[\d,]", "", block.get("text", "")) for block in said}
