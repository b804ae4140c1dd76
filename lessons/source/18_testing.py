# %% [markdown]
# # 18. Testing and debugging
#
# **You need:** lessons 1 to 7. **Time:** about three hours. A good place for a break is before "A healthy training".
#
# A mistake in a program is called a *bug*. Most bugs in ordinary programs cause an error. Most bugs in a neural network
# do not: the program runs, the loss falls a little, and the result is worse than it should be.
#
# **How do we find a mistake that gives no error message?**
#
# In the first half of this lesson, we let the computer search for inputs on which a function is wrong. In the second
# half, you find the causes of four broken trainings. Finding and removing a bug is called *debugging*.

# %%
import re
import textwrap
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import lessons
import nn
from lessons import draw
from lessons.diagrams import testing as diagrams
from nn.testing import Case, Op, check, shapes

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## Examples that we choose can miss a bug
#
# The first step of layer norm (lesson 7) subtracts the mean of each row from that row. Here is a function for it, with
# two tests. We computed their answers by hand.


# %%
def centre(x):
    return x - x.mean(axis=1)


assert np.allclose(centre(np.array([[1, 2, 3]])), [[-1, 0, 1]])
assert np.allclose(centre(np.array([[1, 3], [3, 1]])), [[-1, 1], [1, -1]])
print("Both tests passed.")

# %% [markdown]
# The function is wrong. We chose inputs that were easy to compute by hand, and easy inputs are special: the first has
# only one row, and in the second both rows have the same mean. Also, if we forget a case when we write a function, we
# will probably forget it again when we write the tests.
#
# ## Properties and strategies
#
# To try many inputs, we need a test that does not need a hand-made answer for each. A *property* is a statement that
# must be true for every input. Here is one: after centring, the mean of each row is 0. A *property-based test* tries a
# property on many random inputs.
#
# The library *Hypothesis* does this. We describe the possible inputs with a *strategy*, which is a recipe for making
# random values. Small strategies can be joined into larger ones.
#
# | Strategy | Gives |
# |---|---|
# | `st.integers(1, 4)` | an integer from 1 to 4, with both ends included |
# | `st.sampled_from([0, -1])` | one element of the list |
# | `st.tuples(a, b)` | a pair, with one value from the strategy `a` and one from `b` |
# | `st.builds(f, a, b)` | `f(…)`, called with one value from `a` and one from `b` |
# | `arrays(float, shape, elements=a)` | a NumPy array. With `unique=True`, all its elements differ |

# %%
lengths = st.integers(1, 4)
elements = st.integers(-99, 99)
matrices = arrays(float, st.tuples(lengths, lengths), elements=elements, unique=True)


def search(test, strategy):
    """Call `test` with many values. Return the values for which it failed."""
    failures = []

    # The same values in every run, no time limit, and only one bug at a time.
    @settings(derandomize=True, deadline=None, report_multiple_bugs=False)
    @given(strategy)
    def run(value):
        try:
            test(value)
        except Exception:
            failures.append(value)
            raise

    try:
        run()
    except Exception as error:
        print("FAILED:", error)
    else:
        print("passed")
    return failures


# %% [markdown]
# The important line is `@given(strategy)`. It turns `run` into a function with no arguments, which calls the original
# `run` with 100 values from the strategy. The rest only collects the failures for us. Now we write the property.


# %%
def rows_have_mean_0(x):
    assert np.allclose(centre(x).mean(axis=1), 0), "a row's mean is not 0"


failures = search(rows_have_mean_0, matrices)

# %% [markdown]
# ## Shrinking
#
# A random input that fails is often large, and hard to understand. So Hypothesis does not stop there. It tries simpler
# forms of that input, with fewer elements and smaller numbers, and keeps each one that still fails. This is called
# *shrinking*.

# %%
print("the largest input that failed:", max(failures, key=np.size), sep="\n")
print("after shrinking:", failures[-1], sep="\n")

# %% [markdown]
# On the way, Hypothesis can move from one kind of failure to another, such as from an error to a wrong value. The last
# input is simple, so it helps us to see the cause: the function fails when there is a second row. `x.mean(axis=1)` has
# the shape `(rows,)`, and broadcasting (lesson 3) matches that with the *columns* of `x`. So the function subtracts the
# mean of row $j$ from column $j$. The next figure shows the result for each shape.

