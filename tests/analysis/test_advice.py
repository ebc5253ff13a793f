import re
import runpy
from decimal import Decimal
from pathlib import Path

import pytest
from msgspec.structs import replace

import lesson_kit as kit
from lesson_kit.analysis.advice import advise, no_advice
from lesson_kit.analysis.remedies import ranked_remedies
from lesson_kit.core.text import dollars
from lesson_kit.core.turn import Part, Turn
from lesson_kit.core.usage import Usage
from lesson_kit.offline import Reply, SimulatedAPI, simulated_client

BENCH = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "advice.py"))
Agent, END = BENCH["Agent"], BENCH["END"]
SOON, LATER = [10], [900]


def rehearse(**settings):
    return BENCH["rehearse"](Agent(**settings)).session


def kinds(session):
    return [advice.kind for advice in advise(session)]


def as_log(session, agent="claude-code"):
    return replace(session, source="reported", agent=agent, limits=None)


def follow(agent):
    """Each step's advice, once it is clear that every step kept its promise."""
    end, run, steps = BENCH["follow"](agent)
    assert all(step.error < 0.15 for step in steps), steps
    assert "nothing to fix" in kit.report(run.session).verdict
    return end, run, [step.advice for step in steps]


@pytest.mark.parametrize("seed", [1, 2, 3, 4, 5, 6])
def test_a_mixed_agent_follows_the_advice_to_the_best_placement(seed):
    end, run, _ = follow(BENCH["mixed"](seed))
    if seed < 3:  # trying every placement is slow
        assert BENCH["above_the_best"](end, run) < 0.10


MANY = {"conversations": 6, "turns": 1, "shared": 1500}
USERS = MANY | {"users": 6, "details": 900}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (MANY | {"marks": ((END, "5m"),)}, "never read.* in system.0. "),
        (MANY | {"marks": (), "shared_in": "message"}, "text that differs"),
        (MANY | {"clock": "system"}, "a cache alone cannot help.*Remove every cache_control"),
        (MANY | {"pauses": (SOON, LATER)}, "^Keep the cache for 1 hour"),
        (MANY | {"pauses": (SOON, [5000])}, "^Turn the cache off.*never read"),
        (MANY | {"task": 2000}, "^Cache only the shared prefix"),
        (MANY | {"turns": 3, "pauses": (SOON, LATER), "result": 900}, '"1h".*Pass.*"5m"'),
        (USERS | {"marks": (("system[1]", "5m"),)}, r" in system\[0\] \("),
        (USERS | {"users": 2, "marks": ()}, r"system\[1\]"),
        (USERS | {"details_in": "same block"}, "same in all conversations"),
        (USERS | {"details_in": "first block", "details": 20}, "same in all conversations"),
        (USERS | {"details_in": "same block", "users": 3}, "two blocks"),
        (USERS | {"shared": 20}, "^Turn the cache off"),
        ({"marks": (), "stuck": True, "turns": 12}, "^Move the breakpoints.*fifth"),
        ({"marks": (("system[0]", "5m"),)}, "^Move the breakpoints"),
        ({"clock": "system", "pauses": (LATER, SOON)}, 'system prompt changed.*pauses.*"1h"'),
        ({"clock": "first", "marks": ()}, "earlier messages changed.*Nothing was cached"),
        ({"shuffles_tools": True}, "tools changed"),
        ({"window": 4, "turns": 12}, "earlier messages changed"),
        ({"marks": ((END, "1h"),)}, "^Use the 5-minute cache.*simulated"),
        ({"spare_tools": 30}, "^Remove unused tools"),
        ({"large_result": 9000}, "^Shorten large results"),
        ({"budget": 5500, "summary": 1000}, "^Compact less often"),
    ],
)
def test_a_waste_is_named_first_and_a_rerun_saves_what_was_promised(settings, words):
    *_, advice = follow(Agent(**settings))
    assert re.search(words, advice[0])


