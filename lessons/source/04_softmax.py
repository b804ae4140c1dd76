# %% [markdown]
# # 4. Softmax and cross-entropy
#
# **You need:** lessons 1 to 3, and the rules of logarithms. **Time:** about 75 minutes.
#
# Both models of this course end by choosing: one answer out of many, or one word of a passage. For each choice the
# network gives a *score*, which may be any real number. We would like the right choice to get the highest score, so the
# obvious loss is the number of mistakes. But nudge a weight a little, and that number does not change. Its gradient is
# 0, and tells us nothing.
#
# **How do we turn scores and a right answer into a loss that has a useful slope?**

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## From scores to probabilities
#
# Let the network hedge, and give each of the $K$ choices, or *classes*, a probability. Probabilities are positive and
# sum to 1. So make the scores $x$ positive with $\exp$, which keeps their order, and then divide by the total. This is
# the **softmax**:
#
# $$
# y_i = \frac{e^{x_i}}{Z}, \qquad Z = \sum_k e^{x_k}.
# $$

# %%
x = np.array([2.0, 1.0, -1.0, 0.5])
stages = {"scores $x$": x, "$e^x$": np.exp(x), "probabilities $y = e^x / Z$": np.exp(x) / np.exp(x).sum()}

fig, axes = plt.subplots(1, 3, figsize=(8.5, 2.7))
for ax, (title, values) in zip(axes, stages.items()):
    ax.bar_label(ax.bar(range(4), values), fmt="%.2f")
    ax.set(title=title, xlabel="class $i$", xticks=range(4))
    ax.margins(y=0.2)
plt.show()

# %% [markdown]
# Class 0 leads class 1 by a score of 1, and is $e \approx 2.72$ times as probable. In general
# $y_i / y_j = e^{x_i - x_j}$: only the *differences* between scores matter. The scores are often called *logits*.
#
# That formula is right on paper. Now try it on a computer, in the float32 that networks use, with scores that have the
# same differences but are 100 larger.


# %%
def naive_softmax(x):
    e = np.exp(x)
    return e / e.sum(axis=-1, keepdims=True)


with np.errstate(all="ignore"):  # NumPy would warn of what we are about to see
    print(naive_softmax(np.float32(x + 100)))

# %% [markdown]
# The largest float32 is about $3 \times 10^{38}$, which is $e^{88.7}$. Every $e^{x_i}$ overflowed to infinity, and
# $\infty / \infty$ is `nan`, "not a number". One `nan` in a network soon spreads to every weight.
#
# The cure is the fact we just noticed. Subtract any number $c$ from all the scores, and it cancels:
#
# $$
# \frac{e^{x_i - c}}{\sum_k e^{x_k - c}} = \frac{e^{-c} \, e^{x_i}}{e^{-c} \sum_k e^{x_k}} = y_i.
# $$
#
# Choose $c = \max_k x_k$. Then no exponent is positive, so nothing overflows. And one term of the sum is $e^0 = 1$, so
# we never divide by 0. In a batch, each row is one example, and gets its own $c$.


# %%
def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


print(softmax(np.float32([x, x + 100, x - 1000])))

# %% [markdown]
# ## The softmax's backward function
#
# We use the method of lesson 3. **Step 1** is done: $y_i = e^{x_i} / Z$.
#
# **Step 2.** Where does $x_j$ appear? It is in the numerator of $y_j$ alone, but it is in $Z$, and so in the
# denominator of *every* output. Write $\delta_{ij}$ for 1 if $i = j$ and 0 otherwise. The slope of the numerator is
# then $\delta_{ij} \, e^{x_i}$, and that of $Z$ is $e^{x_j}$. By the quotient rule,
#
# $$
# \frac{\partial y_i}{\partial x_j}
# = \frac{\delta_{ij} \, e^{x_i} \, Z - e^{x_i} \, e^{x_j}}{Z^2}
# = \delta_{ij} \, \frac{e^{x_i}}{Z} - \frac{e^{x_i}}{Z} \, \frac{e^{x_j}}{Z}
# = \delta_{ij} \, y_i - y_i \, y_j.
# $$
#
# Here is that Jacobian, beside one measured by nudging each score.

# %%
y = softmax(x)
derived = np.diag(y) - np.outer(y, y)
measured = np.stack([(softmax(x + h) - softmax(x - h)) / 2e-6 for h in 1e-6 * np.eye(4)], axis=1)

fig, axes = plt.subplots(1, 2, figsize=(7, 3.2))
for ax, title, J in zip(axes, ["derived", "measured"], [derived, measured]):
    draw.heatmap(J, ax, numbers=".3f", title=title, xlabel="score $j$", ylabel="probability $i$")
plt.show()

