"""What a user of NumPy or PyTorch would write gives the right result, or says why not.

Every warning is an error here: the engine has none.
"""

import copy
import operator
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import nn
from nn import checks
from nn.backend import to_device, to_host
from nn.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error")
IN_PLACE = [operator.iadd, operator.isub, operator.imul, operator.itruediv, operator.ipow, operator.imatmul]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


def unit_layer():
    layer = nn.Linear(1, 1)
    layer.load_state_dict({"weight": np.ones((1, 1)), "bias": np.zeros(1)})
    return layer


# In-place operators


def test_a_step_by_hand_trains(device):
    layer = unit_layer()
    layer(nn.Tensor([2])).backward()
    with nn.no_grad():
        for p in layer.parameters():
            p -= 0.25 * p.grad
    assert_close(layer.weight, [[0.5]])


def test_a_scaled_weight_stays_a_parameter(device):
    layer = unit_layer()
    with nn.no_grad():
        layer.weight *= 0.1
    assert len(layer.parameters()) == 2
    assert_close(layer.state_dict()["weight"], [[0.1]])


@pytest.mark.parametrize("change", IN_PLACE)
@pytest.mark.parametrize("make", [nn.Parameter, nn.Tensor, lambda x: nn.Parameter(x, requires_grad=False)])
def test_under_no_grad_every_operator_changes_the_users_tensor_and_keeps_its_dtype(change, make, device):
    values, other = np.array([[1, 2], [3, 4]], np.float32), np.array([[2.0, 1], [1, 3]])
    x = make(values)
    with nn.no_grad():
        assert change(x, nn.Tensor(other)) is x
    assert x.dtype == np.float32
    assert_close(x, change(values, other))


@pytest.mark.parametrize("change", IN_PLACE)
def test_a_step_by_hand_while_recording_is_refused(change):
    w, frozen = nn.Parameter([[2.0]]), nn.Parameter([[2.0]], requires_grad=False)
    for weight, other in (w, [[3.0]]), (frozen, w):
        with pytest.raises(RuntimeError, match="cannot change a weight.*no_grad"):
            change(weight, other)
        assert weight.item() == 2


@pytest.mark.parametrize("make", [nn.Parameter, nn.Tensor, lambda x: nn.Parameter(x) * 1])
def test_a_change_of_shape_is_refused(make):
    w = make([1, 2])
    with nn.no_grad(), pytest.raises(ValueError, match=r"\(2,\) into \(2, 2\): write t = t - x"):
        w -= np.ones((2, 1))


def test_a_step_by_hand_before_backward_is_refused():
    w = nn.Parameter(2)
    y = w * w
    with nn.no_grad():
        w -= 1
    with pytest.raises(RuntimeError, match="an assignment"):
        y.backward()


def test_a_sum_while_recording_changes_the_tensor_and_has_the_gradient():
    x, total = nn.Parameter([1, 2]), nn.Tensor(0)
    alias = total
    for term in (x * 2, x * x):
        total += term.sum()
    alias.backward()
    assert alias.item() == 11
    assert_close(x.grad, [4, 6])


@pytest.mark.parametrize("name", ["log", "sqrt", "abs", "sin", "cos", "tanh", "relu", "gelu", "softmax", "clip"])
@pytest.mark.parametrize("change", IN_PLACE)
def test_a_residual_step_in_place_has_the_gradient_of_the_old_value(name, change):
    def residual(w):
        h = w * 1
        assert change(h, getattr(nn, name)(h)) is h
        return h

    nn.gradcheck(residual, nn.Parameter([[1.5, 2], [0.5, 3]]))


@pytest.mark.parametrize("first", [nn.Tensor, lambda x: nn.Parameter(x) * 1])
def test_a_backward_that_reads_an_input_after_it_was_changed_is_refused(first):
    w, x = nn.Parameter(2), first(3)
    y = nn.record(w.data * x.data, (w, x), lambda dy: (dy * x.data, dy * w.data))
    x += 1
    with pytest.raises(RuntimeError, match="was changed before the op's backward read it"):
        y.backward()


