"""Notebook 6's help desk: a long policy, a scripted model with a clock, and a day of customers."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from itertools import cycle, takewhile
from typing import TYPE_CHECKING, Any

from lesson_kit.core.content import Json, blocks
from lesson_kit.core.models import COURSE_MODEL
from lesson_kit.core.session import Session
from lesson_kit.core.text import dollars
from lesson_kit.course.question import Code, Wrong, attempt, quoted

if TYPE_CHECKING:
    from anthropic import Anthropic

    from lesson_kit.offline import Reply, Script

TARGET = Decimal("0.25")
MINUTES_APART = 10
CUSTOMERS = [
    f"{first} {last}"
    for last in ("Okafor", "Lind", "Rahimi", "Costa")
    for first in ("Ada", "Bo", "Mina", "Jun", "Omar")
]
_CASES = ("arrives late", "is damaged", "is lost", "goes to the wrong address", "was opened")
_LONG_THOUGHT = "Which of the rules applies to this order? " * 125  # about 1,500 tokens
_REMEDIES = ("refund the postage", "refund the whole order", "send it again for free")


def _policy() -> str:
    rules = (
        f"Rule {number}. If a parcel to district {(number + 4) // 5} {case}, {remedy}."
        for number, case, remedy in zip(range(1, 414), cycle(_CASES), cycle(_REMEDIES))
    )
    return "\n".join(["You answer the customers of Parcelpost. Follow these rules.", *rules])


POLICY = _policy()


class Clock:
    """The simulated API's time, which stands still until you `wait`."""

    def __init__(self) -> None:
        self.minutes: float = 0

    def wait(self, minutes: float) -> None:
        self.minutes += minutes


def fresh_client(
    clock: Clock | None = None, script: "Script | None" = None
) -> "tuple[Anthropic, Session]":
    """A simulated client with an empty cache, and the session that records its requests.

    >>> client, session = fresh_client()
    >>> question = [{"role": "user", "content": "Can I have a refund?"}]
    >>> reply = client.messages.create(model=COURSE_MODEL, max_tokens=99, messages=question)
    >>> reply.content[-1].text, len(session.turns)
    ('Yes.', 1)
    """
    from lesson_kit.offline import Reply, SimulatedAPI, simulated_client
    from lesson_kit.recorder import watch

    time = clock or Clock()
    api = SimulatedAPI(script or (lambda request: Reply("Yes.")), clock=lambda: 60 * time.minutes)
    return watch(simulated_client(api), name="help desk")


def run_the_day(bot: Code) -> Session:
    """Call `bot` for each customer, as the exercise's check does, and return the requests."""
    return _Day(bot).session


class _Visit:
    """One customer's conversation."""

    def __init__(self, number: int, customer: str, thinking: str = "") -> None:
        hour, minute = divmod(9 * 60 + number * MINUTES_APART, 60)
        order = 5_100 + 7 * number
        self.customer, self.now = customer, f"{hour:02}:{minute:02}"
        self.thinking = thinking
        self.questions = [f"Order {order} is late. Can I have a refund?", "When will I get it?"]
        self.answers = [f"Yes, order {order} will be refunded.", f"In {number + 2} days."]
        self.requests: list[Json] = []
        self.answered: set[str] = set()
        self.returned: Any = None

    def reply(self, request: Json) -> "Reply":
        from lesson_kit.offline import Reply

        text = _text(request)
        for question, answer in zip(self.questions[::-1], self.answers[::-1], strict=True):
            if _bare(question) in text:
                self.requests.append(request)
                self.answered.add(question)
                return Reply(answer, self.thinking)
        return Reply("How can I help?")

    def faults(self) -> Iterator[str]:
        """How the bot failed this customer."""
        for request in self.requests:
            text = _text(request)
            if any(_bare(other) in text for other in CUSTOMERS if other != self.customer):
                yield f"A request for {self.customer} held another customer's name."
            needed = {"the whole policy": POLICY, "the name": self.customer, "the time": self.now}
            if _bare(self.questions[1]) in text:
                needed["the first question"] = self.questions[0]
                needed["the answer to the first question"] = self.answers[0]
            for what, words in needed.items():
                if _bare(words) not in text:
                    yield f"A request for {self.customer} did not hold {what}."
            if request["model"] != COURSE_MODEL:
                yield f"Keep the model `{COURSE_MODEL}`. A cheaper one would only hide the waste."
        if not isinstance(self.returned, list | tuple) or list(self.returned) != self.answers:
            got = f"For {self.customer}, your bot returned {quoted(repr(self.returned))}"
            yield f"{got}. The model's answers are {quoted(self.answers)}."
        elif self.answered != set(self.questions):
            yield f"Your bot did not send each of {self.customer}'s questions to the model."


