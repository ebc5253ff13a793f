"""Each code exercise, with several right solutions and several that are nearly right."""

import json
from pathlib import Path
from unittest.mock import Mock

import pytest
from course.learner import code_cells, exercise_in, run, with_answer
from refresh_notebooks import notebooks_named

import lesson_kit as kit
from lesson_kit.course import bank
from lesson_kit.course.bank import budget, results

RELEASE = Path(__file__).parents[1] / "released" / "0f68e59"

SIZE = "(u.input_tokens + (u.cache_read_input_tokens or 0) + (u.cache_creation_input_tokens or 0))"
HELPERS = """
import json, re, textwrap
import numpy as np
from pathlib import Path
def lines(path): return Path(path).read_text(encoding="utf-8").splitlines()
def files(path):
    return [Path(path)] if Path(path).is_file() else [f for f in Path(path).rglob("*") if f.is_file()]
def hits(pattern, path, start=1, match=re.search, files=files):
    return [(f, n, line) for f in files(path) for n, line in enumerate(lines(f), start) if match(pattern, line)]
def grep(found): return "\\n".join(f"{f}:{n}:{line}" for f, n, line in found)
def user(content): return {"role": "user", "content": content}
def text(response): return "".join(b.text for b in response.content if b.type == "text")
def summary(ask, m): return text(ask([*m, user("Summarise.")]))
def summed_in_place(u):
    u.input_tokens += (u.cache_read_input_tokens or 0) + (u.cache_creation_input_tokens or 0)
    return u.input_tokens
def measured(ask, task, m):
    response = ask([*m, user("Summarise.")])
    return [user(f"{task} {text(response)} ({kit.request_size(response.usage)} tokens before)")]
def text_blocks(ask, m): return [b for b in ask([*m, user("Summarise.")]).content if b.type == "text"]
def whole_lines(t, n):
    if len(t) <= n: return t
    def fitting(lines):
        kept, size = [], 0
        while lines and size < n // 2 - 5:
            kept.append(lines.pop(0))
            size += len(kept[-1])
        return kept
    lines = t.splitlines(keepends=True)
    return "".join([*fitting(lines[:]), "[cut]", *fitting(lines[::-1])[::-1]])
def in_place(ask, task, m):
    m[-1]["content"].append({"type": "text", "text": "Summarise."})
    return [user([{"type": "text", "text": task}, {"type": "text", "text": text(ask(m))}])]
"""  # noqa: E501
RANGE = "lambda path, start_line=1, end_line=None: "
SEARCH = "lambda pattern, path='.': "

RIGHT = {
    "write-request-size": [
        "kit.request_size",
        "lambda u: sum(n or 0 for k, n in u.model_dump().items() if k.endswith('input_tokens'))",
        f"lambda u: {SIZE}",
        "summed_in_place",
    ],
    "write-result-sizes": [
        "lambda s, r: [b - a - reply for a, b, reply in zip(s, s[1:], r)]",
        "lambda s, r: [s[n] - (s[n - 1] + r[n - 1]) for n in range(1, len(s))]",
        "lambda s, r: np.diff(s) - r[:-1]",
        "lambda s, r: tuple(b - a - reply for a, b, reply in zip(s, s[1:], r))",
    ],
    "write-a-cap": [
        "kit.mini.cut_long_output",
        "lambda t, n: t if len(t) <= n else f'{t[: n // 2]}…{t[-n // 2 :]}'",
        "lambda t, n: t[: n // 2] + ' [the middle is cut] ' + t[-n // 2 :] if len(t) > n else t",
        "lambda t, n: t if len(t) <= n else t[: n // 2] + 'A long note. ' * 20 + t[-n // 2 :]",
        "lambda t, n: t if len(t) <= n else f'\\n{t[: n // 2]}\\n[cut]\\n{t[-n // 2 :]}\\n'",
    ],
    "write-a-range": [
        RANGE + "'\\n'.join(lines(path)[start_line - 1 : end_line])",
        RANGE + "path + '\\n' + '\\n'.join(lines(path)[start_line - 1 : end_line])",
        RANGE + "'\\n'.join([f'{n}: {x}' for n, x in enumerate(lines(path), 1)]"
        "[start_line - 1 : end_line]) or 'No such lines.'",
    ],
    "write-a-search": [
        SEARCH + "grep(hits(pattern, path))",
        SEARCH + "grep(hits(pattern, Path(path).resolve())) or 'Nothing found'",
        SEARCH + "'\\n'.join(f'{f}, line {n}: {x}' for f, n, x in hits(pattern, path))",
    ],
    "write-budget-check": [
        "lambda u, b: kit.request_size(u) > b",
        f"lambda u, b: not {SIZE} <= b",
    ],
    "write-compaction": [
        "lambda ask, task, m: [user(task + summary(ask, m))]",
        "lambda ask, task, m: [m[0], user(summary(ask, m))]",
        "lambda ask, task, m: [user(task), {'role': 'assistant', 'content': summary(ask, m)}, "
        "user('Go on.')]",
        "lambda ask, task, m: [user(json.dumps({'task': task, 'summary': summary(ask, m)}))]",
        "lambda ask, task, m: [user(task + '\\n' + textwrap.indent(summary(ask, m), '    '))]",
        "in_place",
        "measured",
        "lambda ask, task, m: [user([{'type': 'text', 'text': task}, *text_blocks(ask, m)])]",
    ],
    "under-the-budget": [
        "lambda r, o, b: max(c for c in range(0, b, 50) if o + sum(min(c, x) for x in r) <= b)",
        "lambda r, o, b: (b - o - sum(sorted(r)[:-2])) / 2",
    ],
}

