# %% [markdown]
# # 5. A first network
#
# **You need:** lessons 1 to 4, and the mean and variance of a random number. **Time:** about two hours.
#
# We have a loss, and we can find the gradient of anything. It is time to learn something. Below are three spiral arms,
# blurred so that they overlap. Given a point, the network must say which arm it came from.
#
# **How do gradients become a network that is right about points it has never seen?**
#
# We shall write the whole of it in NumPy, and only at the end hand it over to `nn`.

# %%
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap

import lessons
import nn
from lessons import draw

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)


# %%
def spirals(count):
    arm = np.arange(count) % 3
    radius = rng.uniform(0.2, 2, count)
    angle = 2 * np.pi * arm / 3 + 2 * radius + rng.normal(0, 0.7, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1), arm


def plot_points(ax, X, targets, title):
    for arm, marker in enumerate("o^s"):
        ax.plot(*X[targets == arm].T, marker, markersize=3, label=f"arm {arm}")
    ax.set(title=title, xlabel="$x_0$", ylabel="$x_1$", xlim=(-2.2, 2.2), ylim=(-2.2, 2.2), aspect="equal")


X, targets = spirals(600)  # (600, 2) and (600,)
fig, ax = plt.subplots(figsize=(5.4, 4.2))
plot_points(ax, X, targets, "the training set")
radius = np.linspace(0.2, 2, 50)
for arm, colour in enumerate([draw.BLUE, draw.ORANGE, draw.GREEN]):  # the middle of each arm
    angle = 2 * np.pi * arm / 3 + 2 * radius
    ax.plot(radius * np.cos(angle), radius * np.sin(angle), color=colour, linewidth=6, alpha=0.4)
fig.legend(loc="outside right center")
plt.show()

# %% [markdown]
# ## The network
#
# A *linear layer* gives each of its outputs a weighted sum of its inputs, plus a *bias*. With one example in each row
# of $X$, and one output's weights in each row of $W$,
#
# $$
# Z_{nj} = \sum_k X_{nk} \, W_{jk} + b_j, \qquad \text{that is,} \qquad Z = X W^\top + b.
# $$
#
# One such layer can only divide the plane with straight lines. Two in a row do no better, because
# $(X W_1^\top) W_2^\top = X (W_2 W_1)^\top$ is again one layer. So between the layers we put a bend, $H = \tanh Z$. The
# columns of $H$ are the *hidden units*. The last layer has no bend: its outputs are the scores of lesson 4.
#
# For now, take the size of the first random weights on trust. We shall derive it below.


# %%
def new_network(sizes, gain=1.0):
    return [(rng.normal(0, gain / np.sqrt(n), (m, n)), np.zeros(m)) for n, m in pairwise(sizes)]


def forward(layers, X):
    """The scores, and the input of each layer, which the backward pass will need."""
    inputs = [X]
    for W, b in layers[:-1]:
        inputs.append(np.tanh(inputs[-1] @ W.T + b))
    W, b = layers[-1]
    return inputs[-1] @ W.T + b, inputs


