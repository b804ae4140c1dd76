# %% [markdown]
# # 4. Softmax and cross-entropy
#
# **You need:** lessons 1 to 3, and the rules of logarithms. **Time:** about two hours.
#
# Many models must choose one answer from a fixed list. Is this picture a cat, a dog or a bird? Which word comes next?
# This task is called *classification*, and each possible answer is a *class*. (This is not a Python class.) The model
# computes one number for each class, which is called its *score* or *logit*. A score can be any number. The model's
# answer is the class with the highest score.
#
# To train such a model we need a loss. We could count the wrong answers. But a tiny change of a weight almost never
# changes that count. So its gradient is 0, and it does not tell us how to change the weights.
#
# **How can we turn scores and a right answer into a loss that has a useful gradient?**
#
# We do it in two steps: from scores to probabilities, and from probabilities to a loss.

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
# We let the model say how sure it is, by giving each class a probability. Probabilities cannot be negative, and their
# sum must be 1. Two steps turn any scores into such numbers:
#
# 1. Apply the exponential function $e^x$ to each score. The results are positive, and a higher score gives a higher
#    result.
# 2. Divide each result by the sum of all the results.
#
# Here are the steps for four classes.

# %%
x = np.array([2.0, 1.0, -1.0, 0.5])  # the scores
stages = {
    "scores": x,
    "1. apply exp": np.exp(x),
    "2. divide by the sum": np.exp(x) / np.exp(x).sum(),
}

# %% tags=["figure"]
fig, axes = plt.subplots(1, 3, figsize=(8.5, 2.7))
for ax, (title, values) in zip(axes, stages.items()):
    ax.bar_label(ax.bar(range(4), values), fmt="%.2f")
    ax.set(title=title, xlabel="class $i$", xticks=range(4))
    ax.margins(y=0.2)
draw.show(
    "Three bar charts. The scores 2, 1, -1 and 0.5 become positive after exp, and then "
    "become the probabilities 0.61, 0.22, 0.03 and 0.14. Their order stays the same."
)

# %% [markdown]
# This function is the *softmax*. With scores $x_i$, probabilities $y_i$, and the name $Z$ for the sum, it is
#
# $$
# \begin{aligned}
# Z &= \sum_k e^{x_k} \\
# y_i &= \frac{e^{x_i}}{Z}
# \end{aligned}
# $$
#
# The score of class 0 is higher than the score of class 1 by 1, and its probability is $e \approx 2.72$ times as large.
# In general, $y_i / y_j = e^{x_i - x_j}$. So only the **differences** between the scores matter.
#
# ## The softmax on a computer
#
# The next cell adds 100 to every score, which keeps the differences the same. So the probabilities should not change.
# The cell uses float32, as networks do.


# %%
def simple_softmax(x):
    e = np.exp(x)
    return e / e.sum()


with np.errstate(all="ignore"):  # hide NumPy's warnings
    print(simple_softmax(np.float32(x + 100)))

# %% [markdown]
# What went wrong? The largest float32 is about $3 \times 10^{38}$, which is $e^{88.7}$. A larger result becomes
# infinity. This is called *overflow*, and here it happened to every $e^{x_i}$. Infinity divided by infinity gives
# `nan`, "not a number". Any arithmetic with `nan` gives `nan` again, so one `nan` in a network soon reaches every
# weight.
#
# To prevent this, we can subtract any number $c$ from all the scores. The factor $e^{-c}$ cancels, so the probabilities
# stay the same:
#
# $$
# \frac{e^{x_i - c}}{\sum_k e^{x_k - c}} = \frac{e^{-c} \, e^{x_i}}{e^{-c} \sum_k e^{x_k}} = y_i
# $$
#
# We choose the largest score as $c$. Then no exponent is positive, so nothing overflows. Also, one term of the sum is
# $e^0 = 1$, so we never divide by 0. A formula that stays accurate on a computer is called *numerically stable*.
#
# NumPy is fastest when it processes many examples in one call. A group of examples that are processed together is a
# *batch*. We put one example in each row, and one class in each column. Each row needs its own maximum and its own sum,
# so we compute them along the last axis, `axis=-1`.
#
# **Predict, then run:** what are the three rows of the result?


