import inspect
import io
import warnings

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from matplotlib.colors import to_hex
from msgspec.structs import replace
from PIL import Image
from views.made_up import HOSTILE, awkward, job

import lesson_kit as kit
from lesson_kit.core import settings
from lesson_kit.core.session import Limits
from lesson_kit.core.turn import Part, Turn
from lesson_kit.core.usage import Usage
from lesson_kit.views import plot
from lesson_kit.views.style import LOOKS

OF_A_SESSION = {
    **dict(inspect.getmembers(plot, inspect.isfunction)),
    "by tool": lambda session, ax=None: plot.breakdown(session, ax, by="tool"),
    "by call": lambda session, ax=None: plot.breakdown(session, ax, by="call"),
    "guess": lambda session, ax=None: plot.guess(session, [n / 9 for n in session.sizes], ax),
    "forecast": lambda session, ax=None: plot.forecast(
        kit.forecast(session.sizes[:5]), session, ax
    ),
}
del OF_A_SESSION["quality"], OF_A_SESSION["characters_per_token"]


def drawn(chart):
    """The height of each bar, by the name of its layer."""
    return {
        layer.get_label(): [path.get_extents().height for path in layer.get_paths()]
        for layer in chart.ax.collections
    }


def words(chart):
    return [text.get_text() for text in chart.figure.findobj(mpl.text.Text)]


@pytest.mark.parametrize(
    ("draw", "title"),
    [
        (lambda: plot.sizes(job()), "Requests grew from 1,050 to 40,150 tokens in 20 turns"),
        (lambda: plot.sizes(job(1)), "The one request was 1,050 tokens"),
        (lambda: plot.sizes(awkward()), "Requests reached 34,150 tokens and ended at 1,500"),
        (
            lambda: plot.sizes(awkward(), budget=33_000),
            "Turn 6 passed the budget; compaction left 1,500 tokens",
        ),
        (
            lambda: plot.input_parts(job(cached=True)),
            "input_tokens said 3 when the request was 40,150 tokens",
        ),
        (lambda: plot.breakdown(job()), "93% of all tokens sent came from tool results"),
        (
            lambda: plot.breakdown(job(), by="call"),
            "81% of all tokens sent came from read_file src/big.py (turn 5)",
        ),
        (lambda: plot.cost(job()), "20 requests cost $2.40, 98% of it for uncached input"),
        (lambda: plot.cost(job(model="nobody")), "The cost is unknown"),
        (lambda: plot.calls(job()), "A result of 30,000 tokens was sent 16 times: 480,000 tokens"),
        (
            lambda: plot.compare({"plain": job(), "small": job(big=400)}),
            "“small” costs 79% less than “plain”",
        ),
        (
            lambda: plot.compare(job(big=400, name="a"), job(model=None, name="b")),
            "“b” sends 5.1 times as much as “a”",
        ),
        (
            lambda: plot.total(job(big=400)),
            "20 turns sent 116,000 tokens, 3.5 times as many as the first 10",
        ),
        (
            lambda: plot.shares([job(), job(big=400)]),
            "Tool results were 66% to 93% of all tokens sent",
        ),
        (
            lambda: plot.window(job()),
            "The largest request was 4% of the window, and 27% of the budget",
        ),
        (
            lambda: plot.task_share(job()),
            "The task was 5% of the request at first, and 0.1% by turn 20",
        ),
        (
            lambda: plot.guess([1050, 1550], [12, 155]),
            "The last guess was 155 tokens, 10% of the real 1,550",
        ),
        (plot.quality, "Scores fell by 17 to 58 points as the input grew"),
    ],
)
def test_the_title_states_the_finding(draw, title):
    chart = draw()
    assert chart.title == title == chart.ax.get_title("left").replace("\n", " ")
    assert chart.alt.startswith(title)


