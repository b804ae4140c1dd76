"""Pictures for the lessons. Nothing here computes anything that a lesson teaches. Importing it sets the style."""

import base64
import html
import io
from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from graphlib import TopologicalSorter
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

import nn
from nn.backend import seeded, to_host
from nn.rows import dense

# Okabe and Ito's colours, which colour-blind readers can tell apart
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#666666"

plt.style.use(
    {
        "figure.figsize": (6.4, 3.2),
        "figure.dpi": 100,
        "figure.constrained_layout.use": True,
        "font.size": 10,
        "axes.titlesize": 11,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREEN, RED, PURPLE, GREY]})",
        "legend.frameon": False,
    }
)


def show(alt: str) -> None:
    """Display the current figure. `alt` says what it shows, for a reader who cannot see it."""
    from IPython.display import display

    file = io.BytesIO()
    plt.gcf().savefig(file, format="png", bbox_inches="tight")
    plt.close()
    png = base64.b64encode(file.getvalue()).decode()
    # JupyterLab ignores the alt text in a picture's metadata, so it gets HTML. Converters use the plain picture.
    image = f'<img src="data:image/png;base64,{png}" alt="{html.escape(alt)}" style="max-width: 100%">'
    forms = {"text/html": image, "image/png": png, "text/plain": alt}
    display(forms, metadata={"image/png": {"alt": alt}}, raw=True)


def heatmap(
    matrix: Any,
    ax: Axes | None = None,
    *,
    rows: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    numbers: str | None = None,
    limit: float | None = None,
    **labels: str,
) -> None:
    """Blue for positive, red for negative and white for 0. The colours are fullest at ±limit.

    `numbers` is a format, such as ".2f", for writing each value in its cell; without it there is a colour bar.
    `labels` are title, xlabel and ylabel.
    """
    matrix = np.atleast_2d(np.asarray(matrix, float))
    ax = ax or plt.subplots()[1]
    limit = limit or float(np.abs(matrix[np.isfinite(matrix)]).max(initial=0)) or 1
    colours = LinearSegmentedColormap.from_list("", [RED, "white", BLUE], 101)
    image = ax.imshow(matrix, colours, vmin=-limit, vmax=limit, interpolation="nearest")
    for axis, names in ((ax.yaxis, rows), (ax.xaxis, columns)):
        if names is None:
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        else:
            axis.set_ticks(range(len(names)), names, parse_math=False)
    if columns is not None and max(map(len, columns)) > 3:
        plt.setp(ax.get_xticklabels(), rotation=45, ha="right", rotation_mode="anchor")
    if numbers:
        for (i, j), value in np.ndenumerate(matrix):
            colour = "white" if abs(value) > 0.7 * limit else "black"
            ax.text(j, i, format(value + 0.0, numbers), ha="center", va="center", color=colour, size=9)
    else:
        bar = plt.colorbar(image, ax=ax, shrink=0.8)
        bar.ax.set_ylim(-limit if (matrix < 0).any() else 0, limit)
    ax.spines[:].set(visible=True, color="#BBBBBB")
    ax.set(**labels)


def graph(labels: Mapping[Any, str], edges: Sequence[tuple], ax: Axes | None = None, *, title: str = "") -> None:
    """Boxes joined by arrows, from left to right. An edge is (from, to) or (from, to, text), in keys of `labels`."""
    column: dict[Hashable, int] = {}
    parents = {node: [edge[0] for edge in edges if edge[1] == node] for node in labels}
    for node in TopologicalSorter(parents).static_order():
        column[node] = max((column[parent] + 1 for parent in parents[node]), default=0)
    for node in labels:  # an input stands just before its first user
        if not parents[node]:
            column[node] = min((column[edge[1]] - 1 for edge in edges if edge[0] == node), default=0)
    columns = [[node for node in labels if column[node] == x] for x in range(max(column.values()) + 1)]
    place = {node: (x, (len(nodes) - 1) / 2 - y) for x, nodes in enumerate(columns) for y, node in enumerate(nodes)}

    height = max(map(len, columns))
    ax = ax or plt.subplots(figsize=(min(1.8 * len(columns), 9), 1.15 * height + 0.5))[1]
    boxes = {}
    for node, text in labels.items():
        box = {"boxstyle": "round,pad=0.4", "fc": "#E3F0F8" if parents[node] else "#FDF1D8", "ec": GREY}
        boxes[node] = ax.text(*place[node], text, ha="center", va="center", bbox=box).get_bbox_patch()
    for number, (start, end, *words) in enumerate(edges):
        (x0, y0), (x1, y1) = place[start], place[end]
        in_the_way = any(
            x0 < x < x1 and abs(y0 + (y1 - y0) * (x - x0) / (x1 - x0) - y) < 0.35 for x, y in place.values()
        )
        repeats = sum(edge[:2] == (start, end) for edge in edges[:number])
        bend = (0.6 / (x1 - x0) * in_the_way + 0.35 * repeats) * (1 if y0 + y1 <= 0 else -1)
        arrow = {"arrowstyle": "-|>", "color": GREY, "connectionstyle": f"arc3,rad={bend}"}
        ax.annotate("", (x1, y1), (x0, y0), arrowprops=arrow | {"patchA": boxes[start], "patchB": boxes[end]}, zorder=4)
        if words:
            share = 0.3 if abs(y1 - y0) >= 1 and not bend else 0.5  # steep arrows may cross in the middle
            x, y = x0 + share * (x1 - x0), y0 + share * (y1 - y0) - bend * (x1 - x0) * 0.8
            ax.text(
                x, y, words[0], ha="center", va="center", color=RED, bbox={"fc": "w", "ec": "w", "pad": 1}, zorder=5
            )
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-height / 2, height / 2), title=title)
    ax.axis("off")


