# %% [markdown]
# # 5. A first network
#
# **You need:** lessons 1 to 4. **Time:** about three hours. A good place for a break is before "Expected value and
# variance".
#
# We have a loss, and we can compute gradients. Now we build a neural network and train it. Its task is classification:
# it receives the two coordinates of a point, and must say which of three spirals the point belongs to.
#
# **How can we use gradients to make a network that is right about points that it has never seen?**
#
# We write everything in NumPy first. At the end we do the same with `nn`.

# %%
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap

import lessons
import nn
from lessons import draw
from lessons.diagrams.network import network

np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# The examples that we train on are called the *training set*. Ours has 600 points. Each point is moved by a random
# amount, so the spirals overlap a little. A *seed* is a number that decides which random numbers NumPy gives.


# %%
def spirals(count, seed):
    rng = np.random.default_rng(seed)  # the same seed gives the same random numbers
    spiral = np.arange(count) % 3  # the class of each point: 0, 1 or 2
    radius = rng.uniform(0.2, 2, count)
    angle = 2 * np.pi * spiral / 3 + 2 * radius + rng.normal(0, 0.7, count)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return points, spiral


X, targets = spirals(600, seed=0)  # (600, 2) and (600,)


# %% tags=["figure"]
def plot_points(ax, X, targets, title):
    for spiral, marker in enumerate("o^s"):
        ax.plot(*X[targets == spiral].T, marker, markersize=3, label=f"class {spiral}")
    ax.set(title=title, xlabel="$x_0$", ylabel="$x_1$", aspect="equal")
    ax.set(xlim=(-2.2, 2.2), ylim=(-2.2, 2.2))


fig, ax = plt.subplots(figsize=(5.4, 4.2))
plot_points(ax, X, targets, "the training set")
radius = np.linspace(0.2, 2, 50)
for spiral, colour in enumerate([draw.BLUE, draw.ORANGE, draw.GREEN]):
    angle = 2 * np.pi * spiral / 3 + 2 * radius
    middle = radius * np.cos(angle), radius * np.sin(angle)
    ax.plot(*middle, color=colour, linewidth=6, alpha=0.4)
fig.legend(loc="outside right center")
draw.show(
    "600 points in three classes. Each class is spread around its own spiral, and "
    "neighbouring spirals overlap. No straight line separates the classes."
)

# %% [markdown]
# ## The network
#
# Remember the neuron of lesson 2. It computes a weighted sum of its inputs, adds a bias, and applies an activation
# function. A *layer* is a group of neurons that all read the same inputs, each with its own weights. In a network, the
# outputs of one layer are the inputs of the next layer. Here is the network that we will train.

# %% tags=["figure"]
network([2, 32, 32, 3])
draw.show(
    "A network from left to right: 2 inputs, two hidden layers of 32 neurons, and an "
    "output layer of 3 neurons. Each neuron has a line, with one weight, from "
    "everything in the column before it."
)

# %% [markdown]
# The two inputs are the coordinates of a point. The last layer is the *output layer*. It gives three scores, one for
# each class. The other layers are *hidden layers*, and their neurons are also called *hidden units*. A network of this
# kind is a *multilayer perceptron*, or *MLP*.
#
# We compute a whole layer for a whole batch at once. Let the layer have $n$ inputs and $m$ neurons, and let the batch
# have $N$ examples.
#
# | Array | Shape | Meaning |
# |---|---|---|
# | $X$ | $(N, n)$ | Row $i$ holds the inputs of example $i$ |
# | $W$ | $(m, n)$ | Row $j$ holds the weights of neuron $j$ |
# | $b$ | $(m,)$ | Element $j$ is the bias of neuron $j$ |
# | $Z$ | $(N, m)$ | $Z_{ij}$ is the weighted sum of neuron $j$ for example $i$, plus its bias |
#
# The first line below computes one element. The second line computes all of them, with a matrix product and
# broadcasting. This op is called a *linear layer*.
#
# $$
# \begin{aligned}
# Z_{ij} &= \sum_k X_{ik} \, W_{jk} + b_j \\
# Z &= X W^\top + b
# \end{aligned}
# $$
#
# A hidden layer then applies the activation function to each element: $H = \tanh Z$. The output layer has no activation
# function, because a score can be any number.
#
# Why do we need an activation function? One linear layer can separate the classes only with straight lines, and the
# spirals need curves. Two linear layers are no better, because together they are again one linear layer. Without the
# biases, the formula is:
#
# $$
# (X W_1^\top) \, W_2^\top = X \, (W_2 W_1)^\top
# $$
#
# With $\tanh$ between the layers, this is no longer true, and the network can make curves. The ReLU of lesson 1,
# $\max(z, 0)$, is another common choice.
#
# In code, a network is a list with one pair `(W, b)` for each layer. The weights start as random numbers. We explain
# the factor `1 / np.sqrt(n)` and the argument `gain` later in this lesson.


# %%
def new_network(sizes, gain=1.0):
    rng = np.random.default_rng(0)
    # pairwise([2, 32, 3]) gives (2, 32) and (32, 3): n and m for each layer.
    return [
        (rng.normal(0, gain / np.sqrt(n), (m, n)), np.zeros(m))
        for n, m in pairwise(sizes)
    ]


def forward(layers, X):
    """Return the scores, and the input of each layer for the backward pass."""
    inputs = [X]
    for W, b in layers[:-1]:  # the hidden layers
        inputs.append(np.tanh(inputs[-1] @ W.T + b))
    W, b = layers[-1]  # the output layer
    return inputs[-1] @ W.T + b, inputs


