import re
from itertools import product

from views.made_up import awkward, job, text_of

import lesson_kit as kit
from lesson_kit.views.widgets import what_if_sliders


def moved(widget, **values):
    for name, value in values.items():
        widget.controls[name].value = value
    return text_of(widget.view.value)


def headline(session):
    return f"{session.tokens_sent:,} tokens sent, {session.cost_text}"


def test_every_slider_of_the_calculator_reaches_the_estimate():
    calculator, settings = kit.calculator(), {"result": 4000}
    moves = {"turns": 40, "prefix": 5000, "result": 6000, "cap": 10_000, "cache": "1h"}
    moves |= {"budget": 50_000, "model": "claude-sonnet-5-5"}
    assert set(moves) == set(calculator.controls)
    seen = set()
    for name, value in moves.items():
        settings[name] = value
        expected = headline(kit.estimate(**settings))
        assert expected in moved(calculator, **{name: value})
        seen.add(expected)
    assert len(seen) == len(moves)


def test_impossible_settings_get_a_message_and_the_calculator_recovers():
    calculator = kit.calculator()
    assert "budget must be at least" in moved(calculator, prefix=50_000, budget=10_000)
    assert "This cannot run" in moved(calculator, budget="off", turns=200, result=30_000)
    assert "This cannot run" not in moved(calculator, turns=2)


def test_the_ends_of_the_sliders_all_give_figures_or_a_message():
    calculator = kit.calculator()
    ends = {"turns": (1, 200), "prefix": (500, 50_000), "result": (100, 30_000)}
    ends |= {"cap": ("off", 1000), "cache": ("off", "1h"), "budget": ("off", 10_000)}
    for values in product(*ends.values()):
        text = moved(calculator, **dict(zip(ends, values, strict=True)))
        assert "tokens sent, $" in text or "budget must be" in text


def test_what_if_sliders_start_from_the_recording_and_say_what_they_assume():
    sliders = what_if_sliders(job())
    assert "589,600 tokens sent, $2.40" in moved(sliders)
    text = moved(sliders, cap=10_000, cache="5m")
    assert headline(kit.what_if(job(), cap=10_000, cache="5m")) in text
    assert "acts the same" in text


def test_an_unknown_cost_draws_no_dollars():
    text = moved(what_if_sliders(job(model="nobody")), cap=1000)
    assert "cost unknown" in text
    assert "$" not in text


def test_explore_steps_through_the_turns():
    stepper = kit.explore(job())
    _, back, forward = stepper.panel.children
    back.click()
    assert "turn 1: request 1,050 tokens, reply 100" in moved(stepper)
    moved(stepper, turn=4)
    forward.click()
    text = moved(stepper)
    assert "turn 5: request 32,650 tokens, reply 100" in text
    assert "read_file src/big.py+30,000" in text
    assert "tool results31,20096%" in text
    assert "39,850 tokens sent so far" in text


def test_explore_shows_restarts_and_keeps_hostile_text_as_text():
    stepper = kit.explore(awkward())
    assert "starts again (compaction)" in moved(stepper, turn=10)
    assert "unexplained-5,000" in moved(stepper, turn=9)
    moved(stepper, turn=5)
    assert "<script" not in stepper.view.value


def test_bar_heights_are_in_proportion_to_the_tokens():
    results = re.search(r'd="([^"]*)" fill="#e69f00" opacity="0.2"', kit.explore(job(5)).view.value)
    boxes = re.findall(r"M\S+ ([\d.]+)V([\d.]+)", results[1])
    heights = [float(bottom) - float(top) for bottom, top in boxes]
    assert [round(78 * height / heights[-1]) for height in heights] == [1, 2, 3, 78]


def test_a_long_session_sends_the_browser_a_small_picture():
    assert len(kit.explore(job(10_000)).view.value) < 30_000


def test_the_sliders_say_what_the_budget_alone_saves():
    job = kit.load("long-job")
    sliders = kit.what_if_sliders(job)
    sliders.controls["cache"].value, sliders.controls["budget"].value = "5m", 50_000
    without, within = (kit.what_if(job, cache="5m", budget=one).cost for one in (None, 50_000))
    assert f"this budget saves <span>$</span>{without - within:.2f}." in sliders.view.value
