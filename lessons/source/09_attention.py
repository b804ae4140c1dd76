# %% [markdown]
# # 9. Softmax attention
#
# **You need:** the matrix product (lesson 3), the softmax (4), Adam (6) and the GRU (8). **Time:** about 90 minutes.
#
# In a GRU, all that the last word knows of the first has been handed along through every word in between. It takes as
# many steps as there are words, and lesson 8 showed how much can be lost on the way.
#
# **Can a word look straight at any other, and learn which one to look at?**
#
# Looking is easy: `values[j]`. The hard part is learning, because the index `j` is a whole number and has no gradient.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## A look-up with a slope
#
# Think of a Python dictionary. It holds *keys*, each with a *value*. You bring a *query*, and get the value whose key
# is equal to it. Attention makes two changes. All three are vectors, and a dot product says how *well* the query $q$
# matches each key $k_j$. And instead of one value you get a blend of them all, in shares that a softmax makes from
# those scores:
#
# $$
# s_j = \frac{q \cdot k_j}{\sqrt d}, \qquad a = \mathrm{softmax}(s), \qquad y = \sum_j a_j \, v_j.
# $$
#
# Here $d$ is the width of a query and of a key. We shall come back to the $\sqrt d$. Below are five keys of width 2,
# and two queries that point the same way.


# %%
def softmax(S):
    e = np.exp(S - S.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


angles = np.radians([10, 70, 140, 210, 290])
keys = 2 * np.stack([np.cos(angles), np.sin(angles)], axis=1)  # (5, 2)

fig, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2))
for j, key in enumerate(keys):
    left.arrow(0, 0, *key, color=draw.GREY, head_width=0.12, length_includes_head=True)
    left.text(*1.2 * key, f"$k_{j}$", ha="center", va="center")
for name, q, colour, offset in [("long", [1.9, 2.8], draw.BLUE, 0.2), ("short", [0.38, 0.56], draw.ORANGE, -0.2)]:
    left.arrow(0, 0, *q, color=colour, width=0.05, length_includes_head=True)
    right.bar(np.arange(5) + offset, softmax(keys @ q / np.sqrt(2)), 0.4, color=colour, label=f"{name} query")
left.set(xlim=(-3, 3), ylim=(-2.8, 3), aspect=1, xlabel="element 0", ylabel="element 1", title="keys and queries")
right.set(xlabel="key $j$", ylabel="share $a_j$", title="who is heard")
right.legend()
plt.show()

# %% [markdown]
# The direction of a query chooses the key, and its length says how firmly. Turn it a little, and the shares change a
# little. So the output has a slope, and descent can teach a query where to point.
#
# For many queries at once, make the vectors the rows of matrices. $Q$ is $(n, d)$, for $n$ queries. $K$ is $(m, d)$,
# for $m$ keys, and $V$ has a row for each key. This is the *scaled dot-product attention* of Vaswani et al., in
# *Attention Is All You Need*:
#
# $$
# S = \frac{Q K^\top}{\sqrt d}, \qquad A = \mathrm{softmax}(S) \text{ along each row}, \qquad Y = A V.
# $$
#
# $A_{ij}$ is the share that query $i$ gives to key $j$.


# %%
def attend(Q, K, V, mask=True):
    S = Q @ K.T / np.sqrt(Q.shape[1])  # (n, m)
    A = softmax(np.where(mask, S, -np.inf))  # the mask is explained below; True keeps every score
    return A @ V, A


# %% [markdown]
# ## Why divide by $\sqrt d$?
#
# Before training, the elements of $q$ and $k$ are like independent random numbers, say with mean 0 and variance 1. Then
# each term of $q \cdot k = \sum_c q_c k_c$ has mean 0, and variance $E[q_c^2 k_c^2] = E[q_c^2] \, E[k_c^2] = 1$. The
# variances of independent terms add, so $q \cdot k$ has variance $d$, and a typical size of $\sqrt d$.
#
# For $d = 256$ that means scores of about $\pm 16$, and the softmax gives nearly everything to whichever key happens to
# be ahead. Its slopes are $\partial a_j / \partial s_j = a_j (1 - a_j)$, which vanish where a share is near 0 or 1. So
# the layer would start out sure of a random choice, and hardly able to change its mind. Let us measure that, for 500
# random queries and 20 keys.

# %%
widths = 4 ** np.arange(6)
fig, (left, right) = plt.subplots(1, 2, figsize=(8, 3))
for name, power in [(r"$q \cdot k \,/ \sqrt{d}$", 0.5), (r"$q \cdot k$", 0)]:
    A = np.array([softmax(rng.standard_normal((500, d)) @ rng.standard_normal((d, 20)) / d**power) for d in widths])
    left.semilogx(widths, A.max(axis=2).mean(axis=1), "o-", label=name)
    right.semilogx(widths, (A * (1 - A)).sum(axis=2).mean(axis=1), "o-")