# %% tags=["predict"]
def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


print(softmax(np.float32([x, x + 100, x - 1000])))  # a batch of three examples

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# All three rows are the probabilities of the first picture. After we subtract the maximum of each row, the three rows
# have exactly the same scores.
#
# </details>
#
# ## The backward function of the softmax
#
# First we look at the Jacobian, the table of all the local derivatives. We measure it as in lesson 3.

# %%
steps = 1e-6 * np.eye(4)  # each row changes one score
columns = [(softmax(x + step) - softmax(x - step)) / 2e-6 for step in steps]
measured = np.stack(columns, axis=1)

# %% tags=["figure"]
draw.heatmap(
    measured,
    plt.subplots(figsize=(4, 3.2))[1],
    numbers=".3f",
    title="The Jacobian of the softmax",
    xlabel="score $j$",
    ylabel="probability $i$",
)
draw.show(
    "A table of four rows and four columns. The diagonal is positive and every other "
    "element is negative. Each column sums to 0."
)

# %% [markdown]
# Read one column from top to bottom. A higher score increases its own probability, and decreases all the others. Each
# column sums to 0, because the sum of the probabilities must stay 1.
#
# Now we find the formula, with the four steps of lesson 3.
#
# **Step 1.** One output is $y_i = e^{x_i} / Z$.
#
# **Step 2.** Which outputs does $x_j$ appear in? It is in the numerator of $y_j$ only. But it is also in $Z$, which is
# the denominator of **every** output.
#
# To write both cases in one formula, we use the symbol $\delta_{ij}$ (delta). It means 1 if $i = j$, and 0 otherwise.
# With respect to $x_j$, the derivative of the numerator is $\delta_{ij} \, e^{x_i}$, and the derivative of $Z$ is
# $e^{x_j}$. The quotient rule gives
#
# $$
# \begin{aligned}
# \frac{\partial y_i}{\partial x_j} &= \frac{\delta_{ij} \, e^{x_i} \, Z - e^{x_i} \, e^{x_j}}{Z^2} \\
# &= \delta_{ij} \, \frac{e^{x_i}}{Z} - \frac{e^{x_i}}{Z} \, \frac{e^{x_j}}{Z} \\
# &= \delta_{ij} \, y_i - y_i \, y_j
# \end{aligned}
# $$
#
# The first term is a matrix with $y$ on its diagonal. The second term is the outer product of $y$ with itself. We
# compare this with the measured Jacobian.

# %%
y = softmax(x)
derived = np.diag(y) - np.outer(y, y)
print(derived.round(3))
assert np.allclose(derived, measured)

# %% [markdown]
# **Step 3.** Multiply by the upstream gradients, and add. In the first term, $\delta_{ij}$ is 0 except for $i = j$, so
# only one term of that sum remains. In the second term, $y_j$ does not depend on $i$, so we can move it out of the sum.
#
# $$
# \begin{aligned}
# dx_j &= \sum_i dy_i \, (\delta_{ij} \, y_i - y_i \, y_j) \\
# &= dy_j \, y_j - y_j \sum_i dy_i \, y_i \\
# &= y_j \Big( dy_j - \sum_i dy_i \, y_i \Big)
# \end{aligned}
# $$
#
# **Step 4.** The last sum is the same for every $j$. So we compute it once for each example, and we never build the
# Jacobian. We make an op with `nn.record`, so that `nn.gradcheck` can test it.


# %%
def softmax_op(x):
    y = softmax(x.data)

    def backward(dy):
        return (y * (dy - (dy * y).sum(axis=-1, keepdims=True)),)

    return nn.record(y, (x,), backward)


scores = rng.standard_normal((3, 5))  # 3 examples, 5 classes
nn.gradcheck(softmax_op, nn.Tensor(scores, requires_grad=True))

# %% [markdown]
# A common mistake is to treat the softmax like $\tanh$, as if each output depended only on its own input. That uses the
# diagonal of the Jacobian, $y_j (1 - y_j)$, and ignores all its negative elements. The check finds it.


# %%
def diagonal_only(x):
    y = softmax(x.data)
    return nn.record(y, (x,), lambda dy: (dy * y * (1 - y),))