# %% tags=["figure"]
diagrams.outcomes(centre, lambda x: x - x.mean(axis=1, keepdims=True))
draw.show(
    "A table of shapes, from 1 to 4 rows and columns. It is right for one row."
    " It is wrong with no error for one column and for square matrices. For all other"
    " shapes it raises an error."
)

# %% [markdown]
# A length of 1 and two equal lengths both hide errors of shape. When you do choose an input by hand, give each axis a
# different length, such as (2, 3, 4). The cure for this bug is `keepdims=True`.


# %%
def mended_centre(x):
    return x - x.mean(axis=1, keepdims=True)


def properties_of_centring(x):
    y = mended_centre(x)
    assert np.allclose(y.mean(axis=1), 0)
    assert np.allclose(np.diff(y), np.diff(x))  # the differences within a row stay


_ = search(properties_of_centring, matrices)

# %% [markdown]
# We added a second property, because a function that always returns zeros would pass the first. Always ask which wrong
# function would still pass your test. These kinds of property are often useful:
#
# | Kind | Example |
# |---|---|
# | A fact about the result | The probabilities of a softmax add up to 1. |
# | A change that must not matter | Adding one number to all the scores does not change a softmax. |
# | A *reference*: a slow, simple version | The fast code agrees with a loop that follows the definition. |
# | Two ways to one number | The backward function agrees with finite differences. |
#
# Sometimes one random choice depends on another. For example, an axis must exist in the shape. A function under
# `@st.composite` can make such choices one after another. Its first argument, `pick`, takes one value from a strategy.


# %%
@st.composite
def shape_and_axis(pick):
    shape = pick(shapes(1, 3))  # a small shape with 1 to 3 axes
    axis = pick(st.integers(-len(shape), len(shape) - 1))
    return shape, axis


def axis_exists(value):
    shape, axis = value
    np.zeros(shape).sum(axis)


_ = search(axis_exists, shape_and_axis())  # the call gives the strategy

# %% [markdown]
# ## Testing an op of your own
#
# Let us add an op to the engine. The *softplus* is a smooth form of ReLU. Its derivative follows from the chain rule,
# and it is the sigmoid:
#
# $$
# \begin{aligned}
# y &= \log(1 + e^x) \\
# \frac{\partial y}{\partial x} &= \frac{e^x}{1 + e^x} = \sigma(x)
# \end{aligned}
# $$
#
# An op computes its value from `x.data`, and gives three things to `nn.record`: the value, a tuple of its inputs, and
# its backward function. The backward function returns a tuple, with one gradient for each input.


# %%
def first_softplus(x):
    e = np.exp(x.data)
    return nn.record(np.log(1 + e), (x,), lambda dy: (dy * e / (1 + e),))


nn.gradcheck(first_softplus, nn.Tensor([-2, 0, 3], requires_grad=True))

# %% [markdown]
# The gradient check passes, but it has tried only the input that we chose. All ops must have the same properties, so
# the engine has one property-based test for all of them, in `nn.testing`. Its own ops are tested with it. We describe
# the op with an `Op`, which has three parts:
#
# - the function;
# - a reference, which takes and returns NumPy arrays. You can leave it out;
# - a strategy of cases. A `Case` holds the shape of each Tensor argument, and then any other arguments by name, as in
#   `Case((2, 3), axis=1)`. The test chooses random values itself. `shapes()` is a strategy of small shapes, with 0 to 3
#   axes.


# %%
def try_op(function, reference, cases):
    try:
        check(Op(function, reference=reference, cases=cases))
    except AssertionError as error:
        print(textwrap.fill(f"FAILED: {error}", 80))
    else:
        print("passed")


def softplus_by_definition(x):
    return np.log(1 + np.exp(x))


any_shape = st.builds(Case, shapes())
try_op(first_softplus, softplus_by_definition, any_shape)

# %% [markdown]
# The message ends with the list of the inputs. Shrinking has left only one number. The test also tries large inputs, in
# float32, which is the type that we train with. There $e^x$ overflows for $x \gt 88$, although $y$ is then only about
# $x$. We need a numerically stable form (lesson 4). NumPy has `np.logaddexp(a, b)` for $\log(e^a + e^b)$. And because
# $e^y = 1 + e^x$, the derivative is $e^{x - y}$, whose exponent is never positive.


# %%
def softplus(x):
    y = np.logaddexp(0, x.data)
    return nn.record(y, (x,), lambda dy: (dy * np.exp(x.data - y),))


try_op(softplus, softplus_by_definition, any_shape)

