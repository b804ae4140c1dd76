import re
from html.parser import HTMLParser
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

import nn
from lessons import interactive
from models import fabir
from tests.lessons.browsing import changes_when_used, serving, window

QUESTION = "When did Marie Curie move to Paris?"
PASSAGE = "Marie Curie was born in Warsaw in 1867. She moved to Paris in 1891, and won the Nobel Prize in 1903."
NAMES = ["optimisers", "gru_gate", "query_among_keys", "reader_attention"]
THEMES = {"light": "background: white; color: #212121", "dark": "background: #111; color: #eee"}


@pytest.fixture(scope="module")
def reader():
    return fabir.load("pretrained")


def displayed(name, *arguments):
    with patch("IPython.display.display") as display:
        getattr(interactive, name)(*arguments)
    [figure] = display.call_args.args
    return figure


@pytest.fixture(scope="module")
def make(reader):
    return lambda name: displayed(name, *((reader, QUESTION, PASSAGE) if name == "reader_attention" else ()))


@pytest.mark.parametrize("name", NAMES)
def test_a_figure_is_small_whole_and_the_same_each_time(name, make):
    figure, tags = make(name), []
    text = figure._repr_html_()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(text)
    assert [tag for tag, _ in tags] == ["iframe", "p", "b"]
    frame = tags[0][1]
    assert frame["class"] == "interactive-figure" and frame["title"] and frame["srcdoc"] == figure.page
    assert len(text) < 20_000 and text == make(name)._repr_html_()
    assert not re.search(r"https?:|src=|href=|url\(", figure.page)
    assert "run its cell" in repr(figure)


def test_a_reader_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="FABIR's cross-attention"):
        interactive.reader_attention(SimpleNamespace(model=nn.Linear(1, 1)), QUESTION, PASSAGE)


@pytest.fixture
def show(browser):
    """Open a figure on a phone's screen, with no network, and give its frame. Any error in a script fails the test."""
    context = browser.new_context(viewport={"width": 390, "height": 1200}, has_touch=True, offline=True)
    context.set_default_timeout(120_000)
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))

    def show(figure):
        page.set_content(f'<!doctype html><body style="{THEMES["light"]}">{figure._repr_html_()}')
        return page.frames[1]

    yield show
    context.close()
    assert not errors


def picture(frame):
    return frame.locator("svg, #passage").first.inner_html()


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_figure_fits_follows_the_theme_and_changes_with_each_control(name, make, show):
    frame = show(make(name))
    assert frame.page.get_by_text("run its cell").is_hidden()
    frame.wait_for_function("Math.abs(innerHeight - document.body.offsetHeight) <= 1")
    assert frame.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert frame.evaluate("[...document.querySelectorAll('input, select')].every((x) => x.closest('label'))")
    controls = frame.locator("input, select, button[aria-pressed=false]").element_handles()
    assert len(controls) >= 2
    for control in controls:
        before = picture(frame)
        control.press("Space" if control.get_attribute("type") in ("button", "checkbox") else "End")
        assert picture(frame) != before and "NaN" not in picture(frame), control.get_attribute("id")
    assert not frame.locator(":root.dark").count()
    frame.page.evaluate("(style) => (document.body.style = style)", THEMES["dark"])
    frame.wait_for_selector(":root.dark")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sliders", "reach"), [("optimisers", "w", (5, 2.5)), ("query_among_keys", "q", (4, 4))]
)
def test_a_mouse_drags_and_a_finger_taps(name, sliders, reach, make, show):
    frame = show(make(name))
    box, mouse = frame.locator(".draggable").bounding_box(), frame.page.mouse

    def pixel(x, y):
        return box["x"] + box["width"] * (1 + x / reach[0]) / 2, box["y"] + box["height"] * (1 - y / reach[1]) / 2

    def place():
        return [float(frame.input_value(f"#{sliders}{i}")) for i in (0, 1)]

    mouse.move(*pixel(0, 0))
    mouse.down()
    mouse.move(*pixel(2, -1))
    mouse.up()
    mouse.move(*pixel(1, 1))
    assert place() == [2, -1]
    before = picture(frame)
    frame.page.touchscreen.tap(*pixel(-3, 2))
    assert place() == [-3, 2] and picture(frame) != before


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_after_back_a_figure_shows_what_its_controls_say(name, make, browser, tmp_path):
    (tmp_path / "lesson.html").write_text(f'<meta charset="utf-8">{make(name)._repr_html_()}', "utf-8")
    (tmp_path / "next.html").write_text("The next lesson")
    with serving(tmp_path) as origin, window(browser, origin) as page:  # playwright turns the page cache off
        # On so small a page, the frame's first change of size would come late enough to hide the fault.
        page.add_init_script("addEventListener('resize', (event) => event.stopImmediatePropagation())")
        page.goto(f"{origin}/lesson.html")
        figure = page.locator("iframe")
        assert changes_when_used(figure)
        before = picture(page.frames[1])
        page.goto(f"{origin}/next.html")
        page.go_back()
        is_drawn = "html => document.querySelector('svg, #passage').innerHTML == html"
        page.frames[1].wait_for_function(is_drawn, arg=before, timeout=10_000)