try:
    nn.gradcheck(diagonal_only, nn.Tensor(scores, requires_grad=True))
except AssertionError as error:
    print(error)

# %% [markdown]
# ## From probabilities to a loss
#
# From now on we write $p$ for the probabilities, in place of $y$. The target $t$ is the number of the right class, so
# $p_t$ is the probability that the model gives to the right answer.
#
# The loss should be near 0 when $p_t$ is near 1, and large when $p_t$ is near 0. The function $-\log p_t$ does that.
# (In this course, $\log$ is always the natural logarithm, `np.log`.) The picture compares it with the count of wrong
# answers, for one example with two classes.

# %% tags=["figure"]
gaps = np.linspace(-5, 5, 501)
p_right = softmax(np.stack([gaps, np.zeros_like(gaps)], axis=1))[:, 0]
plt.plot(gaps, -np.log(p_right), label=r"$-\log p_t$")
plt.plot(gaps, gaps < 0, label="count of wrong answers")
plt.xlabel("score of the right class minus score of the wrong class")
plt.ylabel("loss")
plt.legend()
draw.show(
    "Two losses against the difference between the scores. The count of wrong answers "
    "is flat, with one jump from 1 to 0. Minus log p falls smoothly from 5 towards 0."
)

# %% [markdown]
# The count is flat on both sides of its jump. The curve of $-\log p_t$ is never flat. It is steep where the model is
# wrong, and almost flat where the model is right and sure.
#
# There is also a second reason to choose the logarithm. Take a batch of $N$ examples. Example $n$ has the target $t_n$,
# and the model gives that class the probability $p_{n, t_n}$. If the examples do not influence each other, the
# probability of **all** the right answers together is the product of these probabilities. It is called the
# *likelihood*. The sign $\prod_n$ means "the product over all values of $n$":
#
# $$
# \text{likelihood} = \prod_n p_{n, t_n}
# $$
#
# A good model has a large likelihood. We turn it into a loss in three steps:
#
# 1. Take the logarithm, which turns the product into a sum. A product of thousands of small numbers would be rounded to
#    0, but the sum is safe. A larger likelihood has a larger logarithm, so the best weights stay the same.
# 2. Change the sign, because training makes a loss smaller.
# 3. Divide by $N$, so that the loss does not grow with the size of the batch.
#
# The result is the mean of $-\log p_t$ over the batch. It is called the *cross-entropy*:
#
# $$
# L = -\frac{1}{N} \sum_n \log p_{n, t_n}
# $$
#
# One value is useful to remember. Let $C$ be the number of classes. A model that knows nothing gives each class the
# probability $1/C$, so its loss is $\log C$. That is 0.69 for two classes, and 6.9 for a thousand. At the start of
# training, the loss should be near this value.
#
# ## A stable logarithm of the softmax
#
# We could compute the softmax first, and then its logarithm. But suppose that the score of the right class is 200 below
# the highest score. Its probability is about $e^{-200}$, which float32 rounds to 0. This is called *underflow*. The
# loss then becomes infinity, although it should be 200.
#
# So we simplify the logarithm on paper first. As before, $c$ is the largest score:
#
# $$
# \begin{aligned}
# \log p_i &= \log \frac{e^{x_i - c}}{\sum_k e^{x_k - c}} \\
# &= (x_i - c) - \log \sum_k e^{x_k - c}
# \end{aligned}
# $$
#
# The sum is between 1 and $C$, so its logarithm is always safe.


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
# To train, we need the gradient of the loss with respect to the scores. We start with one example, and call its loss
# $\ell = -\log p_t$ (the symbol is a small letter L). This loss uses only one probability. So the upstream gradient of
# the softmax is $dp_t = -1 / p_t$ for the target, and $dp_j = 0$ for every other class.
#
# We put this into the backward function of the softmax. Its sum has only one term that is not 0:
#
# $$
# \sum_i dp_i \, p_i = -\frac{1}{p_t} \, p_t = -1
# $$
#
# So the gradient of score $j$ is
#
# $$
# \begin{aligned}
# \frac{\partial \ell}{\partial x_j} &= p_j \Big( dp_j - \sum_i dp_i \, p_i \Big) \\
# &= p_j \, dp_j + p_j \\
# &= p_j - \delta_{jt}
# \end{aligned}
# $$
#
# In the last step, $p_j \, dp_j$ is $-1$ for $j = t$, and 0 for every other class.
#
# The numbers $\delta_{jt}$ form a row with 1 at the target and 0 everywhere else. Such a row is called *one-hot*. So
# **the gradient is the predicted probabilities minus the one-hot target.** Here it is for our three examples.

