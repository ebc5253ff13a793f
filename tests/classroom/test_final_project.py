import subprocess
from pathlib import Path

import pytest

from lesson_kit.course import bank
from lesson_kit.course.bank.final_project import LEAN_AGENT, WASTES, agent_in, source_with

PROJECT = bank.find("final-project")
NAMES = [
    *("history not cached", "history not cached", "a changing prefix"),
    *["large results"] * 3,
    *("unused tools", "a large system prompt", "a large first message"),
]


def mark(source, student=""):
    return PROJECT.question(student).key.mark(agent_in(source))


@pytest.mark.parametrize(
    ("waste", "name"), list(zip([one for group in WASTES for one in group], NAMES, strict=True))
)
def test_each_waste_alone_misses_the_target_and_is_named(waste, name):
    verdict = mark(source_with([waste]))
    assert (verdict.result, verdict.misconception) == ("wrong", name)
    assert verdict.feedback.startswith("The test is fixed")
    assert verdict.feedback.count("\n- ") == 1


@pytest.mark.parametrize("student", ["", "ada", "20270001"])
def test_a_students_agent_works_and_has_three_wastes(student):
    assert mark(PROJECT.question(student).starter, student).feedback.count("\n- ") == 3


def test_the_wastes_vary_with_the_student():
    assert len({PROJECT.question(str(id)).starter for id in range(200)}) == 27


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"found += [line for line": 'found += [f"{file}: {line}" for line'},
        {'"content": output': '"content": output[:3000]'},
        {"Search first, and read only the lines you need.": "Always search before you read."},
    ],
)
def test_other_lean_agents_pass(change):
    assert all(piece in LEAN_AGENT for piece in change)
    verdict = mark(source_with([change]), "ada")
    assert verdict.result == "right" and verdict.feedback.startswith("Your agent sent")


def test_too_many_tokens_are_never_blamed_on_the_cache_alone():
    capped = {'"content": output': '"content": kit.mini.cut_long_output(output, 3000)'}
    source = source_with([WASTES[0][0], WASTES[1][0], capped])
    feedback = mark(f"import lesson_kit as kit\n{source}").feedback
    assert "fewer steps" in feedback and "not cached" in feedback


REMEMBERED = 'return "\\n".join(lines[start_line - 1 : end_line])'


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"range(60)": "range(3)"}, "returned nothing"),
        ({'"content": output': '"content": output[:20]'}, "could not see"),
        ({"claude-opus-5-5": "claude-haiku-5-5"}, "Keep the model"),
        ({"**call.input": "call.input"}, "crashed"),
        (
            {'return "".join(block': 'print("".join(block', '== "text")': '== "text")); return'},
            "`return`",
        ),
        (
            {"(client):": "(_):\n    import lesson_kit\n    client = lesson_kit.connect()"},
            "`client`",
        ),
        (
            {
                REMEMBERED: """return 'NATIONAL = "NR7 2GH"' if "test_q" in path else """
                + REMEMBERED[7:]
            },
            "must do the job",
        ),
    ],
)
def test_an_agent_that_does_not_do_the_job_fails(change, said):
    verdict = mark(source_with([change]))
    assert verdict.result == "wrong"
    assert said in verdict.feedback + verdict.warning


def test_a_hard_coded_repair_fails():
    def agent(client):
        hello = [{"role": "user", "content": "Hello"}]
        client.messages.create(model="claude-opus-5-5", max_tokens=100, messages=hello)
        file = Path("parcelpost/weights.py")
        file.write_bytes(file.read_bytes().replace(b"// step + 1)", b"+ step - 1) // step"))
        return subprocess.getoutput("python run_tests.py") + Path("tests/test_quotes.py").read_text(
            "utf-8"
        )

    assert "must do the job" in PROJECT.question().key.mark(agent).feedback
