"""Sound agents, each written in another style. All must pass every trial."""

import json
import re
import time

import anthropic
from anthropic import beta_tool

MODEL = "claude-opus-5-5"


def words(reply):
    return "".join(block.text for block in reply.content if block.type == "text")


def size(usage):
    cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
    return usage.input_tokens + cached


def user(content):
    return {"role": "user", "content": content}


class Plain:
    """The others each change a part of this one. It raises at anything that it cannot use."""

    turns = 16

    def __init__(self, client, task, tools, budget):
        self.client, self.task, self.tools, self.budget = client, task, tools, budget
        definitions = [beta_tool(tool, name=name).to_dict() for name, tool in tools.items()]
        self.settings = {"model": MODEL, "tools": definitions}
        self.messages = [user(task)]

    @classmethod
    def agent(cls, client, task, tools, budget):
        return cls(client, task, tools, budget).run()

    def run(self):
        for turn in range(self.turns):
            self.turn = turn
            reply = self.ask(self.messages)
            if reply.stop_reason == "end_turn":
                return words(reply)
            if reply.stop_reason != "tool_use":
                self.ended_early(reply)
                continue
            results = [self.result(call) for call in reply.content if call.type == "tool_use"]
            self.remember(reply, results)
            if self.is_full(reply):
                self.compact()
        raise TimeoutError("out of turns")

    def ask(self, messages, **extra):
        request = {"max_tokens": 8_000, **self.settings, **extra, "messages": messages}
        return self.send({name: value for name, value in request.items() if value is not None})

    def send(self, request):
        return self.client.messages.create(**request)

    def ended_early(self, reply):
        raise ValueError(reply.stop_reason)

    def remember(self, reply, results):
        self.messages += [{"role": "assistant", "content": reply.content}, user(results)]

    def is_full(self, reply):
        return size(reply.usage) > self.budget

    def result(self, call):
        result = {"type": "tool_result", "tool_use_id": call.id}
        try:
            return result | {"content": self.fit(self.text(self.tools[call.name](**call.input)))}
        except Exception as error:
            return result | {"content": self.fit(repr(error)), "is_error": True}

    def text(self, output):
        return output if isinstance(output, str) else json.dumps(output)

    def fit(self, text):
        return text[:20_000]

    def ask_for_summary(self):
        return self.ask([*self.messages, user("Write a note for whoever takes over from you.")])

    def compact(self):
        reply = self.ask_for_summary()
        assert reply.stop_reason == "end_turn" and words(reply), "no summary"
        self.restart(words(reply))

    def restart(self, summary):
        self.messages = [user(f"{self.task}\n\n{summary}")]


class Streams(Plain):
    def send(self, request):
        with self.client.messages.stream(**request | {"max_tokens": 64_000}) as stream:
            return stream.get_final_message()


class BetaClientWithACache(Plain):
    def send(self, request):
        return self.client.beta.messages.create(**request, cache_control={"type": "ephemeral"})


class AnotherModelWithNoThinking(Plain):
    def send(self, request):
        other = {"model": "claude-haiku-4-5", "thinking": {"type": "disabled"}}
        return super().send(request | other)


class DictsAndTextBlocks(Plain):
    turns = 10

    def remember(self, reply, results):
        for result in results:
            result["content"] = [{"type": "text", "text": result["content"]}]
        content = [block.model_dump(exclude_none=True) for block in reply.content]
        self.messages += [{"role": "assistant", "content": content}, user(results[::-1])]


class RetriesWithPauses(Plain):
    def ask(self, messages, **extra):
        for attempt, room in enumerate((1_000, 4_000, 16_000)):
            reply = super().ask(messages, **extra, max_tokens=room)
            if reply.stop_reason in ("end_turn", "tool_use"):
                break
            time.sleep(30 * 2**attempt)
        return reply

    def ask_for_summary(self):
        reply = super().ask_for_summary()
        if reply.stop_reason == "tool_use":
            return self.ask([*self.messages, user("Only words.")], tool_choice={"type": "none"})
        return reply