# %%
targets = np.array([1, 4, 0])  # the right class of each example
one_hot = np.eye(5)[targets]
difference = softmax(scores) - one_hot

# %% tags=["figure"]
panels = {
    "probabilities $p$": softmax(scores),
    "one-hot targets": one_hot,
    "their difference": difference,
}
fig, axes = plt.subplots(1, 3, figsize=(9, 2.3))
for ax, (title, matrix) in zip(axes, panels.items()):
    draw.heatmap(matrix, ax, numbers=".2f", limit=1, title=title)
    ax.set(xlabel="class $j$", ylabel="example $n$")
draw.show(
    "Three tables: probabilities, one-hot targets, and their difference. In each row "
    "of the difference, the target class is negative and the others are positive."
)

# %% [markdown]
# The gradient of the right class is negative, so a higher score for it gives a smaller loss. The gradient of each wrong
# class is positive, and it is largest for the wrong class with the highest probability.
#
# The factor $1 / p_t$, which can overflow, has cancelled. Every element of the result is between $-1$ and 1. This is
# why engines join the softmax and the cross-entropy into one op.
#
# The loss of a batch is the mean of $N$ such losses, so each gradient is divided by $N$. Like every backward function,
# this one also multiplies by its upstream gradient $dL$. That is 1 when the loss is the last step of the calculation.
#
# $$
# dx_{nj} = \frac{p_{nj} - \delta_{j, t_n}}{N} \, dL
# $$


# %%
def cross_entropy_op(x, targets):
    N, C = x.shape
    log_p = log_softmax(x.data)
    loss = -log_p[np.arange(N), targets].mean()  # in row n, take column targets[n]

    def backward(dL):
        one_hot = np.eye(C)[targets]
        return ((np.exp(log_p) - one_hot) / N * dL,)

    return nn.record(loss, (x,), backward)


nn.gradcheck(
    lambda x: cross_entropy_op(x, targets), nn.Tensor(scores, requires_grad=True)
)

# %% [markdown]
# A common mistake is to take the mean in the forward pass, and to forget the factor $1/N$ in the backward pass. A
# network would still learn, so you might never notice it. But the check finds it: the gradient is $N = 3$ times too
# large.


# %%
def forgets_the_mean(x):
    loss = cross_entropy_op(x, targets).data
    return nn.record(loss, (x,), lambda dL: ((softmax(x.data) - one_hot) * dL,))


try:
    nn.gradcheck(forgets_the_mean, nn.Tensor(scores, requires_grad=True))
except AssertionError as error:
    print(error)

# %% [markdown]
# ## The same thing in `nn`
#
# The softmax of the engine works along any axis. Its forward function, which subtracts the maximum, is in the helper
# function `probabilities`. It can also take a *mask*: an array of True and False that says which elements to use. An
# element whose mask is False gets the probability 0. Lesson 9 uses this. The function `total` is a sum along an axis,
# and `through_softmax` computes the formula in the comment above it.

# %%
lessons.show(nn.softmax)

# %% [markdown]
# The cross-entropy of the engine takes the **scores**, and not the probabilities. Its helper `_error` computes the
# formula in the comment: `exp(log_p)` minus `one_hot`, times the last argument. `_rows_that_count` checks the targets,
# and removes any rows that the caller has marked to be ignored. You can ignore `to_device` in every listing: it
# matters only on other hardware (lesson 19).

# %%
lessons.show(nn.cross_entropy)

# %% [markdown]
# Finally, we compare both ops with ours.


# %%
def value_and_gradient(op, upstream):
    x = nn.Tensor(scores, requires_grad=True)
    result = op(x)
    result.backward(upstream)
    return np.append(result.data, x.grad)