left.set(xlabel="width $d$", ylabel="mean of the largest share", ylim=(0, 1))
right.set(xlabel="width $d$", ylabel=r"mean of $\sum_j a_j (1 - a_j)$", ylim=(0, 1))
left.legend()
plt.show()

# %% [markdown]
# Without the division, a wider layer is more certain and has less slope. With it, the width hardly matters.
#
# ## The gradient
#
# Attention is three ops in a row, and we know each of them. We are given $dY$, and go from the last to the first.
#
# **Step 1: the blend,** $Y_{ic} = \sum_j A_{ij} V_{jc}$. The value $V_{jc}$ appears in $Y_{ic}$ for every query $i$,
# with slope $A_{ij}$. The share $A_{ij}$ appears in $Y_{ic}$ for every column $c$, with slope $V_{jc}$. So
#
# $$
# \begin{aligned}
# dV_{jc} &= \sum_i A_{ij} \, dY_{ic} & &\text{which is} & dV &= A^\top dY, \\
# dA_{ij} &= \sum_c dY_{ic} \, V_{jc} & &\text{which is} & dA &= dY \, V^\top.
# \end{aligned}
# $$
#
# **Step 2: the softmax.** Each row is a softmax of its own, so lesson 4's rule applies row by row:
#
# $$
# dS_{ij} = A_{ij} \Big( dA_{ij} - \sum_l A_{il} \, dA_{il} \Big).
# $$
#
# The sum has a shorter form. Put in $dA$ from step 1, and sum over $l$ first:
#
# $$
# \sum_l A_{il} \, dA_{il} = \sum_c dY_{ic} \sum_l A_{il} V_{lc} = \sum_c dY_{ic} \, Y_{ic}.
# $$
#
# In terms of rows, then, $dS_{ij} = A_{ij} \; dy_i \cdot (v_j - y_i)$. Descent raises a score if moving the output
# towards that key's value would lower the loss.
#
# **Step 3: the scores,** $S_{ij} = \sum_c Q_{ic} K_{jc} / \sqrt d$. The element $Q_{ic}$ appears in all of row $i$,
# and $K_{jc}$ in all of column $j$:
#
# $$
# \begin{aligned}
# dQ_{ic} &= \sum_j dS_{ij} \, K_{jc} / \sqrt d & &\text{which is} & dQ &= dS \, K / \sqrt d, \\
# dK_{jc} &= \sum_i dS_{ij} \, Q_{ic} / \sqrt d & &\text{which is} & dK &= dS^\top Q / \sqrt d.
# \end{aligned}
# $$


# %%
def attend_backward(Q, K, V, dY, mask=True):
    Y, A = attend(Q, K, V, mask)
    dV, dA = A.T @ dY, dY @ V.T  # step 1
    dS = A * (dA - (dY * Y).sum(axis=1, keepdims=True))  # step 2
    root = np.sqrt(Q.shape[1])
    return dS @ K / root, dS.T @ Q / root, dV  # step 3


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


def check(backward, Q, K, V, mask=True):
    def op(q, k, v):
        Y, _ = attend(q.data, k.data, v.data, mask)
        return nn.record(Y, (q, k, v), lambda dY: backward(q.data, k.data, v.data, dY, mask))

    try:
        print(nn.gradcheck(op, *tensors(Q, K, V)))
    except AssertionError as error:
        print(error)


Q, K, V = rng.standard_normal((3, 4)), rng.standard_normal((5, 4)), rng.standard_normal((5, 2))
check(attend_backward, Q, K, V)

# %% [markdown]
# Now a slip: $dS$ in place of $dS^\top$. When a sentence attends to itself there are as many queries as keys, so $S$ is
# square and the shapes raise no error. The check finds it in input 1, which is $K$.


# %%
def no_transpose(Q, K, V, dY, mask):
    Y, A = attend(Q, K, V, mask)
    dS = A * (dY @ V.T - (dY * Y).sum(axis=1, keepdims=True)) / np.sqrt(Q.shape[1])
    return dS @ K, dS @ Q, A.T @ dY


Q = rng.standard_normal((5, 4))
check(no_transpose, Q, K, V)

# %% [markdown]
# ## Masks
#
# Some keys must not be heard. Padding, which fills up a short sentence in a batch, means nothing. And a model that
# predicts the next word must not look ahead. A *mask* is a table of booleans that broadcasts to the shape of $S$, with
# True for "may attend". Where it is False we set the score to $-\infty$, whose exponential is 0.