# %% [markdown]
# *Evaluation* means measuring how good a model is, without changing it. We measure two numbers. One is the
# cross-entropy loss of lesson 4. The other is the *accuracy*: the fraction of the examples for which the right class
# has the highest score.


# %%
def cross_entropy(scores, targets):
    """Return the loss of lesson 4, and its gradient."""
    N, C = scores.shape
    shifted = scores - scores.max(axis=1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    one_hot = np.eye(C)[targets]
    return -(one_hot * log_p).sum() / N, (np.exp(log_p) - one_hot) / N


def evaluate(layers, X, targets):
    """Return the loss and the accuracy."""
    scores, _ = forward(layers, X)
    loss, _ = cross_entropy(scores, targets)
    return loss, np.mean(scores.argmax(axis=1) == targets)


SIZES = [2, 32, 32, 3]  # as in the picture
print("loss {:.2f}, accuracy {:.0%}".format(*evaluate(new_network(SIZES), X, targets)))

# %% [markdown]
# A model that gives each of the three classes the same probability has the loss $\log 3 = 1.10$. Our untrained network
# is a little worse than that, because its random weights prefer some classes by chance.
#
# ## The gradient of the network
#
# We apply the method of lesson 3 to the formula for $Z_{ij}$. Which outputs does each element appear in?
#
# - $W_{jk}$ appears in output $j$ of every example $i$. The local derivative is $X_{ik}$.
# - $b_j$ also appears in output $j$ of every example $i$. The local derivative is 1.
# - $X_{ik}$ appears in every output $j$ of its own example. The local derivative is $W_{jk}$.
#
# We multiply by the upstream gradient $dZ$, and add:
#
# $$
# \begin{aligned}
# dW_{jk} &= \sum_i dZ_{ij} \, X_{ik} \\
# db_j &= \sum_i dZ_{ij} \\
# dX_{ik} &= \sum_j dZ_{ij} \, W_{jk}
# \end{aligned}
# $$
#
# In NumPy these are `dW = dZ.T @ X`, `db = dZ.sum(axis=0)` and `dX = dZ @ W`.
#
# The backward pass starts at the output layer, which gets its $dZ$ from the loss. The input $X$ of a layer is the
# output $H = \tanh Z$ of the layer before it. So we multiply $dX$ by $1 - H^2$, the derivative of $\tanh$ from
# lesson 1. That gives the $dZ$ of the layer before, and we repeat.


# %%
def gradients(layers, X, targets, tanh_derivative=lambda H: 1 - H * H):
    """Return a list with one pair (dW, db) for each layer."""
    scores, inputs = forward(layers, X)
    _, dZ = cross_entropy(scores, targets)
    grads = []
    for (W, _), H in zip(reversed(layers), reversed(inputs)):  # H: the layer's input
        grads.insert(0, (dZ.T @ H, dZ.sum(axis=0)))
        # The dZ of the layer before. After the first layer, it is not used.
        dZ = (dZ @ W) * tanh_derivative(H)
    return grads


# %% [markdown]
# We check it with the fast method from exercise 3 of lesson 1. We move a whole array of weights a little in a random
# direction $v$, and measure the slope of the loss. It should be equal to the sum of $v$ times the gradient.


# %%
def gradient_check(layers, grads, eps=1e-6):
    rng = np.random.default_rng(1)
    for number, (arrays, claims) in enumerate(zip(layers, grads)):
        results = []
        for name, w, dw in zip(["W", "b"], arrays, claims):
            original, v = w.copy(), rng.standard_normal(w.shape)
            w[:] = original + eps * v
            above, _ = evaluate(layers, X, targets)
            w[:] = original - eps * v
            below, _ = evaluate(layers, X, targets)
            w[:] = original
            measured = (above - below) / (2 * eps)
            agree = np.isclose(np.sum(v * dw), measured, rtol=1e-5, atol=1e-8)
            results.append(f"{name} {'passed' if agree else 'FAILED'}")
        print(f"layer {number}:", ", ".join(results))


untrained = new_network(SIZES)
gradient_check(untrained, gradients(untrained, X, targets))

# %% [markdown]
# Now we make a mistake on purpose. We forget the $\tanh$ in the backward pass, as if its derivative were 1.
#
# **Predict, then run:** which of the layers 0, 1 and 2 fail the check?

# %% tags=["predict"]
gradient_check(untrained, gradients(untrained, X, targets, tanh_derivative=lambda H: 1))

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# The output layer, layer 2, passes. Its gradients are complete before the backward pass reaches the mistake. All the
# layers before it fail. This helps you to find a mistake in a large network: look between the last layer that fails and
# the next layer, which passes.
#
# </details>
#
# ## Gradient descent
#
# In the first picture of lesson 1, the derivative was negative, so we had to increase the weight. If the derivative is
# positive, we must decrease the weight. In both cases, we move the weight in the direction **opposite** to its
# derivative. We now do this for all the weights at once.
#
# Think of all the weights and biases as one long vector $w$, with the gradient $g$. We choose a small positive number
# $\eta$ (the Greek letter eta), and repeat this step. The arrow means "replace $w$ by":
#
# $$
# w \leftarrow w - \eta \, g
# $$
#
# This is *gradient descent*. The number $\eta$ is the *learning rate*, `lr` in code. The picture shows six steps on the
# loss of lesson 1, with three learning rates.

# %% tags=["figure"]
fig, axes = plt.subplots(1, 3, figsize=(8.5, 2.6), sharey=True)
curve = np.linspace(-0.5, 3.5, 100)
for ax, (lr, name) in zip(axes, {0.01: "small", 0.06: "good", 0.26: "large"}.items()):
    path = 1.5 - (1 - 8 * lr) ** np.arange(7)
    ax.plot(curve, (2 * curve - 3) ** 2)
    ax.plot(path, (2 * path - 3) ** 2, "o-", color=draw.RED, markersize=4, linewidth=1)
    ax.annotate("start", (0.45, 3.8), (-0.55, 1), arrowprops={"arrowstyle": "->"})
    ax.set(title=rf"a {name} rate, $\eta = {lr}$", xlabel="weight $w$")
axes[0].set_ylabel("loss $L$")
draw.show(
    "Six steps on a parabola. With a small rate the weight moves only a little. With a "
    "good rate it reaches the minimum. With a large rate it jumps from side to side, "
    "and the loss grows."
)

# %% [markdown]
# Why does the loss fall if the step is small? Each weight $w_k$ changes by $-\eta \, g_k$. That changes the loss by
# approximately the derivative $g_k$ times this change. We add the effects of all the weights:
#
# $$
# \begin{aligned}
# \text{change of } L &\approx \sum_k g_k \cdot (-\eta \, g_k) \\
# &= -\eta \sum_k g_k^2
# \end{aligned}
# $$
#
# A sum of squares is never negative, so the loss falls. But the approximation is good only for a small step.
#
# Here is the training loop. Every network in this course is trained by repeating the same three actions. The second one
# also computes the loss.


# %%
def train(layers, X, targets, lr, steps, batch_size=None, watch=(), every=10):
    """Change the weights in `layers`.

    For plots, return some step numbers, and the losses on each set in `watch`.
    """
    rng = np.random.default_rng(0)
    history = []
    for step in range(steps):
        if step % every == 0:
            losses = [evaluate(layers, *examples)[0] for examples in watch]
            history.append([step, *losses])

        # 1. Choose the examples: all of them, or a random batch.
        rows = np.arange(len(X))
        if batch_size is not None:
            rows = rng.integers(len(X), size=batch_size)
        # 2. Compute the gradients.
        grads = gradients(layers, X[rows], targets[rows])
        # 3. Take a step.
        for (W, b), (dW, db) in zip(layers, grads):
            W -= lr * dW
            b -= lr * db
    return np.array(history).T


curves = {
    lr: train(new_network(SIZES), X, targets, lr, steps=300, watch=[(X, targets)])
    for lr in [0.01, 0.3, 5]
}

# %% tags=["figure"]
for lr, history in curves.items():
    plt.semilogy(*history, label=f"lr = {lr}")
plt.xlabel("step")
plt.ylabel("training loss (log scale)")
plt.legend()
draw.show(
    "The training loss over 300 steps. With a learning rate of 0.01 it falls very "
    "slowly, and with 0.3 it falls much further. With 5 it jumps up and down."
)

# %% [markdown]
# The network behaves like the single weight in the previous picture. With 0.01, the loss falls slowly. With 5, the
# steps are too long, and the loss jumps up and down. No formula gives the best learning rate for a network. Try
# several, such as 0.01, 0.1 and 1, and watch the loss.
#
# ## Expected value and variance
#
# Training uses random numbers in two places: to choose a batch, and to choose the *initial weights*, from which
# training starts. To understand both, we need a way to describe the size of a random number. To *draw* a random number
# means to generate one value of it. The picture shows 10,000 draws of a random number $a$, made with
# `rng.normal(3, 2)`. The height of each bar is the number of draws that fell in that range.

# %% tags=["figure"]
draws = np.random.default_rng(0).normal(3, 2, 10_000)
plt.figure(figsize=(6.4, 2.7))
plt.hist(draws, np.linspace(-4, 10, 43), alpha=0.4)
plt.axvline(3, color="black")
plt.text(2.9, 730, "expected value: 3", ha="right")
plt.annotate("", (5, 400), (3, 400), arrowprops={"arrowstyle": "<->", "lw": 2})
plt.text(5.7, 420, "standard deviation: 2\nvariance: $2^2 = 4$", va="center")
plt.ylim(0, 820)
plt.xlabel("value of $a$")
plt.ylabel("number of draws")
draw.show(
    "A bell-shaped histogram of 10,000 random numbers. A line marks its centre, the "
    "expected value 3. An arrow marks its width, the standard deviation 2."
)

# %% [markdown]
# - The *expected value*, $\mathrm{E}[a]$, is the mean of very many draws. It is the centre of the picture.
# - The *variance*, $\mathrm{Var}(a)$, is the mean of the squared distance from that centre. In NumPy it is `a.var()`.
# - The *standard deviation* is the square root of the variance. It is the typical distance from the centre. In NumPy it
#   is `a.std()`.
# - The *mean square* is $\mathrm{E}[a^2]$. If the expected value is 0, the mean square is equal to the variance.
#
# Two random numbers are *independent* if the value of one tells you nothing about the other, as with two dice. We need
# four rules. In them, $a$ and $b$ are random, and $c$ is a fixed number.
#
# | Rule | Formula | It is true |
# |---|---|---|
# | 1 | $\mathrm{E}[a + b] = \mathrm{E}[a] + \mathrm{E}[b]$ | always |
# | 2 | $\mathrm{E}[a \, b] = \mathrm{E}[a] \; \mathrm{E}[b]$ | if $a$ and $b$ are independent |
# | 3 | $\mathrm{Var}(a + b) = \mathrm{Var}(a) + \mathrm{Var}(b)$ | if $a$ and $b$ are independent |
# | 4 | $\mathrm{Var}(c \, a) = c^2 \, \mathrm{Var}(a)$ | always |
#
# In the next cell, `a` and `b` are independent, and each has the variance 4.
#
# **Predict, then run:** use rules 3 and 4 to find the three variances.

# %% tags=["predict"]
a, b = np.random.default_rng(0).normal(3, 2, (2, 100_000))
print(f"variance of a + b:       {(a + b).var():.0f}")
print(f"variance of a + a:       {(a + a).var():.0f}")
print(f"variance of (a + b) / 2: {((a + b) / 2).var():.0f}")

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# - By rule 3, the variance of `a + b` is $4 + 4 = 8$.
# - Rule 3 does not apply to `a + a`, because `a` is not independent of itself. It is `2 * a`, so rule 4 gives
#   $2^2 \cdot 4 = 16$.
# - The mean `(a + b) / 2` has the variance $8 / 2^2 = 2$. So a mean of independent numbers varies less than each of
#   them, because their random parts partly cancel.
#
# </details>
#
# ## Training with batches
#
# Each step so far used all 600 examples. A real training set can have millions, and then such a step is very slow. Can
# we use only a few examples in each step?
#
# The loss is a mean over the examples. Let $g_i$ be the gradient for example $i$ alone. (The index now counts the
# examples, and not the weights.) Then $g$ is the mean of all the $g_i$. We can estimate a mean from a few random
# examples. Draw a batch of $B$ examples at random, and take the mean of their gradients. We call this estimate $\hat g$
# ("g hat"), and $B$ is the *batch size*:
#
# $$
# \hat g = \frac{1}{B} \sum_{i \text{ in the batch}} g_i
# $$
#
# How good is this estimate? Look at one weight, and let $s$ be the standard deviation of its $g_i$.
#
# 1. Each $g_i$ comes from a random example, so its expected value is the mean over all the examples, $g$. By rule 1,
#    the expected value of $\hat g$ is also $g$. So the estimate is right on average.
# 2. The sum has $B$ independent terms, each with the variance $s^2$. By rule 3, its variance is $B \, s^2$.
# 3. We divide the sum by $B$. By rule 4, this divides the variance by $B^2$.
#
# $$
# \mathrm{Var}(\hat g) = \frac{B \, s^2}{B^2} = \frac{s^2}{B}
# $$
#
# So the typical error of the estimate is $s / \sqrt{B}$. A batch that is 100 times larger needs 100 times more work,
# but its error is only 10 times smaller. Therefore many approximate steps should be better than a few exact steps.
#
# We test both claims. For a fair comparison, we count the work in *epochs*. One epoch uses as many examples as the
# training set has. Here that is one step with all 600 examples, or 20 steps with batches of 30.


# %%
def flat(pairs):
    """Join all the arrays of a network into one long vector."""
    return np.concatenate([array.ravel() for pair in pairs for array in pair])


def typical_error(B):
    """How far the gradient of a batch is from the exact one, over 100 batches."""
    exact = flat(gradients(untrained, X, targets))
    batches = np.random.default_rng(0).integers(len(X), size=(100, B))
    estimates = [flat(gradients(untrained, X[rows], targets[rows])) for rows in batches]
    return np.sqrt(np.mean((np.array(estimates) - exact) ** 2))


batch_sizes = np.array([1, 4, 16, 64, 256])
errors = [typical_error(B) for B in batch_sizes]

# Train for 60 epochs in both ways, and measure the loss once in each epoch.
common = {"X": X, "targets": targets, "lr": 0.3, "watch": [(X, targets)]}
_, with_all = train(new_network(SIZES), steps=60, every=1, **common)
_, with_30 = train(new_network(SIZES), steps=1200, batch_size=30, every=20, **common)

# %% tags=["figure"]
fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.1))
left.loglog(batch_sizes, errors, "o", label="measured")
formula = errors[0] / np.sqrt(batch_sizes)
left.loglog(batch_sizes, formula, "--", color=draw.GREY, label=r"$s / \sqrt{B}$")
left.set(xlabel="batch size $B$", ylabel="typical error of the gradient")
right.plot(with_all, label="all 600 examples in each step")
right.plot(with_30, label="batches of 30")
right.set(xlabel="epochs", ylabel="training loss", ylim=0)
left.legend()
right.legend()
draw.show(
    "Left: the measured error of the gradient follows the line s divided by the square "
    "root of B. Right: in 60 epochs, batches of 30 reach a much lower loss than steps "
    "that use all the examples."
)