# %% [markdown]
# The next version has a bug, although its own gradient is right. To save memory, it writes its result into `dy`. But
# the backward function of an addition gives the same array `dy` to both of its inputs, so another op may still need it.


# %%
def softplus_in_place(x):
    y = np.logaddexp(0, x.data)

    def backward(dy):
        dy *= np.exp(x.data - y)
        return (dy,)

    return nn.record(y, (x,), backward)


try_op(softplus_in_place, softplus_by_definition, any_shape)

# %% [markdown]
# This is the whole list of properties, in the source of `check`. The *memory layout* is the order in which an array's
# elements are stored. For example, `x.T` has another layout than a copy of it.

# %%
lessons.show(check)

# %% [markdown]
# ## A healthy training
#
# A training can be broken even when every op is right. To see what is wrong with one, we must first know how a healthy
# one looks. We use the three spirals of lesson 5, and a network with three hidden layers.


# %%
def spirals(count, seed):
    rng = np.random.default_rng(seed)
    spiral, radius = np.arange(count) % 3, rng.uniform(0.2, 2, count)
    angle = 2 * np.pi * spiral / 3 + 2 * radius + rng.normal(0, 0.7, count)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return points.astype(np.float32), spiral


def network(inputs=2):
    nn.manual_seed(0)
    layers = []
    for n, m in pairwise([inputs, 16, 16, 16]):
        layers += [nn.Linear(n, m), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(16, 3))  # it calls the layers in order


def usual_loss(model, X, targets):
    return nn.cross_entropy(model(nn.Tensor(X)), targets)


def train(model, X, targets, lr=0.01, steps=300, loss_of=usual_loss):
    adam, losses = nn.Adam(model.parameters(), lr=lr), []
    for _ in range(steps):
        loss = loss_of(model, X, targets)
        adam.zero_grad()
        loss.backward()
        adam.step()
        losses.append(loss.item())
    print(f"the loss went from {losses[0]:.3f} to {losses[-1]:.3f}")


def accuracy(model, X, targets):
    with nn.no_grad():
        return (model(nn.Tensor(X)).numpy().argmax(axis=1) == targets).mean()


X, targets = spirals(300, seed=0)
validation = spirals(300, seed=1)
healthy = network()
train(healthy, X, targets)
print(f"validation accuracy {accuracy(healthy, *validation):.0%}")

# %% [markdown]
# Make these three checks for every new model, before you train it for long.
#
# **1. Look at the first loss.** A new network knows nothing, so it should give about the same probability to each of
# the $K$ classes. Its loss is then about $\log K$, which is 1.099 for three classes. If it is much larger, the inputs
# or the initial weights are too large.
#
# **2. Overfit one batch.** Any working network can memorise a few examples. So train on one small batch, again and
# again. The loss must go almost to 0. If it does not, look for a bug, because more data will not help.

# %%
train(network(), X[:6], targets[:6])

# %% [markdown]
# **3. Look inside.** The outputs of a layer are called its *activations*. `draw.activations` runs the model, and shows
# the absolute values of each layer's activations. The zeros are counted separately, on the right. Of the other values,
# the dot is the *median*: half of them are below it. The line covers the middle 90%. `draw.gradients` shows the same
# for the gradient of each weight, after a backward pass. The layers of a `Sequential` are named by their numbers.
#
# In a healthy network, no layer is all zeros, and the sizes do not grow or fall by a large factor at every layer. It is
# normal that about half of a ReLU's outputs are 0. A few of its units may even give 0 for every example, and then their
# weights have the gradient 0.

# %%
draw.activations(healthy, nn.Tensor(X))
draw.show("The activations of the healthy network. Each layer has a spread of values.")

# %%
draw.gradients(healthy)
draw.show("The gradients of the healthy network. None is missing or all zero.")

# %% [markdown]
# ## Four broken trainings
#
# Each case shows a symptom, and then what a tool says about it. **Find the cause yourself before you open the answer.**
#
# ### Case 1: the loss is `nan`
#
# To reduce overfitting, someone has added a small term to the loss: the norm of each parameter.


# %%
def loss_with_norms(model, X, targets):
    loss = usual_loss(model, X, targets)
    for w in model.parameters():
        loss = loss + 0.001 * nn.sqrt((w * w).sum())
    return loss


with np.errstate(all="ignore"):  # hide NumPy's warnings
    train(network(), X, targets, loss_of=loss_with_norms)

