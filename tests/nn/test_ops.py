"""Every op goes through the tester, and the tester is shown to catch mistakes."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import nn
from nn.testing import Case, Op, check, shapes
from tests.nn.ops import OPS, as_gru_op
from tests.nn.tester import check_against_peer, recorded_ops, with_slip

INTRICATE = {"gru", "attention", "conv2d", "softmax", "Tensor.__matmul__", "Tensor.__getitem__ integers"}


@pytest.mark.parametrize("name", OPS)
def test_op(name, device):
    check(OPS[name], examples=(60 if name in INTRICATE else 20) // (1 if device == "cpu" else 2))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", [name for name, op in OPS.items() if op.peer])
def test_op_agrees_with_pytorch(name):
    check_against_peer(OPS[name], pytest.importorskip("torch"))


@pytest.mark.parametrize("is_causal", [True, False])
def test_attention_in_blocks_equals_the_plain_form(is_causal, monkeypatch):
    module = sys.modules["nn.attention"]
    monkeypatch.setattr(module, "chunks", lambda count, _: [slice(i, i + 2) for i in range(0, count, 2)])

    @st.composite
    def cases(draw):
        batch, (D, D_v), lengths = draw(shapes(1, 2)), draw(shapes(2, 2)), st.sampled_from([5, 1, 64, 65, 260])
        queries = draw(lengths)
        keys = queries if is_causal else draw(lengths)
        return Case((*batch, queries, D), (*batch, keys, D), (*batch, keys, D_v), is_causal=is_causal)

    def plain(*qkv, is_causal):
        return nn.attention(*map(nn.Tensor, qkv), mask=True, is_causal=is_causal).numpy()

    check(Op(module._in_blocks, plain, cases()))


def test_convolution_without_copies_equals_the_plain_form(monkeypatch):
    module, calls = sys.modules["nn.conv"], []
    fast = module._without_copies
    monkeypatch.setattr(module, "_without_copies", lambda *arguments: calls.append(1) or fast(*arguments))

    @st.composite
    def cases(draw):
        (N, filters, h), w = draw(shapes(3, 3)), draw(st.integers(2, 4))
        x = N, 8, h + draw(st.integers(0, 2)), 3 * w + draw(st.integers(0, 3))
        padding = draw(st.sampled_from([0, 1, (0, 5), "same"]))
        return Case(x, (filters, 8, h, w), *draw(st.sampled_from([[(filters,)], []])), padding=padding)

    # The reference needs no gradient, so it takes the plain form.
    check(Op(nn.conv2d, lambda *inputs, **options: nn.conv2d(*map(nn.Tensor, inputs), **options).numpy(), cases()))
    assert len(calls) >= 25


def test_every_op_has_an_entry():
    found = recorded_ops(Path(nn.__file__).parent)
    assert {"gru", "Tensor.T"} <= found
    assert (
        not found - {"both_passes", "_in_blocks", "_without_copies", "_by_tap"} - {name.split()[0] for name in OPS}
    ), "add these to tests/nn/ops.py"


def test_a_new_op_is_discovered(tmp_path):
    (tmp_path / "new.py").write_text(
        "def cube(x): return nn.record(x.data**3, (x,), None)\n"
        "def constant(x): return record(x, (), None)\n"
        "class Tensor:\n"
        "    def abs(self): return record(abs(self.data), inputs=(self,), backward=None)\n"
    )
    assert recorded_ops(tmp_path) == {"cube", "Tensor.abs"}


SLIPS = {
    "gru forgets the reset gate in dW": ("gru", "da_T[2] @ rh", "da_T[2] @ h", "gradient"),
    "gru forgets a transpose": ("gru", "da_h @ W[2]", "da_h @ W[2].swapaxes(1, 2)", "gradient"),
    "gru resets after the product": ("gru", "rh @ W_T[2]", "r * (h @ W_T[2])", "value"),
    "gru leaves dh0 sorted": ("gru", "order, h0.shape", "xp.arange(batch), h0.shape", "gradient of input 4"),
    "attention forgets the scale in dQ": ("attention", "dS @ K * scale", "dS @ K", "gradient of input 0"),
    "attention scales by v's width": ("attention", "sqrt(q.shape[-1])", "sqrt(v.shape[-1])", "value"),
    "attention drops the mask": ("attention", "-1, mask)", "-1, None)", "value"),
    "conv2d doubles dW": ("conv2d", "(dY @ X.T)", "(2 * dY @ X.T)", "gradient of input 1"),
    "conv2d mixes up its strides": (
        "conv2d",
        "windows(padded, [h, w], s, d)",
        "windows(padded, [h, w], s[::-1], d)",
        "value",
    ),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_in_the_real_source_is_caught(slip):
    name, right, wrong, complaint = SLIPS[slip]
    mutant = with_slip(getattr(nn, name), right, wrong)
    with pytest.raises(AssertionError, match=f"^the {complaint}"):
        check(replace(OPS[name], function=as_gru_op(mutant) if name == "gru" else mutant), examples=60, shrink=False)


def _scales_dy_in_place(x):
    def backward(dy):
        dy *= -1
        return (dy,)

    return nn.record(-x.data, (x,), backward)


def _negates_x_in_place(x):
    x.data *= -1
    return nn.record(x.data, (x,), lambda dy: (-dy,))


def _assumes_one_block(x):
    y = np.zeros_like(x.data)
    y.reshape(-1)[:] = -x.data.reshape(-1)  # lost when reshape has to copy
    return nn.record(y, (x,), lambda dy: (-dy,))


@pytest.mark.parametrize(
    ("negate", "complaint"),
    [
        (_scales_dy_in_place, "changed the upstream"),
        (_negates_x_in_place, "changed input 0"),
        (_assumes_one_block, "value"),
        (lambda x: nn.record(x.data * np.float64(-1), (x,), lambda dy: (-dy,)), "value is float64"),
        (lambda x: nn.record(x.data, (x,), lambda dy: (dy,)), "the value"),  # a backward that matches a wrong forward
        (lambda x: nn.record(-x.data, (x,), lambda dy: (dy * np.nan,)), "gradient"),
        (lambda x: nn.record(-x.data, (x,), lambda dy: (None,)), "no gradient"),
    ],
)
def test_bad_habits_are_caught(negate, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check(replace(OPS["Tensor.__neg__"], function=negate), examples=100, shrink=False)


def test_a_mask_read_again_in_the_backward_pass_is_caught():
    def softmax(x, axis, mask):
        y = nn.softmax(x, axis, mask)
        return y if mask is None else nn.record(y.data, (y,), lambda dy: (dy * mask,))

    with pytest.raises(AssertionError, match="gradient"):
        check(replace(OPS["softmax"], function=softmax), shrink=False)


def test_a_slip_that_shows_only_at_a_saturated_gate_in_float32_is_caught_and_shrunk():
    def sigmoid(x):
        e = np.exp(-x.data)
        return nn.record(1 / (1 + e), (x,), lambda dy: (dy * e / (1 + e) ** 2,))  # ∞ / ∞

    with pytest.raises(AssertionError, match="float32 gradient of input 0 is .*.*nan") as caught:
        check(Op(sigmoid))
    assert "case=Case((2,))" in "".join(caught.value.__notes__)


def test_an_op_needs_no_reference_and_the_engine_needs_no_hypothesis():
    check(Op(nn.sigmoid, cases=st.builds(Case, shapes(1, 2))), examples=5)
    subprocess.run([sys.executable, "-c", "import sys; sys.modules['hypothesis'] = None; import nn"], check=True)


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if not op.may_wait])
def test_an_op_never_waits_for_the_gpu(name, calls):
    @settings(max_examples=3, phases=[Phase.generate])
    @given(OPS[name].cases)
    def run(case):
        xs = [nn.Parameter(np.ones(shape, np.float32)) for shape in case.shapes]
        with calls() as counted:
            y = OPS[name].function(*xs, **case.options)
            y.backward(nn.xp.ones(y.shape, y.dtype))
        assert counted["waits"] == 0

    run()