class _Day:
    def __init__(self, bot: Code) -> None:
        clock = Clock()
        self.visits: list[_Visit] = []
        client, self.session = fresh_client(clock, lambda request: self.visits[-1].reply(request))
        for number, customer in enumerate(CUSTOMERS):
            self.visits.append(visit := _Visit(number, customer))
            visit.returned = bot(client, POLICY, visit.customer, visit.now, list(visit.questions))
            clock.wait(MINUTES_APART)


def judge(bot: Code) -> str:
    day = _Day(lambda *arguments: attempt(bot, *arguments))
    for visit in day.visits:
        for fault in visit.faults():
            raise Wrong(fault, "job not done")
    _try_a_hard_case(bot)
    cost = f"Your bot did its job for {day.session.cost_text} (simulated)."
    if day.session.cost is not None and day.session.cost <= TARGET:
        return cost
    wastes = dict(_wastes(*(visit.requests[0] for visit in day.visits[:2])))
    other = f"It sent {len(day.session.turns)} requests and {day.session.tokens_sent:,} tokens."
    first = next(iter(wastes.values()), other)
    raise Wrong(f"{cost} The target is {dollars(TARGET)}. {first}", *wastes)


def _try_a_hard_case(bot: Code) -> None:
    """The day's replies are all short, so one more customer needs a long one. It is not billed."""
    visit = _Visit(len(CUSTOMERS), "Noor Haddad", _LONG_THOUGHT)
    client, session = fresh_client(script=visit.reply)
    with suppress(Wrong):  # raising at a cut reply is right, but leaves the customer no answer
        visit.returned = attempt(
            bot, client, POLICY, visit.customer, visit.now, list(visit.questions)
        )
    was_cut = any(turn.stop_reason == "max_tokens" for turn in session.turns)
    if was_cut and list(visit.returned or ()) != visit.answers:
        room = min(request["max_tokens"] for request in visit.requests)
        raise Wrong(
            f"For one more customer, the model had to think for about 1,500 tokens. Your bot "
            f"allowed only `max_tokens={room}`, so the answer was cut. Allow 16,000: you pay only "
            "for the tokens that the model writes.",
            "a low max_tokens saves money",
        )


def _wastes(one: Json, other: Json) -> Iterator[tuple[str, str]]:
    """Each reason why one customer's request cannot read the policy that another's wrote."""
    pairs = zip(_blocks(one), _blocks(other), strict=False)
    shared = [block for block, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    before_policy = [_text(request).partition(_bare(POLICY))[0] for request in (one, other)]
    if before_policy[0] != before_policy[1]:
        yield "a changing prefix", "Two customers' requests differ before the policy begins."
    ends = (end for end, block in enumerate(shared, 1) if block.get("cache_control"))
    if not any(_bare(POLICY) in _joined(shared[:end]) for end in ends):
        yield (
            "no breakpoint after the shared part",
            "Every request starts with the policy, but there is no breakpoint between the policy "
            "and the first text that differs. A breakpoint stands at the end of a block.",
        )
    markers = (place.get("cache_control") for place in [*_blocks(one), one])
    first_marker: Json = next(filter(None, markers), {})
    if first_marker.get("ttl") != "1h":
        yield "a cache that expires", "The policy's cache is gone before the next customer comes."


def _blocks(request: Json) -> list[Json]:
    contents = [request.get("system"), *(message["content"] for message in request["messages"])]
    return [block for content in contents for block in blocks(content)]


def _joined(some_blocks: list[Json]) -> str:
    return "".join(_bare(block.get("text", "")) for block in some_blocks)


@lru_cache(maxsize=100)
def _bare(text: str) -> str:
    """Without spaces, so that a text is found however it was indented, split or put into JSON."""
    from lesson_kit.offline.scripts.conversation import unwrapped

    return unwrapped(text).replace(" ", "")


def _text(request: Json) -> str:
    return _joined(_blocks(request))
