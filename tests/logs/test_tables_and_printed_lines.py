from decimal import Decimal

import pytest
from logs.made_up import OPUS, assistant, response

import lesson_kit as kit

COUNTS = ["thread", "turn", "model", "input_tokens", "size", "output_tokens", "cost", "restart"]


def test_lines_among_other_output(load):
    session = load(
        "$ python agent.py",
        '    print(f"turn {turn}: request {size:,} tokens, reply {reply}")',
        "\x1b[32mturn 1: request 1,200 tokens, reply 87\x1b[0m",
        '{"tool": "read_file"}',
        response("msg_1", 1200),
        "12:00:01 INFO Turn 2: request 12345 tokens, reply 1,024, done",
        "turn 2: request 12,345 tokens, reply 1024",
        "turn 1: request 300 tokens, reply 5 (thread 2)",
        "turn 3: request 14,000 tokens, reply 1,0",
    )
    assert [(t.thread, t.size, t.usage.output_tokens) for t in session.turns] == [
        ("main", 1200, 87),
        ("main", 12_345, 1024),
        ("thread 2", 300, 5),
    ]
    assert session.notes[0] == "Skipped 1 damaged or half-written line of log (9)."


def test_pasted_lines_invent_no_model_split_or_cost(load):
    line = "turn 1: request 900 tokens, reply 5"
    assert load(line).frame()[["model", "input_tokens", "cost"]].isna().all(axis=None)
    named = load(line, model=OPUS)
    assert (named.turns[0].model, named.cost) == (OPUS, None)


def test_several_runs_and_missing_turns(load):
    session = load(*(f"turn {n}: request {n}00 tokens, reply 5" for n in (1, 2, 1, 4)))
    assert [len(turns) for turns in session.threads.values()] == [2, 2]
    assert [turn.run for turn in session.turns] == [1, 1, 2, 2]
    assert "skip 2" in session.notes[0]


@pytest.mark.parametrize(
    ("labels", "source"),
    [
        ([], "unknown"),
        (["In all: 900 tokens sent, cost $0.01 (simulated)"], "simulated"),
        (["In all: 900 tokens sent, cost $0.01 (reported by the API)"], "reported"),
        (["(simulated)", "(reported by the API)"], "unknown"),
    ],
)
def test_printed_lines_have_the_source_that_they_state(load, labels, source):
    assert load("turn 1: request 900 tokens, reply 5", *labels).source == source


def test_what_the_run_command_prints_loads_back_as_simulated(load, cli):
    session = load(cli("run", "How many tests are there?").out)
    assert (session.source, len(session.turns)) == ("simulated", len(kit.load("count-tests").turns))


def test_a_replay_loads_back_with_its_label(load, capsys):
    original = kit.load("first-job")
    original.replay()
    session = load(capsys.readouterr().out)
    assert (session.sizes, session.source) == (original.sizes, "simulated")


