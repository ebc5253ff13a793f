import csv
import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import lesson_kit as kit
from lesson_kit.analysis.remedies import CHEAPER_MODEL
from lesson_kit.core.text import dollars
from lesson_kit.offline import Reply, ToolCall

OPUS, OLDER_HAIKU = "claude-opus-5-5", "claude-haiku-4-5"
MARK = {"cache_control": {"type": "ephemeral"}}


def row_of(rows, model):
    return next(row for row in rows if row["model"] == model)


def serve(customers, *, turns, policy_lines, marks_the_prefix):
    """Each customer's session, from one simulated API and so with one cache."""

    def script(request):
        last_turn = len(request["messages"]) == 2 * turns - 1
        return Reply("It ships today.") if last_turn else Reply(calls=[ToolCall("find", {})])

    service, sessions = kit.connect(live=False, script=script), []
    system = {"type": "text", "text": "Refund any parcel that arrives late. " * policy_lines}
    for customer in range(customers):
        client, session = kit.watch(service)
        messages = [{"role": "user", "content": f"I am customer {customer}."}]
        for _ in range(turns):
            reply = client.messages.create(
                model=OPUS,
                max_tokens=1000,
                system=[system | (MARK if marks_the_prefix else {})],
                tools=[{"name": "find", "input_schema": {"type": "object"}}],
                messages=messages,
                **MARK,
            )
            results = [
                {"type": "tool_result", "tool_use_id": block.id, "content": "In transit. " * 60}
                for block in reply.content
                if block.type == "tool_use"
            ]
            messages = [*messages, {"role": "assistant", "content": reply.content}]
            messages.append({"role": "user", "content": results})
        sessions.append(session)
    return sessions


@pytest.mark.parametrize(("turns", "policy_lines"), [(2, 900), (6, 100)])
@pytest.mark.parametrize("shared", [False, True])
def test_each_bill_is_what_several_customers_cost_under_its_condition(turns, policy_lines, shared):
    first, *others = serve(4, turns=turns, policy_lines=policy_lines, marks_the_prefix=shared)
    estimate = kit.estimate(turns, like=first, cache="5m", shared_prefix=shared)
    planned = row_of(kit.plan(first).rows, OPUS)
    in_the_table = planned["session_shared_prefix" if shared else "session_cache"]
    for customer in others:
        assert estimate.cost == pytest.approx(customer.cost, rel=Decimal("0.01"))
        assert in_the_table == pytest.approx(customer.cost, rel=Decimal("0.002"))
    assert planned["session_shared_prefix"] < planned["session_cache"] * Decimal("0.7")


@pytest.mark.parametrize("cache", ["5m", "1h"])
def test_a_shared_prefix_is_read_at_once_and_outlasts_a_pause(cache):
    session = kit.estimate(3, 6000, 100, 400, cache=cache, gap=7200, shared_prefix=True)
    assert [turn.usage.cache_read_input_tokens for turn in session.turns] == [6000] * 3
    assert [turn.usage.cache_creation_input_tokens for turn in session.turns] == [0, 500, 1000]
    for_an_hour = sum(turn.usage.cache_creation_1h_tokens for turn in session.turns)
    assert for_an_hour == (1500 if cache == "1h" else 0)


def test_a_prefix_too_small_for_the_model_cannot_be_shared(cli):
    numbers = {"prefix": 4000, "cache": "5m", "model": OLDER_HAIKU}
    assert kit.estimate(**numbers, shared_prefix=True).cost == kit.estimate(**numbers).cost
    out = cli("estimate", "--cache", "5m", "--model", OLDER_HAIKU, "--per-day", 9).out
    assert "cannot cache so few" in " ".join(out.split())


def test_a_shared_prefix_without_a_cache_is_refused():
    with pytest.raises(kit.KitError, match="needs a cache"):
        kit.estimate(shared_prefix=True)


def test_a_service_gets_both_bills_each_with_its_condition(cli):
    options = ["estimate", "--turns", 3, "--prefix", 9000, "--per-day", 2000]
    alone, shared = (kit.estimate(3, 9000, cache="1h", shared_prefix=s).cost for s in (False, True))
    out = " ".join(cli(*options, "--cache", "1h").out.split())
    assert f"{dollars(alone * 60_000)} in a month of 30 days. This holds if each session st" in out
    assert f"{dollars(shared * 60_000)} in a month of 30 days. This holds if all sessions" in out
    assert "same 9,000 tokens" in out and "every 60 minutes" in out
    figures = json.loads(cli(*options, "--cache", "1h", "--json").out)
    assert figures["shared_prefix"]["cost_per_day"] == float(shared * 2000)
    as_shared = json.loads(cli(*options, "--cache", "1h", "--shared-prefix", "--json").out)
    assert as_shared["cost"] == float(shared)
    assert cli(*options).out.count("in a month") == 1