# Each with words that its feedback, or its misconception, must have.
NEARLY = {
    "write-request-size": [
        (
            "lambda u: sum(n or 0 for k, n in u.to_dict().items() if k != 'output_tokens')",
            "crashed",
        ),
        ("lambda u: u.input_tokens", bank.INPUT_ALONE),
        ("lambda u: sum(u[k] or 0 for k in ('input_tokens',))", "not subscriptable"),
        (f"lambda u: {SIZE.replace(' or 0', '')}", "always numbers"),
        (f"lambda u: {SIZE.replace(' or 0', '', 1)}", "always numbers"),
        (f"lambda u: {SIZE} + u.output_tokens", bank.OUTPUT_IN_SIZE),
        (f"lambda u: str({SIZE})", "gave"),
        (f"lambda u: print({SIZE})", "`return`"),
    ],
    "write-result-sizes": [
        ("lambda s, r: [b - a for a, b in zip(s, s[1:])]", "all growth"),
        ("lambda s, r: [b - a - x for a, b, x in zip(s, s[1:], r[1:])]", bank.OUTPUT_IN_SIZE),
        ("lambda s, r: [s[n + 1] - s[n] - r[n] for n in range(len(s))]", "IndexError"),
        ("lambda s, r: [s[n + 1] - s[n] - r[n] for n in range(3)]", "gave"),
    ],
    "write-a-cap": [
        ("lambda t, n: t", "too many"),
        ("whole_lines", "One line of this text is longer"),
        ("lambda t, n: t if len(t) <= n else t[: n // 2] + t[-n // 2 :] + '[cut]'", "between"),
        ("lambda t, n: t if len(t) <= n else '[cut]' + t[: n // 2] + t[-n // 2 :]", "between"),
        ("lambda t, n: t if len(t) <= n else t[:1000] + '[cut]' + t[-1000:]", "too little"),
        ("lambda t, n: kit.mini.cut_long_output(t)", "too many"),
        ("lambda t, n: t if len(t) <= 10_000 else t[: n // 2] + '…' + t[-n // 2 :]", "too many"),
        ("lambda t, n: t if len(t) <= n else t[:n] + '…' + t[-n:]", "too many"),
        ("lambda t, n: t[:n] + '[cut]'", "only the start"),
        ("lambda t, n: '[cut]' + t[-n:]", "only the end"),
        ("lambda t, n: t if len(t) <= n else t[: n // 2] + '\\n' + t[-n // 2 :]", "no note"),
        ("lambda t, n: t[: n // 2] + '…' + t[-n // 2 :]", "every result needs cutting"),
        ("lambda t, n: t if len(t) < n else t[: n // 2] + '…' + t[-n // 2 :]", "Do not change"),
        ("lambda t, n: t.strip() if len(t) <= n else t[: n // 2] + '…' + t[-n // 2 :]", "change"),
    ],
    "write-a-range": [
        (RANGE + "'\\n'.join(lines(path)[start_line:end_line])", "counts from 0"),
        (RANGE + "'\\n'.join(lines(path)[start_line - 1 : (end_line or 0) - 1])", "every line"),
        (RANGE + "'\\n'.join(lines(path)[start_line - 1 : end_line or -1])", "every line"),
        (RANGE + "''.join(lines(path)[start_line - 1 : end_line])", "line breaks"),
        (RANGE + "lines(path)[start_line - 1 : end_line]", "one string"),
        (RANGE + "'\\n'.join(lines(path))", "Leave out"),
        (RANGE + "'\\n'.join(f'{x}\\n' for x in lines(path)[start_line - 1 : end_line])", "breaks"),
        (RANGE + "'\\n'.join(map(str.strip, lines(path)[start_line - 1 : end_line]))", "spaces"),
        (RANGE + "'\\n'.join([*filter(None, lines(path))][start_line - 1 : end_line])", "every"),
        (RANGE + "str(lines(path)[start_line - 1 : end_line])", "line breaks"),
        (RANGE + "'\\n'.join(lines(path) + ['goat'])", "Leave out"),
        ("lambda path, start_line, end_line: '\\n'.join(lines(path)[2:5])", "TypeError"),
    ],
    "write-a-search": [
        (SEARCH + "grep(hits(pattern, path, match=lambda p, x: p in x))", "regular expression"),
        (SEARCH + "grep(hits(pattern, path, match=re.match))", "all of each line"),
        (SEARCH + "grep(hits(pattern, path, start=0))", "number 4, but it is on line 5"),
        (SEARCH + "grep(hits(pattern, path)).replace('\\n', '')", "a line of its own"),
        ("lambda regex, folder='.': grep(hits(regex, folder))", "TypeError"),
        (SEARCH + "grep(hits(pattern, '.'))", "only under `path`"),
        (SEARCH + "grep(hits(pattern, path)[:1])", "in every file"),
        (SEARCH + "grep(hits(pattern, path) * Path(path).is_dir())", "one file"),
        (SEARCH + "'\\n'.join(x for _, _, x in hits(pattern, path))", "line's number"),
        (SEARCH + "grep((f.name, n, x) for f, n, x in hits(pattern, path))", "farm/"),
        (SEARCH + "hits(pattern, path)", "one string"),
        (SEARCH + "grep(hits(pattern, path) * 2)", "one line like"),
        (SEARCH + "grep(hits(pattern.lower(), path))", "capital letters"),
        (
            SEARCH + "grep((f, lines(f).index(x) + 1, x) for f, _, x in hits(pattern, path))",
            "line 5",
        ),
        (
            SEARCH + "grep((f, n - lines(f)[:n].count(''), x) for f, n, x in hits(pattern, path))",
            "even if empty",
        ),
    ],
    "write-budget-check": [
        ("lambda u, b: u.input_tokens > b", bank.INPUT_ALONE),
        ("lambda u, b: u.input_tokens + (u.cache_read_input_tokens or 0) > b", "cache writes"),
        ("lambda u, b: u.input_tokens + (u.cache_creation_input_tokens or 0) > b", "outside"),
        (f"lambda u, b: {SIZE} + u.output_tokens > b", bank.OUTPUT_IN_SIZE),
        (f"lambda u, b: {SIZE} >= b", "exactly the budget"),
        (f"lambda u, b: {SIZE} > 150_000", "not `True`"),
        (f"lambda u, b: {SIZE} < b", "not `True`"),
        (f"lambda u, b: {SIZE.replace(' or 0', '')} > b", "always numbers"),
    ],
    "write-compaction": [
        ("lambda ask, task, m: [user(task)]", "0 times"),
        ("lambda ask, task, m: (user(task + summary(ask, m)),)", "Return a list"),
        ("lambda ask, task, m: [user(task + summary(ask, m[::2]))]", "API would refuse"),
        (
            "lambda ask, task, m: [m[0], {'role': 'model', 'content': summary(ask, m)}, m[0]]",
            "API would refuse",
        ),
        ("lambda ask, task, m: [user(task + summary(ask, []))]", "the API remembers"),
        ("lambda ask, task, m: [user(task + summary(ask, [m[0], *m[-4:]]))]", "all of `messages`"),
        ("lambda ask, task, m: [user(task + text(ask([user(f'Summarise {m}')])))]", "as one text"),
        ("lambda ask, task, m: [user(task + summary(ask, m)[:10_000])]", "whole summary"),
        ("lambda ask, task, m: [user(f'{task} {[b.text for b in text_blocks(ask, m)]}')]", "Join"),
        ("lambda ask, task, m: [user(task + text(ask(m)))]", "“summary”"),
        ("lambda ask, task, m: [user(task + text(ask([*m, user('Recap.')])))]", "“summary”"),
        ("lambda ask, task, m: [user(summary(ask, m))]", "task is missing"),
        ("lambda ask, task, m: [*m, user(summary(ask, m))]", "still there"),
        ("lambda ask, task, m: [user(task + summary(ask, m)), m[-1]]", "still there"),
        ("lambda ask, task, m: task + summary(ask, m)", "list of messages"),
        ("lambda ask, task, m: [user([task, summary(ask, m)])]", "Return a list of messages"),
        ("lambda ask, task, m: [user(task + text(ask([*m, 'Summary?'])))]", "Give `ask` a list"),
        ("lambda ask, task, m: [user(task + str(text_blocks(ask, m)))]", "`.text`"),
        (
            "lambda ask, task, m: [user(task + ask([*m, user('Summary?')]).content[0].text)]",
            "can be thinking",
        ),
        (
            "lambda ask, task, m: [user(task + ask([*m, user('Summary?')]).content[1].text)]",
            "crashed",
        ),
        ("lambda ask, task, m: [user(task + str(ask([*m, user('Summary?')]).content))]", "`.text`"),
        ("lambda ask, task, m: [m[0], {'role': 'assistant', 'content': summary(ask, m)}]", "end"),
    ],
    "under-the-budget": [
        ("lambda r, o, b: b - o", "caps the request"),
        ("lambda r, o, b: (b - o) / len(r)", "as long as the cap"),
        ("lambda r, o, b: (b - sum(sorted(r)[:-2])) // 2", "the whole request"),
        ("lambda r, o, b: 0", "larger cap"),
        ("lambda r, o, b: float('nan')", "number"),
        ("lambda r, o, b: -(10**400)", "number"),
        ("lambda r, o, b: (b - o - sum(sorted(r)[:-2])) / 2 + 50", "still 100 over"),
    ],
}