def test_a_pause_explains_a_miss_after_a_prefix_that_is_kept_for_an_hour():
    session = rehearse(
        turns=2, task=900, marks=(("system[0]", "1h"), (END, "5m")), pauses=(LATER, SOON)
    )
    assert kit.cache_misses(session)["cause"].tolist() == ["expired"]


def test_a_lean_agent_has_nothing_to_fix():
    assert follow(Agent())[2] == []


def test_the_floor_is_what_the_advice_leads_to():
    agent = Agent(**MANY, clock="system")
    report = kit.report(BENCH["rehearse"](agent).session)
    assert report.floor == pytest.approx(follow(agent)[1].session.cost, rel=Decimal("0.05"))
    assert "Cache floor" in report.text


def test_a_saved_session_gets_the_same_advice(tmp_path):
    session = rehearse(**USERS, clock="system", spare_tools=20)
    assert kinds(session)[:2] == ["cache_miss", "prefix"]
    assert advise(kit.load(session.save(tmp_path / "run.jsonl"))) == advise(session)


def test_a_session_saved_without_digests_says_what_it_assumes():
    session = rehearse(**MANY, marks=((END, "5m"),))
    older = replace(session, turns=[replace(turn, opening=()) for turn in session.turns])
    assert advise(older)[0].saved == pytest.approx(advise(session)[0].saved, rel=Decimal("0.01"))
    assert "system[-1]" in advise(older)[0].text
    assert "same size" in advise(older)[0].text
    assert "same size" not in advise(session)[0].text


def test_without_digests_a_prompt_that_keeps_changing_is_not_taken_to_be_shared():
    session = rehearse(**MANY | {"turns": 3}, clock="system", marks=())
    older = replace(session, turns=[replace(turn, opening=()) for turn in session.turns])
    assert kit.what_if(older, cache="5m").cost > older.cost
    assert "system prompt changed" in advise(older)[0].text


def runs_of_one_request(path, systems):
    api = SimulatedAPI(lambda request: Reply("Yes."))
    for number, system in enumerate(systems):
        client, _ = kit.watch(simulated_client(api), path=path)
        asked = [{"role": "user", "content": f"Ticket {number}"}]
        client.messages.create(model=kit.MODEL, max_tokens=99, system=system, messages=asked)
    return advise(kit.load(path))[0].text


def test_the_runs_of_one_file_are_compared_by_their_digests(tmp_path):
    policy, texts = BENCH["prose"](1500, 0), BENCH["texts"]
    same = runs_of_one_request(tmp_path / "a.jsonl", [texts(policy, f"User {n}") for n in range(5)])
    assert " in system[0] (" in same
    assert "text that differs" not in same
    timed = runs_of_one_request(tmp_path / "b.jsonl", [f"10:0{n}. {policy}" for n in range(5)])
    assert "text that differs" in timed
    assert "differ only a little" in timed


def test_a_breakpoint_that_is_in_place_is_not_advised_again():
    session = rehearse(**MANY)
    session.turns = [replace(turn, usage=session.turns[0].usage) for turn in session.turns]
    first = advise(session)[0].text
    assert "saves up to" in first
    assert "cause is not known" in first
    assert "cache_control" not in first


def test_a_system_prompt_that_is_rebuilt_each_turn_is_not_priced_as_a_clock():
    def chat(*, in_system):
        client, session = kit.watch(kit.connect(script=lambda request: Reply("Yes.")))
        rules, messages = BENCH["prose"](1500, 0), []
        for number in range(6):
            found = BENCH["prose"](900, f"page {number}")
            messages.append({"role": "user", "content": "More?" + found * (not in_system)})
            client.messages.create(
                model=kit.MODEL,
                max_tokens=99,
                system=f"{rules} {found * in_system}",
                messages=messages,
                cache_control={"type": "ephemeral"},
            )
            messages.append({"role": "assistant", "content": "Yes."})
        return session

    before, after = chat(in_system=True), chat(in_system=False)
    assert advise(before)[0].saved == pytest.approx(before.cost - after.cost, rel=Decimal("0.1"))


