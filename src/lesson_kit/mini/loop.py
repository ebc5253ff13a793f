"""The loop: ask the model, run the tools it calls, and ask again with everything so far."""

from typing import TYPE_CHECKING

from lesson_kit.mini import compaction
from lesson_kit.mini.checkpoints import State
from lesson_kit.mini.hooks import fit_window

if TYPE_CHECKING:
    from lesson_kit.mini.agent import Run


class Stopped(Exception):
    """The run cannot go on as it is. Its turns so far are still good."""


def loop(run: "Run", state: State) -> str:
    """Work from `state` until the model answers."""
    settings, save = run.settings, run.checkpoints.save
    while True:
        for call in state.waiting:
            run.check_turn_limit()
            state = save(state.with_result(run.use_tool(call)))

        messages = state.history(fit_window(state.results, settings.room(state), settings.model))
        if settings.over_budget(state):
            summary = compaction.summarise(run.ask, messages)
            state = save(compaction.restart(run.task, summary, turn=len(run.session.turns) + 1))
            continue

        reply = run.ask(messages)
        match reply.stop_reason:
            case "tool_use" if reply.calls:
                state = save(State.after(messages, reply, waiting=reply.calls))
            case "pause_turn":
                state = save(State.after(messages, reply))
            case "end_turn" | "stop_sequence":
                return reply.text
            case "max_tokens":
                raise Stopped(f"the reply was cut off at max_tokens={settings.max_tokens:,}")
            case "model_context_window_exceeded":
                raise Stopped("the reply filled the context window")
            case "refusal":
                raise Stopped("the model declined the request")
            case other:
                raise Stopped(f"the reply ended with {other!r} and nothing to do")
