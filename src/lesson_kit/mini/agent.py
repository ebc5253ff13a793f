"""mini: a whole agent, on nothing but the SDK. Start at `Agent.loop`.

Copy this file into a project. Its tools are your own functions, with type hints and a docstring:

    answer = Agent(Anthropic(), "What does README.md say?", {"read_file": read_file}).loop()
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anthropic import Anthropic
    from anthropic.types import Message, ToolUseBlock

ASK_FOR_SUMMARY = (
    "Your context is about to be cleared. Summarise the work so far: what you did, what you "
    "found, the exact names and figures you still need, and what is left. Call no tools."
)


class Stopped(Exception):
    """The agent cannot go on, and has no answer."""


@dataclass
class Agent:
    client: "Anthropic"
    task: str
    tools: Any  # functions, by name
    budget: int | None = 150_000  # compact after a request passes this many tokens
    cap: int | None = 10_000  # characters kept of each tool result
    cache: str | None = "5m"  # how long the prompt cache lives
    model: str = "claude-opus-5-5"
    system: str = "Use your tools to do the task. If you cannot finish, say what is left."
    max_tokens: int = 16_000  # of one reply, with its thinking
    max_turns: int = 50

    def __post_init__(self) -> None:
        self.messages: list[Any] = [{"role": "user", "content": self.task}]
        self.turns, self.definitions = 0, self.prepare_tools()

    def loop(self) -> str:
        """Work until the model answers, and return its answer."""
        while True:
            reply = self.ask(self.messages)
            if reply.stop_reason == "end_turn":
                if not words_of(reply):
                    raise Stopped("the model ended its turn with no words")
                return words_of(reply)
            if reply.stop_reason != "tool_use":
                raise Stopped(f"the model's reply ended early, with {reply.stop_reason}")

            # The history grows here. Every later request sends all of it again.
            results = [self.use_tool(call) for call in reply.content if call.type == "tool_use"]
            self.messages.append({"role": "assistant", "content": reply.content})
            self.messages.append({"role": "user", "content": results})

            # The history is measured here, and cut when it has passed the budget.
            if self.budget and request_size(reply) > self.budget:
                self.compact()

    def ask(self, messages: list[Any], **extra: Any) -> "Message":
        if self.turns >= self.max_turns:
            raise Stopped(f"it reached its limit on turns, after {self.turns:,}")
        self.turns += 1
        if self.cache:
            extra["cache_control"] = {"type": "ephemeral", "ttl": self.cache}
        settings = {"model": self.model, "max_tokens": self.max_tokens, "system": self.system}
        reply = self.send(**settings, **extra, tools=self.definitions, messages=messages)
        # The API can send an empty text block, but refuses to be sent one.
        reply.content = [one for one in reply.content if one.type != "text" or one.text.strip()]
        return reply

    def send(self, **request: Any) -> "Message":
        reply: Message = self.client.messages.create(**request)
        size, written = request_size(reply), reply.usage.output_tokens
        print(f"turn {self.turns}: request {size:,} tokens, reply {written:,}")
        return reply

    def prepare_tools(self) -> list[Any]:
        """From a function's type hints, the SDK writes its definition and checks each call."""
        from anthropic import beta_tool

        self.tools = {name: beta_tool(function, name=name) for name, function in self.tools.items()}
        return [tool.to_dict() for tool in self.tools.values()]

    def use_tool(self, call: "ToolUseBlock") -> dict[str, Any]:
        text, failed = self.attempt(call)
        if self.cap and len(text) > self.cap:
            text = self.cut(text, self.cap)  # now, because history cannot be changed once sent
        return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}

    def attempt(self, call: "ToolUseBlock") -> tuple[str, bool]:
        """The tool's result as text, and whether it failed. The model can learn from a failure."""
        if call.name not in self.tools:
            return f"Error: there is no tool called {call.name!r}.", True
        try:
            return str(self.tools[call.name].call(call.input)), False
        except Exception as error:
            return f"Error: {type(error).__name__}: {error}", True

    @staticmethod
    def cut(text: str, cap: int) -> str:
        note = "\n[... {:,} characters cut ...]\n"
        half = max(1, (cap - len(note.format(len(text)))) // 2)
        return text[:half] + note.format(len(text) - 2 * half) + text[-half:]

    def compact(self) -> None:
        """Ask for a summary, and start a new history with only the task and that summary."""
        if len(self.messages) == 3:  # the opening message, one reply and its results
            raise Stopped(f"the budget of {self.budget:,} is too small for even a new history")
        question = [*self.messages[-1]["content"], {"type": "text", "text": ASK_FOR_SUMMARY}]
        asking = [*self.messages[:-1], {"role": "user", "content": question}]
        reply = self.ask(asking)
        if reply.stop_reason == "tool_use":
            # Forbidding tools loses the cached history, so it is only the second try.
            reply = self.ask(asking, tool_choice={"type": "none"})
        if reply.stop_reason != "end_turn" or not words_of(reply):
            raise Stopped("the model wrote no whole summary, so the history was not cut")
        texts = [self.task, f"Your own summary of the work so far:\n{words_of(reply)}"]
        self.messages = [{"role": "user", "content": [{"type": "text", "text": t} for t in texts]}]


def request_size(reply: "Message") -> int:
    usage = reply.usage
    cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
    return usage.input_tokens + cached


def words_of(reply: "Message") -> str:
    return "".join(block.text for block in reply.content if block.type == "text")