def function_of(source):
    scope = {"kit": kit}
    exec(HELPERS, scope)
    return eval(source, scope)


def verdicts(name, source):
    function = function_of(source)
    return [bank.find(name).question(student).key.mark(function) for student in ("", "ada", "bo")]


@pytest.mark.parametrize(("name", "source"), [(n, one) for n in RIGHT for one in RIGHT[n]])
def test_right(name, source):
    for verdict in verdicts(name, source):
        assert verdict.result == "right", verdict


@pytest.mark.parametrize(("name", "case"), [(n, one) for n in NEARLY for one in NEARLY[n]])
def test_nearly_right(name, case):
    source, told = case
    for verdict in verdicts(name, source):
        assert verdict.result == "wrong"
        assert told in f"{verdict.feedback} {verdict.misconception} {verdict.warning}", verdict


@pytest.mark.parametrize(
    ("name", "source", "returned", "expected"),
    [
        ("write-a-cap", "lambda t, n: t[:n] + '[cut]'", "[cut]'`", "[38,000 characters cut]"),
        ("write-a-range", RANGE + "lines(path)[2:5]", "['cherry',", r"'cherry\n"),
        ("write-a-search", SEARCH + "grep(hits(pattern, path, 0))", ":4:mango", ":5: mango"),
        ("write-compaction", "lambda ask, task, m: [user(summary(ask, m))]", "I found", "the task"),
    ],
)
def test_a_wrong_result_is_shown_beside_the_expected_one(name, source, returned, expected):
    *_, mine, ours = verdicts(name, source)[0].feedback.splitlines()
    assert returned in mine and expected in ours


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("write-a-cap", "`limit` of 1"),
        ("write-a-search", "picture"),
        ("write-compaction", "is cut"),
    ],
)
def test_what_a_released_question_did_not_ask_earns_advice_and_costs_no_mark(name, advice):
    key, scope = bank.find(name).question().key, {}
    exec(json.loads((RELEASE / "solutions.json").read_bytes())[name], scope)
    released, ours = key.mark(scope[key.name]), key.mark(key.right)
    assert released.result == "right" and advice in released.feedback
    assert (ours.result, ours.feedback) == ("right", "")