def test_one_edit_is_not_blamed_for_a_missing_cache():
    session = kit.estimate(big_reads={2: 2000})
    session.turns[2] = replace(session.turns[2], changed="tools")
    assert kinds(session)[0] == "cache"
    assert "cache_miss" not in kinds(session)


def test_an_occasional_edit_with_no_cache_saves_what_its_text_asks_for():
    def edited(session):
        turns = [
            replace(t, changed="system") if n % 5 == 4 else t for n, t in enumerate(session.turns)
        ]
        return replace(session, turns=turns)

    plain, both_fixed = edited(kit.estimate(prefix=9000)), kit.estimate(prefix=9000, cache="5m")
    first = advise(plain)[0]
    assert first.saved == plain.cost - both_fixed.cost
    assert "system prompt changed" in first.text
    assert f"this saves {dollars(plain.cost - kit.what_if(plain, cache='5m').cost)}" in first.text


def test_a_stand_in_session_gets_no_advice():
    wasteful = kit.estimate()
    assert advise(wasteful)
    wasteful.stand_in = True
    assert advise(wasteful) == []
    assert "no model chose" in no_advice(wasteful)


def test_an_unknown_price_is_not_called_nothing_to_fix():
    turns = [replace(turn, model="house") for turn in kit.estimate().turns]
    for session in (kit.Session("unpriced", "reported", turns), kit.Session("empty", "reported")):
        assert advise(session) == []
        assert "cost is unknown" in no_advice(session)


def test_a_source_with_no_cache_figures_is_not_told_that_it_has_no_cache():
    step = (Part("unexplained", 5000),)
    turns = [Turn(Usage(5000 * n), step, gaps=("cache_split",)) for n in range(1, 9)]
    assert (
        "assumes that nothing was cached" in advise(kit.Session("sizes", "unknown", turns))[0].text
    )


def test_what_may_hurt_the_work_comes_last_even_if_it_saves_more():
    advice = advise(kit.estimate(200, like="claude-code", cache="5m", big_reads={3: 40_000}))
    assert [one.kind for one in advice] == ["result", "budget", "model"]
    assert advice[0].saved < advice[1].saved


def test_a_large_share_of_a_tiny_bill_is_not_nothing_to_fix():
    assert advise(kit.estimate(10, model="claude-haiku-5-5"))[0].saved < Decimal("0.01")


def test_results_that_are_all_somewhat_over_the_cap_are_worth_cutting():
    assert kinds(kit.estimate(result=4000, cache="5m"))[0] == "result"


def test_advice_on_the_cache_says_when_the_source_has_no_times():
    timed = as_log(kit.estimate(), None)
    untimed = replace(timed, turns=[replace(turn, seconds=None) for turn in timed.turns])
    assert "no times" in advise(untimed)[0].text
    assert "no times" not in advise(timed)[0].text
    assert "extends the one before" in advise(timed)[0].text


def test_claude_code_compacts_by_itself_only_from_a_hundred_thousand():
    short, long = (advise(as_log(kit.estimate(turns, cache="5m")))[0].text for turns in (70, 200))
    assert "/compact when" in short
    assert "/autocompact 150k" in long


def test_advice_remedies_and_what_ifs_agree():
    job = kit.load("first-job")
    saved = {advice.kind: advice.saved for advice in advise(job)}
    rows = {row.kind: row for row in reversed(ranked_remedies(job))}
    assert saved["cache"] == rows["cache"].saved == job.cost - kit.what_if(job, cache="5m").cost
    assert saved["result"] == rows["cap"].saved
    budget = int(rows["budget"].name.split()[2].replace(",", ""))
    compacted = kit.what_if(job, budget=budget, summary=4000, reread=8000)
    assert saved["budget"] == rows["budget"].saved == job.cost - compacted.cost


def test_a_logs_heavy_prefix_is_priced_by_the_ten_thousand():
    first = advise(as_log(kit.estimate(like="claude-code", cache="5m")))[0]
    # Written once at $5 a million, and read 19 times at $0.20.
    assert (first.kind, first.saved) == ("prefix", Decimal("0.088"))
    assert "/context" in first.text