def cross_entropy(scores, targets):
    """The loss of lesson 4, and its gradient."""
    shifted = scores - scores.max(axis=1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    one_hot = np.eye(scores.shape[1])[targets]
    return -(one_hot * log_p).sum() / len(scores), (np.exp(log_p) - one_hot) / len(scores)


def evaluate(layers, X, targets):
    scores, _ = forward(layers, X)
    return cross_entropy(scores, targets)[0], np.mean(scores.argmax(axis=1) == targets)


SIZES = [2, 32, 32, 3]  # 2 inputs, two layers of 32 hidden units, 3 scores
print("loss {:.2f}, accuracy {:.0%}".format(*evaluate(new_network(SIZES), X, targets)))

# %% [markdown]
# The loss is not far from $\log 3 = 1.10$, as it should be for a network that knows nothing.
#
# ## Its gradient
#
# Apply lesson 3's method to the formula for $Z_{nj}$. The weight $W_{jk}$ appears in output $j$ of every example $n$,
# with slope $X_{nk}$. So does $b_j$, with slope 1. And $X_{nk}$ appears in every output $j$ of its own example, with
# slope $W_{jk}$:
#
# $$
# \begin{aligned}
# dW_{jk} &= \sum_n dZ_{nj} \, X_{nk} & &\text{so} & dW &= dZ^\top X, \\
# db_j &= \sum_n dZ_{nj} & &\text{so} & db &= \text{the sum of the rows of } dZ, \\
# dX_{nk} &= \sum_j dZ_{nj} \, W_{jk} & &\text{so} & dX &= dZ \, W.
# \end{aligned}
# $$
#
# This layer's input is the $H = \tanh Z$ of the layer below. So by lesson 1, multiplying its gradient by $1 - H^2$
# gives the $dZ$ of the layer below, and we can repeat. The loss supplies the first $dZ$.


# %%
def gradients(layers, X, targets, slope=lambda H: 1 - H * H):
    scores, inputs = forward(layers, X)
    _, dZ = cross_entropy(scores, targets)
    grads = []
    for (W, _), H in zip(reversed(layers), reversed(inputs)):
        grads.insert(0, (dZ.T @ H, dZ.sum(axis=0)))
        dZ = (dZ @ W) * slope(H)  # for the layer below; after the lowest, nobody uses it
    return grads


def gradient_check(layers, grads, eps=1e-6):
    """Nudge each array along one random direction d. The slope of the loss should be Σ d · gradient."""
    for number, (weights, claims) in enumerate(zip(layers, grads)):
        verdicts = []
        for name, w, dw in zip("Wb", weights, claims):
            centre, d = w.copy(), rng.standard_normal(w.shape)
            sides = []
            for value in (centre + eps * d, centre - eps * d):
                w[:] = value
                sides.append(evaluate(layers, X, targets)[0])
            w[:] = centre
            agree = np.isclose(np.sum(d * dw), (sides[0] - sides[1]) / (2 * eps), rtol=1e-5, atol=1e-8)
            verdicts.append(f"{name} {'passed' if agree else 'FAILED'}")
        print(f"layer {number}:", ", ".join(verdicts))


layers = new_network(SIZES)
gradient_check(layers, gradients(layers, X, targets))

# %% [markdown]
# Now forget the $\tanh$ on the way back, as if its slope were 1.

# %%
gradient_check(layers, gradients(layers, X, targets, slope=lambda H: 1))

# %% [markdown]
# The top layer passes, because its gradient is finished before the slip is made. Everything below it fails. That is how
# to find a fault in a large network: look just above the highest layer that fails.
#
# ## Descent
#
# Think of all the weights as one long vector $w$, with the gradient $g$. For a small step $\Delta$, the loss changes by
# the sum of each slope times its own part of the step. Choose $\Delta = -\eta \, g$, for a small positive $\eta$:
#
# $$
# L(w + \Delta) \approx L(w) + \sum_i g_i \, \Delta_i = L(w) - \eta \sum_i g_i^2.
# $$
#
# A sum of squares is never negative, so the loss falls. Repeating $w \leftarrow w - \eta \, g$ is **gradient descent**,
# and $\eta$ is the *learning rate*, `lr` in code. Here is the loop that trains every network in this course: take some
# examples, find the gradient, step.


# %%
def train(layers, X, targets, lr, steps, batch_size=None, watch=(), every=10):
    """Change the layers in place. Returns, for plotting, some step numbers and the losses on each set in `watch`."""
    history = []
    for step in range(steps):
        if step % every == 0:
            history.append([step, *(evaluate(layers, *examples)[0] for examples in watch)])

        batch = rng.integers(len(X), size=batch_size) if batch_size else np.arange(len(X))  # some examples, or all
        grads = gradients(layers, X[batch], targets[batch])
        for (W, b), (dW, db) in zip(layers, grads):
            W -= lr * dW
            b -= lr * db
    return np.array(history).T


def copy(layers):
    return [(W.copy(), b.copy()) for W, b in layers]


start = new_network(SIZES)
for lr in [0.01, 0.3, 5]:
    plt.semilogy(*train(copy(start), X, targets, lr, steps=300, watch=[(X, targets)]), label=f"lr = {lr}")
plt.xlabel("step")
plt.ylabel("training loss")
plt.legend()
plt.show()

# %% [markdown]
# At 0.01 the loss falls, but slowly. At 5 the steps are so long that the "$\approx$" above is false, and the loss leaps
# up as well as down. No formula gives the rate in between: try a few, some factor apart, and watch the loss.
#
# ## Batches
#
# Each of those steps read all 600 examples, and a real training set has hundreds of thousands. But the loss is a mean
# over the examples, so its gradient $g$ is the mean of their own gradients $g_n$. And a mean can be estimated from a
# sample. Draw a *batch* of $B$ examples at random, and use
#
# $$
# \hat g = \frac{1}{B} \sum_{n \,\in\, \text{batch}} g_n.
# $$
#
# Each term has the expected value $g$, so $\hat g$ has too: it is right on average. For one weight, let the $g_n$ have
# the variance $s^2$. The variances of independent terms add, and dividing by $B$ divides a variance by $B^2$, so
#
# $$
# \mathrm{Var}(\hat g) = \frac{B \, s^2}{B^2} = \frac{s^2}{B}.
# $$
#
# The typical error is $s / \sqrt{B}$. A hundred times the work buys only ten times the accuracy, so many rough steps
# should beat a few exact ones. Let us test both claims. An *epoch* is as many examples as the training set holds.


# %%
def flat(grads):
    return np.concatenate([array.ravel() for pair in grads for array in pair])


exact = flat(gradients(start, X, targets))
sizes, errors = np.array([1, 4, 16, 64, 256]), []
for B in sizes:
    estimates = [flat(gradients(start, X[batch], targets[batch])) for batch in rng.integers(600, size=(100, B))]
    errors.append(np.sqrt(np.mean((np.array(estimates) - exact) ** 2)))

fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.1))
left.loglog(sizes, errors, "o", label="measured")
left.loglog(sizes, errors[0] / np.sqrt(sizes), "--", color=draw.GREY, label=r"$s / \sqrt{B}$")
left.set(xlabel="batch size $B$", ylabel="typical error of the gradient")
for B, label in [(None, "all 600 at once"), (30, "batches of 30")]:
    per_epoch = 600 // (B or 600)
    steps, losses = train(copy(start), X, targets, 0.3, 60 * per_epoch, B, watch=[(X, targets)], every=per_epoch)
    right.plot(steps / per_epoch, losses, label=label)