@pytest.mark.parametrize("name", OF_A_SESSION)
def test_every_chart_keeps_hostile_text_as_text_inside_the_picture(name):
    with warnings.catch_warnings(action="error"):
        chart = OF_A_SESSION[name](awkward())
        assert len(chart.png) < 60_000
    assert "simulated" in chart.alt or "projected" in chart.alt
    assert not any("\x1b" in text for text in [*words(chart), chart.alt])
    picture = Image.open(io.BytesIO(chart.png)).convert("L")
    right_edge = picture.crop((picture.width - 2, 0, picture.width, picture.height))
    assert right_edge.getextrema() == (255, 255)


@pytest.mark.parametrize("name", OF_A_SESSION)
@pytest.mark.parametrize(
    "session",
    [job(1), kit.Session("nothing", "reported", [Turn(Usage(), (), kit.MODEL)] * 2), job(1000)],
    ids=["one turn", "empty requests", "long"],
)
def test_every_chart_draws_on_given_axes(name, session):
    if name == "forecast" and not session.tokens_sent:
        session = job(2)  # a forecast refuses sizes of zero
    ax = mpl.figure.Figure().add_subplot()
    chart = OF_A_SESSION[name](session, ax=ax)
    assert chart.ax is ax
    assert ax.get_title("left")
    assert len(ax.patches) + len(ax.collections) + len(ax.lines) < 50


@pytest.mark.parametrize("by", ["kind", "tool", "call"])
def test_the_layers_add_up_to_each_size_after_history_was_cleared(by):
    layers = drawn(plot.breakdown(awkward(), by=by))
    assert [sum(bar) for bar in zip(*layers.values(), strict=True)] == awkward().sizes
    assert "unexplained" not in layers


def test_the_cost_bars_add_up_to_the_bill():
    session = job(cached=True)
    layers = drawn(plot.cost(session))
    assert sum(map(sum, layers.values())) == pytest.approx(float(session.cost))
    assert sum(layers["output"]) == pytest.approx(20 * 100 * 20 / 1e6)


def test_a_partly_unknown_cost_is_a_lower_bound_with_the_gap_marked():
    chart = plot.cost(awkward())
    assert "at least $" in chart.title
    [unknown] = [line for line in chart.ax.lines if line.get_label() == "unknown"]
    assert list(unknown.get_xdata()) == [10]


def test_the_jump_is_labelled_with_its_call_and_even_steps_have_none():
    assert "read_file src/big.py: +30,000 tokens" in words(plot.sizes(job()))
    assert "jump" not in plot.sizes(job(big=400)).alt


def test_a_jump_from_parallel_calls_is_not_put_down_to_one():
    session = job(4)
    reads = tuple(Part("tool_result", tokens, "read") for tokens in (9000, 8000, 7000))
    session.turns.append(Turn(Usage(session.sizes[-1] + 24_000), reads))
    assert "read and 2 more: +24,000 tokens" in words(plot.sizes(session))


def test_the_dearest_bar_is_labelled_as_a_miss_when_it_is_one():
    session = job(cached=True)
    session.turns[-1] = replace(session.turns[-1], usage=Usage(3, 0, 40_147, 100))
    assert "cache miss: 39,647 tokens paid for again" in words(plot.cost(session))


def conversations(*usages):
    turns = [
        Turn(usage, (Part("prefix", 900), Part("user", usage.size - 900)), kit.MODEL, f"chat {n}")
        for n, usage in enumerate(usages)
    ]
    return kit.Session("chats", "simulated", turns)


WRITES, READS = Usage(2, 0, 998), Usage(100, 900, 0)


@pytest.mark.parametrize("draw", [plot.strips, plot.input_parts, plot.cost])
def test_a_cache_that_is_written_but_never_read_is_named_in_the_title(draw):
    never = "written but never read"
    assert never in draw(kit.estimate(turns=5, cache="5m", gap=600)).title
    assert never in draw(conversations(WRITES, WRITES)).title
    # Here the first conversation never reads, but the second reads what it wrote.
    assert never not in draw(conversations(WRITES, READS)).title
    assert never not in draw(job(cached=True)).title
    assert never not in draw(job()).title