@pytest.mark.parametrize("change", IN_PLACE)
def test_a_loop_changes_tensors_with_no_gradient(change):
    velocities = [nn.Tensor([[2]]), nn.Tensor([[1]]) * 2, nn.Parameter([[2]], requires_grad=False)]
    for v in velocities:
        change(v, [[3]])
    assert [v.item() for v in velocities] == pytest.approx([change(np.array([[2.0]]), [[3]]).item()] * 3)


@pytest.mark.parametrize("part", [lambda t: t[0], lambda t: next(iter(t)), lambda t: t.T[0], nn.Tensor.flatten])
def test_a_change_that_numpy_would_pass_on_to_the_whole_is_refused_while_that_exists(part):
    whole = nn.Tensor([[1, 2]])
    view = part(whole)
    with pytest.raises(RuntimeError, match=r"would not reach the Tensor of shape \(1, 2\)"):
        view *= 3
    del whole
    view = part(nn.Tensor([[1, 2]]))
    view *= 3
    assert view[0].item() == 3


@pytest.mark.parametrize("step", ["data", "tensor", "clip by hand"])
def test_a_step_by_hand_on_a_sparse_embedding(step, device):
    table = nn.Embedding(3, 1, sparse=True, std=0)
    table([2, 2]).sum().backward()
    p = table.weight
    if step == "data":
        p.data -= 0.25 * p.grad
    elif step == "tensor":
        with nn.no_grad():
            p -= p.grad / 4
    else:
        p.grad /= 2 * np.linalg.norm(p.grad)
        assert p.grad.ids == [2]  # it is still by rows
        p.data = p.data + -p.grad
    assert_close(p, [[0], [0], [-0.5]])
    assert p.dtype == np.float32


def test_a_tensor_given_as_a_gradient_becomes_an_array(device):
    w = nn.Parameter([2])
    w.backward([1])
    w.grad = w.grad + 0.5 * w
    assert isinstance(w.grad, nn.xp.ndarray)
    assert_close(w.grad, [2])


# Comparing


@pytest.mark.parametrize("compare", COMPARISONS)
@pytest.mark.parametrize("other", [0.1, [1, 0, 0], np.array([1, 0, 0]), np.float64(0.1)])
def test_comparisons_go_element_by_element(compare, other, device):
    values, rounded = np.array([1, 0, 0.1], np.float32), np.array(other, np.float32)
    x = nn.Parameter(values)
    for found, expected in [
        (compare(x, other), compare(values, rounded)),
        (compare(other, x), compare(rounded, values)),
    ]:
        assert isinstance(found, nn.xp.ndarray) and found.dtype == bool
        assert found.tolist() == expected.tolist()


def test_a_comparison_is_a_mask(device):
    t = nn.Tensor([1, 0, 1])
    assert_close(nn.softmax(t, mask=t != 0), [0.5, 0, 0.5])
    assert_close(t[t > nn.Tensor(0.5)], [1, 1])


def test_two_tensors_are_compared_by_element_and_found_in_a_set_by_identity():
    a, b, w = nn.Tensor([1, 2]), nn.Tensor([1, 3]), nn.Parameter([1, 2])
    assert (a == b).tolist() == [True, False] and (a != b).tolist() == [False, True] and (a == w).all()
    assert {a: 1, w: 2}[w] == 2 and len({a, w, a}) == 2 and a != None and a != "text"  # noqa: E711
    with pytest.raises(ValueError, match="ambiguous"):
        assert w in [a]


# Python's other protocols


def test_a_tensor_as_a_number(device):
    loss = nn.Parameter(-2.71828) * 1
    assert (f"{loss:.3f}", round(loss, 1), round(loss), int(loss)) == ("-2.718", -2.7, -3, -2)
    assert f"{loss}" == repr(loss) and (+loss).item() == -abs(loss).item()
    assert max([loss, -loss]).item() > 0