right.set(xlabel="epochs", ylabel="training loss", ylim=0)
left.legend()
right.legend()
plt.show()

# %% [markdown]
# For the same number of examples read, the batches take twenty times as many steps. Their path is jagged, but it gets
# much further. This is *stochastic* gradient descent.
#
# ## Where to start
#
# Why did `new_network` draw its weights with a deviation of $1 / \sqrt{n}$? Consider one output of a layer with $n$
# inputs and $m$ outputs, $z_j = \sum_k W_{jk} \, x_k$. The weights are independent, with mean 0 and variance
# $\sigma^2$. Square the sum and take its expected value, $\mathrm{E}$. A term with two different weights has the
# expected value 0, so only the $n$ squares remain:
#
# $$
# \mathrm{E}[z_j^2] = \sum_k \sum_l \mathrm{E}[W_{jk} W_{jl}] \; \mathrm{E}[x_k x_l]
# = \sum_k \sigma^2 \, \mathrm{E}[x_k^2] = n \, \sigma^2 \, \mathrm{E}[x^2].
# $$
#
# Near 0, $\tanh$ changes almost nothing. So each layer multiplies the mean square by about $n \sigma^2$, and twenty
# layers by the twentieth power of that. The only safe value is $n \sigma^2 = 1$. Going back,
# $dx_k = \sum_j dz_j \, W_{jk}$ has $m$ terms, and the same argument asks for $m \sigma^2 = 1$. Glorot and Bengio
# ("Understanding the Difficulty of Training Deep Feedforward Neural Networks") split the difference:
#
# $$
# \sigma^2 = \frac{2}{n + m}.
# $$
#
# When $n = m$ all three rules agree. Here are twenty layers of 100 units, with $\sigma$ set to $1 / \sqrt{n}$ times a
# *gain*.

