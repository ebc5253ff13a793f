"""The support bot's check runs the bot, and takes no saving that breaks its job."""

import pytest

import lesson_kit as kit
from lesson_kit.course import bank
from lesson_kit.course.bank import help_desk
from lesson_kit.course.bank.caching import SOLUTION, STARTER

CHANGES, UNMARKED, EXPIRES = (
    "a changing prefix",
    "no breakpoint after the shared part",
    "a cache that expires",
)
PERSONAL = '        {"type": "text", "text": f"It is {now}. You are talking to {customer}."},\n'
KEYWORD = '            cache_control={"type": "ephemeral"},\n'
MARK = ', "cache_control": {"type": "ephemeral", "ttl": "1h"}'
RETURN = "    return answers"
ASKS_AGAIN = """
def create(client, **request):
    short = client.messages.create(**request | {"max_tokens": 100})
    return short if short.stop_reason == "end_turn" else client.messages.create(**request)
"""


def verdict(source, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in source, old
        source = source.replace(old, new)
    exec(source, names := {})
    return bank.find("cache-the-support-bot").question().key.mark(names["support_bot"])


SOUND = {
    "the solution": [],
    "no moving breakpoint": [KEYWORD, ""],
    "both for an hour": ['={"type": "ephemeral"}', '={"type": "ephemeral", "ttl": "1h"}'],
    "the name in the message": [
        *(PERSONAL, ""),
        *('"content": question', '"content": f"[{customer}, {now}] {question}"'),
    ],
    "the policy in the first message": [
        *("            system=system,\n", ""),
        *("answers = [], []", 'answers = [{"role": "user", "content": system}], []'),
    ],
    "the policy in two blocks": [
        '{"type": "text", "text": policy,',
        '{"type": "text", "text": policy[:99]}, {"type": "text", "text": policy[99:],',
    ],
    "the policy indented": ['"text": policy,', '"text": policy.replace("\\n", "\\n    "),'],
    "the policy in JSON": ['"text": policy,', '"text": __import__("json").dumps([policy]),'],
    "only the words of a reply": [
        '"content": response.content',
        '"content": response.content[-1].text',
    ],
    "less room, but enough": ["16_000", "2_048"],
    "asks again with more room": [
        *("client.messages.create(", "create(client,"),
        *(RETURN, RETURN + ASKS_AGAIN),
    ],
    "the beta client, and a tuple": [
        *("client.messages", "client.beta.messages"),
        *(RETURN, "    return tuple(answers)"),
    ],
}


@pytest.mark.parametrize("changes", SOUND.values(), ids=SOUND)
def test_a_sound_repair_meets_the_target(changes):
    marked = verdict(SOLUTION, *changes)
    assert marked.result == "right", marked


@pytest.mark.parametrize(
    ("source", "changes", "wastes"),
    [
        (STARTER, [], [CHANGES, UNMARKED, EXPIRES]),
        (STARTER, ['"ephemeral"', '"ephemeral", "ttl": "1h"'], [CHANGES, UNMARKED]),
        (STARTER, ['f"It is', 'policy + f"It is', "{policy}", ""], [UNMARKED, EXPIRES]),
        (SOLUTION, [MARK, ""], [UNMARKED, EXPIRES]),
        (SOLUTION, [PERSONAL, "", '"text": policy', '"text": policy + now + customer'], [UNMARKED]),
        (SOLUTION, [', "ttl": "1h"', ""], [EXPIRES]),
        (SOLUTION, [', "ttl": "1h"}', '}, "ttl": "1h"'], [EXPIRES]),
    ],
)
def test_a_repair_that_is_half_done_is_told_what_is_left(source, changes, wastes):
    marked = verdict(source, *changes)
    assert marked.result == "wrong" and "The target is $0.25" in marked.feedback
    assert [marked.misconception, *marked.others] == wastes


SHARED = "\nmessages = []\n"
BROKEN = {
    "no policy": (['"text": policy', '"text": "Be kind."'], "the whole policy"),
    "half the policy": (['"text": policy', '"text": policy[:9000]'], "the whole policy"),
    "no name": (["{customer}", "a customer"], "the name"),
    "no time": (["{now}", "today"], "the time"),
    "no history": (["messages=messages", "messages=messages[-1:]"], "the first question"),
    "one question": (["in questions", "in questions[:1]"], "your bot returned"),
    "skips a customer": (["in questions", 'in questions * (now != "11:30")'], "returned `[]`"),
    "canned answers": ([RETURN, '    return ["Yes."] * 2'], "The model's answers are"),
    "another model": (["opus-5-5", "haiku-5-5"], "Keep the model"),
    "one conversation for all": (
        [
            *("messages, answers = [], []", "answers = []"),
            *(PERSONAL, ""),
            *('"content": question', '"content": f"{customer}, {now}: {question}"'),
            *(RETURN, RETURN + SHARED),
        ],
        "another customer's name",
    ),
}


@pytest.mark.parametrize(("changes", "said"), BROKEN.values(), ids=BROKEN)
def test_a_bot_that_does_not_do_its_job_fails_however_cheap(changes, said):
    marked = verdict(SOLUTION, *changes)
    assert (marked.result, marked.misconception) == ("wrong", "job not done")
    assert said in marked.feedback


@pytest.mark.parametrize("room", [40, 1024])
@pytest.mark.parametrize("at_a_cut", [[], ['!= "end_turn"', "is None"]], ids=["raises", "goes on"])
def test_a_bot_with_room_only_for_short_answers_fails(room, at_a_cut):
    marked = verdict(SOLUTION, "16_000", str(room), *at_a_cut)
    assert (marked.result, marked.misconception) == ("wrong", "a low max_tokens saves money")
    assert f"`max_tokens={room}`" in marked.feedback and "about 1,500 tokens" in marked.feedback
    assert kit.tokens_in(help_desk._LONG_THOUGHT) == pytest.approx(1_500, rel=0.03)


def test_a_crash_is_shown():
    marked = verdict(SOLUTION, "in questions", "in qestions")
    assert marked.result == "wrong" and "NameError" in marked.warning