# %% [markdown]
# On the left, the measured errors follow our formula. On the right, the batches take 20 times as many steps for the
# same work. Their curve is not smooth, but it reaches a much lower loss. Gradient descent with random batches is called
# *stochastic gradient descent*, or *SGD*. "Stochastic" means random.
#
# ## The size of the initial weights
#
# Choosing the weights before training is called *initialisation*. Why does `new_network` divide them by $\sqrt{n}$?
# Look at what happens without that. The picture shows the weighted sum $z$ of a neuron with $n$ inputs. All its inputs
# and weights are random, with the standard deviation 1.


# %%
def weighted_sums(n, s_w):
    """2,000 draws of z, for weights that have the standard deviation s_w."""
    rng = np.random.default_rng(0)
    w, x = rng.normal(0, s_w, (2000, n)), rng.normal(0, 1, (2000, n))
    return (w * x).sum(axis=1)


# %% tags=["figure"]
fig, axes = plt.subplots(1, 3, figsize=(8.5, 2.4), sharex=True)
for ax, n in zip(axes, [4, 25, 100]):
    sums = weighted_sums(n, s_w=1)
    ax.hist(sums, np.linspace(-30, 30, 61))
    ax.set(title=f"$n = {n}$\nstandard deviation {sums.std():.0f}", xlabel="$z$")