# %%
points, classes = rng.standard_normal((64, 100)), rng.integers(100, size=64)
fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.1))
for gain in [0.25, 1, 4]:
    deep = new_network([100] * 21, gain)
    left.semilogy([H.std() for H in forward(deep, points)[1]], ".-", label=f"gain {gain}")
    right.semilogy([db.std() for _, db in gradients(deep, points, classes)], ".-")
left.set(title="forward: left to right", xlabel="layer", ylabel="size of its input", xticks=range(0, 20, 5))
right.set(title="backward: right to left", xlabel="layer", ylabel="size of $db$", xticks=range(0, 20, 5))
left.legend()
plt.show()

# %% [markdown]
# With a gain of 0.25, both signals shrink fourfold at each layer, and the lowest layers get almost no gradient. With a
# gain of 4, the values cannot grow, since $\tanh$ holds them below 1, but the gradient grows more than a thousandfold
# on its way down. No one learning rate suits both ends of such a network. With a gain of 1, both stay within a factor
# of ten.
#
# ## Learning too much
#
# So far we have watched the loss on the training set. But we already know those answers. What matters is the loss on
# *new* points, so we keep a second set, the **validation set**, which is measured and never trained on. To make the
# danger plain, we give the network, which has 1,251 weights, just 90 points, and train it for a long time.

# %%
few, validation = spirals(90), spirals(900)
layers = copy(start)
steps, training_loss, validation_loss = train(layers, *few, 0.3, 6000, watch=[few, validation], every=20)

best = int(steps[validation_loss.argmin()])
plt.plot(steps, training_loss, label="training set")
plt.plot(steps, validation_loss, label="validation set")
plt.axvline(best, color=draw.GREY, linestyle="--", label="lowest validation loss")
plt.xscale("symlog", linthresh=100)
plt.xlim(0)
plt.xlabel("step (on a log scale from 100)")
plt.ylabel("loss")
plt.legend()
plt.show()

# %% [markdown]
# At first both losses fall: the network is learning the spirals, which the two sets share. Then they part. What is left
# to learn is the accidents of these 90 points, and on new points that makes it confidently wrong. This is
# **overfitting**, and the training loss gives no sign of it.
#
# There are two plain remedies. One is to keep the weights from the step with the lowest validation loss, which is
# called *early stopping*. The other is more data. Lesson 7 adds a third.

# %%
stopped, well_fed = copy(start), copy(start)
train(stopped, *few, 0.3, best)
train(well_fed, X, targets, 0.1, 3000, batch_size=30)

grid = np.stack(np.meshgrid(*[np.linspace(-2.2, 2.2, 120)] * 2), axis=-1)
tints = ListedColormap([draw.BLUE, draw.ORANGE, draw.GREEN])
runs = [("90 points, to the end", layers, few), ("90 points, stopped early", stopped, few)]
runs.append(("600 points", well_fed, (X, targets)))

fig, axes = plt.subplots(1, 3, figsize=(9, 3.3))
for ax, (title, network, seen) in zip(axes, runs):
    choice = forward(network, grid)[0].argmax(axis=-1)
    ax.imshow(choice, tints, extent=(-2.2, 2.2, -2.2, 2.2), origin="lower", alpha=0.2, interpolation="nearest")
    plot_points(ax, *seen, title)
    print(f"{title:25} training accuracy {evaluate(network, *seen)[1]:4.0%}", end="   ")
    print("validation loss {:.2f}, accuracy {:.0%}".format(*evaluate(network, *validation)))
