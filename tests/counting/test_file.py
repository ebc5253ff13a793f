import base64
import json
import random
import runpy
import tracemalloc
from contextlib import contextmanager
from decimal import Decimal

import pytest

from lesson_kit import DATA, KitError, count_file, count_request
from lesson_kit.core import models, prices, settings
from lesson_kit.counting.text import count_text

REPORT = DATA / "big_report.csv"
ENGLISH, PERSIAN, TAMIL = (
    (DATA / "texts" / f"{name}.txt").read_text(encoding="utf-8")
    for name in ("english", "persian", "tamil")
)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def test_the_report_is_what_its_script_makes():
    script = runpy.run_path(str(DATA.parent / "scripts" / "make_big_report.py"))
    assert script["big_report"]() == REPORT.read_text(encoding="utf-8")


def test_the_report_passes_the_budget_and_fits_the_window():
    count = count_file(REPORT, turns_left=10)
    assert str(count).startswith("big_report.csv: 230,998 tokens (counted offline")
    assert count.window_share < 1 < count.budget_share
    assert (count.verdict, count.sampled) == ("in part", False)
    assert count.cost == count.tokens * 10 * Decimal(4) / 10**6
    assert count.cached_cost == count.tokens * (5 + 9 * Decimal("0.2")) / 10**6


def test_the_verdict_follows_the_room_left(saved):
    file = saved(ENGLISH)
    verdicts = [count_file(file, used=used).verdict for used in (0, 149_000, 150_000)]
    assert verdicts == ["whole", "in part", "not at all"]
    assert "cannot fit the window" in str(count_file(REPORT, model="claude-haiku-4-5"))


def test_crossing_a_price_tier_reprices_what_was_already_there(saved):
    count = count_file(saved(ENGLISH), model="claude-haiku-5-5", used=99_990, turns_left=1)
    assert count.cost == ((99_990 + count.tokens) * Decimal("0.5") - 9_999) / 10**6


@pytest.mark.parametrize("model", ["claude-opus-5-5", "claude-haiku-4-5"])
def test_a_file_too_small_for_the_cache_pays_the_full_price(saved, model):
    alone = count_file(saved(ENGLISH), model=model)
    assert alone.cached_cost == alone.cost and "too small to be cached" in str(alone)
    after_a_history = count_file(saved(ENGLISH), model=model, used=5000)
    rates = prices.rates(model)
    paid = alone.tokens * (rates.cache_write + 19 * rates.cache_read) / 10**6
    assert after_a_history.cached_cost == paid and "with caching" in str(after_a_history)


def test_an_unknown_price_is_not_zero(saved, monkeypatch):
    monkeypatch.setattr(prices, "_own_rates", {})
    monkeypatch.setattr(models, "own_windows", {})
    prices.set_price("claude-opus-9", input=1, output=1, window=10_000)
    count = count_file(saved(ENGLISH * 5), model="claude-opus-9")
    assert count.cached_cost is None
    assert "unknown with caching" in str(count)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_counts_the_same_however_it_was_saved(saved, encoding, newline):
    text = (ENGLISH + PERSIAN + TAMIL + "😀\n") * 60
    count = count_file(saved(text.replace("\n", newline).encode(encoding)))
    assert (count.tokens, count.characters) == (count_text(text), len(text))


def uneven_texts():
    chance = random.Random(1)
    noise = base64.b64encode(chance.randbytes(600)).decode()
    return {
        "dense tail": ENGLISH * 1500 + TAMIL * 100,
        "shuffled": "".join(chance.choices([ENGLISH, TAMIL, PERSIAN, noise], k=1500)),
        "periodic": (ENGLISH[:700] + "1,2," * 75) * 1000,
        "one line": ENGLISH.replace("\n", " ") * 1500,
    }


@pytest.mark.parametrize("kind", uneven_texts())
def test_a_sample_is_labelled_and_close(saved, kind):
    text = uneven_texts()[kind]
    file = saved(text)
    sampled, exact = count_file(file), count_file(file, exact=True)
    assert sampled.tokens == pytest.approx(exact.tokens, rel=0.04)
    assert exact.tokens == count_text(text)
    assert "sampled" in str(sampled)
    assert "sampled" not in str(exact)