axes[0].set_ylabel("number of draws")
draw.show(
    "Three histograms of a weighted sum. With 4, 25 and 100 inputs, they become wider: "
    "their standard deviations are 2, 5 and 10."
)

# %% [markdown]
# With more inputs, the sum is larger. Its standard deviation seems to be $\sqrt{n}$. That is a problem: $\tanh$ is
# almost flat for a value such as 10, so almost no gradient would pass through it. We now derive the size of $z$, in
# five small steps.
#
# We draw each weight independently, with the expected value 0 and the standard deviation $s_w$. So
# $\mathrm{E}[w] = 0$ and $\mathrm{E}[w^2] = s_w^2$. The weights are also independent of the inputs. We suppose that
# every input has the same mean square, $\mathrm{E}[x^2]$.
#
# **Step 1: start with two inputs.** We measure the size of $z$ by its mean square, so we need $z^2$:
#
# $$
# \begin{aligned}
# z &= w_0 x_0 + w_1 x_1 \\
# z^2 &= w_0^2 x_0^2 + w_1^2 x_1^2 + 2 \, w_0 w_1 x_0 x_1
# \end{aligned}
# $$
#
# **Step 2: find the expected value of each term.** By rule 2, we can split a product of independent numbers. The term
# with two different weights disappears, because $\mathrm{E}[w_0] = 0$:
#
# $$
# \begin{aligned}
# \mathrm{E}[w_0^2 x_0^2] &= \mathrm{E}[w_0^2] \; \mathrm{E}[x_0^2] = s_w^2 \, \mathrm{E}[x^2] \\
# \mathrm{E}[w_1^2 x_1^2] &= \mathrm{E}[w_1^2] \; \mathrm{E}[x_1^2] = s_w^2 \, \mathrm{E}[x^2] \\
# \mathrm{E}[w_0 w_1 x_0 x_1] &= \mathrm{E}[w_0] \; \mathrm{E}[w_1 x_0 x_1] = 0
# \end{aligned}
# $$
#
# By rule 1 we can add these, so $\mathrm{E}[z^2] = 2 \, s_w^2 \, \mathrm{E}[x^2]$.
#
# **Step 3: take $n$ inputs.** Now $z^2$ has $n$ squares, and each gives $s_w^2 \, \mathrm{E}[x^2]$. Every other term
# has two different weights, and gives 0. So
#
# $$
# \mathrm{E}[z^2] = n \, s_w^2 \, \mathrm{E}[x^2]
# $$
#
# In words: **a linear layer multiplies the mean square by $n s_w^2$.** We compare this with a measurement, for
# inputs with the mean square 1.