plt.show()

# %% [markdown]
# The shading shows the arm that each network would choose. The first bends its borders to take in stray points. It has
# the best accuracy on its own training set, and by far the worst loss on new points. Even the third is not always
# right, and could not be: where the arms overlap, nobody can tell which one a point came from.
#
# We used the validation set to choose when to stop, so it now flatters that choice a little. This is why papers keep a
# third set, the *test set*, and look at it only when every choice has been made.
#
# ## The same thing in `nn`
#
# The engine's linear layer computes our three gradients. It first folds any extra axes of its input into one, so that a
# batch of sentences is treated as one long list of words. Where the engine writes `total`, read a sum along an axis.

# %%
lessons.show(nn.linear)

# %% [markdown]
# `nn.Linear` keeps a $W$ and a $b$ for it. It draws $W$ uniformly between $-a$ and $a$. The variance of that is
# $\frac{1}{2a} \int_{-a}^{a} w^2 \, dw = a^2 / 3$, so Glorot's rule asks for $a = \sqrt{6 / (n + m)}$.

# %%
lessons.show(nn.init.glorot_uniform)

# %% [markdown]
# A network is a subclass of `nn.Module`, which finds the weights among its attributes. We write only the forward pass,
# and the engine does the work of our `gradients`. From the same start, a hundred steps must end at the same weights.


# %%
class Network(nn.Module):
    def __init__(self, sizes):
        self.layers = [nn.Linear(n, m) for n, m in pairwise(sizes)]

    def forward(self, x):
        for layer in self.layers[:-1]:
            x = nn.tanh(layer(x))
        return self.layers[-1](x)


model = Network(SIZES)
for layer, (W, b) in zip(model.layers, copy(start)):
    layer.weight.data, layer.bias.data = W, b

for _ in range(100):
    loss = nn.cross_entropy(model(nn.Tensor(X)), targets)
    model.zero_grad()  # backward adds to .grad, so clear what the last step left
    loss.backward()
    for w in model.parameters():
        w.data -= 0.3 * w.grad

ours = copy(start)
train(ours, X, targets, 0.3, 100)
assert np.allclose(flat(ours), np.concatenate([w.data.ravel() for w in model.parameters()]))
print(f"All {flat(ours).size} weights agree.")

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (derive): how large a rate is too large?
#
# Near a minimum, a loss looks like a parabola. Take one weight, and $L = \frac12 \, a \, w^2$, where $a \gt 0$ is the
# *curvature*. Find $w$ after $t$ steps of descent from $w_0$. For which rates $\eta$ does it approach 0? For which does
# it change sides at every step? Which rate is best?
#
# Now let there be two weights, with curvatures 1 and 100, and one rate for both. About how many steps does it take, at
# the least, to shrink the first weight by a factor of $e$?
#
# <details><summary>Hint</summary>
#
# One step multiplies $w$ by a number that does not depend on $w$. What must be true of that number? For the last part,
# $(1 - r)^t \approx e^{-rt}$ when $r$ is small.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** The gradient is $a w$, so one step gives $w - \eta \, a \, w$, and
#
# $$
# w_t = (1 - \eta \, a)^t \, w_0.
# $$
#
# This approaches 0 if $|1 - \eta a| \lt 1$, which is $0 \lt \eta \lt 2 / a$. Above $1 / a$ the factor is negative, and
# $w$ changes sides at every step. At exactly $1 / a$ it lands on the minimum at once. A usual slip is to take $1 / a$
# for the limit: overshooting does no harm, so long as each swing is smaller than the last.
#
# With two weights, the steep one demands $\eta \lt 2 / 100$. The gentle one then shrinks by less than 2% a step, and
# needs about 50 steps. The steepest direction sets the rate, and the gentlest sets the time. Lesson 6 starts here.