def test_a_large_file_is_never_held_whole(saved):
    file = saved("😀" + REPORT.read_text(encoding="utf-8") * 60)
    count_file(REPORT)
    tracemalloc.start()
    count = count_file(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count.verdict == "not at all"
    assert peak < file.stat().st_size / 4


def test_an_exact_count_of_a_large_file_shows_progress(saved, monkeypatch):
    steps = []

    @contextmanager
    def bar(label, total, shown):
        assert shown
        yield lambda amount: steps.append(amount / total)

    monkeypatch.setattr("lesson_kit.counting.file.progress_bar", bar)
    count_file(saved(ENGLISH * 1500), exact=True)
    assert len(steps) > 5
    assert sum(steps) >= 1


def test_an_empty_file_adds_nothing(saved):
    count = count_file(saved(""))
    assert (count.tokens, count.cost, count.verdict) == (0, 0, "whole")


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"PK\x03\x04\0\0", "sheet.xlsx", "is binary"),
        ("café".encode("cp1252"), "old.txt", "save it as UTF-8"),
        (b"text " * 200_000 + b"\0", "late.txt", "is binary"),
        (b"%PDF-1.4", "paper.PDF", "count_tokens"),
    ],
    ids=["binary", "old encoding", "binary at the end", "pdf"],
)
def test_what_is_not_text_is_refused(saved, content, name, cause):
    with pytest.raises(KitError, match=cause):
        count_file(saved(content, name))


@pytest.mark.parametrize(
    "argument", [{"turns_left": 0}, {"used": -1}, {"used": 10**7}, {"budget": 1.5}]
)
def test_absurd_numbers_are_named(argument):
    with pytest.raises(KitError, match=f"^{next(iter(argument))} must be"):
        count_file(REPORT, **argument)


def test_the_command_counts_several_files_and_their_total(cli, saved):
    files = saved(ENGLISH, "a.txt"), saved(TAMIL, "b.txt")
    total = count_text(ENGLISH) + count_text(TAMIL)
    assert f"2 files together: {total:,} tokens (counted offline" in cli("count", *files).out
    figures = json.loads(cli("count", *files, "--json", "--turns-left", 5).out)
    assert [file["verdict"] for file in figures["files"]] == ["whole", "whole"]
    assert figures["total"]["cost"] == pytest.approx(total * 5 * 4e-6)


def test_one_bad_file_does_not_lose_the_others(cli, saved, tmp_path):
    finished = cli("count", tmp_path / "absent.txt", saved(ENGLISH))
    assert finished.code == 1
    assert "Send it whole." in finished.out
    assert finished.err == f"There is no file at {tmp_path / 'absent.txt'}.\n"


def test_an_unknown_model_is_said_once(cli):
    finished = cli("count", REPORT, REPORT, "--model", "claude-opus-9")
    assert (finished.code, finished.out, finished.err.count("\n")) == (1, "", 1)
    assert "not in the price list" in finished.err


def test_the_budget_is_read_when_it_is_used(saved, monkeypatch):
    monkeypatch.setattr(settings, "CONTEXT_BUDGET", 500)
    count = count_file(saved(ENGLISH))
    assert (count.budget, count.verdict) == (500, "in part")


MCP_TOOLS = [
    {"name": "ping", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "lookup", "description": ENGLISH, "inputSchema": {"type": "object"}},
]
BODY = {
    "model": "claude-haiku-4-5",
    "max_tokens": 10,
    "system": "Be brief.",
    "tools": [{"name": "ping", "input_schema": {"type": "object"}}],
    "messages": [{"role": "user", "content": PERSIAN}],
}