def test_a_tensor_as_a_sequence(device):
    x = nn.Parameter([[1, 2], [3, 4]])
    first, second = x
    assert_close(nn.stack([*reversed(x), first, second]), [[3, 4], [1, 2], [1, 2], [3, 4]])
    assert 3 in x and 5 not in x
    assert (x.argmax(1) == np.array([1, 0])).mean() == 0.5 and "abcd"[x.argmax()] == "d"


def test_the_size_is_still_a_plain_number(device):
    x = nn.Tensor([1, 2])
    assert (
        type(x.size) is int
        and nn.xp.zeros(x.size).shape == (2,)
        and (x.data / x.size).dtype == (x.size * x.data).dtype == (x / x.size).dtype == np.float32
    )
    assert (np.float32(1) / x.size).dtype == np.float32


def test_an_index_changed_before_backward_counts_with_its_old_value():
    x, i = nn.Parameter([1, 2]), np.array(0)
    y = x[i]
    i += 1
    y.backward()
    assert_close(x.grad, [1, 0])


@pytest.mark.parametrize("call", [nn.GRU(1, 1), lambda x: x.max(1)], ids=["gru", "max"])
@pytest.mark.parametrize("batch", [1, 2, 3])
@pytest.mark.parametrize("mode", [nullcontext, nn.no_grad])
def test_unpacking_one_result_into_two_names_is_refused(call, batch, mode):
    with mode():
        result = call(nn.Parameter(np.ones((batch, 4, 1))))
    with pytest.raises(TypeError, match="has one result"):
        _, _ = result
    assert len(list(result[:])) == batch


# NumPy's functions


@pytest.mark.parametrize(
    "function",
    [
        lambda w: np.dot(w, w),
        np.sqrt,
        np.abs,
        np.sum,
        np.mean,
        np.linalg.norm,
        np.transpose,
        np.add.reduce,
        lambda w: np.maximum(w, 0),
        lambda w: np.concatenate([w, w]),
        lambda w: np.where([True], w, 0),
        lambda w: np.clip(np.ones(1), a_min=w, a_max=9),
        lambda w: operator.iadd(np.ones(1), w),
        lambda w: np.ones(1).dot(w),
        np.array,
        lambda w: np.full_like(np.ones(1), w),
        lambda w: np.mean([w, w]),
        lambda w: np.sum([w[0], w[0]]),
    ],
)
def test_a_numpy_function_gives_the_value_unless_it_would_drop_a_gradient(function, device):
    w, expected = nn.Parameter([3]), function(np.array([3.0]))
    with pytest.raises(TypeError, match=r"would drop the gradient.*\.numpy\(\)"):
        function(w)
    assert_close(function(w.detach()), expected)
    with nn.no_grad():
        assert_close(function(w), expected)


@pytest.mark.parametrize(
    ("function", "gradient"),
    [
        (lambda w: np.split(w, 2)[1], [0, 1]),
        (lambda w: np.flip(w)[0], [0, 1]),
        (lambda w: np.swapaxes(w[None], 0, 1)[0], [1, 0]),
        (lambda w: np.multiply(w, w), [2, 4]),
        (lambda w: np.subtract(1, w), [-1, -1]),
        (lambda w: np.array([3, 4]) @ w, [3, 4]),
    ],
)
def test_some_numpy_functions_keep_the_gradient(function, gradient):
    w = nn.Parameter([1, 2])
    function(w).sum().backward()
    assert_close(w.grad, gradient)


def test_a_question_that_needs_no_gradient_is_answered(device):
    w = nn.Parameter([[1, 2]])
    assert np.allclose(w, [[1, 2]]) and np.isfinite(w).all() and np.argmax(w) == 1 and np.shape(w) == (1, 2)
    assert np.zeros_like(w).tolist() == [[0, 0]]


