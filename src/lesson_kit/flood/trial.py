"""What the child process is asked to do, and what it measured."""

from typing import Literal

import msgspec

MB = 1_000_000
# Both are small enough for any classroom laptop.
QUEUE_LIMIT, MEMORY_GUARD = 64 * MB, 300 * MB
READER_BYTES_PER_SECOND = 250_000

Outcome = Literal["finished", "queue limit", "memory guard", "time limit", "out of memory"]
# The child's exit codes. It may have no memory left to say more.
OUTCOMES: dict[int, Outcome] = {
    0: "finished",
    10: "queue limit",
    11: "memory guard",
    12: "time limit",
    13: "out of memory",
}


class Plan(msgspec.Struct, frozen=True):
    job: str
    size: int
    fixes: tuple[str, ...]
    seconds: int
    memory_limit: int | None  # bytes


class Sample(msgspec.Struct, frozen=True, array_like=True):
    """The run at one moment. Sizes are in bytes."""

    seconds: float
    events: int  # streamed by the model
    updates: int  # published to the viewer
    published: int
    delivered: int
    queued: int
    most_queued: int
    memory: int  # resident, above what the process held before the run
    context: int  # the largest request so far, in tokens


class Trial(msgspec.Struct, frozen=True):
    plan: Plan
    outcome: Outcome
    samples: list[Sample]

    @property
    def last(self) -> Sample:
        return self.samples[-1]

    @property
    def most_memory(self) -> int:
        return max(sample.memory for sample in self.samples)

    def __repr__(self) -> str:
        last, plan = self.last, self.plan
        memory_limit = (plan.memory_limit or 0) // MB
        how = {
            "finished": "Finished",
            "queue limit": f"Stopped by the lab's limit of {QUEUE_LIMIT // MB} MB of queued bytes",
            "memory guard": f"Stopped by the lab's limit of {MEMORY_GUARD // MB} MB of memory",
            "time limit": f"Stopped by the time limit of {plan.seconds} s",
            "out of memory": f"Ran out of memory under a limit of {memory_limit} MB",
        }[self.outcome]
        return (
            f"{how} at event {last.events:,}, after {last.seconds:.1f} s.\n"
            f"Published {last.published / MB:,.1f} MB in {last.updates:,} updates; "
            f"the reader received {last.delivered / MB:,.1f} MB.\n"
            f"At most {last.most_queued / MB:,.1f} MB was queued, and memory grew by "
            f"{self.most_memory / MB:,.1f} MB (measured; simulated model)."
        )