@pytest.mark.parametrize(
    "table",
    [
        "turn,input_tokens,cache_read_input_tokens,cache_creation_input_tokens,output_tokens\n"
        "1,1200,,,80\n2,3,1200,11000,90",
        'Input tokens\n\nTurn,Input,Cache read,Cache Write,Output\n1,"1,200",0,0,80\n,,,,\n'
        '2,3,"1,200","11,000",90\nTotal,"1,203","1,200","11,000",170\nExported on 1 May 2026',
        "sep=;\nTURN;INPUT;CACHE_READ;CACHE_WRITE;OUTPUT\n2;3;1.200;11.000;90,0\n1;1.200;0;0;80",
        "size\tcache read\tcache write\treply\n1 200\t0\t0\t80\n۱۲٬۲۰۳\t1200.0\t11'000\t90",
        "| turn | in | cache read | cache write | out |\n|---|---|---|---|---|\n"
        "| 1 | 1,200 | 0 | 0 | 80 |\n| 2 | 3 | 1,200 | 11,000 | 90 |",
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_tables_as_people_save_them(tmp_path, table, encoding, newline):
    (tmp_path / "t.csv").write_text(table, encoding=encoding, newline=newline)
    session = kit.load(tmp_path / "t.csv", model=OPUS)
    assert (session.sizes, session.cost) == ([1200, 12_203], Decimal("0.063452"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_redirected_by_powershell(load, tmp_path, encoding):
    plain = load(assistant("a", 100), assistant("b", 200))
    content = (tmp_path / "log").read_text(encoding="utf-8")
    (tmp_path / "log").write_text(content, encoding=encoding, newline="\r\n")
    assert kit.load(tmp_path / "log") == plain


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("turn,size\n1,12.5", r"Line 2 .* '12.5' where a whole number"),
        ("turn,size\n1,-3", "'-3'"),
        ("turn,size,reply\n1,12,345,80", "Line 2 .* more cells"),
        ("size,input,cache_read\n100,10,20", "a size of 100, but input and cache counts of 30"),
        ("size,request size\n1,2", "mean the same"),
        ("input_tokens,cached_tokens\n1,2", "'cached_tokens'; name it"),
        ("turn,size,reply\n1,,5", "neither a size nor"),
        ('turn,size,note\n1,100,"oops\n2,200,fine', "never closed"),
        ("turn,size", "no requests"),
        ("size,input\n7,1000", "a size of 7, but input and cache counts of 1,000"),
        ("turn,size,reply\n1,800,60\n2,9,120", "Line 3 .* put quotes around"),
        ("input_tokens,output_tokens\n4,200\n6,150", "cannot be whole sizes"),
        ("turn,size\n1,100\n1,100\n2,300\n2,900", "turn 2 follows turn 2"),
        ("date,size\n01/02/2026,900\n01/01/2026,100", "Line 2 .* no time such as"),
        ("step,size\nplan,100\ntotal the bills,200", "Line 3 .* may mean a total"),
        ("input,cache_read,output,total_tokens\n900,800,9,909", "may include the cached"),
        ("session,requests,tokens_sent\na.jsonl,3,900", "sums, not requests"),
        ("input,cache_write,cache_write_1h\n5,0,2000", "but 2,000 by lifetime"),
        ("turn 4: request 900 tokens, reply 20 100% done", "not one whole number"),
        ("turn 4: request 1,200.500 tokens, reply 20", "not one whole number"),
    ],
)
def test_an_ambiguous_table_names_the_cause(load, table, message):
    with pytest.raises(kit.KitError, match=message):
        load(table)


def test_what_a_table_lacks_is_a_gap(load):
    session = load("model,input_tokens", f"{OPUS},900")
    assert (session.turns[0].gaps, session.cost) == (("cache_split", "output"), None)
    assert "taken as the whole size" in session.notes[0]


def test_a_cost_column_that_disagrees_is_reported(load):
    session = load("model,input,cache_read,output,cost", f"{OPUS},1000000,0,0,2.00")
    assert session.cost == 4
    assert "states a cost of $2.00" in session.notes[0]


@pytest.mark.parametrize("name", ["long-job", "real-compaction"])
def test_the_kits_own_tables_load_back(load, cli, name):
    original = kit.load(name)
    for table in (original.frame().to_csv(), cli("report", name, "--csv").out):
        session = load(table)
        assert session.frame()[COUNTS].equals(original.frame()[COUNTS])
        assert (session.cost_text, session.source) == (original.cost_text, original.source)


@pytest.mark.parametrize(
    "row", ["9,1300.5", '9,"1,300.5"', '9,"1300,5"', "9;1.300,500", "9;1300.5", "9,1.3005E+03"]
)
def test_seconds_with_either_decimal_mark(load, row):
    assert load(f"size{row[1]}seconds", row).turns[0].seconds == 1300.5


@pytest.mark.parametrize(
    "table",
    [
        "Request,Input tokens,Output tokens\n1,1000,100\n2,2000,100\n3,3000,100",
        "Request #,Tokens\n3,3000\n1,1000\n2,2000",
        "Request,Tokens sent\n41,1000\n42,2000\n43,3000",
        "Request #,Input\n10,1000\n20,2000\n30,3000",
        "turn,request\n1,1000\n2,2000\n3,3000",
        "input,output,tokens\n1000,100,1100\n2000,50,2050\n3000,10,3010",
        "input,cache_read,output,tokens\n1000,0,9,1009\n5,1995,9,2009\n5,2995,9,3009",
        "turn,input,output\n1,1000,100\n,2000,100\n2,3000,100",
        "turn,input,output\n1,1000,100\n,2000,100\n,3000,100",
        "size,reply\n1000,50\n2000,50\n3000,100",
        "step,size\n1,1000\n1 (again),2000\nlast word,3000",
        "Timestamp,size\n2026-03-01 09:02,3000\n2026-03-01 09:00,2000\n2026-03-01 09:00,1000",
        "turn,time,size\n1,0.8 s,1000\n2,1.2 s,2000\n3,0.9 s,3000",
        "date,size\n12/1/2026 9:03,1000\n12/1/2026 9:04,2000\n12/1/2026 10:00,3000",
        "time,size\n0.8,1000\n1.2,2000\n0.9,3000",
        ",turn,size\n0,1,1000\n1,2,2000\n2,3,3000\n3,Mean,2000",
        "tokens,note\n1000,\n2000,\n3000,\n6000,Total",
        "size,cache_read,output,total tokens\n1000,0,9,1009\n2000,900,9,2009\n3000,1900,9,3009",
        "file,size,reply\nv1.py,1000,5\nmax.py,2000,5\nsum the rows,3000,5",
        "size,reply,effort\n1000,5,low\n2000,5,max\n3000,5,max",
    ],
)
def test_columns_and_rows_that_could_be_mistaken(load, table):
    assert load(table).sizes == [1000, 2000, 3000]


@pytest.mark.parametrize("label", ["Total", "TOTAL (2 calls)", "**Total**", "Average:", "Max"])
def test_a_row_is_a_summary_only_if_its_label_says_so(load, label):
    session = load("turn,input,output", "1,1000,100", "2,2000,100", f"{label},3000,200")
    assert session.sizes == [1000, 2000]
    assert "line 4" in session.notes[0]
    assert load("size", "1000", "2000", "3000", "6000").sizes == [1000, 2000, 3000, 6000]


def test_a_run_column_keeps_runs_apart(load):
    session = load("run,turn,size", "x,1,100", "y,1,150", "y,2,950", "x,2,300")
    assert [(t.run, t.size) for t in session.turns] == [(1, 100), (1, 300), (2, 150), (2, 950)]
    assert (list(session.threads), session.source) == (["main", "run 2: main"], "unknown")


@pytest.mark.parametrize(
    ("headings", "cells", "cost"),
    [
        ("cache_write_1h", "2000", "0.016"),
        ("cache_write_5m,cache_write_1h", "1000,1000", "0.013"),
        ("cache_write,cache_write_1h", "2000,1000", "0.013"),
    ],
)
def test_cache_writes_by_lifetime(load, headings, cells, cost):
    session = load(f"input,cache_read,output,{headings}", f"0,0,0,{cells}", model=OPUS)
    assert (session.sizes, session.cost) == ([2000], Decimal(cost))


@pytest.mark.parametrize("mark", ["\t", ";", "|"])
def test_three_decimals_after_a_comma(load, mark):
    session = load(f"size{mark}seconds", f"100{mark}0,125", f"150{mark}1,125")
    assert [turn.seconds for turn in session.turns] == [0.125, 1.125]


def test_a_cost_with_three_decimals_after_a_comma(load):
    session = load("model\tinput\tcache_read\toutput\tcost", f"{OPUS}\t31250\t0\t0\t0,125")
    assert (session.cost, session.notes) == (Decimal("0.125"), ())


@pytest.mark.parametrize(
    ("line", "reply"),
    [
        ("4,000 tokens, reply 87 125 files scanned", 87),
        ("4000 tokens, reply 1,024 125 files scanned", 1024),
        ("4 000 tokens, reply 1 024", 1024),
        ("4,000 tokens, reply 87, 125 files", 87),
        ("1,24,000 tokens, reply 87/100", 87),
        ("4.000 tokens, reply 1.024.", 1024),
    ],
)
def test_a_number_printed_after_the_reply_is_not_part_of_it(load, line, reply):
    assert load(f"turn 4: request {line}").turns[0].usage.output_tokens == reply


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u3000", "\t", " \u200e"])
def test_a_line_pasted_with_another_kind_of_space(load, space):
    line = "turn 1: request 3,100 tokens, reply 40".replace(" ", space)
    session = load(line, "turn 2: request 3,900 tokens, reply 41")
    assert (session.sizes, session.output_tokens) == ([3100, 3900], 81)


@pytest.mark.parametrize("line", ["turn 1 - request 300 tokens, reply 4", "Turn #1: request ~3k"])
def test_a_line_that_is_nearly_the_lessons_is_named(load, line):
    assert "line of log (1)" in load(line, "turn 2: request 3,900 tokens, reply 41").notes[0]


def timed(load, *times, heading="time"):
    rows = (f"{n};{time};{n}000;0;9" for n, time in enumerate(times, 1))
    return load(f"turn;{heading};input;cache_read;output", *rows, model=OPUS)


@pytest.mark.parametrize(
    ("first", "second", "day"),
    [
        ("3/4/2026 9:50", "3/4/2026 10:05", None),
        ("3/14/2026 11:50 AM", "3/14/2026 12:05 PM", 14),
        ("12.03.2026 23:50:00", "13.03.2026 00:05:00", 12),
        ("3/14/26, 9:50\u202fAM", "3/14/26, 10:05\u202fAM", 14),
        ("2026/03/04 9:50", "2026/03/04 10:05", 4),
        ("4-May-2026 09:50", "4-May-2026 10:05", 4),
        ("9:50", "10:05", None),
    ],
)
def test_times_as_a_spreadsheet_saves_them(load, first, second, day):
    session = timed(load, first, second)
    assert ([turn.seconds for turn in session.turns], session.notes) == ([0, 900], ())
    assert (session.started and session.started.astimezone().day) == day


@pytest.mark.parametrize("form", ["{0};{1}", "{0};{0}T{1}"])
def test_a_date_column_beside_a_time_column(load, form):
    times = form.format("2026-03-04", "23:50"), form.format("2026-03-05", "00:05")
    session = timed(load, *times, heading="Date;Time")
    assert [turn.seconds for turn in session.turns] == [0, 900]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["3/4/2026 23:50", "3/5/2026 0:05"], "the day or the month first"),
        (["46100.41", "46100.42"], "could not all be read"),
        (["2026-03-04", "2026-03-04"], "could not all be read"),
        (["2026-03-04 10:00", ""], "could not all be read"),
        (["1:20", "0:45"], "could not all be read"),
    ],
)
def test_times_that_give_no_pauses_are_named(load, times, cause):
    session = timed(load, *times)
    assert session.sizes == [1000, 2000]
    assert cause in session.notes[0] and "pauses between requests are unknown" in session.notes[0]


