"""Which thread each request belongs to, and what it added."""

import hashlib
import json
from decimal import Decimal

import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorder.wire import MODEL, client_of, message, replying, sse, start, streamed, text_events

import lesson_kit as kit
from lesson_kit import offline
from lesson_kit.core.attribution import target_of
from lesson_kit.counting.text import count_text

SYSTEM = "You are a careful assistant who reads files. " * 40
TOOLS = [{"name": "read", "input_schema": {"type": "object"}}]
PROSE = "The committee met again and agreed that nothing had changed. " * 300
DIGITS = "".join(f"{number * 7919 % 100_003},{number % 97}\n" for number in range(2000))
SUMMARY = "We read two files.\nThe fault is in the second."


def script(request):
    words = request["messages"][-1]["content"]
    if isinstance(words, str) and words.startswith("read "):
        calls = [offline.ToolCall("read", {"path": path}) for path in words.split()[1:]]
        return offline.Reply(calls=calls)
    return offline.Reply(SUMMARY if words == "Summarise." else "Yes.")


def watched(**options):
    return kit.watch(offline.simulated_client(offline.SimulatedAPI(script)), **options)


class Chat:
    def __init__(self, client, model=MODEL):
        self.client, self.messages = client, []
        self.settings = {"model": model, "max_tokens": 1000, "system": SYSTEM, "tools": TOOLS}

    def say(self, content):
        self.messages.append({"role": "user", "content": content})
        self.reply = self.client.messages.create(**self.settings, messages=self.messages)
        self.messages.append({"role": "assistant", "content": self.reply.content})
        return self

    def results(self, *contents):
        ids = [block.id for block in self.reply.content if block.type == "tool_use"]
        pairs = zip(ids, contents, strict=True)
        return self.say([{"type": "tool_result", "tool_use_id": i, "content": c} for i, c in pairs])

    def drop_thinking(self):
        for turn in self.messages[1::2]:
            turn["content"] = [block for block in turn["content"] if block.type != "thinking"]


def tokens(turn, label):
    return sum(part.tokens for part in turn.added if part.label == label)


def threads(session):
    """Each turn's thread, once it is clear that all the parts add up."""
    for name, turns in session.threads.items():
        assert kit.breakdown(session, thread=name).sum(axis=1).tolist() == [t.size for t in turns]
    return [turn.thread for turn in session.turns]


@pytest.mark.parametrize("task", ["Hello", PROSE, DIGITS * 10], ids=["short", "prose", "digits"])
def test_the_first_request_is_split_into_prefix_and_user(task):
    client, session = watched()
    Chat(client).say(task)
    assert tokens(session.turns[0], "user") == pytest.approx(count_text(task), abs=8)


def test_an_output_format_is_part_of_the_prefix():
    client, session = watched()
    schema = {"type": "object", "properties": {}, "additionalProperties": False}
    chat = Chat(client)
    del chat.settings["system"], chat.settings["tools"]
    chat.settings["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    chat.say("Hello")
    assert [part.kind for part in session.turns[0].added] == ["prefix", "user"]


def test_results_that_arrive_together_are_shared_by_their_counts():
    client, session = watched()
    Chat(client).say("read a.txt b.csv").results(PROSE, DIGITS)
    turn = session.turns[1]
    assert tokens(turn, "read a.txt") == pytest.approx(count_text(PROSE), rel=0.03)
    assert tokens(turn, "read b.csv") == pytest.approx(count_text(DIGITS), rel=0.03)
    assert [part.characters for part in turn.added if part.tool] == [len(PROSE), len(DIGITS)]
    assert threads(session) == ["main"] * 2


@hypothesis.settings(max_examples=20)
@given(st.lists(st.integers(0, 2), min_size=1, max_size=8))
def test_interleaved_conversations_are_separate_threads(order):
    client, session = watched()
    chats = [Chat(client) for _ in range(3)]
    for number in order:
        chats[number].say(f"This is conversation {number}.")
    names = dict(zip(dict.fromkeys(order), ["main", "thread 2", "thread 3"], strict=False))
    assert threads(session) == [names[number] for number in order]


def test_conversations_with_the_same_opening_are_told_apart_by_their_replies():
    client, session = watched()
    first, second = Chat(client).say("read a"), Chat(client).say("read a")
    first.results(PROSE)
    second.results("short")
    assert threads(session) == ["main", "thread 2", "main", "thread 2"]


def test_worked_examples_are_not_taken_for_a_history():
    client, session = watched()
    for question in ("Is ice cold?", "Is fire hot?"):
        chat = Chat(client)
        chat.messages = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "Yes."}]
        chat.say(question)
    assert threads(session) == ["main", "thread 2"]