def test_a_plot_takes_a_tensor_that_records_nothing():
    w = nn.Parameter([[1, 2]])
    assert Figure().subplots().imshow(w.detach()).get_array().tolist() == [[1, 2]]
    with pytest.raises(TypeError, match=r"\.numpy\(\)"):
        Figure().subplots().imshow(w)


@pytest.mark.parametrize(
    "write",
    [
        lambda t: np.copyto(t, 0),
        lambda t: np.fill_diagonal(t, 0),
        lambda t: np.exp(0, out=t),
        lambda t: np.add.at(t, 0, 1),
    ],
)
def test_numpy_does_not_pretend_to_write_into_a_tensor(write):
    with pytest.raises(TypeError, match="give it t.data"):
        write(nn.Tensor([[1]]))


@pytest.mark.parametrize("wrap", [nn.Tensor, lambda w: nn.Tensor([w, w]), lambda w: w * [w]])
def test_wrapping_a_tensor_again_is_refused(wrap):
    w = nn.Parameter(2)
    with pytest.raises(TypeError, match="would drop the gradient"):
        wrap(w)
    wrap(w.detach())
    assert nn.Parameter(w * 2).item() == 4


# Copies and threads


def test_a_pickled_layer_learns_in_a_new_process():
    for _ in range(100):
        nn.Parameter(0)
    program = (
        "import pickle, sys, nn; layer = pickle.load(sys.stdin.buffer); layer(nn.Tensor([3])).sum().backward();"
        "print(layer.weight.grad, layer.bias.grad)"
    )
    root, layer = Path(nn.__file__).parents[1], pickle.dumps(nn.Linear(1, 1))
    done = subprocess.run([sys.executable, "-c", program], input=layer, capture_output=True, cwd=root, check=True)
    assert done.stdout.split() == [b"[[3.]]", b"[1.]"]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_the_copy_of_a_weight_learns_alone_and_that_of_an_output_is_refused(duplicate):
    w = nn.Parameter(2)
    twin = duplicate(w)
    (w * 3 + twin * 5).backward()
    assert (w.grad, twin.grad) == (3, 5)
    y = w * 2
    with pytest.raises(TypeError, match="a copy would drop the gradient"):
        duplicate(y)
    y.backward()
    assert duplicate(y).item() == 4


def test_threads_lose_no_gradient():
    w, before = nn.Parameter(np.ones(3000)), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: [w.sum().backward() for _ in range(500)], range(4)))
    finally:
        sys.setswitchinterval(before)
    assert (w.grad == 2000).all()


def test_no_grad_covers_a_generator_but_not_its_caller_and_can_be_used_twice():
    w, quiet = nn.Parameter(1), nn.no_grad()

    @quiet
    def generate():
        factor = yield w * 2
        yield w * factor

    values = generate()
    assert not next(values).requires_grad and (w * 2).requires_grad
    last = values.send(5)
    assert (last.item(), last.requires_grad, list(values)) == (5, False, [])
    for _ in range(2):
        with quiet:
            assert not (w * 2).requires_grad


# Dtypes


def test_float16_is_widened_as_it_enters(device):
    halves = np.ones(5000, np.float16)
    made = [nn.Tensor(halves), nn.Parameter(halves, dtype=np.float16), nn.record(to_device(halves), (), None)]
    assert [(x.dtype, x.sum().item()) for x in made] == [(np.float32, 5000)] * 3


def test_a_float64_gradient_does_not_widen_the_weight(device):
    w = nn.Parameter([1])
    w.grad = to_device(np.ones(1))
    nn.SGD([w], 0.5).step()
    assert (w.dtype, w.item()) == (np.float32, 0.5)


# Freezing, and state that is not trained


def two_layers():
    return nn.Sequential(unit_layer(), unit_layer())


