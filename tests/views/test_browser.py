from views.lab import notebook_in_lab

import lesson_kit as kit


def test_the_calculator_follows_a_key_and_a_drag_in_jupyterlab(chromium, tmp_path):
    def headline(turns):
        session = kit.estimate(turns=turns, result=4000)
        return f"{session.tokens_sent:,} tokens sent, {session.cost_text}"

    cells = ["import lesson_kit as kit\nkit.calculator()"]
    with notebook_in_lab(cells, tmp_path, chromium) as page:
        page.get_by_text(headline(20)).wait_for()
        bars = page.locator(".lesson-kit svg path[fill='#e69f00']")
        assert bars.get_attribute("d").count("M") == 20

        turns = page.locator(".lesson-kit .noUi-handle").first
        turns.press("ArrowRight")
        page.get_by_text(headline(21)).wait_for()
        assert bars.get_attribute("d").count("M") == 21

        turns.hover()
        page.mouse.down()
        page.mouse.move(1200, turns.bounding_box()["y"], steps=30)
        page.get_by_text(headline(200)).wait_for()  # with the button still down
        page.mouse.up()