# %% [markdown]
# Read down a column. Raising a score raises its own probability and lowers all the others. The column sums to 0, since
# the probabilities must still sum to 1.
#
# **Step 3.** Add up over the outputs. The $\delta_{ij}$ keeps only the term with $i = j$, and $y_j$ does not depend on
# $i$, so it comes out of the sum:
#
# $$
# dx_j = \sum_i dy_i \, (\delta_{ij} \, y_i - y_i \, y_j)
# = dy_j \, y_j - y_j \sum_i dy_i \, y_i
# = y_j \Big( dy_j - \sum_i dy_i \, y_i \Big).
# $$
#
# **Step 4.** The sum is the same for every $j$: it is the average of $dy$, weighted by the probabilities. So we compute
# it once for each row, and never build the Jacobian. We hand the result to `nn.record`, so that `nn.gradcheck` can test
# it.


# %%
def softmax_op(x):
    y = softmax(x.data)

    def backward(dy):
        return (y * (dy - (dy * y).sum(axis=-1, keepdims=True)),)

    return nn.record(y, (x,), backward)


scores = nn.Tensor(rng.standard_normal((3, 5)), requires_grad=True)  # 3 examples, 5 classes
nn.gradcheck(softmax_op, scores)

# %% [markdown]
# The usual slip is to treat the softmax like $\tanh$, as if each output depended on its own input alone. That keeps the
# diagonal of the Jacobian, $y_j (1 - y_j)$, and loses all its negative cells.


# %%
def diagonal_only(x):
    y = softmax(x.data)
    return nn.record(y, (x,), lambda dy: (dy * y * (1 - y),))


try:
    nn.gradcheck(diagonal_only, scores)
except AssertionError as error:
    print(error)

# %% [markdown]
# ## From probabilities to a loss
#
# From here on we call the probabilities $p$. Example $n$ of a batch of $N$ has the right answer, or *target*, $t_n$,
# and the network gives that answer the probability $p_{n, t_n}$. If the examples are independent, the probability that
# it gives to *all* the right answers is the product of these, which is called the **likelihood**:
#
# $$
# \prod_n p_{n, t_n}.
# $$
#
# A good network finds the truth unsurprising, so we want the likelihood to be large. But a product of thousands of
# small numbers rounds to 0. So take its logarithm, which turns the product into a sum and has its maximum at the same
# weights. Change the sign, to have something to lower, and divide by $N$, so that its size does not grow with the
# batch. The result is the **cross-entropy**:
#
# $$
# L = -\frac{1}{N} \sum_n \log p_{n, t_n}.
# $$
#
# Here is one example's share, with two classes, beside the count of mistakes that we began with.

# %%
lead = np.linspace(-5, 5, 501)
p_right = softmax(np.stack([lead, np.zeros_like(lead)], axis=1))[:, 0]
plt.plot(lead, -np.log(p_right), label=r"cross-entropy, $-\log p_t$")
plt.plot(lead, lead < 0, label="mistakes")
plt.xlabel("score of the right class minus score of the wrong one")
plt.ylabel("loss")
plt.legend()
plt.show()

# %% [markdown]
# The count is flat on both sides of its step. The cross-entropy slopes everywhere: steeply where the network is wrong,
# and hardly at all where it is right and sure.
#
# One value is worth remembering. A network that knows nothing gives each class $1/K$, so its loss is $\log K$: 0.69 for
# two classes, and 6.9 for a thousand. Look for that number at the start of every training run.
#
# ## The logarithm, stably
#
# It is tempting to compute the softmax and then take its logarithm. But if the right class trails by 200, its
# probability is $e^{-200}$, which in float32 is 0, and the loss comes out infinite when it should be 200. So we take
# the logarithm on paper, with the same $c = \max_k x_k$ as before:
#
# $$
# \log p_i = \log \frac{e^{x_i - c}}{\sum_k e^{x_k - c}} = (x_i - c) - \log \sum_k e^{x_k - c}.
# $$
#
# The sum lies between 1 and $K$, so its logarithm is always safe.


# %%
def log_softmax(x):
    shifted = x - x.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


far_apart = np.float32([0, 200])
with np.errstate(all="ignore"):
    print("log of the softmax:", np.log(softmax(far_apart)))
print("log_softmax:       ", log_softmax(far_apart))