def test_frozen_weights_are_saved_and_loaded(device):
    source, target = two_layers(), two_layers().requires_grad_(False)
    source[0].weight.data += 4
    target.load_state_dict(source.requires_grad_(False).state_dict())
    assert target[0].weight.item() == 5 and not target[0].weight.requires_grad


def test_loading_is_strict_unless_asked():
    norm = nn.BatchNorm2d(1)
    state = {"weight": [2], "bias": [3], "running_var": [4]}
    for model, partial, missing in (two_layers().requires_grad_(False), {}, "0.bias"), (norm, state, "running_mean"):
        with pytest.raises(ValueError, match=f"has {missing}: .* strict=False"):
            model.load_state_dict(partial)
    norm.load_state_dict(state | {"other": [5]}, strict=False)
    assert [x.item() for x in norm.state_dict().values()] == [2, 3, 0, 4]


def test_one_loop_freezes_and_another_thaws():
    model = two_layers()
    for wanted in (False, True):
        for p in model.parameters():
            p.requires_grad = wanted
        assert [p.requires_grad for p in model.parameters()] == [wanted] * 4


def test_freezing_for_a_moment_loses_no_gradient_and_hides_no_change():
    w = nn.Parameter(3)
    first, second = w * w, w * w
    w.requires_grad = False
    w.requires_grad = True
    first.backward()
    assert w.grad == 6
    w.requires_grad = False
    with nn.no_grad():
        w += 1
    with pytest.raises(RuntimeError, match="changed an input"):
        second.backward()


class Centre(nn.Module):
    def __init__(self, width=2):
        self.mean, self.history = nn.Tensor(np.zeros(width)), []

    def forward(self, x):
        self.mean = 0.5 * self.mean + 0.5 * x.mean(0)
        self.last = x.detach()
        self.history.append(x * 1)
        return x - self.mean


@pytest.mark.parametrize("make", [nn.Tensor, nn.Parameter])
def test_a_running_mean_is_saved_and_a_stored_result_is_not(make, device):
    source, target = Centre(), Centre()
    source(make([[2, 4]]))
    assert source.state_dict().keys() == {"mean"} and source.parameters() == []
    target.load_state_dict(source.state_dict())
    assert_close(target.mean, [1, 2])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_the_copy_of_a_module_saves_the_same_names(duplicate):
    model = Centre()
    model(nn.Tensor([[2, 4]]))
    assert duplicate(model).state_dict().keys() == {"mean"}
    assert vars(model).keys() == {"mean", "history", "last"}


@pytest.mark.parametrize("strict", [True, False])
def test_a_constant_of_another_shape_is_refused(strict):
    with pytest.raises(ValueError, match="mean must have shape"):
        Centre(3).load_state_dict(Centre(2).state_dict(), strict)


@pytest.mark.parametrize("mode", [nullcontext, nn.no_grad])
@pytest.mark.parametrize("new", [lambda w: w * 0.1, nn.Tensor.detach, nn.Tensor.numpy])
def test_only_a_weight_replaces_a_weight(new, mode):
    layer = unit_layer()
    with mode(), pytest.raises(TypeError, match="Linear.weight would never be trained"):
        layer.weight = new(layer.weight)


@pytest.mark.parametrize("use", [nn.Module.parameters, nn.Module.state_dict, lambda model: model(nn.Tensor([1]))])
@pytest.mark.parametrize("hold", [lambda w: w, lambda w: [w]])
def test_a_first_weight_that_is_the_output_of_an_op_is_refused(use, hold):
    layer = unit_layer()
    layer.w = hold(nn.Parameter([1]) * 0.1)
    with pytest.raises(TypeError, match="Linear.w.* would never be trained"):
        use(nn.Sequential(layer))


# Spellings that are refused


def matrix():
    return nn.Parameter(np.ones((2, 2)))