@pytest.mark.parametrize("heading", ["When", "Zeit", "start_time"])
def test_times_under_an_unknown_heading_are_named(load, heading):
    session = timed(load, "3/24/2026 9:05", "3/24/2026 9:20", heading=heading)
    [note] = session.notes
    assert f"{heading!r} was not read" in note and "head it time" in note


def test_a_spreadsheets_pauses_get_the_cache_that_outlasts_them(load):
    rows = (f"{n},2/3/2026 9:{n}0,{30 + n}000,0,100" for n in range(6))
    session = load("turn,time,input,cache_read,output", *rows, model=OPUS)
    saving = session.cost - kit.what_if(session, cache="1h").cost
    assert kit.what_if(session, cache="5m").cost > session.cost > saving > 0


@pytest.mark.parametrize(
    "table",
    [
        "tool,size,reply\ngrep,1000\nsum,2000\ngrep,3000\nTotal,6000",
        "tool,turn,size\nmax,1,1000\ntotal,2,2000\nsum,3,3000\nsum,,6000",
    ],
)
def test_a_tool_named_like_a_summary_is_a_request(load, table):
    assert load(table).sizes == [1000, 2000, 3000]


def test_a_last_row_that_may_be_a_tool_or_a_summary_is_refused(load):
    with pytest.raises(kit.KitError, match=r"Line 4 .* 'max'.* column headed turn"):
        load("tool,size,reply", "grep,1000", "cat,2000", "max,2000")


def test_a_column_of_unknown_tokens_is_named(load):
    assert "'audio_tokens'" in load("size,audio_tokens", "100,7").notes[0]