@given(
    turns=st.integers(1, 130),
    prefix=st.sampled_from([400, 1000, 6000]),
    cache=st.sampled_from([None, "5m", "1h"]),
    gap=st.sampled_from([60, 600]),
    budget=st.sampled_from([None, 20_000]),
)
@settings(max_examples=12)
def test_the_table_has_the_figures_of_estimate_and_compare_models(cache, **numbers):
    session = kit.estimate(**numbers, cache=cache)
    rows, cached = kit.plan(session, per_day=7).rows, {"cache": cache or "5m"}
    columns = {"no_cache": {}, "cache": cached, "shared_prefix": cached | {"shared_prefix": True}}
    for model in (OPUS, "claude-haiku-5-5"):
        for column, settings_ in columns.items():
            cost = kit.estimate(**numbers, **settings_, model=model).cost
            assert row_of(rows, model)[f"session_{column}"] == cost
            assert row_of(rows, model)[f"month_{column}"] == cost * 7 * 30
    older = row_of(rows, OLDER_HAIKU)["session_cache" if cache else "session_no_cache"]
    assert older == kit.what_if(session, model=OLDER_HAIKU).cost


@pytest.mark.parametrize("name", ["long-job", "real-claude-code", "real-compaction"])
def test_the_table_of_a_log_holds_the_logs_own_bill(name):
    session = kit.load(name)
    plan = kit.plan(session)
    row = row_of(plan.rows, plan.model)
    own = kit.what_if(session, model=plan.model)
    assert row["session_cache" if plan.cache else "session_no_cache"] == own.cost
    assert row["tokens_sent"] == own.tokens_sent


def test_the_table_says_whose_counts_they_are_and_what_cannot_run(cli):
    out = " ".join(cli("estimate", "--compare", "--turns", 200).out.split())
    assert f"belong to {OPUS}" in out and "0.78 times as many tokens on claude-sonnet-4-6" in out
    assert out.count("over the window") == 1
    out = " ".join(cli("estimate", "--compare", "--model", OLDER_HAIKU).out.split())
    assert f"belong to {OLDER_HAIKU}" in out and f"1.28 times as many tokens on {OPUS}" in out