@pytest.mark.parametrize(
    ("call", "error", "ours"),
    [
        (lambda x: x.sum(dim=0), TypeError, "`dim=`: it takes .*axis"),
        (lambda x: x.mean(0, keepdim=True), TypeError, "takes axis, keepdims"),
        (lambda x: x.argmax(dim=0), TypeError, "`dim=`: it takes .*axis"),
        (lambda x: x.flatten(start_dim=1), TypeError, "takes start"),
        (lambda x: nn.softmax(x, dim=0), TypeError, "`dim=`: it takes .*axis"),
        (lambda x: nn.stack([x], dim=0), TypeError, "`dim=`: it takes .*axis"),
        (lambda x: x.backward(retain_graph=True), TypeError, "takes upstream"),
        (lambda x: x.view(4), AttributeError, "t.reshape"),
        (lambda x: x.exp(), AttributeError, r"nn.exp\(t\)"),
        (lambda x: x.to("cuda"), AttributeError, "nn.use"),
        (lambda x: x.cpu(), AttributeError, r"t.numpy\(\)"),
        (lambda x: x.transpose(), TypeError, "permute"),
        (lambda x: operator.setitem(x, 0, 1), TypeError, "nn.where"),
        (lambda x: x[nn.Tensor([0])], IndexError, "not a Tensor"),
        (lambda x: sum(x.sum()), TypeError, "no rows"),
        (lambda x: f"{x:.1f}", TypeError, "for one number"),
        (lambda x: nn.Tensor(2, 3), TypeError, "True or False, not 3"),
        (lambda x: nn.Tensor([1], np.float64), TypeError, "dtype="),
        (lambda x: nn.tensor([1]), TypeError, "nn.Tensor"),
        (lambda x: nn.cat([x]), AttributeError, "nn.concatenate"),
        (lambda x: nn.ModuleList(), AttributeError, "a plain list"),
        (lambda x: nn.Linear(1, 1).to("cuda"), AttributeError, "nn.use"),
        (lambda x: nn.GRU(2, 2)(x, x[:1]), TypeError, "h0=h0"),
        (lambda x: nn.cross_entropy(x, x[0]), TypeError, "not a Tensor"),
        (lambda x: nn.softmax(x, mask=~np.array([1, 0])), TypeError, "booleans"),
        (lambda x: nn.Adam([{"params": [x]}]), TypeError, "one optimiser for each group"),
        (lambda x: nn.Adam([x]).param_groups, AttributeError, r"\.lr"),
        (lambda x: nn.no_grad(print), TypeError, r"@nn.no_grad\(\)"),
    ],
)
def test_a_spelling_that_we_do_not_take_gets_one_line_with_ours(call, error, ours):
    with pytest.raises(error, match=ours) as caught:
        call(matrix())
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("owner", "table"),
    [
        (matrix(), checks.TENSOR_AND_NN),
        (nn, checks.TENSOR_AND_NN),
        (nn.ReLU(), checks.MODULE),
        (nn.Adam([matrix()]), checks.OPTIMISER),
    ],
)
def test_a_name_in_the_table_is_explained_unless_it_exists(owner, table):
    for name in set(" ".join(table).split()) - set(dir(owner)):
        with pytest.raises(AttributeError, match=f"has no `{name}`: use "):
            getattr(owner, name)


def test_a_checked_op_may_take_any_keyword():
    @checks.takes_tensors
    def scaled(x: nn.Tensor, **factors):
        return x * factors["by"]

    assert scaled(nn.Tensor(2), by=3).item() == 6


def test_other_names_get_the_manual_or_the_usual_error():
    for owner in matrix(), nn:
        with pytest.raises(AttributeError, match="has no `gather`: see From PyTorch in docs/nn.md"):
            _ = owner.gather
    with pytest.raises(AttributeError, match="'ReLU' object has no attribute 'banana'"):
        _ = nn.ReLU().banana


def test_a_module_may_use_those_names_itself():
    model = nn.Module()
    model.to, model._state = nn.Linear(1, 1), None
    assert to_host(model.to.bias.data) == 0 and len(model.parameters()) == 2
