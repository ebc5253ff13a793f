import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from views.made_up import HOSTILE, awkward, job, text_of

import lesson_kit as kit
from lesson_kit.core.turn import PrefixPart, Turn
from lesson_kit.core.usage import Usage


def facts(session):
    return dict(kit.report(session).facts)


def test_the_report_leads_with_its_advice():
    report = kit.report(job())
    assert [one.kind for one in report.advice][:2] == ["cache", "result"]
    assert report.text.startswith("job: 20 requests, 589,600 tokens sent, $2.40 (simulated)")
    for shown in (report.text, text_of(report.html), text_of(report._repr_html_())):
        places = [shown.index(one.text) for one in report.advice]
        assert places == sorted(places)
        assert shown.index("acts the same") < places[0] < shown.index("Made of")


def test_the_facts_name_the_shares_and_the_most_expensive_result():
    found = facts(job())
    assert found["Made of"].endswith("tool results 93%, unexplained 0%")
    assert found["Top result"].endswith("big.py (turn 5): 30,000 tokens sent 16 times, cost $1.92")


@pytest.mark.parametrize(
    ("session", "why"),
    [
        (kit.estimate(cache="5m"), "nothing to fix"),
        (job(model="nobody"), "cost is unknown"),
        (replace(job(), stand_in=True), "no model chose anything"),
    ],
)
def test_a_report_with_no_advice_says_why(session, why):
    report = kit.report(session)
    assert report.advice == []
    assert why in report.text
    assert why in text_of(report.html)


def test_a_watched_session_shows_its_prefix_and_the_tools_it_never_called():
    session = job()
    tools = [PrefixPart("tool", tokens, name) for name, tokens in [("search", 90), ("mail", 610)]]
    prefix = (PrefixPart("system", 260), *tools, PrefixPart("framing", 40))
    session.turns[0] = replace(session.turns[0], prefix=prefix, called=("search",))
    found = facts(session)
    assert found["Prefix"] == "1,000 tokens: 260 for system prompt, 700 for 2 tools, 40 for framing"
    assert found["Unused tools"] == "610 tokens in each request: mail"
    assert re.search(r"mail610never\s+search90yes", text_of(kit.report(session).html))
    assert "Unused tools" not in facts(replace(session, stand_in=True))


def test_threads_are_labelled_by_their_fields_and_the_size_line_has_the_peak():
    def turn(size, **fields):
        return Turn(Usage(size), (), kit.MODEL, **fields)

    session = job(3)
    session.turns += [
        turn(250_000, thread="run 2: main", run=2),
        turn(25_000, thread="run 2: title", run=2),
        turn(50_000, thread="subagent 1"),  # a name is no evidence
        turn(100_000, thread="helper", subagent=True),
    ]
    found = facts(session)
    assert found["Size"].startswith("The largest request was 250,000 tokens, in “run 2: main”")
    assert found["Other runs"] == "1, with 2 requests, cost $1.10"
    assert found["Other threads"] == "1, with 1 request, cost $0.20"
    assert found["Subagents"] == "1, with 1 request, cost $0.40"


def test_the_threads_table_gives_a_lone_subagent_what_the_logs_total_adds():
    def page(*names):
        helpers = [
            replace(job(1).turns[0], thread=n, subagent=True, gaps=("output",)) for n in names
        ]
        surplus = (Usage(output_tokens=50_000, model=kit.MODEL),)  # $1 more than their turns show
        session = replace(job(), turns=[*job().turns, *helpers], total_is_stated=True)
        session = replace(session, unattributed=surplus, subagent_surplus=surplus)
        return text_of(kit.report(session).html.partition("<h2>Threads")[2])

    assert "$1.01" in page("one")
    assert "at least" not in page("one")
    assert "at least $0.0062" in page("one", "two")
    assert "not how all of it divides" in page("one", "two")


def test_a_session_of_unknown_source_is_not_called_reported():
    report = kit.report(replace(job(), source="unknown"))
    assert "(of unknown source)" in report.text
    assert "reported" not in report.text + report.html


def test_a_cache_miss_is_priced():
    session = job(cached=True)
    session.turns[-1] = replace(session.turns[-1], usage=Usage(3, 0, 40_147, 100), seconds=9000)
    # 39,647 tokens written at $5 a million instead of read at $0.20.
    assert facts(session)["Cache misses"].endswith("39,647 tokens paid for again, extra cost $0.19")
    assert "7,920 seconds after the request before" in kit.report(session).html


def test_a_stated_total_is_shown_apart():
    session = replace(job(), unattributed=(Usage(output_tokens=50_000, model=kit.MODEL),))
    assert "includes $1.00 that the log counts" in kit.report(session).text


def test_the_page_names_its_project_and_date():
    session = replace(job(), project="parcels", started=datetime(2026, 11, 5, 9, 30, tzinfo=UTC))
    page = kit.report(session).html
    assert "<h1>parcels</h1>" in page
    assert "2026-11-05 09:30 UTC · session job" in page
    assert "<title>job, date not recorded" in kit.report(job()).html


def test_the_page_is_whole_and_harmless():
    report = kit.report(replace(awkward(), project=HOSTILE, stopped=HOSTILE))
    page = report.html
    assert not re.search(r"\b(src|href)=", page)
    assert page.count('<svg role="img" aria-label="') == 3
    assert "<script" not in page + report._repr_html_()
    assert "\x1b" not in page + report.text + report._repr_html_()
    assert "1 request may have had more output" in page
    assert not re.search(r"-[\d.]+%|\d{3}%", dict(report.facts)["Made of"])


def test_saving_replaces_a_report_but_no_other_file(tmp_path):
    file = tmp_path / "report.html"
    assert kit.report(job(name="x" * 5000)).save(file) == kit.report(job(3)).save(file) == file
    assert "3 requests" in file.read_text(encoding="utf-8")
    file.write_bytes(b"<h1>My page</h1>")
    assert kit.report(job()).save(file).name == "report-2.html"
    assert file.read_bytes() == b"<h1>My page</h1>"


def test_a_source_with_only_sizes_still_gets_a_page():
    turns = [Turn(Usage(size), (), gaps=("cache_split",)) for size in (1000, 3000, 9000)]
    page = text_of(kit.report(kit.Session("pasted", "reported", turns)).html)
    assert "13,000 tokens sent, cost unknown" in page


def test_the_summary_needs_neither_pandas_nor_matplotlib():
    code = (
        "import sys, lesson_kit as kit; kit.report(kit.load('first-job')).text;"
        "print({'pandas', 'matplotlib', 'numpy', 'anthropic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"


@pytest.mark.parametrize("name", ["real-pi", "real-claude-code", "real-compaction"])
def test_a_real_session_keeps_its_credit(name):
    session = kit.load(name)
    assert session.credit
    assert session.credit in kit.report(session).text