# %%
position = np.arange(5)
padding = position < 3  # (keys,): only the first three words are real
no_looking_ahead = position[None, :] <= position[:, None]  # (queries, keys)

fig, axes = plt.subplots(1, 3, figsize=(9, 3.1))
for ax, (title, mask) in zip(axes, {"no mask": True, "padding": padding, "no looking ahead": no_looking_ahead}.items()):
    _, A = attend(Q, K, V, mask)
    draw.heatmap(A, ax, numbers=".2f", limit=1, title=title, xlabel="key $j$", ylabel="query $i$")
plt.show()

# %% [markdown]
# Every row still adds up to 1. The backward function needs no change, because step 2 multiplies by $A_{ij}$: a masked
# score gets a gradient of 0.

# %%
check(attend_backward, Q, K, V, no_looking_ahead)

# %% [markdown]
# It is tempting to mask afterwards, by setting the unwanted *shares* to 0. But by then the padding has taken its part
# of the softmax's denominator. Here is a test that every masked layer should pass: change the padding, and see whether
# the output moves.


# %%
def masks_too_late(Q, K, V, mask):
    A = attend(Q, K, V)[1] * mask
    return A @ V, A


other_K = np.concatenate([K[:3], rng.standard_normal((2, 4))])  # the same words, with other padding
for function in (attend, masks_too_late):
    change = function(Q, other_K, V, padding)[0] - function(Q, K, V, padding)[0]
    print(f"{function.__name__:15} other padding moves the output by {np.abs(change).max():.2f}")

# %% [markdown]
# ## The same thing in `nn`
#
# The engine's op accepts any number of axes in front of the last two, for the batch and for the heads that come next.
# It also allows for a row with no True in it, where ours would give NaN: that query gets zeros.

# %%
lessons.show(nn.attention)

# %%
dY = rng.standard_normal((5, 2))
for mask in (None, padding, no_looking_ahead):
    inputs = tensors(Q, K, V)
    Y = nn.attention(*inputs, mask)
    Y.backward(dY)
    keep = True if mask is None else mask
    assert np.allclose(Y.data, attend(Q, K, V, keep)[0])
    assert all(np.allclose(x.grad, ours) for x, ours in zip(inputs, attend_backward(Q, K, V, dY, keep)))
print("The same output and the same three gradients, under all three masks.")

# %% [markdown]
# ## Self-attention, and heads
#
# Attention itself has no weights. What is learnt is how to *make* the queries, keys and values. In *self-attention* all
# three come from the same words, the rows of $X$, each through a linear layer of its own:
#
# $$
# Q = X W_q^\top, \qquad K = X W_k^\top, \qquad V = X W_v^\top.
# $$
#
# A word's query says what it is looking for, its key says what it has, and its value is what it hands over.
#
# One softmax gives each word one set of shares. But a verb may want its subject *and* its object, and not their
# average. So cut the columns of $Q$, $K$ and $V$ into groups, called *heads*, and let each head attend by itself. Then
# join their outputs side by side, and mix them with one more layer. Two heads of width 4 take as many weights as one
# head of width 8, but two tables of shares.