def test_a_compaction_that_leaves_its_question_in_the_history_is_warned():
    def compact(ask, task, messages):
        messages.append({"role": "user", "content": "Summarise."})
        return budget.compact(lambda _: ask(messages), task, messages)

    verdict = bank.find("write-compaction").question().key.mark(compact)
    assert verdict.result == "right" and "question is still in it" in verdict.feedback


@pytest.mark.parametrize("limit", range(6))
def test_our_cap_keeps_no_more_than_a_tiny_limit(limit):
    assert results.cap("x" * 1_000, limit).count("x") == limit // 2 * 2


def test_our_tools_number_lines_as_grep_does_and_survive_any_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_bytes("one\fpage\u2028\r\n10%\r20%\nfind me\r\n".encode())
    Path("b.bin").write_bytes(b"\0\xff\nfind me")
    Path("c.txt").write_bytes(b"caf\xe9\nfind me")
    assert results.search("me$") == "a.txt:3: find me\nc.txt:2: find me"
    assert results.read_file("a.txt", 3, 3) == "find me\r\n"
    assert results.read_file("a.txt", 0, 1).startswith("one")
    assert results.search("me", "nowhere").startswith("Error")


@pytest.mark.parametrize(
    ("stop_reason", "texts"),
    [("max_tokens", ["I foun"]), ("tool_use", ["Next."]), ("refusal", []), ("end_turn", [" "])],
)
def test_our_compaction_keeps_the_history_without_a_whole_summary(stop_reason, texts):
    reply = Mock(stop_reason=stop_reason, content=[Mock(type="text", text=text) for text in texts])
    history = [{"role": "user", "content": "Work."}, {"role": "assistant", "content": "Done."}]
    assert budget.compact(lambda messages: reply, "Work.", list(history)) == history