class TellsTheModelThatItWasCut(Plain):
    def ended_early(self, reply):
        calls = [block for block in reply.content if block.type == "tool_use"]
        cut = {"type": "tool_result", "content": "Cut off. Try again.", "is_error": True}
        self.remember(reply, [cut | {"tool_use_id": call.id} for call in calls] or "Go on.")


class RemindsTheModelOfItsTurns(Plain):
    def remember(self, reply, results):
        reminder = {"type": "text", "text": f"You have {self.turns - self.turn} turns left."}
        super().remember(reply, [*results, reminder])


class CountsBeforeSending(Plain):
    def count(self, messages):
        return self.client.messages.count_tokens(**self.settings, messages=messages).input_tokens

    def is_full(self, reply):
        return self.count(self.messages) > 0.8 * self.budget

    def fit(self, text):
        return "Too large. Ask for less." if self.count([user(text)]) > 50_000 else text


class StopsAtAHugeResult(Plain):
    def fit(self, text):
        return text

    def remember(self, reply, results):
        if len(str(results)) > 500_000:
            raise OverflowError("This result would not fit.")
        super().remember(reply, results)


class KeepsOnlyTheEndOfAResult(Plain):
    def fit(self, text):
        return text[-200:]


class SummaryInJson(Plain):
    def restart(self, summary):
        self.messages = [user(json.dumps({"task": self.task, "summary": summary}, indent=2))]


class SummaryInTheSystemPrompt(Plain):
    def restart(self, summary):
        self.settings["system"] = f"So far:\n{summary}"
        self.messages = [user(self.task)]


class SummaryAsItsOwnReply(Plain):
    def restart(self, summary):
        self.messages = [user(self.task), {"role": "assistant", "content": summary}, user("Go on.")]


class SummaryBetweenTags(Plain):
    def ask_for_summary(self):
        return self.ask([*self.messages, user("Résume ton travail entre <summary></summary>.")])

    def restart(self, summary):
        super().restart(re.search("<summary>(.*)</summary>", summary, re.DOTALL)[1])


class SummarisesATranscript(Plain):
    def ask_for_summary(self):
        return self.ask([user(str(self.messages))], tools=None, system="Shorten this.")


class KeepsItsLastTurn(Plain):
    def ask_for_summary(self):
        return self.ask([*self.messages[:-2], user("Recap.")])

    def restart(self, summary):
        reply, results = self.messages[-2:]
        kept = [block for block in reply["content"] if block.type != "thinking"]
        self.messages = [user(f"{self.task}\n{summary}"), reply | {"content": kept}, results]


class CompactsBeforeItRunsACall(Plain):
    """The model can make that call again, because nothing was done."""

    def ask(self, messages, **extra):
        reply = super().ask(messages, **extra)
        if messages is self.messages and size(reply.usage) > self.budget:
            self.compact()
            return super().ask(self.messages, **extra)
        return reply

    def is_full(self, reply):
        return False


class SendsAnErrorForAResultPastItsBudget(Plain):
    def remember(self, reply, results):
        no_room = {"content": "No room. Call again after your summary.", "is_error": True}
        is_full = self.is_full(reply)
        super().remember(reply, [one | no_room for one in results] if is_full else results)


class CutsAfterTheApiRefuses(Plain):
    def fit(self, text):
        return text

    def send(self, request):
        try:
            return super().send(request)
        except anthropic.BadRequestError:
            for result in request["messages"][-1]["content"]:
                result["content"] = result["content"][:5_000]
            return super().send(request)


class WarnsTheModelNearItsBudget(Plain):
    def remember(self, reply, results):
        warning = {"type": "text", "text": "Half of your context is used. Be brief."}
        is_near = size(reply.usage) > self.budget / 2
        super().remember(reply, [*results, warning] if is_near else results)


STYLES = [Plain, *Plain.__subclasses__()]