def test_a_moved_cache_marker_is_no_edit():
    client, session = watched()
    marked = {"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}
    chat = Chat(client).say([marked])
    chat.messages[0]["content"] = "Hello"
    chat.say([marked])
    assert threads(session) == ["main"] * 2
    assert [part.kind for part in session.turns[1].added] == ["thinking", "model", "user"]


@pytest.mark.parametrize(
    ("kept", "words"),
    [
        ([], f"Finish the job. So far: {SUMMARY}"),
        ([("user", "read a")], SUMMARY),
        ([], json.dumps({"summary": SUMMARY})),
        ([], SUMMARY.replace("\n", "\n    ")),
        ([("user", "read a"), ("assistant", SUMMARY)], "Carry on."),
    ],
)
def test_a_summary_in_place_of_the_history_restarts_the_thread(kept, words):
    client, session = watched()
    Chat(client).say("read a").results(PROSE).say("Summarise.")
    chat = Chat(client)
    chat.messages = [{"role": role, "content": content} for role, content in kept]
    chat.say(words).say("Go on.")
    assert threads(session) == ["main"] * 5
    assert [turn.restart for turn in session.turns] == [None, None, None, "summary", None]
    restart = session.turns[3]
    assert tokens(restart, "prefix") == tokens(session.turns[0], "prefix")
    assert tokens(restart, "summary") == pytest.approx(count_text(SUMMARY), abs=6)


def test_a_reply_handed_to_another_agent_is_no_restart():
    client, session = watched()
    Chat(client).say(PROSE).say("Summarise.")
    critic = Chat(client)
    critic.settings["system"] = "You are a critic."
    critic.say(f"Review this: {SUMMARY}")
    assert threads(session) == ["main", "main", "thread 2"]


@pytest.mark.parametrize(("kept", "restart"), [(100, "drop"), (len(PROSE) - 3000, None)])
def test_trimming_an_old_result_is_not_taken_off_the_new_one(kept, restart):
    client, session = watched()
    chat = Chat(client).say("read a").results(PROSE).say("read b")
    chat.messages[2]["content"][0]["content"] = PROSE[:kept]
    chat.drop_thinking()
    chat.results(DIGITS[:3000])
    assert threads(session) == ["main"] * 4
    assert session.turns[3].restart == restart
    assert tokens(session.turns[3], "read b") == pytest.approx(count_text(DIGITS[:3000]), rel=0.08)


def test_a_longer_system_prompt_is_added_to_the_prefix():
    client, session = watched()
    chat = Chat(client, "claude-sonnet-4-6").say("read a")
    chat.settings["system"] += PROSE
    chat.results("A short file.")
    assert threads(session) == ["main"] * 2
    added = count_text(PROSE, "claude-sonnet-4-6")
    assert tokens(session.turns[1], "prefix") == pytest.approx(added, rel=0.01)


def test_thinking_that_is_not_sent_back_is_not_in_the_context():
    client, session = watched()
    chat = Chat(client).say("Hello")
    chat.drop_thinking()
    chat.say("Again")
    assert threads(session) == ["main"] * 2
    assert [part.kind for part in session.turns[1].added] == ["model", "user"]


def test_a_request_sent_again_after_a_break_stays_in_its_thread():
    bodies = iter([sse([start()]), sse(text_events())])
    client, session = kit.watch(client_of(lambda request: streamed([next(bodies)])))
    for _ in range(2):
        hello = [{"role": "user", "content": "Hello"}]
        list(client.messages.create(model=MODEL, max_tokens=9, messages=hello, stream=True))
    assert threads(session) == ["main"] * 2
    assert session.turns[1].added == ()


def test_compaction_on_the_server_restarts_the_thread():
    compacted = [{"type": "compaction", "content": SUMMARY}, {"type": "text", "text": "Hi"}]
    replies = message(9000), message(620, content=compacted), message(640)
    client, session = kit.watch(replying(*replies))
    chat = Chat(client.beta).say(PROSE).say("More")
    chat.say("More")
    assert threads(session) == ["main"] * 3
    assert [turn.restart for turn in session.turns] == [None, "compaction", None]


def test_a_picture_and_an_unknown_model_are_recorded_without_counting_the_data(capsys):
    picture = {"type": "image", "source": {"type": "base64", "data": "A" * 500_000}}
    call = [{"type": "tool_use", "id": "t", "name": "look", "input": {}}]
    replies = message(2500, content=call, model="other"), message(4000, model="other")
    client, session = kit.watch(replying(*replies))
    Chat(client).say([picture]).results([picture, {"type": "text", "text": "ok"}])
    assert threads(session) == ["main"] * 2
    assert (tokens(session.turns[1], "look"), session.turns[1].added[-1].characters) == (1490, 2)
    assert capsys.readouterr().err == ""


def test_text_is_kept_only_on_request():
    kept = {}
    for text in (False, True):
        client, session = watched(text=text)
        Chat(client).say("A secret").say("Another")
        kept[text] = [part.text for turn in session.turns for part in turn.added if part.text]
    assert kept == {False: [], True: ["A secret", "Yes.", "Another"]}


def test_a_target_is_a_path_inside_the_project(tmp_path):
    for given_path in ("src/a b.py", "./src/x/../a b.py", "src\\a b.py", f"{tmp_path}/src/a b.py"):
        assert target_of({"file_path": given_path}, tmp_path) == "src/a b.py"
    outside = ["../x", "/etc/passwd", "~/x", "Z:\\Users\\me", "https://example.org/a", "."]
    for other in [*outside, "*.py", "cat a | b", "two\nlines", "x" * 300, 3]:
        assert target_of({"path": other}, tmp_path) == ""
    assert target_of({"command": "ls", "pattern": "secret"}, tmp_path) == ""


CACHING = {"cache_control": {"type": "ephemeral"}}


def sliding_window(client, **settings):
    messages = []
    for number in range(8):
        messages.append({"role": "user", "content": f"{number} {PROSE}"})
        client.messages.create(model=MODEL, max_tokens=99, messages=messages[-5:], **settings)
        messages.append({"role": "assistant", "content": "Yes."})


def clock_in_the_system_prompt(client, **settings):
    chat = Chat(client)
    for number in range(6):
        chat.settings |= {"system": f"It is {number} o'clock. {SYSTEM}", **settings}
        chat.say(PROSE).drop_thinking()


def side_questions(client, **settings):
    chat = Chat(client)
    chat.settings |= settings
    for number in range(6):
        chat.say(f"{number} {PROSE}").say(f"Are we done? {DIGITS[:2000]}")
        del chat.messages[-2:]


def one_shots(client, **settings):
    system = [{"type": "text", "text": PROSE, **settings}]
    for number in range(8):
        question = [{"role": "user", "content": f"Is {number} even?"}]
        client.messages.create(model=MODEL, max_tokens=99, system=system, messages=question)


@pytest.mark.parametrize(
    "loop", [sliding_window, clock_in_the_system_prompt, one_shots, side_questions]
)
def test_a_cache_is_projected_as_it_would_really_do(loop):
    (plain, uncached), (caching, cached) = watched(), watched()
    loop(plain)
    loop(caching, **CACHING)
    assert kit.what_if(uncached, cache="5m").cost == pytest.approx(cached.cost, rel=Decimal("0.02"))


def test_going_back_to_an_earlier_reply_restarts_the_thread():
    client, session = watched()
    side_questions(client, **CACHING)
    assert threads(session) == ["main"] * 12
    assert [turn.restart for turn in session.turns[:5]] == [None, None, "drop", None, "drop"]
    assert [(turn.builds_on, turn.changed) for turn in session.turns[1:3]] == [(1, None), (2, None)]
    assert "unexplained" not in kit.breakdown(session)
    assert kit.cache_misses(session).empty


def test_a_long_detour_is_saved_with_the_turn_that_it_left_from(tmp_path):
    client, session = watched()
    chat = Chat(client).say(PROSE).say("One").say("Two").say("Three")
    del chat.messages[2:]
    chat.say("Back to work")
    assert kit.load(session.save(tmp_path / "run.jsonl")).turns[-1].builds_on == 4


def test_a_sliding_window_holds_only_what_is_in_it():
    client, session = watched()
    sliding_window(client)
    assert threads(session) == ["main"] * 8
    assert kit.breakdown(session).loc[8, "user"] == pytest.approx(3 * count_text(PROSE), rel=0.03)


def test_watching_a_watched_client_again_records_once(tmp_path, capsys):
    client, _ = watched(path=tmp_path / "run.jsonl", print_lines=True)
    client, _ = kit.watch(client, path=tmp_path / "run.jsonl", print_lines=True)
    Chat(client).say("Hello")
    assert len(kit.load(tmp_path / "run.jsonl").turns) == 1
    assert capsys.readouterr().out.count("turn 1") == 1


def test_a_request_for_a_title_is_not_taken_for_the_agent():
    client, session = watched()
    Chat(client).say("Write a title.")
    Chat(client).say(PROSE).say("Go on.")
    assert session.sizes == [turn.size for turn in session.turns[1:]]


def test_the_prefix_is_taken_apart_once_and_uncalled_tools_are_known():
    client, session = watched()
    chat = Chat(client)
    chat.settings["tools"] = [*TOOLS, {**TOOLS[0], "name": "idle", "description": PROSE}]
    chat.say("read a").results("short")
    first, second = session.turns
    assert [part.name or part.kind for part in first.prefix] == [
        "system",
        "read",
        "idle",
        "framing",
    ]
    assert sum(part.tokens for part in first.prefix) == tokens(first, "prefix")
    assert (first.called, second.called, second.prefix, second.changed) == (("read",), (), (), None)
    assert session.unused_tools == {"idle": pytest.approx(count_text(PROSE), abs=80)}


@pytest.mark.parametrize(
    ("changed", "settings"),
    [
        ("model", {"model": "claude-sonnet-5-5", "system": "Another."}),
        ("tools", {"tools": [{**TOOLS[0], "description": "Reads."}], "system": "Another."}),
        ("system", {"system": f"It is noon. {SYSTEM}"}),
        ("settings", {"tool_choice": {"type": "none"}}),
        ("history", {}),
    ],
)
def test_the_first_thing_that_changed_is_named(changed, settings):
    client, session = watched()
    chat = Chat(client).say("read a").results(PROSE).say("read b")
    chat.drop_thinking()
    chat.settings |= settings
    chat.messages[0]["content"] = "It is noon; read a"
    chat.results(DIGITS)
    assert threads(session) == ["main"] * 4
    assert [turn.changed for turn in session.turns] == [None, None, None, changed]
    assert tokens(session.turns[3], "read b") == pytest.approx(count_text(DIGITS), rel=0.03)


def test_a_counter_that_is_a_little_out_does_not_swamp_a_short_task():
    size = kit.count_request(system=PROSE, messages=[{"role": "user", "content": "Hello"}])
    for reported in (size - 200, size + 200):
        client, session = kit.watch(replying(message(reported)))
        chat = Chat(client)
        chat.settings = {"model": MODEL, "max_tokens": 9, "system": PROSE}
        chat.say("Hello")
        assert tokens(session.turns[0], "prefix") == pytest.approx(reported, abs=15)


def test_a_pause_on_the_simulated_clock_is_recorded():
    api = offline.SimulatedAPI(script, clock=iter([50, 110, 710]).__next__)
    client, session = kit.watch(offline.simulated_client(api))
    chat = Chat(client)
    chat.settings |= CACHING
    chat.say(PROSE).say("Soon").say("Ten minutes later")
    assert [turn.seconds for turn in session.turns] == [0, 60, 660]
    assert kit.cache_misses(session)["cause"].tolist() == ["expired"]


def saved_ids(*systems):
    client, session = watched()
    for system in systems:
        chat = Chat(client)
        chat.settings |= {"system": system, "tools": []}
        chat.say("Hello")
    return [turn.opening[0].text_id for turn in session.turns]


def test_a_digest_is_the_same_in_every_process():
    text = json.dumps([{"text": PROSE, "type": "text"}], separators=(",", ":"))
    assert saved_ids(PROSE) == [hashlib.blake2b(text.encode(), digest_size=8).hexdigest()]


def test_text_that_could_be_guessed_gets_a_number_and_no_digest():
    assert saved_ids("You help Noor.", "Be brief, and kind.", "You help Noor.") == [0, 2, 0]
    template, *named = saved_ids(PROSE, f"{PROSE} You help Noor.", f"{PROSE} You help Omar.")
    assert (type(template), named) == (str, [2, 3])


def test_a_summary_that_is_longer_than_what_it_replaces_still_restarts_the_thread():
    client, session = kit.watch(kit.connect(script=lambda request: offline.Reply(SYSTEM)))
    chat = Chat(client)
    chat.messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "Done."}]
    chat.say("Summarise.")
    Chat(client).say(f"Go. So far: {SYSTEM}")
    assert [turn.restart for turn in session.turns] == [None, "summary"]


def test_a_passage_ends_where_a_breakpoint_on_it_would():
    client, session = watched()
    chat = Chat(client)
    chat.settings["tools"] = [{**TOOLS[0], "description": PROSE, **CACHING}]
    chat.say("Hello")
    (turn,) = session.turns
    assert turn.opening[0].tokens == pytest.approx(turn.usage.cache_creation_input_tokens, abs=10)
    assert sum(passage.tokens for passage in turn.opening) == turn.size