# %%
class SelfAttention(nn.Module):
    def __init__(self, width, heads):
        self.q, self.k, self.v, self.output = (nn.Linear(width, width) for _ in range(4))
        self.heads = heads

    def forward(self, X):
        Q, K, V = (self.split(layer(X)) for layer in (self.q, self.k, self.v))
        Y = nn.attention(Q, K, V)  # (batch, heads, words, width / heads)
        return self.output(Y.swapaxes(1, 2).reshape(X.shape))  # (batch, words, width)

    def split(self, X):
        batch, words, width = X.shape
        return X.reshape(batch, words, self.heads, width // self.heads).swapaxes(1, 2)


nn.manual_seed(0)
layer = SelfAttention(width=8, heads=2).double()
[X] = tensors(rng.standard_normal((1, 5, 8)))

Q, K, V = (linear(X).data[0] for linear in (layer.q, layer.k, layer.v))  # (5, 8) each
heads = [attend(Q[:, columns], K[:, columns], V[:, columns])[0] for columns in (slice(0, 4), slice(4, 8))]
assert np.allclose(layer(X).data[0], layer.output(nn.Tensor(np.concatenate(heads, axis=1))).data)
nn.gradcheck(layer, X)

# %% [markdown]
# The `assert` compares the reshaping with a plain loop over the heads. It is needed: a reshape straight to
# (batch, heads, words, …), with no `swapaxes`, would run, would mix up the words, and would pass the gradient check.
#
# ## Against the GRU
#
# Correia, Silva and Cozman open their talk on FABIR, the model of lessons 12 to 14, with the first two rows of this
# table. It is for $n$ words of width $d$,
# where $O(n)$ means "in proportion to $n$", and $O(1)$ "the same for any $n$".
#
# | | Recurrent | Attention |
# |---|---|---|
# | Steps that must be done one after another | $O(n)$ | $O(1)$ |
# | Longest path between two words | $O(n)$ | $O(1)$ |
# | Multiplications | $O(n d^2)$ | $O(n d^2 + n^2 d)$ |
#
# The first row is about speed. Attention is a few large products, which many processors can share, whereas a GRU's step
# must wait for the one before. The third row is the price: $S$ has an entry for every *pair* of words. The second row
# is about learning, and we can measure it. Put a loss on the last of 50 outputs, and see how much gradient reaches each
# word, in layers that have not been trained.

# %%
sentences, upstream = rng.standard_normal((20, 50, 16)), rng.standard_normal((20, 16))
for name, layer in [("self-attention", SelfAttention(16, heads=2)), ("GRU", nn.GRU(16, 16))]:
    [X] = tensors(sentences)
    layer.double()(X)[:, -1].backward(upstream)
    plt.semilogy(np.linalg.norm(X.grad, axis=2).mean(axis=0)[::-1], label=name)
plt.xlabel("distance from the last word")
plt.ylabel("length of $dx$, mean of 20 sentences")
plt.legend()
plt.show()

# %% [markdown]
# The GRU's gradient falls by about the same factor with each word. Attention's does not depend on the distance at all,
# apart from the last word, which also makes the query. It is not large, since 50 words share it, and the nearest few
# words get more from the GRU. But the first word gets as much as any other.
#
# ## Learning where to look
#
# Here is a task made for attention. Each of 40 words carries a random sign. One of them, in a random place, also
# carries a mark. The answer is the sign of the marked word, and we read it from the output at the last word.


# %%
def marked_sentences(count):
    X = np.zeros((count, 40, 8), np.float32)
    marked = rng.integers(0, 40, count)
    X[:, :, 0] = rng.choice([-1, 1], (count, 40))  # element 0 is the sign
    X[np.arange(count), marked, 1] = 1  # and element 1 is the mark
    return X, marked, (X[np.arange(count), marked, 0] > 0).astype(int)


def last_words_shares(layer, X):
    Q, K, V = (linear(nn.Tensor(X)).data for linear in (layer.q, layer.k, layer.v))
    return np.array([attend(q, k, v)[1][-1] for q, k, v in zip(Q, K, V)])  # (sentences, keys)


nn.manual_seed(0)
layer, classifier = SelfAttention(8, heads=1), nn.Linear(8, 2)
examples, marked, answers = marked_sentences(200)
before = last_words_shares(layer, examples[:8])

adam = nn.Adam(layer.parameters() + classifier.parameters(), lr=0.02)
for _ in range(200):
    X, _, targets = marked_sentences(32)
    adam.zero_grad()
    nn.cross_entropy(classifier(layer(nn.Tensor(X))[:, -1]), targets).backward()
    adam.step()

fig, axes = plt.subplots(2, 1, figsize=(8, 4), sharex=True)
for ax, title, A in zip(axes, ["before training", "after"], [before, last_words_shares(layer, examples[:8])]):
    draw.heatmap(A, ax, limit=1, title=f"the last word's shares, {title}", ylabel="sentence")
    ax.plot(marked[:8], range(8), "o", color=draw.RED, fillstyle="none", markersize=10)
axes[1].set_xlabel("word (the marked one is ringed)")
plt.show()
guesses = classifier(layer(nn.Tensor(examples))[:, -1]).data.argmax(axis=1)
print(f"right on {np.mean(guesses == answers):.0%} of 200 new sentences")

# %% [markdown]
# Before training, every word gets about 1/40, which is almost white. Afterwards the marked word gets nearly all,
# wherever it is. We never said where to look. The loss knew only the right sign, and step 2 did the rest.
#
# ## Exercises
#
# ### Exercise 1 (derive): a bias that cannot learn
#
# Our layer `self.k` has a bias, a vector $b$ that is added to every key. So $db$ is the sum of the rows of $dK$. Show
# from steps 2 and 3 that $db = 0$, whatever the inputs are. Then explain it from the forward pass. Does the same hold
# for the bias of the queries?
#
# <details><summary>Hint</summary>
#
# First find $\sum_j dS_{ij}$, the sum along one row, using $\sum_j A_{ij} = 1$. For the forward pass, write out
# $q_i \cdot (k_j + b)$. Which part depends on $j$?
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** Each row of $dS$ adds up to 0:
#
# $$
# \sum_j dS_{ij} = \sum_j A_{ij} \, dA_{ij} - \Big( \sum_j A_{ij} \Big) \sum_l A_{il} \, dA_{il} = 0.
# $$
#
# So, summing step 3 over $j$ and changing the order of the sums,
#
# $$
# db_c = \sum_j dK_{jc} = \frac{1}{\sqrt d} \sum_i Q_{ic} \sum_j dS_{ij} = 0.
# $$
#
# In the forward pass, $q_i \cdot (k_j + b) = q_i \cdot k_j + q_i \cdot b$. The second term is the same all along row
# $i$, and a softmax ignores that. A bias on the queries adds $b \cdot k_j$, which differs from key to key, so that one
# does learn. It lets every word favour the same keys, which is just what the marked sentences call for.

# %% [markdown]
# ### Exercise 2 (write): through a self-attention layer
#
# With one head, no biases and no output layer, the forward pass is
#
# ```python
# Y, _ = attend(X @ W_q.T, X @ W_k.T, X @ W_v.T)
# ```
#
# `X` has shape (n, p), each matrix has (d, p), and `dY` has (n, d). Return `dX, dW_q`. You may call `attend_backward`,
# but nothing from `nn`.
#
# <details><summary>Hint</summary>
#
# Compute $Q$, $K$ and $V$ again, and get their gradients. What is left is three matrix products of the form
# $Q_{ic} = \sum_k X_{ik} W_{ck}$. In how many of them does $X$ appear?
#
# </details>


# %%
def self_attention_backward(X, W_q, W_k, W_v, dY):
    # BEGIN SOLUTION
    dQ, dK, dV = attend_backward(X @ W_q.T, X @ W_k.T, X @ W_v.T, dY)
    dX = dQ @ W_q + dK @ W_k + dV @ W_v  # X was used three times
    return dX, dQ.T @ X
    # END SOLUTION


lessons.check("self_attention_backward", self_attention_backward)

# %% [markdown]
# ### Exercise 3 (write): a mask for a window
#
# Some models let a word attend only to its neighbours. Make the mask for a batch that is padded to `n` words, in which
# sentence `b` has `lengths[b]` real ones. Query `i` may attend to key `j` if `j` is a real word and is at most `reach`
# places from `i`, on either side. A query that is padding follows the same rule, since its output will be thrown away.
#
# Return booleans of shape (batch, 1, n, n). The 1 will broadcast over the heads. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Make one table of shape (n, n) for "near enough", and one of shape (batch, 1, 1, n) for "the key is real". Join them
# with `&`. The keys run along the last axis.
#
# </details>


# %%
def window_mask(lengths, n, reach):
    # BEGIN SOLUTION
    position = np.arange(n)
    near = np.abs(position[:, None] - position) <= reach  # (n, n)
    real = position < lengths[:, None, None, None]  # (batch, 1, 1, n)
    return near & real
    # END SOLUTION


lessons.check("window_mask", window_mask)

# %% [markdown]
# ### Exercise 4 (try and explain): shuffle the words
#
# The function below shuffles all the words of a sentence but the last, and prints how far the last output moves.
# Predict the result for a `SelfAttention(8, heads=2)` and for an `nn.GRU(8, 8)`, then try both. Could a model made of
# self-attention alone tell "dull, but not bad" from "bad, but not dull"? What would you add to it?
#
# <details><summary>Hint</summary>
#
# In $y = \sum_j a_j v_j$, is $j$ ever used for anything but counting through the words?
#
# </details>


# %%
def shuffle_test(layer):
    X = rng.standard_normal((1, 6, 8))
    outputs = [layer.double()(nn.Tensor(X[:, order])).data[0, -1] for order in ([0, 1, 2, 3, 4, 5], [3, 4, 0, 2, 1, 5])]
    print(f"{type(layer).__name__:14} {np.abs(outputs[0] - outputs[1]).max():.6f}")


# BEGIN SOLUTION
shuffle_test(SelfAttention(8, heads=2))
shuffle_test(nn.GRU(8, 8))
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** The GRU's output moves, and attention's does not. A word's key and value depend on that word alone, so
# shuffling the words only changes the order of the terms in two sums, the softmax's and the blend's. Distance costs
# attention nothing because it does not know about distance.
#
# Each word therefore gets the same output wherever it stands. The two reviews give the same outputs in another order,
# and a classifier that pools them cannot tell which is which. The cure is to put each word's position into its vector
# before attending, and lesson 12 does so.
