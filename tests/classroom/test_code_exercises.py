"""Each code exercise, with several right solutions and several that are nearly right."""

import pytest

import lesson_kit as kit
from lesson_kit.course import bank

SIZE = "(u.input_tokens + (u.cache_read_input_tokens or 0) + (u.cache_creation_input_tokens or 0))"
HELPERS = """
import re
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
        "lambda u: sum(n or 0 for k, n in u.to_dict().items() if k != 'output_tokens')",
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
        (SEARCH + "grep(hits(pattern, path, start=0))", "fruit.txt:5: mango"),
        (SEARCH + "grep(hits(pattern, '.'))", "only under `path`"),
        (SEARCH + "grep(hits(pattern, path)[:1])", "every file"),
        (SEARCH + "grep(hits(pattern, path) * Path(path).is_dir())", "one file"),
        (SEARCH + "'\\n'.join(x for _, _, x in hits(pattern, path))", "line's number"),
        (SEARCH + "grep((f.name, n, x) for f, n, x in hits(pattern, path))", "farm/"),
        (SEARCH + "hits(pattern, path)", "one string"),
        (SEARCH + "grep(hits(pattern, path) * 2)", "one line like"),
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
        ("lambda ask, task, m: [user(task + summary(ask, []))]", "the API remembers"),
        ("lambda ask, task, m: [user(task + text(ask(m)))]", "“summary”"),
        ("lambda ask, task, m: [user(task + text(ask([*m, user('Recap.')])))]", "“summary”"),
        ("lambda ask, task, m: [user(summary(ask, m))]", "task is missing"),
        ("lambda ask, task, m: [*m, user(summary(ask, m))]", "no smaller"),
        ("lambda ask, task, m: [user(task + summary(ask, m)), m[-1]]", "no smaller"),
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
        assert told in " ".join(verdict), (source, verdict)