def graph_of(loss: nn.Tensor, model: nn.Module | None = None, ax: Axes | None = None) -> None:
    """The ops that made `loss`, each with the shape of its result. With a model, the weights have their names."""
    if loss._node is None:
        raise ValueError("this Tensor has no graph: no input has requires_grad=True, or no_grad() was on")
    names = {weight._node: name for name, weight in (model.named_parameters() if model else ())}
    nodes, shapes, edges = [loss._node], {loss._node: loss.shape}, []
    for node in nodes:  # the list grows as we go
        for edge in filter(None, node.edges):
            nodes += [] if edge.node in shapes else [edge.node]
            shapes[edge.node] = edge.shape
            edges.append((edge.node, node))
        if len(nodes) > 60:
            raise ValueError("this graph has more than 60 nodes, which is too many to read: draw one layer's")
    ops = {node: node.name.removeprefix("Tensor.").strip("_") for node in reversed(nodes)}
    graph({node: f"{names.get(node, op)}\n{shapes[node]}" for node, op in ops.items()}, edges, ax)


def activations(model: nn.Module, *inputs: Any, ax: Axes | None = None) -> None:
    """Run the model, and show the spread of each layer's output. The model is left as it was."""
    with nn.no_grad():
        copy = deepcopy(model)  # a forward pass may change running averages
    layers = {module: name for name, module in copy.named_modules() if len(module.modules()) == 1}
    outputs: dict[str, Any] = {}

    def keep(module: nn.Module, _: tuple, output: Any) -> None:
        if isinstance(output, nn.Tensor):
            name = f"{layers[module]} ({type(module).__name__})".lstrip()
            outputs[name] = np.append(outputs.get(name, []), output.numpy())  # a layer may be called again

    for module in layers:
        module.register_forward_hook(keep)
    with nn.no_grad(), seeded(0):
        copy(*inputs)
    _spreads(outputs, ax, "the output of each layer")


def gradients(model: nn.Module, ax: Axes | None = None) -> None:
    """After `backward`, show the spread of each weight's gradient."""
    found = {name: to_host(dense(w.grad)) if w.grad is not None else None for name, w in model.named_parameters()}
    frozen = {name: "frozen" for name, weight in model.named_parameters() if not weight.requires_grad}
    _spreads(found | frozen, ax, "the gradient of each weight")


def _spreads(rows: Mapping[str, Any], ax: Axes | None, title: str) -> None:
    """A row for each array, with the sizes of its values on a logarithmic axis. A row may be None, or a remark."""
    ax = ax or plt.subplots(figsize=(6.4, 1.1 + 0.3 * len(rows)))[1]
    for y, values in enumerate(rows.values()):
        if values is None or isinstance(values, str):
            remark, colour = values or "no gradient", GREY if values else RED
        elif not np.isfinite(values).all() or not values.any():
            remark, colour = "not finite" if values.any() else "all zero", RED
        else:
            low, middle, high = np.percentile(abs(values[values != 0]), [5, 50, 95])
            ax.errorbar(middle, y, xerr=[[middle - low], [high - middle]], fmt="o", color=BLUE, capsize=3)
            zeros = np.mean(values == 0)
            remark, colour = f"{zeros:.0%} zero" if zeros >= 0.005 else "", RED if zeros >= 0.9 else GREY
        ax.text(1.02, y, remark, color=colour, va="center", transform=ax.get_yaxis_transform())
    ax.set_yticks(range(len(rows)), list(rows), parse_math=False)
    label = "size of the values that are not 0: median, and 5% to 95%"
    ax.set(xscale="log" if ax.lines else "linear", ylim=(len(rows) - 0.5, -0.5), title=title, xlabel=label)