def test_a_strip_runs_from_the_read_part_to_the_full_price_part():
    chart = plot.strips(conversations(WRITES, Usage(30, 900, 70), READS), most=2)
    pieces = {
        bars.get_label(): [(bar.get_x(), bar.get_width()) for bar in bars]
        for bars in chart.ax.containers
    }
    assert pieces == {
        "read": [(0, 0), (0, 900)],
        "written": [(0, 998), (900, 70)],
        "full price": [(998, 2), (970, 30)],
    }
    [messages_begin] = chart.ax.lines
    assert list(messages_begin.get_xdata()) == [900, 900]
    assert chart.title == "3 requests cost $0.0062, and read 60% of their tokens from the cache"
    assert "request 2: 900 read, 70 written, 30 full price" in words(chart)


def test_the_quiz_gives_nothing_away():
    chart = plot.sizes(job(), quiz=True)
    assert not any("589,600" in text or "read_file" in text for text in [*words(chart), chart.alt])
    assert list(drawn(chart).values()) == [job().sizes]


def test_the_total_is_the_area_of_the_staircase_beside_the_rules_rectangle():
    chart = plot.total(job())
    assert {name: sum(bars) for name, bars in drawn(chart).items()} == {
        "area of the first 10 bars: 210,600 tokens": 210_600,
        "area of the last 10: 379,000 tokens": 379_000,
    }
    [rectangle] = chart.ax.patches
    box = rectangle.get_path().get_extents()
    assert (box.width, box.height) == (20, (1050 + 40_150) / 2)


@pytest.mark.parametrize("name", ["total", "forecast", "compare"])
def test_totals_stay_in_the_title_and_the_key(name):
    chart = OF_A_SESSION[name](job())
    assert any("589,600" in text.get_text() for text in chart.figure.findobj(mpl.text.Text))
    assert not any("589,600" in text.get_text() for text in chart.ax.texts)
    assert chart.ax.get_ylim()[1] < 589_600 / 2


@pytest.mark.parametrize(("cap", "cut"), [(8_999, True), (9_000, False), (9_003, False)])
def test_a_jump_is_called_cut_only_if_the_cap_shortened_it(cap, cut):
    uncapped = replace(job(big=3_000), limits=Limits(None, None))  # the result is 9,000 characters
    session = kit.what_if(uncapped, cap=cap)
    assert ("(cut by the cap)" in plot.sizes(session).alt) == cut
    assert ("(cut by the cap)" in session._repr_html_()) == cut
    assert ("at least" in kit.what_if(session, cap=None).name) == cut


def test_minis_capped_run_says_that_its_jump_was_cut():
    assert "(cut by the cap)" in plot.sizes(kit.load("first-job-capped")).alt


def test_a_reminder_in_the_first_message_is_not_part_of_the_task():
    session = job()
    first = (Part("prefix", 500), Part("user", 500, target="skill_listing"), Part("user", 50))
    session.turns[0] = replace(session.turns[0], added=first)
    assert plot.task_share(session).title == plot.task_share(job()).title


def test_the_window_chart_follows_a_changed_budget(monkeypatch):
    monkeypatch.setattr(settings, "CONTEXT_BUDGET", 80_300)
    assert plot.window(job()).title.endswith("50% of the budget")


def test_a_what_if_is_known_by_its_field_and_not_by_its_notes():
    replayed = kit.what_if(job(), cache="5m")
    assert "acts the same" in plot.sizes(replace(replayed, notes=())).alt
    assert "acts the same" not in plot.sizes(replace(job(), notes=replayed.notes)).alt


@pytest.mark.parametrize("name", ["chart.png", "chart.svg"])
def test_saving_replaces_a_chart_of_the_kits_but_no_other_file(tmp_path, name):
    file, long_alt = tmp_path / name, plot.sizes(job(80, big=10**6), quiz=True)
    assert long_alt.save(file) == plot.sizes(job()).save(file) == file
    file.write_bytes(b"my own drawing")
    assert long_alt.save(file).stem == "chart-2"
    assert file.read_bytes() == b"my own drawing"