@pytest.mark.slow
def test_wherever_the_query_is_no_label_is_hidden(make, show):
    hidden = show(make("query_among_keys")).evaluate("""() => {
      const found = [];
      for (let x = -3.8; x < 3.9; x += 0.4) for (let y = -3.8; y < 3.9; y += 0.2) {
        [byId("q0").value, byId("q1").value] = [x, y];
        draw();
        for (const svg of document.querySelectorAll("svg")) {
          const boxes = [...svg.querySelectorAll("text, circle.red")].map((part) => part.getBoundingClientRect());
          if (boxes.length != 6 || boxes.some((a) => boxes.some((b) => a != b && overlap(a, b)))) found.push([x, y]);
        }
      }
      return found;
    }""")
    assert hidden == []


@pytest.mark.slow
def test_the_optimisers_agree_with_the_engine(make, show):
    frame = show(make("optimisers"))
    optimisers = {  # the lesson's m is a running mean, and nn.SGD's is a running sum, which is 10 times as large
        "descent": lambda w, lr: nn.SGD([w], lr),
        "momentum": lambda w, lr: nn.SGD([w], lr * (1 - 0.9), momentum=0.9),
        "adam": lambda w, lr: nn.Adam([w], lr),
    }
    for degrees in (0, 20):
        frame.select_option("#angle", str(degrees))
        angle = np.radians(degrees)
        axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        for name, build in optimisers.items():
            w, lr = nn.Tensor(np.array([-4.0, 1.0]), requires_grad=True), float(frame.inner_text(f"#{name}-rate"))
            optimiser, path = build(w, lr), []
            for _ in range(61):
                path.append(w.numpy().copy())
                optimiser.zero_grad()
                loss = ((w @ axes) ** 2 * np.array([1.0, 100.0])).sum() / 2
                loss.backward()
                optimiser.step()
            np.testing.assert_allclose(frame.evaluate(f"walk('{name}', {lr}, [-4, 1], 60, {angle})"), path, atol=1e-9)
            assert float(frame.inner_text(f"#{name}-loss")) == pytest.approx(loss.item(), rel=0.006)
    frame.press("#descent", "End")
    assert frame.inner_text("#descent-loss") == "it diverges"


@pytest.mark.slow
def test_the_gate_agrees_with_the_engine(make, show):
    frame = show(make("gru_gate"))
    frame.fill("#z", "0.02")
    frame.check("#open")
    z = np.where(np.arange(1, 31) == 15, 0.9, 0.02)
    x = np.stack([np.log(z / (1 - z)), np.arctanh(frame.evaluate("CANDIDATES"))], axis=1)[None]
    w_x = np.array([[1.0, 0], [0, 0], [0, 1]]).reshape(3, 1, 1, 2)  # z reads the first input, and ĥ the second
    h0 = nn.Tensor(np.ones((1, 1)), requires_grad=True)
    states = nn.gru(*map(nn.Tensor, (x, w_x, np.zeros((3, 1, 1, 1)), np.zeros((3, 1, 1)))), h0=h0)
    np.testing.assert_allclose(frame.evaluate("run", z.tolist())["states"][1:], states.numpy().ravel())
    states[0, -1, 0].backward()
    assert f"after step 15. After step 30, the part that is left is {h0.grad.item():.3f}." in frame.inner_text(
        "#result"
    )


@pytest.mark.slow
def test_the_attention_agrees_with_the_engine(make, show):
    frame = show(make("query_among_keys"))
    frame.fill("#q0", "-0.7")
    frame.fill("#q1", "2.1")
    q, k, v = (nn.Tensor(np.array(x, float)) for x in ([[-0.7, 2.1]], *frame.evaluate("[KEYS, VALUES]")))
    [weights], [y] = nn.attention(q, k, nn.Tensor(np.eye(4))).numpy(), nn.attention(q, k, v).numpy()
    assert frame.locator("#rows td:nth-child(3)").all_inner_texts() == [f"{weight:.3f}" for weight in weights]
    assert f"({y[0]:.2f},\u00a0{y[1]:.2f})".replace("-", "−") in frame.inner_text("#result")


@pytest.mark.slow
def test_the_weights_are_the_readers_and_the_passage_stays_text(reader, show):
    passage = f" 😀 </script><img src=x onerror='alert(1)'> <!-- &amp; \"$x$\"\n\n{PASSAGE}  "
    question = f"<b>{QUESTION}"
    answer, frame = reader.ask(question, passage), show(displayed("reader_attention", reader, question, passage))
    assert frame.text_content("#passage") == passage and not frame.locator("img, #question b").count()
    assert frame.locator("button").all_text_contents() == answer.question_tokens
    assert frame.locator(".answer").all_text_contents() == [answer.answer] == ["1891"]
    frame.get_by_role("button", name="move").tap()
    assert frame.inner_text("#result").startswith("The largest weights for “move”: “moved”")
    frame.press("#layer", "End")
    weights = frame.evaluate("words.map((word) => Number(word.title))")
    np.testing.assert_allclose(weights, answer.attention[answer.question_tokens.index("move")], atol=0.00051)


@pytest.mark.slow
def test_without_scripts_the_advice_shows(browser, make):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.set_content(make("gru_gate")._repr_html_(), timeout=120_000)
        assert page.get_by_text("run its cell").is_visible()