# %% [markdown]
# ## The gradient of the loss
#
# Take one example, with target $t$. Its loss $\ell = -\log p_t$ uses a single probability, so the gradient that arrives
# at the softmax is $dp_t = -1 / p_t$, and 0 for every other class. Put that into the softmax's backward function. The
# weighted average is $\sum_i dp_i \, p_i = -p_t / p_t = -1$, and so
#
# $$
# \frac{\partial \ell}{\partial x_j} = p_j \, (dp_j + 1)
# = p_j \Big( -\frac{\delta_{jt}}{p_t} + 1 \Big) = p_j - \delta_{jt}.
# $$
#
# The last step holds because the first term is there only when $j = t$, and then $p_j / p_t = 1$.
#
# **The gradient is the prediction minus the truth**, where the truth is written as a *one-hot* row: 1 at the target and
# 0 elsewhere. The dangerous $1 / p_t$ has cancelled, and every element lies between $-1$ and 1. That is why softmax and
# loss are made into a single op. In a batch each example has a share of $1/N$ in the loss, so
#
# $$
# dx_{nj} = \frac{p_{nj} - \delta_{j, t_n}}{N} \, dL.
# $$
#
# $dL$ is the upstream gradient. It is 1 if this loss is the last step of the calculation.


# %%
def cross_entropy_op(x, targets):
    N, K = x.shape
    log_p = log_softmax(x.data)
    loss = -log_p[np.arange(N), targets].mean()  # from row n, the column targets[n]

    def backward(dL):
        one_hot = np.eye(K)[targets]
        return ((np.exp(log_p) - one_hot) / N * dL,)

    return nn.record(loss, (x,), backward)


targets = np.array([1, 4, 0])
nn.gradcheck(lambda x: cross_entropy_op(x, targets), scores)

# %%
scores.grad = None
cross_entropy_op(scores, targets).backward()

fig, axes = plt.subplots(1, 3, figsize=(9, 2.3))
panels = {"prediction $p$": softmax(scores.data), "truth": np.eye(5)[targets], r"$N \, dx$": 3 * scores.grad}
for ax, (title, matrix) in zip(axes, panels.items()):
    draw.heatmap(matrix, ax, numbers=".2f", limit=1, title=title, xlabel="class $j$", ylabel="example $n$")
plt.show()

# %% [markdown]
# Training moves against the gradient. So it raises the score of the right class, whose gradient is negative, and lowers
# each wrong one in proportion to the probability that it took.
#
# Here the usual slip is to take the mean going forward and to forget its $1/N$ going back. A network would still learn,
# with steps that grow with the batch, so you might never notice. The check does: the claim is $N = 3$ times too large.


# %%
def forgets_the_mean(x, targets):
    loss = cross_entropy_op(x, targets).data
    error = softmax(x.data) - np.eye(x.shape[1])[targets]
    return nn.record(loss, (x,), lambda dL: (error * dL,))


try:
    nn.gradcheck(lambda x: forgets_the_mean(x, targets), scores)
except AssertionError as error:
    print(error)

# %% [markdown]
# ## The same thing in `nn`
#
# The engine's softmax works along any axis. It can also take a *mask*, which rules some classes out; attention will
# need that in lesson 9. It leaves the forward pass, with its subtraction of the maximum, to a helper.

# %%
lessons.show(nn.softmax)

# %% [markdown]
# Its cross-entropy takes the *scores*, not the probabilities. It never builds the one-hot matrix, since subtracting
# that only takes 1 from one element of each row. Its first line checks the targets, and leaves out any rows that
# are only padding.

# %%
lessons.show(nn.cross_entropy)


# %%
def value_and_gradient(op, upstream):
    scores.grad = None
    result = op(scores)
    result.backward(upstream)
    return np.append(result.data, scores.grad)


u = rng.standard_normal(scores.shape)
assert np.allclose(value_and_gradient(softmax_op, u), value_and_gradient(nn.softmax, u))
assert np.allclose(
    value_and_gradient(lambda x: cross_entropy_op(x, targets), 0.7),
    value_and_gradient(lambda x: nn.cross_entropy(x, targets), 0.7),
)
print("Both ops give the same values and the same gradients as ours.")

# %% [markdown]
# We now have a loss and its gradient. The next lesson puts a network in front of them, and trains it.
#
# ## Exercises
#
# ### Exercise 1 (derive): two classes
#
# With two classes, write $p_1$ as a function of the single number $z = x_1 - x_0$. You met this function in the
# exercises of lesson 1. Then write the loss for a target $t$, which is 0 or 1, as one formula in $t$ and $p_1$, and
# find $\partial \ell / \partial z$ by the chain rule. Does it agree with "prediction minus truth"?
#
# <details><summary>Hint</summary>
#
# Divide the top and the bottom of the softmax by $e^{x_1}$. For the loss, the factors $t$ and $1 - t$ can switch two
# terms on and off. The slope of the sigmoid is $\sigma (1 - \sigma)$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** It is the sigmoid:
#
# $$
# p_1 = \frac{e^{x_1}}{e^{x_0} + e^{x_1}} = \frac{1}{e^{-z} + 1} = \sigma(z), \qquad p_0 = 1 - p_1.
# $$
#
# The loss is $\ell = -t \log p_1 - (1 - t) \log (1 - p_1)$, and $dp_1 / dz = p_1 (1 - p_1)$. So
#
# $$
# \frac{\partial \ell}{\partial z} = \Big( -\frac{t}{p_1} + \frac{1 - t}{1 - p_1} \Big) \, p_1 (1 - p_1)
# = -t \, (1 - p_1) + (1 - t) \, p_1 = p_1 - t,
# $$
#
# which is again prediction minus truth. A usual slip is to lose the minus sign that comes from differentiating
# $1 - p_1$ inside the second logarithm.