def test_a_forecast_says_whether_its_range_held():
    ahead = kit.forecast(job().sizes[:4])
    assert f"{ahead.high:,} tokens, inside" in plot.forecast(ahead, ahead.high_sizes).title
    assert "589,600 tokens, outside" in plot.forecast(ahead, job().sizes).title
    assert "about 11,600 tokens" in plot.forecast(kit.forecast([582] * 5), job(9)).title


def test_remedies_are_drawn_against_the_session_as_it_ran():
    chart, costs = plot.remedies(job()), kit.remedies(job())["cost"]
    widths = sorted(bar.get_width() for bar in chart.ax.patches if bar.get_width())
    assert widths == pytest.approx(sorted([2.3984, *costs]))
    assert "acts the same" in chart.alt


def test_characters_per_token_counts_with_both_tokenizers():
    chart = plot.characters_per_token(
        {"prose": "It was a plain sentence. " * 40, "csv": "1,2\n" * 99}
    )
    old_prose, old_csv, new_prose, _ = (bar.get_height() for bar in chart.ax.patches)
    assert old_prose > new_prose > old_csv


def test_a_kind_has_one_colour_and_the_png_keeps_it():
    colours = Image.open(io.BytesIO(plot.breakdown(job()).png)).convert("RGB").getcolors()
    found = {to_hex([part / 255 for part in colour]) for _, colour in colours}
    assert {
        "#ffffff",
        *(LOOKS[kind].colour for kind in ("prefix", "model", "tool_result")),
    } <= found


def test_a_chart_is_the_same_every_time_and_leaves_matplotlib_as_it_was(tmp_path):
    first = plot.cost(job())
    with mpl.rc_context({"font.size": 30, "axes.facecolor": "black", "savefig.transparent": True}):
        before = dict(mpl.rcParams)
        second = plot.cost(job())
        assert second.save(tmp_path / "cost.png").read_bytes() == first.png
        assert second.svg == first.svg
        assert dict(mpl.rcParams) == before
    assert not plt.get_fignums()


def test_a_cell_shows_one_picture_with_its_alt_text():
    shell, chart = InteractiveShell.instance(), plot.sizes(job(name=HOSTILE))
    try:
        with capture_output() as shown:
            assert shell.display_formatter.format(chart) == ({}, {})
            shell.display_formatter.format(plot.sizes(job(), mpl.figure.Figure().add_subplot()))
    finally:
        InteractiveShell.clear_instance()
    picture, for_screen_readers = shown.outputs
    assert set(picture.data) == {"image/png", "text/plain"}
    assert picture.metadata["image/png"]["alt"] == chart.alt
    assert chart.title in for_screen_readers.data["text/html"]
    assert "<script>" not in for_screen_readers.data["text/html"] + chart.html


def test_public_figures_keep_their_credit():
    session = replace(job(), credit="From someone's log.")
    for chart in (plot.sizes(session), plot.compare(job(), session), plot.shares(session)):
        assert "From someone's log." in words(chart)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.sizes(job(0)), "no requests"),
        (lambda: plot.sizes([1, 2]), "must be a Session"),
        (lambda: plot.sizes(job(), job()), "ax must be"),
        (lambda: plot.sizes(job(), budget=-1), "budget must be"),
        (lambda: plot.sizes(job(), thread="other"), "no thread 'other'"),
        (lambda: plot.sizes(job()).save("chart.bmp"), r"\.png or \.svg"),
        (lambda: plot.breakdown(job(), by="colour"), "by must be"),
        (lambda: plot.compare(), "1 to 7 sessions"),
        (lambda: plot.guess(job(), [1, 2]), "each of 20 turns, not 2"),
        (lambda: plot.guess(job(1), [float("nan")]), "guesses must be"),
        (lambda: plot.forecast(job()), "what kit.forecast returns"),
        (lambda: plot.window(job(model=None)), "does not name its model"),
        (lambda: plot.characters_per_token({"blank": " "}), "'blank'"),
    ],
)
def test_bad_input_gets_a_sentence(draw, message):
    with pytest.raises(kit.KitError, match=message):
        draw()