OUTCOMES = {"01": [], "03": ["done", "not done", *["done"] * 4], "04": ["done", "done"]}


def outcomes(learner):
    scores = learner.board._scores.values() if hasattr(learner, "board") else []
    return [score.outcome for score in scores]


@pytest.mark.parametrize("number", OUTCOMES)
def test_every_accepted_style_works_in_the_rest_of_its_notebook(number, quickly, tmp_path):
    """Each pass gives each exercise its next style, and runs again from the first exercise."""
    cells = code_cells(*notebooks_named([number]))
    places = {place: name for place, cell in enumerate(cells) if (name := exercise_in(cell))}
    scope = {"function_of": function_of}
    run(cells[: min(places)], tmp_path, scope)
    for turn in range(max(len(RIGHT[name]) for name in places.values())):
        typed = list(cells)
        for place, name in places.items():
            style, key = RIGHT[name][turn % len(RIGHT[name])], bank.find(name).question().key
            typed[place] = with_answer(cells[place], f"{key.name} = function_of({style!r})")
        learner = run(typed[min(places) :], tmp_path, scope)
        assert outcomes(learner) == OUTCOMES[number], f"style {turn}"
        if number == "03":
            assert learner.board.sessions["cap, range, search"].tokens_sent < 130_000
    assert learner.exercises_done == list(places.values())


@pytest.mark.parametrize("number", ["03", "04"])
def test_a_released_notebook_works_with_its_released_solutions(number, quickly, tmp_path):
    solutions = json.loads((RELEASE / "solutions.json").read_bytes())
    cells = code_cells(*RELEASE.glob(f"lessons/{number}*"))
    names = [exercise_in(cell) for cell in cells]
    typed = (with_answer(c, solutions[n]) if n else c for c, n in zip(cells, names, strict=True))
    learner = run(typed, tmp_path)
    assert learner.exercises_done == list(filter(None, names))
    assert outcomes(learner) == OUTCOMES[number][:5]