# %% [markdown]
# ### Exercise 2 (write): a layer with a way round
#
# A *residual* layer adds its result to its input, which gives the gradient a way down that no weight can shrink. FABIR,
# the second model of this course, is built of such layers. Ours is
#
# $$
# Y = X + \tanh (X W^\top + b).
# $$
#
# `X` and `dY` have shape (N, n), `W` has (n, n), and `b` has (n,). Return `dX, dW, db`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Compute $H$, the value of the $\tanh$, again, and from it $dZ$. $X$ is used twice, and lesson 2 says what to do about
# that. $W$ is square, so no shape will warn you of a missing transpose.
#
# </details>


# %%
def residual_layer_backward(X, W, b, dY):
    # BEGIN SOLUTION
    H = np.tanh(X @ W.T + b)
    dZ = dY * (1 - H * H)  # the sum hands dY to both of its terms
    return dY + dZ @ W, dZ.T @ X, dZ.sum(axis=0)  # the two paths to X add
    # END SOLUTION


lessons.check("residual_layer_backward", residual_layer_backward)

# %% [markdown]
# ### Exercise 3 (write): every example once
#
# Our loop draws each batch afresh, so in one epoch it meets some examples twice and others not at all. Real loops
# shuffle the examples at the start of each epoch, and deal them out like cards.
#
# `order` is a shuffled array of the row numbers. Return a list of pairs `(X_batch, targets_batch)` that goes through
# the examples in that order, `size` at a time. If some are left over, they make a last, smaller batch.
#
# <details><summary>Hint</summary>
#
# `range` takes a step as its third argument, and a slice may safely run past the end of an array. A point and its
# target must stay together.
#
# </details>


# %%
def deal_batches(X, targets, order, size):
    # BEGIN SOLUTION
    hands = [order[first : first + size] for first in range(0, len(order), size)]
    return [(X[rows], targets[rows]) for rows in hands]
    # END SOLUTION


lessons.check("deal_batches", deal_batches)

# %% [markdown]
# ### Exercise 4 (try and explain): why random?
#
# We derived the *size* of the first weights, but why must they be random? The function below trains a network with one
# hidden layer, and prints the weights of its first three hidden units. Try it with every weight set to 0, and then with
# every weight set to 0.1. Explain both results from the formulas for $dW$ and $dX$. Would more steps help?
#
# <details><summary>Hint</summary>
#
# With zeros, what is $H$, and what is $dZ \, W$? With 0.1, compare two hidden units: is there anything, forward or
# backward, that differs between them?
#
# </details>


# %%
def start_from(make_weights):
    layers = [(make_weights(shape), np.zeros(shape[0])) for shape in [(32, 2), (3, 32)]]
    train(layers, X, targets, 0.3, 500)
    print("loss {:.3f}, accuracy {:.0%}".format(*evaluate(layers, X, targets)), *layers[0][0][:3])


start_from(lambda shape: rng.normal(0, 1 / np.sqrt(shape[1]), shape))

# %% tags=["solution"]
start_from(np.zeros)
start_from(lambda shape: np.full(shape, 0.1))

# %% [markdown] tags=["solution"]
# **Solution.** With zeros, $H = \tanh 0 = 0$, so the top layer's $dW = dZ^\top H$ is 0. The gradient that goes down,
# $dZ \, W$, is 0 too. Only the last bias could move, and all that it can learn is how common each class is. They are
# equally common, so the loss stays at $\log 3 = 1.099$.
#
# With 0.1, the weights do move, but the three rows that are printed are the same. Two units with the same weights in
# and the same weights out compute the same value and get the same gradient. So they take the same step, and are still
# the same after it. The network has 32 copies of one unit, and in exact arithmetic no number of steps changes that.
# Random weights are there to make the units differ.