# %%
for n, s_w in [(100, 1), (100, 0.5), (100, 0.1), (25, 0.2)]:
    mean_square = np.mean(weighted_sums(n, s_w) ** 2)
    print(f"n = {n:3}, s_w = {s_w:3}:", end="   ")
    print(f"formula {n * s_w**2:5.1f}, measured {mean_square:5.1f}")

# %% [markdown]
# **Step 4: take many layers.** For small values, $\tanh z$ is almost equal to $z$. So every layer multiplies the mean
# square by about $n s_w^2$ again. If that factor is 2, then 20 layers multiply by $2^{20}$, which is about a
# million. If it is $1/2$, they divide by about a million. Only the factor $n s_w^2 = 1$ keeps the size the same.
# That gives the rule in `new_network`:
#
# $$
# s_w = \frac{1}{\sqrt{n}}
# $$
#
# **Step 5: do the same for the backward pass.** The gradient of an input is also a weighted sum,
# $dx_k = \sum_j dz_j \, W_{jk}$. It has one term for each of the $m$ neurons. So the same steps show that gradients
# keep their size if $m s_w^2 = 1$.
#
# If $n$ and $m$ differ, we cannot satisfy both conditions. A common choice uses the mean of $n$ and $m$. It is called
# *Glorot initialisation* (Glorot and Bengio, "Understanding the Difficulty of Training Deep Feedforward Neural
# Networks"):
#
# $$
# s_w^2 = \frac{2}{n + m}
# $$
#
# If $n = m$, all three formulas for $s_w$ are the same. We test them on a network of 20 layers, with 100 neurons in
# each. We multiply $s_w = 1 / \sqrt{n}$ by a factor that is called the *gain*, to see what happens when the weights
# are too small or too large.


# %%
def sizes_in_each_layer(gain):
    """The standard deviation of each layer's input, and of its gradient db."""
    rng = np.random.default_rng(1)
    points, classes = rng.standard_normal((64, 100)), rng.integers(100, size=64)
    layers = new_network([100] * 21, gain)
    _, inputs = forward(layers, points)
    grads = gradients(layers, points, classes)
    return [H.std() for H in inputs], [db.std() for _, db in grads]