# %% [markdown]
# One `nan` soon reaches every weight, so the place where we see it says little. We need the place where it began.
# Inside `with nn.detect_anomaly():`, the engine tests the result of every op, in both passes. It stops at the first
# `nan` or infinity. These tests take time, so use it only for debugging.

# %%
try:
    with nn.detect_anomaly():
        train(network(), X, targets, loss_of=loss_with_norms)
except FloatingPointError as error:
    print(textwrap.fill(re.sub(r"\S+\.py", "this notebook", str(error)), 80))

# %% [markdown]
# <details><summary>The cause, and the cure</summary>
#
# The forward pass was right, which is why the first loss was a number. The derivative of $\sqrt{u}$ is
# $1 / (2 \sqrt{u})$, which is infinite at $u = 0$. And the biases start at exactly 0. The backward function of `w * w`
# then multiplies that infinity by $w = 0$, which gives `nan`.
#
# Add a tiny number under the root, as layer norm and Adam do: `nn.sqrt((w * w).sum() + 1e-12)`. Try it. Other common
# sources of `nan` are $\log 0$, $0 / 0$, an overflow in $e^x$, and a `nan` in the data.
#
# </details>
#
# ### Case 2: the loss does not fall
#
# Someone wanted the training to be faster.

# %%
hurried = network()
train(hurried, X, targets, lr=3.0)
print(f"validation accuracy {accuracy(hurried, *validation):.0%}")

# %%
draw.activations(hurried, nn.Tensor(X))
draw.show("The activations of case 2. One ReLU layer gives only zeros.")

# %%
draw.gradients(hurried)
draw.show("The gradients of case 2. All are zero, except that of the last bias.")

# %% [markdown]
# <details><summary>The cause, and the cure</summary>
#
# The loss is $\log 3$, so the network ignores its input. One of the ReLU layers gives 0 for every example. The learning
# rate was so large that a few steps made the weights huge, which is why the activations grow from layer to layer. The
# same steps made all the inputs of that ReLU negative. There its derivative is 0, so no gradient passes through it, and
# the layers before it can never change back.
#
# A ReLU unit that gives 0 for every example is called *dead*. A few dead units do little harm, but a dead layer stops
# all learning. Start again with new weights and a smaller learning rate. A warm-up (lesson 6) also helps.
#
# </details>
#
# ### Case 3: it learns, but badly
#
# This network has one hidden layer. Someone has tried to give its activations the mean 0.


# %%
class Centred(nn.Module):
    def __init__(self):
        nn.manual_seed(0)
        self.hidden, self.output = nn.Linear(2, 16), nn.Linear(16, 3)

    def forward(self, x):
        h = nn.tanh(self.hidden(x)).numpy()
        return self.output(nn.Tensor(h - h.mean()))


centred = Centred()
train(centred, X, targets)
print(f"validation accuracy {accuracy(centred, *validation):.0%}")
print("On one batch, ", end="")
train(Centred(), X[:6], targets[:6])

# %%
draw.gradients(centred)
draw.show("The gradients of case 3. The hidden layer's weight and bias have none.")

# %% [markdown]
# A missing gradient is not the same as a gradient of 0. `draw.graph_of` shows the graph that the engine has recorded.
# Call it before `backward`, because the backward pass deletes the graph.

# %%
draw.graph_of(usual_loss(centred, X, targets), centred)
draw.show("The graph of case 3's loss. It has only one linear layer, and no tanh.")

# %% [markdown]
# <details><summary>The cause, and the cure</summary>
#
# The graph has only one linear layer. `.numpy()` gives the values without their history, and `nn.Tensor(…)` starts a
# new graph. `.data` and `.detach()` cut the graph in the same way. So the hidden layer keeps its random weights. The
# output layer still learns, so the loss falls. But even on one batch it stays far from 0.
#
# Use Tensors all the way: remove `.numpy()` and `nn.Tensor(…)` from `forward`. Try it.
#
# </details>
#
# ### Case 4: the result is too good
#
# The spirals overlap, so even the healthy network is wrong about many points. Someone has received the points as a
# table with three columns, and has split it at random into a training set and a validation set.


# %%
def table_of_spirals(seed):
    points, spiral = spirals(600, seed)
    order = np.argsort(spiral)
    row_number = np.linspace(-2, 2, 600, dtype=np.float32)  # scaled like the points
    return np.column_stack([points[order], row_number]), spiral[order]