# %% [markdown]
# ### Exercise 2 (write): the backward function of `log_softmax`
#
# We wrote the forward pass of $y_i = x_i - \log \sum_k e^{x_k}$, but never its backward function. You are given its
# *output* `y`, which holds log-probabilities, and an upstream gradient `dy`. Both have shape (N, K), with one example
# in each row. Return `dx`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# $x_j$ appears in the first term of one output, and in the second term of them all. The slope of that second term is
# something that you know, and can get back from `y`. To test your result: each row of `dx` must sum to 0.
#
# </details>


# %%
def log_softmax_backward(y, dy):
    # BEGIN SOLUTION
    # ∂y_i/∂x_j = δ_ij − e^(x_j) / Z = δ_ij − p_j, so dx_j = Σ_i dy_i (δ_ij − p_j) = dy_j − p_j Σ_i dy_i
    return dy - np.exp(y) * dy.sum(axis=1, keepdims=True)
    # END SOLUTION


lessons.check("log_softmax_backward", log_softmax_backward)

# %% [markdown]
# ### Exercise 3 (write): when people disagree
#
# Ask ten people the colour of a bus, and seven may say "red" and three "orange". Then the truth is not one-hot, but a
# row of probabilities $q$ that sums to 1, and the loss is
#
# $$
# L = -\frac{1}{N} \sum_n \sum_i q_{ni} \log p_{ni}, \qquad p = \mathrm{softmax}(x).
# $$
#
# Given `x` and `q`, both of shape (N, K), return `L, dx`. Use NumPy and this notebook's functions. Some scores will be
# thousands apart, and your loss must stay finite.
#
# <details><summary>Hint</summary>
#
# One example's loss is a weighted sum of $K$ ordinary losses, one for each possible target $i$, with the weights
# $q_i$. So its gradient is the same weighted sum of their gradients. Simplify with $\sum_i q_i = 1$.
#
# </details>


# %%
def soft_cross_entropy(x, q):
    # BEGIN SOLUTION
    # For one example, dx_j = Σ_i q_i (p_j − δ_ji) = p_j − q_j: still prediction minus truth
    log_p = log_softmax(x)
    return -(q * log_p).sum() / len(x), (np.exp(log_p) - q) / len(x)
    # END SOLUTION


lessons.check("soft_cross_entropy", soft_cross_entropy)

# %% [markdown]
# ### Exercise 4 (try and explain): one softmax too many
#
# A common bug is to end a network with a softmax and then call `nn.cross_entropy`, which applies its own. The cell
# below does it both ways, for ten classes, when the score of the right class leads all the others by `lead`. Try leads
# of 5 and 20, and then of $-5$ and $-20$. How low can the faulty loss go, and why? What happens to its gradient when
# the network is badly wrong? Would a gradient check find this bug?
#
# <details><summary>Hint</summary>
#
# What is the widest gap that there can be between two inputs of the second softmax? For the gradient, look at the
# factor in front of the softmax's backward formula.
#
# </details>


# %%
def compare(lead):
    for name, last_step in [("once", lambda x: x), ("twice", nn.softmax)]:
        x = nn.Tensor(lead * np.eye(10)[:1], requires_grad=True)
        loss = nn.cross_entropy(last_step(x), [0])
        loss.backward()
        print(f"lead {lead:3}, softmax {name:5}: loss {loss.item():6.3f}, slope of the right score {x.grad[0, 0]:.1e}")


compare(0)

# %% tags=["solution"]
for lead in [5, 20, -5, -20]:
    compare(lead)

# %% [markdown] tags=["solution"]
# **Solution.** The second softmax takes probabilities for scores, and they differ by at most 1. At best it sees
# $(1, 0, \dots, 0)$ and gives the right class $e / (e + 9) = 0.23$. So the loss cannot fall below
# $\log (1 + 9/e) = 1.461$, however sure and right the network is.
#
# When the network is badly wrong, the true loss has a slope of nearly $-1$. The faulty one has almost none. The
# backward function of the extra softmax multiplies by $y_j$, which for the right class is nearly 0, and now there is no
# $1 / p_t$ large enough to cancel it. The examples with the most to teach are ignored.
#
# A gradient check passes, because this is the right gradient of the wrong loss. The sign to look for is a loss that
# levels off far above 0 while the answers are right.
