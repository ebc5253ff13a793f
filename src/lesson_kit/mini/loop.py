"""The loop: ask the model, run the tools it calls, and ask again with everything so far."""

from typing import TYPE_CHECKING

from lesson_kit.mini import compaction
from lesson_kit.mini.checkpoints import State
from lesson_kit.mini.hooks import fit_window

if TYPE_CHECKING:
    from lesson_kit.mini.agent import Run

WHY: dict[str | None, str] = {
    "max_tokens": "the reply was cut off at max_tokens",
    "model_context_window_exceeded": "the reply filled the context window",
    "refusal": "the model declined the request",
}


class Stopped(Exception):
    """The run cannot go on as it is. Its turns so far are still good."""


def loop(run: "Run", state: State) -> str:
    """Work from `state` until the model answers."""
    settings, save = run.settings, run.checkpoints.save
    while True:
        run.check_limits(state)
        for call in state.waiting:
            state = save(state.with_result(run.use_tool(call)))

        messages = state.history(fit_window(state.results, settings.room(state), settings.model))
        if settings.must_compact(state):
            summary = compaction.summarise(run.ask, messages)
            state = save(compaction.restart(run.task, summary, turn=len(run.session.turns) + 1))
            continue

        reply = run.ask(messages)
        if reply.stop_reason in ("end_turn", "stop_sequence"):
            return reply.text
        if not reply.calls and reply.stop_reason != "pause_turn":
            raise Stopped(WHY.get(reply.stop_reason, f"the reply ended with {reply.stop_reason!r}"))
        state = save(State.after(messages, reply))