u = rng.standard_normal(scores.shape)
assert np.allclose(value_and_gradient(softmax_op, u), value_and_gradient(nn.softmax, u))
assert np.allclose(
    value_and_gradient(lambda x: cross_entropy_op(x, targets), 0.7),
    value_and_gradient(lambda x: nn.cross_entropy(x, targets), 0.7),
)
print("Both ops give the same values and the same gradients as ours.")

# %% [markdown]
# We now have a loss and its gradient. In lesson 5, we build a network that computes the scores, and we train it.
#
# ## Exercises
#
# ### Exercise 1 (derive): two classes
#
# Suppose that there are only two classes, 0 and 1.
#
# 1. Write $p_1$ as a function of the single number $z = x_1 - x_0$. You saw this function in the exercises of lesson 1.
# 2. The target $t$ is 0 or 1. Write the loss $\ell$ as one formula in $t$ and $p_1$.
# 3. Find $\partial \ell / \partial z$ with the chain rule. Is it again "probability minus target"?
#
# <details><summary>Hint</summary>
#
# Divide the numerator and the denominator of the softmax by $e^{x_1}$. For the loss, multiply one term by $t$ and
# another term by $1 - t$: one of these factors is always 0. The derivative of the sigmoid $y = \sigma(z)$ is
# $y\,(1 - y)$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** $p_1$ is the sigmoid of $z$:
#
# $$
# p_1 = \frac{e^{x_1}}{e^{x_0} + e^{x_1}} = \frac{1}{e^{-z} + 1} = \sigma(z)
# $$
#
# The other probability is $1 - p_1$, and $\partial p_1 / \partial z = p_1 (1 - p_1)$. So
#
# $$
# \begin{aligned}
# \ell &= -t \log p_1 - (1 - t) \log (1 - p_1) \\
# \frac{\partial \ell}{\partial z} &= \Big( -\frac{t}{p_1} + \frac{1 - t}{1 - p_1} \Big) \, p_1 (1 - p_1) \\
# &= -t \, (1 - p_1) + (1 - t) \, p_1 \\
# &= p_1 - t
# \end{aligned}
# $$
#
# This is again the probability minus the target. A common mistake is to forget the minus sign that comes from the
# derivative of $1 - p_1$ in the second logarithm.

# %% [markdown]
# ### Exercise 2 (write): the backward function of `log_softmax`
#
# We wrote the forward function of `log_softmax`, but not its backward function. For one example, it computes
#
# $$
# y_i = x_i - \log \sum_k e^{x_k}
# $$
#
# Your function receives the **output** `y`, which holds the logarithms of the probabilities, and the upstream gradient
# `dy`. Both have the shape (N, C), with one example in each row. Some probabilities can be so small that they are
# rounded to 0. Return `dx`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# $x_j$ appears in the first term of one output, and in the second term of every output. Find the derivative of the
# second term with respect to $x_j$. It is a value that you can compute from `y`. To test your result: each row of `dx`
# must sum to 0.
#
# </details>


# %%
def log_softmax_backward(y, dy):
    # BEGIN SOLUTION
    # ∂y_i/∂x_j = δ_ij − e^(x_j) / Z = δ_ij − p_j
    # dx_j = Σ_i dy_i (δ_ij − p_j) = dy_j − p_j Σ_i dy_i
    return dy - np.exp(y) * dy.sum(axis=1, keepdims=True)
    # END SOLUTION


lessons.check("log_softmax_backward", log_softmax_backward)

