import subprocess
from pathlib import Path

import pytest
from classroom import cheapest_agent

from lesson_kit.course import bank
from lesson_kit.course.bank.final_project import BEST_COST, LEAN_AGENT, WASTES, source_with
from lesson_kit.offline import Reply, SimulatedAPI, ToolCall, simulated_client

PROJECT = bank.find("final-project")
NAMES = [
    *("history not cached", "history not cached", "a changing prefix"),
    *["large results"] * 3,
    *("unused tools", "a large system prompt", "a large first message"),
]


def names_in(source):
    names = {}
    exec(source, names)
    return names


def mark(source, student=""):
    return PROJECT.question(student).key.mark(names_in(source)["agent"])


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
    verdict = mark(PROJECT.question(student).starter, student)
    assert verdict.feedback.count("\n- ") == len({verdict.misconception, *verdict.others}) == 3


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
        ({"range(60)": "range(3)"}, "not done after"),
        ({'"content": output': '"content": output[:20]'}, "could not see"),
        ({"claude-opus-5-5": "claude-haiku-5-5"}, "Keep the model"),
        ({"result_of(call, functions) for": "result_of(call) for"}, "crashed"),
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


@pytest.mark.parametrize("student", ["", "ada"])
def test_we_reach_the_contests_best_cost_and_do_the_job(student):
    verdict = PROJECT.question(student).key.mark(cheapest_agent.agent)
    assert verdict.result == "right"
    assert f"cost ${BEST_COST} " in verdict.feedback and "matched it" in verdict.feedback


def test_the_contest_has_room_between_the_target_and_our_best():
    smaller_history = {"reply.content}": "calls}"}
    fewer_requests = {"(read_file, search,": "(search,"}
    changes = [[], [smaller_history], [fewer_requests], [smaller_history, fewer_requests]]
    verdicts = [mark(source_with(change)) for change in changes]
    assert {verdict.result for verdict in verdicts} == {"right"}
    to_save = [float(one.feedback.split("still $")[1].split()[0]) for one in verdicts]
    assert to_save == sorted(set(to_save), reverse=True) and to_save[0] > BEST_COST


def test_a_cheaper_agent_that_does_not_do_the_job_is_not_in_the_contest():
    source = Path(cheapest_agent.__file__).read_text(encoding="utf-8")
    verdict = mark(source.replace("found[:2]", "found[:0]"))
    assert (verdict.result, verdict.misconception) == ("wrong", "job not done")


@pytest.fixture(params=[LEAN_AGENT, PROJECT.question().starter], ids=["solution", "starter"])
def program(request):
    return names_in(request.param)


def client_that(script):
    return simulated_client(SimulatedAPI(script))


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply("I cannot help with that.", stop_reason="refusal"), "refusal"),
        (Reply("word " * 20_000), "max_tokens"),
        (Reply(calls=[ToolCall("search", {"pattern": "x"})]), "after 60 turns"),
    ],
)
def test_the_agent_returns_only_a_whole_answer(program, reply, said):
    with pytest.raises(RuntimeError, match=said):
        program["agent"](client_that(lambda request: reply))


def test_the_agent_leaves_room_for_thinking(program):
    reply = Reply("Done.", thinking="hmm " * 3_000)
    assert program["agent"](client_that(lambda request: reply)) == "Done."


def test_the_model_is_told_of_a_wrong_path_and_of_an_edit_that_matched_nothing(program):
    Path("a.txt").write_bytes(b"one\r\ntwo")
    calls = [
        ToolCall("search", {"pattern": "x", "path": "missing"}),
        ToolCall("edit_file", {"path": "a.txt", "old": "three", "new": "3"}),
        ToolCall("edit_file", {"path": "a.txt", "old": "two", "new": "2"}),
    ]

    def script(request):
        if len(request["messages"]) == 1:
            return Reply(calls=calls)
        return Reply(str([one.get("is_error") for one in request["messages"][-1]["content"]]))

    assert program["agent"](client_that(script)) == "[True, True, None]"
    assert Path("a.txt").read_bytes() == b"one\r\n2"


def test_the_tools_survive_odd_files():
    tools = names_in(LEAN_AGENT)
    Path("folder.d").mkdir()
    Path("picture.png").write_bytes(b"\x89needle\0\xff")
    Path("Makefile").write_bytes(b"caf\xe9\x0c\nneedle")
    assert tools["search"]("needle") == tools["read_file"]("Makefile", 2, 2) == "needle"