table, labels = table_of_spirals(seed=0)
first, second = np.split(np.random.default_rng(0).permutation(600), 2)
too_good = network(inputs=3)
train(too_good, table[first], labels[first])
print(f"validation accuracy {accuracy(too_good, table[second], labels[second]):.0%}")

# %% [markdown]
# No tool for gradients can help here, because the training works. We must ask what the model uses. To find out, we
# shuffle one column of the validation set at a time. That destroys the information in that column, and nothing else.

# %%
for column in range(3):
    shuffled = table[second].copy()
    np.random.default_rng(0).shuffle(shuffled[:, column])
    right = accuracy(too_good, shuffled, labels[second])
    print(f"with column {column} shuffled: {right:.0%}")

# %% [markdown]
# <details><summary>The cause, and the cure</summary>
#
# The model depends mostly on column 2, the row number. The table was sorted by class, so the row number tells the
# class. For a new point it will tell nothing.
#
# This is a *leak*: information about the targets has reached the inputs, in a way that will not exist in real use. The
# validation set has the same leak, so it cannot warn us. Remove the column. Another common leak is an example that is
# in both the training set and the validation set (exercise 5).
#
# </details>
#
# ## Summary
#
# | Symptom | First tool | A common cause |
# |---|---|---|
# | A new op | `nn.testing` | a shape, an overflow, a changed input |
# | The loss is `nan` | `nn.detect_anomaly` | a root or a logarithm of 0 |
# | The loss stays at $\log K$ | `draw.activations` | a dead layer |
# | The loss falls too little | overfit one batch; `draw.gradients` | a weight with no gradient |
# | The result is too good | shuffle one input | a leak |
#
# Change one thing at a time, and keep the seed fixed. When you have found a bug, keep a test that would find it again.
#
# ## Exercises
#
# ### Exercise 1 (derive): the log-sum-exp, and its properties
#
# For a vector $x$ of $n$ elements, let $y = \log \sum_j e^{x_j}$.
#
# 1. Find $\partial y / \partial x_i$. Write it with only $x_i$ and $y$.
# 2. What happens to $y$ if we add one number $c$ to every $x_j$? What does that say about the sum of the derivatives?
# 3. Let $m$ be the largest element. Show that $m \le y \le m + \log n$.
#
# Parts 2 and 3 are properties that a test could use.
#
# <details><summary>Hint</summary>
#
# The sum is $e^y$. For part 2, use $e^{x_j + c} = e^c \, e^{x_j}$. For part 3, the sum has $n$ positive terms, and the
# largest is $e^m$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** By the chain rule, $\partial y / \partial x_i = e^{x_i} / \sum_j e^{x_j} = e^{x_i - y}$. This is the
# softmax of $x$.
#
# Adding $c$ multiplies the sum by $e^c$, so it adds $c$ to $y$. If all the inputs rise by a small $c$, then $y$ rises
# by $c$ times the sum of the derivatives. So that sum is 1.
#
# The sum is at least its largest term, $e^m$, and at most $n \, e^m$. Taking logarithms gives $m \le y \le m + \log n$.
# So $y$ is never huge when $x$ is not, and an op that overflows here has a bug.

# %% [markdown]
# ### Exercise 2 (write): an op of your own
#
# Write the log-sum-exp as an op, with NumPy and `nn.record`, and with none of the engine's other ops. `x` is a Tensor
# with one or more axes, and `axis` is an integer, which can be negative. The result does not have that axis, as in
# `x.sum(axis)`. It must also be right for elements of $\pm 1000$.
#
# After the check, there is a cell that tests your op with `nn.testing`. Read it, and run it too.
#
# <details><summary>Hint</summary>
#
# Subtract the largest element along the axis before `np.exp`, and add it again after `np.log`. Keep the axis with
# `keepdims=True`, and remove it from the value at the end with `.squeeze(axis)`. In the backward function,
# `np.expand_dims(dy, axis)` puts the axis back.
#
# </details>


# %%
def log_sum_exp(x, axis):
    # BEGIN SOLUTION
    m = x.data.max(axis, keepdims=True)
    y = m + np.log(np.exp(x.data - m).sum(axis, keepdims=True))

    def backward(dy):
        return (np.expand_dims(dy, axis) * np.exp(x.data - y),)

    return nn.record(y.squeeze(axis), (x,), backward)
    # END SOLUTION


lessons.check("log_sum_exp", log_sum_exp)