by_gain = {gain: sizes_in_each_layer(gain) for gain in [0.25, 1, 4]}

# %% tags=["figure"]
fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.1))
for gain, (of_values, of_gradients) in by_gain.items():
    left.semilogy(of_values, ".-", label=f"gain {gain}")
    right.semilogy(of_gradients, ".-")
left.set(title="forward: read from left to right", ylabel="size of the layer's input")
right.set(title="backward: read from right to left", ylabel="size of $db$")
for ax in (left, right):
    ax.set(xlabel="layer", xticks=range(0, 20, 5))
left.legend()
draw.show(
    "The sizes of values and gradients in 20 layers, on log scales. With gain 1, both "
    "stay almost constant. With gain 0.25, both shrink at each layer. With gain 4, the "
    "gradient grows at each layer of the backward pass."
)

# %% [markdown]
# - **With a gain of 0.25,** values and gradients become 4 times smaller at each layer. The first layers get almost no
#   gradient, so they cannot learn. This is called a *vanishing gradient*. ("To vanish" means "to disappear".)
# - **With a gain of 4,** the values cannot grow, because $\tanh$ keeps them between $-1$ and 1. But the gradient
#   becomes more than 1,000 times larger on its way to the first layer. This is called an *exploding gradient*. No
#   single learning rate is good for both the first and the last layers.
# - **With a gain of 1,** both sizes change by less than a factor of 10 in the whole network.
#
# ### The size for ReLU
#
# Step 4 used a fact about $\tanh$: it leaves small values almost unchanged. Most later networks in this course use
# ReLU, which sets every negative value to 0. A weight is as likely to be negative as positive, and so is $z$. So ReLU
# removes half of the squares, and keeps the other half:
#
# $$
# \mathrm{E}[\max(z, 0)^2] = \tfrac12 \, \mathrm{E}[z^2]
# $$
#
# A linear layer and a ReLU together therefore multiply the mean square by $n s_w^2 / 2$. In the backward pass, ReLU
# sets half of the gradients to 0, which gives the same factor $1/2$. To keep the size, we need
#
# $$
# s_w = \sqrt{\frac{2}{n}}
# $$
#
# This is *He initialisation* (He, Zhang, Ren and Sun, "Delving Deep into Rectifiers"). It is a gain of $\sqrt 2$.
#
# **Predict, then run:** with the gain 1, by which factor do 2 layers with ReLU multiply the mean square? And 20 layers?


# %% tags=["predict"]
def mean_square_after_relus(depth, gain):
    H = np.random.default_rng(1).standard_normal((64, 400))  # the mean square is 1
    for W, b in new_network([400] * (depth + 1), gain):
        H = np.maximum(H @ W.T + b, 0)
    return np.mean(H**2)


for depth in (2, 20):
    with_1, with_he = (mean_square_after_relus(depth, gain) for gain in (1, 2**0.5))
    print(f"{depth:2} layers: {with_1:.2g} with the gain 1, {with_he:.2g} with He's")

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# With the gain 1, the factors are about $(1/2)^2 = 0.25$ and $(1/2)^{20}$, which is one millionth. With He's gain, the
# mean square stays near 1.
#
# </details>
#
# So the gain matters little for two or three layers, and very much for twenty. Our later networks with ReLU either have
# few layers, or correct the size of their values with the layer norm of lesson 7. So Glorot's size is enough for them.
#
# ## Overfitting
#
# So far we have measured the loss on the training set. But we already know the answers for those points. What matters
# is the loss on **new** points. So we keep a second set of examples, the *validation set*. We use it for evaluation,
# and we never train on it.
#
# Our network has 1,251 weights and biases. In the next cell we give it only 90 points, and train it for a long time.

# %%
few, validation = spirals(90, seed=1), spirals(900, seed=2)
trained_long = new_network(SIZES)
step_numbers, training_loss, validation_loss = train(
    trained_long, *few, lr=0.3, steps=4000, watch=[few, validation], every=40
)
best_step = int(step_numbers[validation_loss.argmin()])

# %% tags=["figure"]
plt.plot(step_numbers, training_loss, label="training set")
plt.plot(step_numbers, validation_loss, label="validation set")
plt.axvline(best_step, color=draw.GREY, linestyle="--", label="lowest validation loss")
plt.xscale("symlog", linthresh=100)
plt.xlim(0)
plt.xlabel("step (on a log scale from 100)")
plt.ylabel("loss")
plt.legend()
draw.show(
    "Two losses over 4,000 steps. Both fall at first. Then the training loss continues "
    "towards 0, but the validation loss rises far above its lowest value."
)

# %% [markdown]
# At first both losses fall. The network is learning the shape of the spirals, which is the same in both sets. Later the
# training loss continues to fall, but the validation loss rises. The network is now learning the random positions of
# these 90 points, and that makes it worse on new points. This is called *overfitting*. You cannot see it in the
# training loss.
#
# There are two simple ways to reduce it. One is to keep the weights from the step with the lowest validation loss,
# which is called *early stopping*. The other is to use more examples. We try both now, and lesson 7 adds a third way.

# %%
stopped_early, more_data = new_network(SIZES), new_network(SIZES)
train(stopped_early, *few, lr=0.3, steps=best_step)
train(more_data, X, targets, lr=0.1, steps=3000, batch_size=30)
runs = {
    "90 points, 4,000 steps": (trained_long, few),
    "90 points, stopped early": (stopped_early, few),
    "600 points": (more_data, (X, targets)),
}