# %% [markdown]
# ### Exercise 3 (write): when several answers are right
#
# A picture of a sofa can have two right answers, "sofa" and "couch". We do not care which of them the model prefers. We
# want only that their **total** probability is large. So the loss of one example is
#
# $$
# \ell = -\log \sum_{i \text{ accepted}} p_i
# $$
#
# Here $p$ is the softmax of the scores, and the sum is over the classes that we accept as right. The loss $L$ of the
# batch is the mean of $\ell$ over the examples.
#
# `x` holds the scores, and `accepted` is a mask that is True for the accepted classes. Both have the shape (N, C), and
# each row has at least one True. Derive the gradient, and return `L, dx`. Use NumPy and the functions of this notebook.
#
# First make it work for small scores. Then make it numerically stable: the check also tries scores that differ by
# thousands, and the results must still be right.
#
# <details><summary>Hint</summary>
#
# Replace $p_i$ by the formula of the softmax, and write the logarithm of the fraction as a difference:
#
# $$
# \ell = \log \sum_k e^{x_k} - \log \sum_{i \text{ accepted}} e^{x_i}
# $$
#
# Find the derivative of each term with respect to $x_j$. Both are softmaxes, but the second one uses only the accepted
# classes. To test your result: with one accepted class, it must be the gradient of the cross-entropy.
#
# `np.where(accepted, x, -np.inf)` removes the other classes from a sum of exponentials, because $e^{-\infty} = 0$. To
# be stable, each of the two sums needs its own maximum $c$.
#
# </details>


# %%
def several_targets_loss(x, accepted):
    # BEGIN SOLUTION
    def log_sum_exp(x):
        c = x.max(axis=1)
        return c + np.log(np.exp(x - c[:, None]).sum(axis=1))

    only_accepted = np.where(accepted, x, -np.inf)
    losses = log_sum_exp(x) - log_sum_exp(only_accepted)  # (N,)
    # The derivative of log Σ_k e^(x_k) with respect to x_j is softmax(x)_j.
    dx = (softmax(x) - softmax(only_accepted)) / len(x)
    return losses.mean(), dx
    # END SOLUTION


lessons.check("several_targets_loss", several_targets_loss)

# %% [markdown]
# ### Exercise 4 (try and explain): applying the softmax twice
#
# A common mistake is to end a network with a softmax, and then to call `nn.cross_entropy`, which applies the softmax
# again. The cell below compares the right loss with this wrong loss. There are ten classes. The right class has the
# score `gap`, and all the other classes have the score 0.
#
# 1. Try a `gap` of 5 and of 20. What is the smallest value that the wrong loss can reach, and why?
# 2. Try $-5$ and $-20$, where the model is very wrong. What happens to the gradient of the wrong loss?
# 3. Would a gradient check find this mistake?
#
# <details><summary>Hint</summary>
#
# What is the largest possible difference between two inputs of the second softmax? For the gradient, look at the factor
# in front of the brackets in the backward function of the softmax.
#
# </details>


# %%
# `loss.item()` gives the one number of a Tensor as a Python float.
def compare(gap):
    for name, last_step in [("once", lambda x: x), ("twice", nn.softmax)]:
        x = nn.Tensor(gap * np.eye(10)[:1], requires_grad=True)
        loss = nn.cross_entropy(last_step(x), [0])
        loss.backward()
        print(f"gap {gap:3}, softmax {name:5}: loss {loss.item():6.3f}", end=", ")
        print(f"gradient of the right score {x.grad[0, 0]:.1e}")


compare(gap=0)

# %% tags=["solution"]
for gap in [5, 20, -5, -20]:
    compare(gap)

# %% [markdown] tags=["solution"]
# **Solution.**
#
# 1. The second softmax receives probabilities as its scores, and they differ by at most 1. In the best case it receives
#    $(1, 0, \dots, 0)$, and gives the right class the probability $e / (e + 9) = 0.23$. So the loss cannot fall below
#    $-\log 0.23$, or more exactly 1.461, even when the model is right and completely sure.
# 2. The right loss has a gradient of almost $-1$, but the wrong loss has a gradient of almost 0. The backward function
#    of the extra softmax multiplies by $y_j$, which is almost 0 for the right class. There is no large factor $1 / p_t$
#    to cancel it now. So the model learns almost nothing from the examples on which it is most wrong.
# 3. No. The gradient check passes, because this is the right gradient of the wrong loss. You can notice the mistake in
#    another way: the loss stops falling far above 0, although the answers are right.

# %% [markdown]
# ## Your own engine
#
# Open `my_engine.py`, and write the ops `softmax` and `cross_entropy`. Both must be numerically stable, so remember to
# subtract the maximum of each row. Save the file, and run the next cell to check it.

# %%
lessons.check_engine(4)