@pytest.mark.parametrize(
    ("agent", "how"),
    [(None, '"ttl": "1h"'), ("claude-code", '"promptCacheTtl": "1h"'), ("mini", 'cache="1h"')],
)
def test_pauses_get_the_longer_cache_in_the_agents_own_words(agent, how):
    first = advise(as_log(kit.estimate(cache="5m", gap=600), agent))[0]
    assert first.kind == "cache_miss"
    assert first.saved == kit.estimate(cache="5m", gap=600).cost - kit.estimate(cache="1h").cost
    assert how in first.text


def test_a_users_compact_command_does_not_reach_a_subagent():
    alone = as_log(kit.estimate(120, cache="5m"))
    helper = [replace(turn, thread="helper", subagent=True) for turn in alone.turns]
    both = replace(alone, turns=[*alone.turns, *helper])
    assert advise(both)[0].kind == "budget"
    assert advise(both)[0].saved == advise(alone)[0].saved


def test_one_change_has_one_figure_with_subagents_too():
    alone = as_log(kit.estimate(120, cache="1h"))
    helper = [replace(turn, thread="helper", subagent=True) for turn in alone.turns]
    both = replace(alone, turns=[*alone.turns, *helper])
    advice = advise(both)
    assert [one.kind for one in advice] == ["cache", "budget", "model"]
    table = {(row.kind, row.saved) for row in ranked_remedies(both)}
    assert {(one.kind, one.saved) for one in advice} <= table
    assert advice[-1].saved == both.cost - kit.what_if(both, model="claude-sonnet-5-6").cost


def test_a_tools_name_cannot_write_to_the_terminal():
    session = kit.estimate(cache="5m", big_reads={2: 50_000})
    *usual, read = session.turns[1].added
    session.turns[1] = replace(session.turns[1], added=(*usual, replace(read, tool="{0}\x1b[2J")))
    assert r"{0}\x1b[2J" in advise(session)[0].text


def test_a_short_real_session_is_not_told_to_compact(real):
    (log,) = (real / "logs" / "cc-opus4-v1").glob("[!a]*.jsonl")
    assert kinds(kit.load(log)) == ["prefix", "model"]


def test_a_real_logs_stated_cause_leads_its_advice(real):
    first = advise(kit.load(real / "recent_logs" / "opus47-miss-reasons.jsonl"))[0]
    assert first.kind == "cache_miss"
    assert "system prompt changed" in first.text


def test_misses_with_no_known_cause_get_their_cost_and_say_so(real):
    (log,) = (real / "logs" / "cc-sonnet45-drops").glob("*.jsonl")
    report = kit.report(kit.load(log))
    unknown = [miss for miss in report.misses if miss.cause != "expired"]
    assert report.advice[0].saved == sum(miss.cost for miss in unknown)
    assert re.search("up to .* 6 requests .* not known", report.advice[0].text)


def test_a_small_uncached_thread_does_not_hide_the_main_threads_pauses():
    session = as_log(kit.estimate(cache="5m", gap=600), None)
    session.turns += [replace(turn, thread="titles") for turn in kit.estimate(3, 200, 9, 50).turns]
    assert "1 hour" in advise(session)[0].text
    assert "cache" not in kinds(session)


def test_uncached_workers_are_found_beside_a_cached_main_thread():
    session, worker = kit.estimate(30, 1200, cache="5m"), kit.estimate(12)
    session.turns += [replace(turn, thread="worker") for turn in worker.turns]
    first = advise(session)[0]
    assert (first.kind, first.saved) == ("cache", worker.cost - kit.estimate(12, cache="5m").cost)


@pytest.mark.parametrize("clock", ["", "system"])
@pytest.mark.parametrize("marks", [(), ((END, "5m"),), (("system[0]", "5m"), (END, "5m"))])
def test_a_classifier_ends_with_one_breakpoint_after_its_instructions(marks, clock):
    end, run, advice = follow(Agent(**MANY, marks=marks, clock=clock))
    assert ("system[0]", "5m") in end.marks
    assert len(advice) <= 1
    assert all(turn.usage.cache_read_input_tokens > 2000 for turn in run.session.turns[1:])