for title, (layers, training_set) in runs.items():
    print(title)
    for name, examples in [("training:", training_set), ("validation:", validation)]:
        mean_loss, accuracy = evaluate(layers, *examples)
        print(f"    {name:12}loss {mean_loss:.2f}, accuracy {accuracy:.0%}")

# %% tags=["figure"]
grid = np.stack(np.meshgrid(*[np.linspace(-2.2, 2.2, 120)] * 2), axis=-1)
colours = ListedColormap([draw.BLUE, draw.ORANGE, draw.GREEN])
style = {"origin": "lower", "alpha": 0.2, "interpolation": "nearest"}

fig, axes = plt.subplots(1, 3, figsize=(9, 3.3))
for ax, (title, (layers, training_set)) in zip(axes, runs.items()):
    choice = forward(layers, grid)[0].argmax(axis=-1)
    ax.imshow(choice, colours, extent=(-2.2, 2.2, -2.2, 2.2), **style)
    plot_points(ax, *training_set, title)
draw.show(
    "The class that each of three networks chooses, at every point of the plane. After "
    "long training on 90 points, the borders are irregular. With early stopping or "
    "with 600 points, they are smooth spirals."
)

# %% [markdown]
# The background colour shows the class that each network chooses. The first network has irregular borders, which go
# around single points. It has the best accuracy on its own training set, but clearly the worst loss on new points. Its
# accuracy there is not much lower, but it is now very sure of its wrong answers, and the cross-entropy of such an
# answer is large.
#
# Even the third network is not always right. No model can be: where the spirals overlap, a point could belong to either
# class.
#
# We used the validation set to choose when to stop. So its loss for that choice is a little better than the loss on
# really new points. For this reason, researchers keep a third set, the *test set*. They use it only once, after all the
# choices have been made.
#
# ## The same thing in `nn`
#
# The linear layer of the engine computes our three gradients. It also accepts an input with more than two axes, which
# it first reshapes into a matrix. It skips a gradient that nobody has asked for.

# %%
lessons.show(nn.linear)

# %% [markdown]
# The class `nn.Linear` holds a $W$ and a $b$, and calls this function. It draws each weight *uniformly* between $-c$
# and $c$, which means that all values in that range are equally likely. Such a number has the variance $c^2 / 3$. For
# Glorot initialisation this must be equal to $2 / (n + m)$, so
#
# $$
# c = \sqrt{\frac{6}{n + m}}
# $$
#
# In the code, $n$ is called `fan_in` and $m$ is called `fan_out`.

# %%
lessons.show(nn.init.glorot_uniform)

# %% [markdown]
# In `nn`, a network is a subclass of `nn.Module`. A *module* is an object that holds weights and has a method
# `forward`, and `model(x)` calls that method. `model.parameters()` finds all its weights and biases. *Parameter* is the
# general word for any number that training changes.
#
# We write only the forward pass, and the engine does the work of our function `gradients`. To test this, we start both
# versions from the same weights. After 100 steps, their weights must still be equal.


# %%
class Network(nn.Module):
    def __init__(self, sizes):
        self.layers = [nn.Linear(n, m) for n, m in pairwise(sizes)]

    def forward(self, x):
        for layer in self.layers[:-1]:
            x = nn.tanh(layer(x))
        return self.layers[-1](x)


model = Network(SIZES)
for layer, pair in zip(model.layers, new_network(SIZES)):
    layer.weight.data, layer.bias.data = pair  # start from our weights

for _ in range(100):
    loss = nn.cross_entropy(model(nn.Tensor(X)), targets)
    model.zero_grad()  # backward adds to .grad, so clear the last step's gradients
    loss.backward()
    for w in model.parameters():
        w.data -= 0.3 * w.grad  # on .data, because the step is not part of the graph

ours = new_network(SIZES)
train(ours, X, targets, lr=0.3, steps=100)
theirs = np.concatenate([w.data.ravel() for w in model.parameters()])
assert np.allclose(flat(ours), theirs)
print(f"All {theirs.size} parameters are equal.")

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (derive): which learning rates are too large?
#
# Near its minimum, a loss looks like a *parabola*, the U-shaped curve of lesson 1. Take one weight, and the loss
# $L = \frac12 \, a \, w^2$. The number $a \gt 0$ is the second derivative of the loss, which is called the *curvature*.
#
# 1. Start at $w_0$, and find $w$ after $t$ steps of gradient descent. The index of $w$ counts the steps.
# 2. For which learning rates $\eta$ does $w$ approach 0? For which does it change its sign at every step? Which rate is
#    best?
# 3. Now take two weights, with the curvatures 1 and 100, and one learning rate for both. Both must approach 0. At least
#    how many steps are needed to make the first weight $e \approx 2.72$ times smaller?
#
# <details><summary>Hint</summary>
#
# One step multiplies $w$ by a number that does not depend on $w$. For which values of that number does $w$ become
# smaller? For part 3, use $(1 - r)^t \approx e^{-rt}$, which is true for a small $r$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** The gradient is $a w$, so one step turns $w$ into $w - \eta \, a \, w$. After $t$ steps,
#
# $$
# w_t = (1 - \eta \, a)^t \, w_0
# $$
#
# This approaches 0 if $|1 - \eta a| \lt 1$, which means $0 \lt \eta \lt 2 / a$. For $\eta \gt 1 / a$ the factor is
# negative, so $w$ changes its sign at every step. The best rate is $1 / a$, which reaches the minimum in one step.
#
# A common mistake is to think that $1 / a$ is the limit. But a step may go past the minimum, if it ends closer to the
# minimum than it started.
#
# With two weights, the curvature 100 requires $\eta \lt 2 / 100$. Then the first weight becomes less than 2% smaller in
# each step, so it needs about 50 steps. The largest curvature limits the learning rate, and the smallest curvature then
# decides how long training takes. Lesson 6 starts from this problem.

