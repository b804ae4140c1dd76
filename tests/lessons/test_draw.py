import matplotlib.pyplot as plt
import pytest
from matplotlib.figure import Figure

import nn


@pytest.fixture
def draw():
    with plt.rc_context():  # importing it sets the style, which other tests should not inherit
        from lessons import draw

        yield draw


def test_every_arrow_of_a_graph_points_right(draw):
    ax = Figure().subplots()
    draw.graph({"L": "L", "s": "s", "a": "a"}, [("a", "s"), ("a", "s"), ("s", "L", "1"), ("a", "L", "2")], ax)
    x = {text.get_text(): text.get_position()[0] for text in ax.texts}
    assert x["a"] < x["s"] < x["1"] < x["L"]


def test_a_heat_map_centres_on_zero_and_leaves_words_as_they_are(draw):
    ax = Figure().subplots()
    draw.heatmap([[1, -4]], ax, columns=["$_$", "b"], numbers=".0f")
    ax.figure.draw_without_rendering()
    assert ax.images[0].get_clim() == (-4, 4)
    assert [text.get_text() for text in ax.texts] == ["1", "-4"]
    assert not ax.get_xticklabels()[0].get_parse_math()


def test_alt_text_is_in_the_html_as_text(draw, monkeypatch):
    shown = []
    monkeypatch.setattr("IPython.display.display", lambda forms, **_: shown.append(forms))
    monkeypatch.setattr(plt, "gcf", Figure)
    draw.show('a < "b"')
    assert 'alt="a &lt; &quot;b&quot;"' in shown[0]["text/html"] and shown[0]["image/png"] in shown[0]["text/html"]


def dead_model():
    nn.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 1, bias=False), nn.BatchNorm2d(1))
    model[0].bias.data -= 100
    model.forward = model[:3]
    model[3].bias.requires_grad = False
    return model


def remarks(ax):
    return dict(zip((label.get_text() for label in ax.get_yticklabels()), (text.get_text() for text in ax.texts)))


def test_the_graph_of_a_loss_names_its_ops_and_weights(draw):
    ax, model = Figure().subplots(), dead_model()
    draw.graph_of(model(nn.Tensor([[1, 2]])).sum(), model, ax)
    assert {"0.weight\n(3, 2)", "relu\n(1, 3)", "sum\n()"} < {text.get_text() for text in ax.texts}


def test_a_dead_layer_shows_in_the_activations_and_the_gradients(draw):
    (one, other), model, x = Figure().subplots(2), dead_model(), nn.Tensor([[1, 2]])
    draw.activations(model, x, ax=one)
    assert remarks(one) == {"0 (Linear)": "", "1 (ReLU)": "all zero", "2 (Linear)": "all zero"}
    model(x).backward()
    draw.gradients(model, other)
    assert list(remarks(other).values()) == ["all zero"] * 3 + ["no gradient", "frozen"]