@pytest.mark.parametrize("clock", ["system", "first"])
def test_a_clock_still_breaks_the_cache_once_the_compactions_are_gone(clock):
    *_, advice = follow(Agent(budget=5500, summary=1500, clock=clock))
    assert [text.partition(":")[0] for text in advice] == [
        "Compact less often",
        "Avoid cache misses",
    ]


def test_a_restart_is_found_after_the_tools_came_back_to_their_first_order():
    assert len(rehearse(turns=12, budget=5500, summary=1500, shuffles_tools=True).threads) == 1


def test_the_remedies_hold_the_placement_that_the_advice_gives():
    session = rehearse(**MANY, task=2000, marks=())
    best = max(row.saved for row in ranked_remedies(session) if row.kind == "cache")
    assert advise(session)[0].saved == best
    assert best > session.cost - kit.what_if(session, cache="5m").cost


def test_a_table_of_a_classifier_with_no_cache_is_not_called_nothing_to_fix(tmp_path):
    def advice_for(rows):
        table = tmp_path / "usage.csv"
        heading = "conversation,model,input_tokens,cache_read_input_tokens,output_tokens\n"
        lines = (f"c{n},{kit.MODEL},{sent},{read},5\n" for n, (sent, read) in enumerate(rows))
        table.write_text(heading + "".join(lines), encoding="utf-8")
        return advise(kit.load(table))

    first = advice_for([(6000 + 37 * n, 0) for n in range(12)])[0]
    assert re.match(r"Look for a shared prefix: saves up to .*kit.watch.*system\[-1\]", first.text)
    assert advice_for([(2000 + 37 * n, 4000) for n in range(12)]) == []


def test_two_kinds_of_request_each_get_the_breakpoint_that_they_have_a_block_for():
    client, session = kit.watch(kit.connect(script=lambda request: Reply("Yes.")))
    prose, texts = BENCH["prose"], BENCH["texts"]
    for number in range(4):
        for system in (texts(prose(900, "route")), texts("You help.", prose(1500, "answer"))):
            asked = [{"role": "user", "content": f"Ticket {number}"}]
            client.messages.create(model=kit.MODEL, max_tokens=99, system=system, messages=asked)
    assert re.search(r"system\[0\] and system\[1\] .* no such block", advise(session)[0].text)


def test_a_chat_that_keeps_only_each_question_is_cached_up_to_its_last_reply():
    prose, texts = BENCH["prose"], BENCH["texts"]

    def chat(marks):
        script, history = lambda request: Reply(prose(300, len(request["messages"]))), []
        client, session = kit.watch(kit.connect(script=script))
        for number in range(12):
            question, page = f"Question {number}?", prose(1000 + 500 * (number % 3), number)
            asked = {"role": "user", "content": texts(page, question)}
            body = {"system": texts(prose(900, "rules")), "messages": [*history, asked]}
            body = BENCH["with_marks"](body, marks)
            reply = client.messages.create(model=kit.MODEL, max_tokens=2000, **body)
            history += [{"role": "user", "content": texts(question)}]
            history += [{"role": "assistant", "content": texts(reply.content[-1].text)}]
        return session

    before = chat((("system[0]", "5m"),))
    assert len(before.threads) == 1
    first = advise(before)[0]
    assert first.text.startswith("Cache up to the last reply")
    after = chat(BENCH["following"](Agent(), first.text, before).marks)
    assert first.saved == pytest.approx(before.cost - after.cost, rel=Decimal("0.05"))
    assert advise(after) == []


def test_the_model_that_a_loop_already_uses_changes_nothing():
    session = rehearse(budget=7000, turns=14, result=700)
    assert kit.what_if(session, model=kit.MODEL).sizes == session.sizes
    own = next(row for row in kit.plan(session).rows if row["model"] == kit.MODEL)
    assert own["session_cache"] == session.cost