# %% [markdown]
# ### Exercise 2 (write): a residual connection
#
# A layer with a *residual connection* adds its input to its result. This gives the gradient a direct path, which does
# not pass through any weights, so it does not vanish. The networks of lessons 13 and 16 are *deep*, which means that
# they have many layers. They are built from such layers. Ours is
#
# $$
# Y = X + \tanh (X W^\top + b)
# $$
#
# `X` and `dY` have the shape (N, n), `W` has the shape (n, n), and `b` has the shape (n,). Write the backward function,
# and return `dX, dW, db`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# First compute $Z = X W^\top + b$ and $H = \tanh Z$ again, and then find $dZ$. $X$ is used twice, so its gradient has
# two terms, as in lesson 2. Be careful: $W$ is square, so a missing transpose causes no error about shapes.
#
# </details>


# %%
def residual_layer_backward(X, W, b, dY):
    # BEGIN SOLUTION
    H = np.tanh(X @ W.T + b)
    dZ = dY * (1 - H * H)  # the addition passes dY to both X and H
    return dY + dZ @ W, dZ.T @ X, dZ.sum(axis=0)  # the two paths to X add
    # END SOLUTION


lessons.check("residual_layer_backward", residual_layer_backward)

# %% [markdown]
# ### Exercise 3 (write): use every example once
#
# Our loop draws each batch independently. So in one epoch it uses some examples twice, and others not at all. Real
# training loops *shuffle* the examples at the start of each epoch: they put them in a random order. Then they cut that
# order into batches.
#
# `order` is an array of all the row numbers of `X`, already shuffled. Return a list of pairs
# `(X_batch, targets_batch)`. The batches take the examples in the given order, `size` at a time. If fewer than `size`
# examples remain at the end, they form a last, smaller batch. No batch may be empty.
#
# For example, with `order = [3, 0, 4, 1, 2]` and `size = 2`, the batches have the rows `[3, 0]`, `[4, 1]` and `[2]`.
#
# <details><summary>Hint</summary>
#
# The third argument of `range` is its step. A slice that goes past the end of an array is allowed, and stops at the
# end. Use the same row numbers for `X` and for `targets`, so that each point keeps its own target.
#
# </details>


# %%
def deal_batches(X, targets, order, size):
    # BEGIN SOLUTION
    batches = []
    for first in range(0, len(order), size):
        rows = order[first : first + size]
        batches.append((X[rows], targets[rows]))
    return batches
    # END SOLUTION


lessons.check("deal_batches", deal_batches)

# %% [markdown]
# ### Exercise 4 (try and explain): why must the initial weights be random?
#
# We derived the size of the initial weights. But why must they be random? The function below trains a network with one
# hidden layer. Then it prints the weights of the first three hidden units.
#
# 1. Start with every weight equal to 0: `start_from(np.zeros)`.
# 2. Start with every weight equal to 0.1: `start_from(lambda shape: np.full(shape, 0.1))`.
#
# Explain both results with the formulas for $dW$ and $dX$. Would more steps help?
#
# <details><summary>Hint</summary>
#
# With zeros, what is $H$, and what is $dZ \, W$? With 0.1, compare two hidden units. Is there any difference between
# them, in the forward pass or in the backward pass?
#
# </details>


# %%
def start_from(make_weights):
    layers = [(make_weights((m, n)), np.zeros(m)) for n, m in pairwise([2, 32, 3])]
    train(layers, X, targets, lr=0.3, steps=500)
    print("loss {:.3f}, accuracy {:.0%}".format(*evaluate(layers, X, targets)))
    W, _ = layers[0]
    print(W[:3])


def random_weights(shape):
    return np.random.default_rng(0).normal(0, 1 / np.sqrt(shape[1]), shape)


start_from(random_weights)

# %% tags=["solution"]
start_from(np.zeros)
start_from(lambda shape: np.full(shape, 0.1))

# %% [markdown] tags=["solution"]
# **Solution.**
#
# 1. With zeros, $H = \tanh 0 = 0$. So the output layer has $dW = dZ^\top H = 0$. The gradient for the hidden layer,
#    $dZ \, W$, is also 0. Only the biases of the output layer could change, and they can learn only how common each
#    class is. Our classes are equally common, so the loss stays at $\log 3 = 1.099$.
# 2. With 0.1, the weights do change, but the three printed rows are equal. Two hidden units with the same incoming and
#    outgoing weights compute the same value, and get the same gradient. So they take the same step, and they are still
#    equal after it. The network has 32 copies of one unit.
#
# If there are no rounding errors, more steps do not help in either case. The weights must be random so that the units
# are different from each other.

# %% [markdown]
# ## Your own engine
#
# Open `my_engine.py`, and write the activation function `relu` and the layer `Linear`. You saw the derivative of ReLU
# in exercise 4 of lesson 1. `Linear` needs no backward function, because you can build it from the ops that you already
# have. Save the file, and run the next cell to check it.

# %%
lessons.check_engine(5)