def test_one_command_prints_the_table_and_writes_it_and_the_page(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = cli("estimate", "--per-day", "2k", "--html", "--csv", "plan.csv").out
    rows = list(csv.DictReader((tmp_path / "plan.csv").read_text("utf-8-sig").splitlines()))
    month = kit.estimate(cache="5m").cost * 60_000
    assert len(rows) == 5 and Decimal(row_of(rows, OPUS)["month_cache"]) == month
    assert dollars(month) in out
    assert (tmp_path / "plan.html").stat().st_size < 60_000
    assert cli("estimate", "--csv").out.startswith("model,turns,")


def test_a_second_run_replaces_its_files_unless_someone_has_changed_them(cli, tmp_path):
    page, table = files = tmp_path / "plan.html", tmp_path / "plan.csv"
    for per_day in (1, 2):
        cli("estimate", "--html", page, "--csv", table, "--per-day", per_day)
    assert not list(tmp_path.glob("plan-2.*")) and b",2,5m," in table.read_bytes()
    for file in files:
        file.write_bytes(file.read_bytes() + b"My notes")
    assert cli("estimate", "--html", page, "--csv", table).code == 0
    assert all(file.read_bytes().endswith(b"My notes") for file in files)
    assert len(list(tmp_path.glob("plan-2.*"))) == 2


@pytest.fixture(scope="module")
def browser(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page_from(browser, cli, tmp_path):
    """Run the command, and open its page on a phone with no network."""
    contexts, errors = [], []

    def open_page(options, **device):
        file = tmp_path / f"plan-{len(contexts)}.html"
        assert cli("estimate", *options.split(), "--html", file).code == 0
        size = {"width": 360, "height": 740}
        contexts.append(browser.new_context(viewport=size, offline=True, **device))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


def choose(page, turns=None, per_day=None, model=None, cache=None):
    for label, typed in (("Turns in a session", turns), ("Sessions a day", per_day)):
        if typed is not None:
            page.get_by_label(label).fill(str(typed))
    for name, option in (("Model", model), ("Cache", cache)):
        if option:
            page.get_by_role("combobox", name=name).select_option(label=option)
    return " ".join(page.get_by_role("status").inner_text().split())


def bill_of(session, per_day):
    month, day, one = (dollars(session.cost * times) for times in (30 * per_day, per_day, 1))
    return f"{month} a month {day} a day, and {one} for one session."


def test_the_page_gives_the_figures_of_estimate_for_every_choice(page_from):
    page = page_from("--prefix 6k --big-read 2:9k --gap 400 --budget 50k --per-day 250")
    numbers = {"prefix": 6000, "gap": 400, "budget": 50_000}
    assert bill_of(kit.estimate(**numbers, big_reads={2: 9000}), 250) in choose(page)
    for turns, per_day, model, label, cache in [
        (1, 1, OPUS, "5-minute cache", {"cache": "5m"}),
        (7, 2000, "claude-haiku-5-5", "1-hour cache", {"cache": "1h"}),
        (37, 13, OPUS, "5-minute cache, shared prefix", {"cache": "5m", "shared_prefix": True}),
        (64, 999_999, CHEAPER_MODEL, "No cache", {}),
        (100, 45, OPUS, "1-hour cache, shared prefix", {"cache": "1h", "shared_prefix": True}),
    ]:
        reads = {2: 9000} if turns > 1 else {}
        session = kit.estimate(turns, **numbers, **cache, big_reads=reads, model=model)
        assert bill_of(session, per_day) in choose(page, turns, f"{per_day:,}", model, label)
        assert page.inner_text("#sent") == f"{session.tokens_sent:,}"
        assert f"largest is {session.peak:,}" in page.get_by_role("img").get_attribute("aria-label")
        assert page.locator("path").get_attribute("d").count("M") == turns
        in_the_table = page.locator("td[aria-current=true]").inner_text().split()
        assert in_the_table == [dollars(session.cost * 30 * per_day), session.cost_text]
    recounted = kit.what_if(kit.estimate(30, **numbers, big_reads=reads), model=OLDER_HAIKU)
    assert bill_of(recounted, 45) in choose(page, 30, None, OLDER_HAIKU, "No cache")


def test_the_page_starts_from_a_log_a_forecast_or_an_agent(page_from):
    job, sizes = kit.load("first-job-cached"), [900, 2900, 4100]
    for options, at_first, at_forty in [
        ("--session first-job-cached", job, kit.forecast(job, 40).session),
        ("--sizes 900,2900,4100", kit.forecast(sizes).session, kit.forecast(sizes, 40).session),
        ("--like mini", kit.estimate(like="mini"), kit.estimate(40, like="mini")),
    ]:
        page = page_from(options)
        assert bill_of(at_first, 1) in choose(page)
        assert bill_of(at_forty, 1) in choose(page, turns=40)


def test_the_page_names_a_slip_and_a_session_that_cannot_run(page_from):
    page = page_from("--turns 300")
    assert bill_of(kit.estimate(300), 1) in choose(page)
    for typed in ("", "lots", "-5", "2.5", "1,00", "9" * 30):
        shown = choose(page, per_day=typed)
        assert "as a whole number" in shown and "– a month" in shown
    assert "cannot run" in choose(page, per_day=3, model=OLDER_HAIKU)
    page.get_by_label("Turns in a session").press("Home")
    assert "cannot run" not in page.inner_text("body")


CONTRASTS = """() => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
        .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, n) => sum + part * [0.2126, 0.7152, 0.0722][n], 0.05);
    const behind = one => getComputedStyle(one).backgroundColor == 'rgba(0, 0, 0, 0)'
        ? behind(one.parentElement) : getComputedStyle(one).backgroundColor;
    return [...document.querySelectorAll('main :not(svg, path, input)')].map(
        one => light(getComputedStyle(one).color) / light(behind(one)));
}"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_page_fits_a_phone_and_is_readable_in_each_theme(page_from, theme):
    page = page_from("--like claude-code --per-day 2000", color_scheme=theme)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.get_by_role("region").evaluate("table => table.scrollWidth == table.clientWidth")
    contrasts = page.evaluate(CONTRASTS)
    assert min(one if theme == "dark" else 1 / one for one in contrasts) >= 4.5


def test_a_preview_that_runs_no_script_still_shows_the_bill(page_from):
    text = page_from("--per-day 50", java_script_enabled=False).inner_text("body")
    assert f"{dollars(kit.estimate().cost * 1500)} in a month" in text
    assert dollars(kit.estimate(cache="5m").cost * 1500) in text


def test_a_logs_text_stays_text_and_an_unknown_price_is_unknown(browser):
    hostile = "</script><img src=x onerror=alert(1)>"
    session = kit.estimate(3)
    turns = [replace(turn, model=hostile) for turn in session.turns]
    page = browser.new_page()
    page.set_content(kit.plan(replace(session, name=hostile, turns=turns, credit=hostile)).html)
    assert page.locator("img").count() == 0
    assert "unknown a month" in choose(page)
    assert bill_of(session, 1) in choose(page, model=OPUS)
    page.close()


def test_a_session_too_long_for_a_page_is_refused_but_still_gets_its_table(monkeypatch, tmp_path):
    monkeypatch.setattr("lesson_kit.views.plan.MOST_ON_A_PAGE", 10)
    plan = kit.plan(kit.estimate(11))
    with pytest.raises(kit.KitError, match="can hold 10 requests"):
        plan.save(tmp_path / "plan.html")
    assert not list(tmp_path.iterdir())
    assert row_of(plan.rows, OPUS)["session_no_cache"] == kit.estimate(11).cost


def test_three_models_with_one_tokenizer_are_listed_with_one_and():
    said = kit.plan(kit.estimate(model="claude-haiku-4-5")).whose_counts
    assert "on claude-opus-5-5, claude-sonnet-5-6 and claude-haiku-5-5." in said