@pytest.mark.parametrize(
    "content",
    [MCP_TOOLS, {"tools": MCP_TOOLS}, {"jsonrpc": "2.0", "id": 1, "result": {"tools": MCP_TOOLS}}],
    ids=["list", "result", "response"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_list_of_tools_is_taken_apart(saved, content, encoding):
    count = count_file(saved(f"\n {json.dumps(content, indent=2)}".encode(encoding)))
    assert [name for name, _ in count.parts] == ["framing", "lookup", "ping"]
    assert count.tokens == count_request(tools=MCP_TOOLS, messages=[])
    assert count.verdict is None
    assert "in part" not in str(count)


@pytest.mark.parametrize(
    ("content", "part"),
    [
        ([{"type": "bash_20250124", "name": "bash"}, *MCP_TOOLS], "bash"),
        ({"model": "claude-haiku-4-5", "system": "Be brief.", "messages": []}, "system prompt"),
    ],
    ids=["a built-in tool first", "no messages yet"],
)
def test_a_less_usual_prefix_is_taken_apart_too(saved, content, part):
    assert part in dict(count_file(saved(json.dumps(content))).parts)


def test_a_saved_request_is_priced_by_part_for_its_own_model(cli, saved):
    file = saved(json.dumps(BODY), "request.json")
    figures = json.loads(cli("count", file, "--json", "--turns-left", 30).out)["files"][0]
    assert (figures["model"], figures["tokens"]) == ("claude-haiku-4-5", count_request(**BODY))
    assert sum(part["tokens"] for part in figures["parts"]) == figures["tokens"]
    for part in figures["parts"]:
        assert part["cost_per_turn"] == pytest.approx(part["tokens"] * 1e-6)
        assert part["cost"] == pytest.approx(part["tokens"] * 30e-6)
    other = {**BODY, "model": "claude-opus-5-5"}
    assert count_file(file, model="claude-opus-5-5").tokens == count_request(**other)


@pytest.mark.parametrize(
    "content",
    ['{"messages": ["Saved"]}', '{"tools": [{"name": "saw"}]}', "[]", "[1", "[" * 10**5],
    ids=range(5),
)
def test_other_json_is_text(saved, content):
    count = count_file(saved(content, "data.json"))
    assert (count.parts, count.tokens) == ((), count_text(content))


def test_a_broken_request_names_its_fault_and_can_be_counted_as_text(cli, saved):
    file = saved(json.dumps({"model": "gpt-5", "messages": [{"role": "tool", "content": "3"}]}))
    assert "--as-text" in cli("count", file).err
    assert "messages.0.role" in cli("count", file, "--model", "claude-opus-5-5").err
    assert "Send it whole." in cli("count", file, "--as-text").out


def test_requests_are_not_added_up(cli, saved):
    files = saved(json.dumps(BODY), "haiku.json"), saved(ENGLISH)
    assert json.loads(cli("count", *files, "--json").out)["total"] is None
    assert "together" not in cli("count", *files).out


def test_a_request_with_a_typing_mistake_is_not_passed_off_as_text(saved):
    with pytest.raises(KitError, match=r"not valid JSON.*line 1.*--as-text"):
        count_file(saved(json.dumps(BODY)[:-1] + ",,}", "request.json"))
    assert count_file(saved(f"{json.dumps(BODY)}\n" * 2, "chats.jsonl")).verdict == "whole"


def answer(tools, **options):
    return json.dumps({"jsonrpc": "2.0", "id": 2, "result": {"tools": tools}}, **options)


@pytest.mark.parametrize(
    "around", ["```json\n{}\n```", "> inspector 1.0\n{}", "\x1b[32m{}\x1b[0m"], ids=ascii
)
def test_tools_among_other_text_say_that_they_were_counted_as_text(saved, around):
    file = saved(around.format(answer(MCP_TOOLS, indent=2)), "tools.txt")
    assert not count_file(file).parts and "counted as plain text" in str(count_file(file))
    assert "plain text" not in str(count_file(file, as_text=True))


GREETING = '{"jsonrpc":"2.0","id":1,"result":{"capabilities":{"tools":{}}}}'


@pytest.mark.parametrize(
    "printed",
    [
        f"{GREETING}\n{answer(MCP_TOOLS)}\n",
        f"Listening on stdio\r\n{answer(MCP_TOOLS)}\r\n{answer(MCP_TOOLS)}\r\n",
        f"event: message\nid: 7\ndata: {answer(MCP_TOOLS)}\n\n",
        f"HTTP/1.1 200 OK\n\ndata:{answer(MCP_TOOLS[:1])}\n\ndata:{answer(MCP_TOOLS[1:])}",
        f"{GREETING}\n{answer(MCP_TOOLS, indent=2)}\n",
        f"[{GREETING}, {answer(MCP_TOOLS)}]",
    ],
    ids=["stdio", "a banner, and asked twice", "http", "two pages", "through jq", "a batch"],
)
def test_tools_as_a_server_prints_them_are_taken_apart(saved, printed):
    count = count_file(saved(printed, "tools.json"))
    assert count.tokens == count_request(tools=MCP_TOOLS, messages=[])
    assert [name for name, _ in count.parts] == ["framing", "lookup", "ping"]


def test_a_served_list_that_was_cut_short_is_refused(saved):
    with pytest.raises(KitError, match=r"damaged list of tools.*--as-text"):
        count_file(saved(f"event: message\ndata: {answer(MCP_TOOLS)[:-9]}"))


def test_a_manual_that_shows_a_servers_answer_is_text(saved):
    assert count_file(saved(f"The server answers:\n\n{answer(MCP_TOOLS, indent=2)}")).parts == ()