# %%
with_an_axis = st.builds(lambda pair: Case(pair[0], axis=pair[1]), shape_and_axis())
try:
    try_op(log_sum_exp, lambda x, axis: np.log(np.exp(x).sum(axis)), with_an_axis)
except NotImplementedError:
    print("Write log_sum_exp first.")

# %% [markdown]
# ### Exercise 3 (write): a strategy for the matrix product
#
# Return a strategy whose values are `Case((n, k), (k, m))`: the shapes of two matrices that can be multiplied. Each of
# $n$, $k$ and $m$ can be any integer from 1 to 4, whatever the other two are.
#
# When it passes, use it in a new cell: `try_op(lambda A, B: A @ B, np.matmul, product_cases())`.
#
# <details><summary>Hint</summary>
#
# Write a small function that takes the numbers `n`, `k` and `m`, and returns the `Case`. Give it to `st.builds`, with
# three strategies. Do not use NumPy's random numbers: Hypothesis can shrink only the choices that it made itself.
#
# </details>


# %%
def product_cases():
    # BEGIN SOLUTION
    size = st.integers(1, 4)
    return st.builds(lambda n, k, m: Case((n, k), (k, m)), size, size, size)
    # END SOLUTION


lessons.check("product_cases", product_cases)

# %% [markdown]
# ### Exercise 4 (write): find the dead units
#
# `Z` holds the *inputs* of a ReLU layer, for many examples. It has the shape (examples,
# units), or for a text (examples, tokens, units). Return the indices of the dead units, in increasing order: those
# whose output is 0 everywhere. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# `Z.reshape(-1, Z.shape[-1])` gives a matrix in both cases. For which inputs does a ReLU give 0? `.all(axis=…)` tests
# along an axis, and `np.flatnonzero` gives the places of the values that are True.
#
# </details>


# %%
def dead_units(Z):
    # BEGIN SOLUTION
    is_off = Z.reshape(-1, Z.shape[-1]) <= 0
    return np.flatnonzero(is_off.all(axis=0))
    # END SOLUTION


lessons.check("dead_units", dead_units)

# %% [markdown]
# ### Exercise 5 (write): find the leaked examples
#
# `training` and `validation` are matrices of integers, with one example in each row, and with the same number of
# columns. Return a vector with one boolean for each row of `validation`. It is True if exactly that row is also
# somewhere in `training`. Use NumPy and plain Python only.
#
# <details><summary>Hint</summary>
#
# For an array, `row in training` does not mean what it means for a list: it is True if any one element matches. Turn
# each row into a `tuple`, and put the training rows into a `set`.
#
# </details>


# %%
def leaked_rows(training, validation):
    # BEGIN SOLUTION
    seen = {tuple(row) for row in training}
    return np.array([tuple(row) in seen for row in validation])
    # END SOLUTION


lessons.check("leaked_rows", leaked_rows)

# %% [markdown]
# ### Exercise 6 (try and explain): a fifth broken training
#
# Train a new `network()` with the loss below, on all the points, and look at its validation accuracy. Would you notice
# a bug? Then overfit one batch of 6 points with it. Explain the number at which the loss stops, and find the bug.
#
# <details><summary>Hint</summary>
#
# Give `loss_of=fifth_loss` to `train`. What does `nn.cross_entropy` do first with its input (lesson 4)? Compute the
# loss by hand for the best input that it can get here.
#
# </details>


# %%
def fifth_loss(model, X, targets):
    probabilities = nn.softmax(model(nn.Tensor(X)))
    return nn.cross_entropy(probabilities, targets)


# %%
# BEGIN SOLUTION
fifth = network()
train(fifth, X, targets, loss_of=fifth_loss)
print(f"validation accuracy {accuracy(fifth, *validation):.0%}")
train(network(), X[:6], targets[:6], loss_of=fifth_loss)
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** The accuracy is about as good as the healthy network's, so it does not show the bug. But on one batch,
# the loss stops near 0.551 and does not go to 0.
#
# `nn.cross_entropy` takes scores, and applies the softmax itself. Here the softmax is applied twice. The best that the
# first one can give is $(1, 0, 0)$. The second turns that into the probability $e / (e + 2) = 0.576$ for the right
# class, and $-\log 0.576 = 0.551$.
#
# This is harmful on a harder task. When the model is sure of a wrong class, the first softmax is flat, so that example
# gives almost no gradient. Give the scores directly to `nn.cross_entropy`.
