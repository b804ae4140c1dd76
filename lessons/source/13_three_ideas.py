# %% [markdown]
# # 13. FABIR's three ideas
#
# **You need:** layer norm (lesson 7), attention and its heads (lesson 9), convolution (lesson 10) and the position
# encoding (lesson 12). **Time:** about three hours. A good place for a break is before "The processing layer".
#
# Lesson 12 turned each token of the passage and of the question into a vector. Now the model must compare these
# vectors. Here is a very short passage:
#
# > Bo owns boats. Ada likes cats. Ada owns goats.
#
# What does Ada own? The attention of lesson 9 gives a score to each word separately. That does not find the answer
# directly. "Ada" occurs twice, and "owns" occurs twice. The answer is the word that comes *after* the phrase "Ada
# owns".
#
# **How can attention find a phrase, and give more attention to the words that matter for the question?**
#
# FABIR is similar to a Transformer. A *Transformer* is a network whose layers alternate between two kinds of step:
# attention, which moves information between tokens, and a small network that works on each token separately. Today's
# language models are Transformers, and lesson 16 builds one. You can read that lesson before or after this one.
#
# The authors of FABIR made three changes to the Transformer. We build them in this order:
#
# 1. A convolution over the attention scores, so that attention can find phrases.
# 2. A softmax over the columns of the scores, so that unimportant words receive little from the question.
# 3. A layer that halves the width of the vectors, and does not damage the position encoding.

# %%
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown

import lessons
import nn
from lessons import draw, measured
from lessons.diagrams import fabir as diagrams
from models import fabir
from models.extras.bidaf import Bidaf
from models.fabir import conv_attention
from models.fabir.config import Config
from models.fabir.position import position_encoding
from models.fabir.processing import Exchange, ProcessingLayer
from models.fabir.reduction import ReductionLayer

np.set_printoptions(precision=4, suppress=True)

# %% tags=["figure"]
diagrams.overview(lesson=13)
draw.show(
    "FABIR's stages. This lesson is about the two in the middle: the reduction layer "
    "and the three processing layers."
)

# %% [markdown]
# ## Idea 1: a convolution over the scores
#
# Remember how attention works. A query is compared with the key of each word, which gives one score for each word. A
# softmax turns the scores into attention weights. The output is the weighted sum of the words' values. Several *heads*
# do this separately, each with its own queries, keys and values.
#
# Take one query and two heads, with the words of the passage as the keys. Suppose that head 0 gives the score 4 to
# "Ada", and head 1 gives the score 4 to "owns". All the other scores are 0. We write $S_g[j]$ for the score that head
# $g$ gives to word $j$.
#
# We want a high score for a word that has "Ada" two places before it, and "owns" one place before it. So we make a new
# score for each word, from the scores of its *neighbours*:
#
# $$
# C[j] = S_0[j - 2] + S_1[j - 1].
# $$
#
# To compute this for all $j$ together, we only need a function that shifts a row of scores to the left or the right.


# %%
def shift(S, t):
    """result[..., j] = S[..., j + t], or 0 where j + t is outside the row."""
    j = np.arange(S.shape[-1]) + t
    inside = (j >= 0) & (j < len(j))
    return np.where(inside, S[..., j % len(j)], 0.0)


def softmax(Z, axis):
    e = np.exp(Z - Z.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


text = "Bo owns boats . Ada likes cats . Ada owns goats ."
passage = text.split()
S_0 = 4.0 * (np.array(passage) == "Ada")
S_1 = 4.0 * (np.array(passage) == "owns")
scores = np.array([S_0, S_1, shift(S_0, -2) + shift(S_1, -1)])
print("C =", scores[2])

# %% tags=["figure"]
fig, (top, bottom) = plt.subplots(2, 1, figsize=(7.5, 5.2))
names = {"rows": ["head 0", "head 1", "new score"], "columns": passage}
draw.heatmap(scores, top, numbers=".0f", title="scores", **names)
for row, column in [(0, 8), (1, 9), (2, 10)]:
    corner = (column - 0.5, row - 0.5)
    top.add_patch(plt.Rectangle(corner, 1, 1, fill=False, ec=draw.RED, lw=2.5))
draw.heatmap(softmax(scores, axis=1), bottom, numbers=".2f", limit=1, **names)
bottom.set(title="attention weights: the softmax of each row", xlabel="key")
draw.show(
    "Head 0 scores Ada, and head 1 scores owns. The new score is 8 for goats, which "
    "follows both. After the softmax, goats has the attention weight 0.96."
)

# %% [markdown]
# The red frames show how the new score of "goats" is made: $4 + 4 = 8$. The words "boats" and "cats" match only half of
# the pattern, so their new score is 4.
#
# Now look at the attention weights. Each single head divides its attention between two words, and gives almost none to
# the answer. With the new score, "goats" gets 0.96.
#
# We chose the heads and the neighbours by hand. The network should learn to choose them. So we give it one weight for
# each head and each *offset* $t$. The offset says where the neighbour is: $t = -1$ is one place to the left, and
# $t = 2$ is two places to the right. A weighted sum of neighbours is a convolution, as in lesson 10. It moves along the
# keys, and its channels are the heads. Its array of weights, which holds all its filters, is called the *kernel*.
#
# We use the symbols of the code in `models/`. There are $H$ heads, and the kernel is a capital $K$. The queries, keys
# and values have small letters.
#
# | Symbol | Shape | Meaning |
# |---|---|---|
# | $q$ | $(H, n, D)$ | $n$ queries for each head. $q_h[i]$ is one vector of width $D$ |
# | $k$, $v$ | $(H, m, D)$ | $m$ keys and $m$ values for each head |
# | $S$, $C$, $Z$ | $(H, n, m)$ | scores, with a row $i$ for each query and a column $j$ for each key |
# | $A$ | $(H, n, m)$ | the attention weights |
# | $K$ | $(H, H, 5)$ | the kernel |
#
# $$
# \begin{aligned}
# S_g[i, j] &= q_g[i] \cdot k_g[j] \\
# C_h[i, j] &= \sum_{g} \; \sum_{t = -2}^{2} K[h, g, t] \; S_g[i, \, j + t] \\
# Z_h &= C_h / \sqrt D \\
# A_h &= \mathrm{softmax}(Z_h) \\
# Y_h &= A_h \, v_h
# \end{aligned}
# $$
#
# This is *convolutional attention*. Only the second line is new. In it, $h$ is the head whose new score we compute, and
# $g$ is the head whose old score we read. A score outside the row counts as 0.
#
# For our example, set $K[0, 0, -2] = 1$ and $K[0, 1, -1] = 1$, and set all the other weights to 0. Then $C_0$ is our
# new score. The indices of an array start at 0, so the code stores the offset $t$ at `K[h, g, t + 2]`.

# %%
OFFSETS = [-2, -1, 0, 1, 2]


def convolve(S, K):
    C = np.zeros(S.shape)  # (H, n, m)
    for h, g in np.ndindex(K.shape[:2]):  # every pair of heads
        for t in OFFSETS:
            C[h] += K[h, g, t + 2] * shift(S[g], t)
    return C


by_hand = np.zeros((2, 2, 5))
by_hand[0, 0, -2 + 2] = 1
by_hand[0, 1, -1 + 2] = 1
two_heads = np.array([[S_0], [S_1]])  # (2 heads, 1 query, 12 keys)
print("C =", convolve(two_heads, by_hand)[0, 0])

# %% [markdown]
# This is the same row of new scores as before. FABIR has $H = 4$ heads, so a kernel has only $4 \times 4 \times 5 = 80$
# weights.
#
# If $K[h, h, 0] = 1$ for every head and all the other weights are 0, then $C = S$. We call this the *identity kernel*.
# With it, we get the attention of lesson 9. So convolutional attention can do everything that ordinary attention can
# do.
#
# ### The gradient of the convolution
#
# Lesson 9 derived the gradients of all the lines except the second. So we are given $dC$, and we need $dK$ and $dS$. We
# use the usual method: choose one element, find every output in which it appears, and add their gradients.
#
# **One weight.** $K[h, g, t]$ appears in $C_h[i, j]$ for every $i$ and $j$, and in no other head. There it is
# multiplied by the score $S_g[i, j + t]$. So
#
# $$
# dK[h, g, t] = \sum_{i, j} dC_h[i, j] \; S_g[i, \, j + t].
# $$
#
# **One score.** $S_g[i, l]$ appears in $C_h[i, j]$ when $j + t = l$, which means $j = l - t$. So it appears once for
# each head $h$ and each offset $t$. There it is multiplied by $K[h, g, t]$. So
#
# $$
# dS_g[i, l] = \sum_h \; \sum_{t = -2}^{2} K[h, g, t] \; dC_h[i, \, l - t].
# $$
#
# If the column $l - t$ is outside the row, its term is 0. Compare this with the formula for $C$. The sum is now over
# $h$, and $+t$ has become $-t$. In our example, "goats" read the score of "Ada", which is two places to its left. So
# "Ada" gets its gradient from two places to its *right*.


# %%
def convolve_backward(S, K, dC):
    dS, dK = np.zeros(S.shape), np.zeros(K.shape)
    for h, g in np.ndindex(K.shape[:2]):
        for t in OFFSETS:
            dK[h, g, t + 2] = np.sum(dC[h] * shift(S[g], t))
            dS[g] += K[h, g, t + 2] * shift(dC[h], -t)
    return dS, dK


def convolution(S, K, backward=convolve_backward):
    """The two functions as one op of the engine. Here S and K are tensors."""
    C = convolve(S.data, K.data)
    return nn.record(C, (S, K), lambda dC: backward(S.data, K.data, dC))


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


def report(op, *arrays, **options):
    """Run the gradient check, and print its result."""
    try:
        print(nn.gradcheck(op, *tensors(*arrays), **options))
    except AssertionError as error:
        print(error)


rng = np.random.default_rng(0)
S = rng.standard_normal((2, 3, 6))  # 2 heads, 3 queries and 6 keys
K = rng.standard_normal((2, 2, 5))
report(convolution, S, K)

# %% [markdown]
# The check passes. A common mistake is to shift $dC$ by $+t$, in the same direction as in the forward pass. That gives
# the same result as reversing the five offsets of the kernel.
#
# We check this wrong version twice: with our random kernel, and with the identity kernel. **Predict** the result of
# each check. Then run the cell.


# %% tags=["predict"]
def wrong_direction(S, K, dC):
    return convolve_backward(S, K[:, :, ::-1], dC)


identity = np.zeros((2, 2, 5))
identity[:, :, 0 + 2] = np.eye(2)
for kernel in (K, identity):
    report(lambda S, K: convolution(S, K, wrong_direction), S, kernel)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# The first check fails at input 0, which is $S$. The second check passes, although the code is wrong. The identity
# kernel has weights only at $t = 0$, so reversing it changes nothing. Always check gradients with random weights.
# Simple initial weights can hide a mistake.
#
# </details>
#
# ### Padding must be masked twice
#
# The texts in a batch have different lengths, so the shorter ones get padding: extra tokens at the end that mean
# nothing. In lesson 9, it was enough to keep the padding out of the softmax with a mask. Now there is a new problem. A
# real word reads the scores of its neighbours, and the neighbours of the last real words are padding.
#
# Let the mask $M[i, j]$ be 1 (True) if query $i$ and key $j$ are both real, and 0 (False) otherwise. We use it twice:
#
# 1. **Before the convolution,** multiply $S$ by $M$. A score of padding is then 0, like a score outside the row. (We
#    cannot use $-\infty$ here, because the convolution would add it to the scores of real words.)
# 2. **After the convolution,** keep the padding out of the softmax, as in lesson 9. This is still needed, because even
#    a score of 0 gets a positive attention weight.
#
# The function below computes the attention weights. It uses our new op, and the engine finds all the other gradients.
# The argument `axis` is for the next section. We will use `first_mask` to make a mistake on purpose.


# %%
def attention_weights(q, k, K, M, axis=2, first_mask=True):
    S = q @ k.swapaxes(1, 2)  # (H, n, m)
    C = convolution(S * M if first_mask else S, K)
    return nn.softmax(C / np.sqrt(q.shape[2]), axis, mask=M)  # A


q = np.random.default_rng(1).standard_normal((2, 3, 4))  # (H, n, D)
k, v = np.random.default_rng(2).standard_normal((2, 2, 6, 4))  # (H, m, D) each
real_queries = np.array([True, True, True])
real_keys = np.array([True, True, True, True, False, False])
M = real_queries[:, None] & real_keys  # (n, m)
report(lambda q, k, v, K: attention_weights(q, k, K, M) @ v, q, k, v, K)

# %% [markdown]
# The numbers in the padding must have no effect on the result. To test that, we change only the two keys that are
# padding, and see whether any attention weight changes.

# %%
other_k = k.copy()
other_k[:, ~real_keys] += 1
for first_mask in (True, False):
    one = attention_weights(*tensors(q, k, K), M, first_mask=first_mask)
    other = attention_weights(*tensors(q, other_k, K), M, first_mask=first_mask)
    change = np.abs(one.data - other.data).max()
    print(f"first_mask={first_mask}: an attention weight changes by {change:.2f}")

# %% [markdown]
# Without the first mask, the answer for a passage would depend on its padding, and so on the other passages in its
# batch. A gradient check cannot find this mistake. The gradient would be right, but it would be the gradient of the
# wrong function.
#
# ## Idea 2: a softmax over each column
#
# In *self-attention*, the queries, keys and values all come from one text. Our first example was of that kind. In
# *cross-attention*, they come from two texts. FABIR uses cross-attention to bring information about the question into
# the passage:
#
# - The queries come from the $n$ words of the **passage**.
# - The keys and the values come from the $m$ words of the **question**.
#
# Do not confuse "query" with "question": here the queries do not come from the question. The table of scores $Z$ has a
# row $i$ for each passage word, and a column $j$ for each question word. The kernel always moves along the keys, so
# here it moves along the question.
#
# We can turn this table into attention weights in two ways. The softmax can make each row sum to 1, or it can make each
# column sum to 1. Let us compare the two for the question "who owns goats?". We use one head and no kernel. The score
# is 4 where the two words are equal, and 0 elsewhere.


# %%
def matches(passage, question):
    return 4.0 * (np.array(passage)[:, None] == np.array(question))  # (n, m)


question = ["who", "owns", "goats", "?"]
A_by_rows = softmax(matches(passage, question), axis=1)
A_by_columns = softmax(matches(passage, question), axis=0)

# %% tags=["figure"]
fig, axes = plt.subplots(1, 2, figsize=(8, 4.8))
tables = {"by rows: each row sums to 1": A_by_rows}
tables["by columns: each column sums to 1"] = A_by_columns
for ax, (title, table) in zip(axes, tables.items()):
    with_sums = np.column_stack([table, table.sum(axis=1)])
    names = {"rows": passage, "columns": [*question, "row sum"], "title": title}
    draw.heatmap(with_sums, ax, numbers=".2f", limit=1, **names)
    ax.axvline(len(question) - 0.5, color="black")
    ax.set(xlabel="question word $j$", ylabel="passage word $i$", aspect="auto")
draw.show(
    "Two tables of attention weights. By rows, every passage word has the row sum 1. "
    "By columns, goats has the largest row sum, and unrelated words have small sums."
)

# %% [markdown]
# In both cases the output is $Y = A v$. So passage word $i$ receives $\sum_j A_{ij} \, v[j]$, a weighted sum of the
# question's values. The last column of each table shows the total weight that a passage word receives. (In this
# section, "weight" always means an attention weight.)
#
# **By rows** is the usual way, from lesson 9. The weights of every passage word sum to 1, even if that word matches
# nothing. So "cats" receives the same total as "goats". Also, each "owns" gets the same weight for its match as "goats"
# does. But only "goats" shows which sentence has the answer.
#
# **By columns,** each question word divides a total weight of 1 among the words of the passage. "Goats" has one match,
# which gets 0.83. "Owns" has two matches, and each gets 0.46. This has two useful effects. A passage word that matches
# nothing receives little. And a rare match gets a larger weight than a common match.
#
# The two formulas differ only in the sum in the denominator:
#
# $$
# \begin{aligned}
# \text{by rows:} \quad A_{ij} &= \frac{\exp Z_{ij}}{\sum_l \exp Z_{il}} \\[1ex]
# \text{by columns:} \quad A_{ij} &= \frac{\exp Z_{ij}}{\sum_l \exp Z_{lj}}
# \end{aligned}
# $$
#
# FABIR uses the softmax by columns in cross-attention, and the softmax by rows in self-attention.
#
# ### The gradient of the softmax by columns
#
# The score $Z_{ij}$ is in the denominator of every attention weight $A_{lj}$ of column $j$. It does not affect the
# other columns. Lesson 4 found the derivatives of a softmax. The derivative of $A_{ij}$ with respect to $Z_{ij}$ is
# $A_{ij} (1 - A_{ij})$. For every other row $l$, the derivative of $A_{lj}$ is $-A_{lj} A_{ij}$. Multiply each
# derivative by its upstream gradient, and add:
#
# $$
# \begin{aligned}
# dZ_{ij} &= dA_{ij} \, A_{ij} (1 - A_{ij}) - \sum_{l \ne i} dA_{lj} \, A_{lj} A_{ij} \\
# &= A_{ij} \Big( dA_{ij} - \sum_l A_{lj} \, dA_{lj} \Big).
# \end{aligned}
# $$
#
# So the sum in the backward pass is over the same axis as the sum in the forward pass. We check this version. Then we
# check a wrong version, which changes the axis only in the forward pass.


# %%
def softmax_by_columns(Z, backward_axis):
    A = softmax(Z.data, axis=0)

    def backward(dA):
        return (A * (dA - (A * dA).sum(backward_axis, keepdims=True)),)

    return nn.record(A, (Z,), backward)


Z = np.random.default_rng(3).standard_normal((5, 3))
report(lambda Z: softmax_by_columns(Z, backward_axis=0), Z)
report(lambda Z: softmax_by_columns(Z, backward_axis=1), Z)

# %% [markdown]
# ### A kernel over both axes
#
# Our kernel moves only along the keys. In their talk, the authors write a more general convolution. A new score may
# read a whole rectangle of scores, with an offset $s$ along the queries as well:
#
# $$
# C_h[i, j] = \sum_g \; \sum_{s = -1}^{1} \; \sum_{t = -2}^{2} K[h, g, s, t] \; S_g[i + s, \, j + t].
# $$
#
# This is exactly the convolution of lesson 10, on an image with $H$ channels. What can it find that ours cannot?
# Suppose that both texts contain the same phrase. Then passage word $i$ matches question word $j$, and the words before
# them match too. In the table of scores, such a phrase is a **diagonal** line. A kernel with its weights on the
# diagonal adds the scores along that line. We try it with one head, and a kernel of 3 by 3.

# %%
phrase_question = ["which", "animals", "Ada", "owns", "?"]
word_scores = matches(passage, phrase_question)  # (n, m)
diagonal = np.eye(3)[None, None]  # K[0, 0, s, t] is 1 where s = t
image = nn.Tensor(word_scores[None, None])  # one example, with one head
phrase_scores = nn.conv2d(image, nn.Tensor(diagonal), padding=1).data[0, 0]

# %% tags=["figure"]
fig, axes = plt.subplots(1, 2, figsize=(8, 4.8))
tables = {"scores $S$": word_scores, "$C$, with a diagonal kernel": phrase_scores}
for ax, (title, table) in zip(axes, tables.items()):
    names = {"rows": passage, "columns": phrase_question, "title": title}
    draw.heatmap(table, ax, numbers=".0f", limit=8, **names)
    ax.set(xlabel="question word $j$", ylabel="passage word $i$", aspect="auto")
draw.show(
    "Left: each Ada and each owns in the passage has the score 4. Right: after the "
    "convolution, only the Ada and the owns that stand together have the score 8."
)

# %% [markdown]
# On the left, the two copies of "Ada" have the same score, and so have the two copies of "owns". On the right, only the
# phrase "Ada owns" has the score 8. A kernel of height 1 cannot do this. It reads one row, so it knows only one word of
# the passage.
#
# The gradients follow in the same way as before, with one more offset:
#
# $$
# \begin{aligned}
# dK[h, g, s, t] &= \sum_{i, j} dC_h[i, j] \; S_g[i + s, \, j + t] \\
# dS_g[i, j] &= \sum_h \sum_{s, t} K[h, g, s, t] \; dC_h[i - s, \, j - t]
# \end{aligned}
# $$
#
# Each row $s$ of the kernel is a convolution of our first kind, on scores that are shifted along the queries. So we can
# use our two functions again.


# %%
def shift_rows(S, s):
    """result[h, i, j] = S[h, i + s, j], or 0 where i + s is outside the table."""
    return shift(S.swapaxes(1, 2), s).swapaxes(1, 2)


def convolution_on_both_axes(S, K):
    """The tensor K is (H, H, 3, 5), and stores the offset s at s + 1."""
    rows = [(s, shift_rows(S.data, s), K.data[:, :, s + 1]) for s in (-1, 0, 1)]

    def backward(dC):
        dS, dK = np.zeros(S.shape), np.zeros(K.shape)
        for s, shifted, row in rows:
            dshifted, dK[:, :, s + 1] = convolve_backward(shifted, row, dC)
            dS += shift_rows(dshifted, -s)
        return dS, dK

    C = sum(convolve(shifted, row) for _, shifted, row in rows)
    return nn.record(C, (S, K), backward)


tall_K = np.random.default_rng(7).standard_normal((2, 2, 3, 5))
by_conv2d = nn.conv2d(nn.Tensor(S[None]), nn.Tensor(tall_K), padding=(1, 2)).data[0]
assert np.allclose(convolution_on_both_axes(*tensors(S, tall_K)).data, by_conv2d)
report(convolution_on_both_axes, S, tall_K)

# %% [markdown]
# This kernel needs three times the work. The course's FABIR has a kernel of height 1, unless you train it with the
# option `--kernel-height 3`. It can still match a phrase, in two steps. Self-attention first brings information about
# its neighbours into each word, and cross-attention then compares the results.
#
# ### Ideas 1 and 2 in `models/`
#
# The full model has the same function `attention_weights`. You will see four differences:
#
# - Every array has a batch axis in front. The comments write `a` and `b` for our $n$ and $m$, and `d_h` for our $D$.
# - In `q`, `k` and `v`, the axis of the words comes before the axis of the heads. So the code swaps these two axes.
# - `masks` is the pair of our `real_queries` and `real_keys`.
# - It uses `nn.conv2d` from lesson 10. The scores are an image with $H$ channels, and the kernel has height 1 and
#   width 5.
#
# The second function, `plain`, adds dropout and the weighted sum.

# %%
lessons.show(conv_attention.attention_weights)
lessons.show(conv_attention.plain)


# %%
def our_output(q, k, v, K, by_columns):
    return attention_weights(q, k, K, M, axis=1 if by_columns else 2) @ v


def their_output(q, k, v, K, by_columns):
    q, k, v = (x.swapaxes(0, 1)[None] for x in (q, k, v))  # (1, words, H, D)
    masks = real_queries[None], real_keys[None]
    Y = conv_attention.plain(q, k, v, K[:, :, None], masks, by_columns)
    return Y[0].swapaxes(0, 1)  # (H, n, D)


dY = np.random.default_rng(4).standard_normal((2, 3, 4))
for by_columns in (False, True):
    ours, theirs = tensors(q, k, v, K), tensors(q, k, v, K)
    our_Y, their_Y = our_output(*ours, by_columns), their_output(*theirs, by_columns)
    our_Y.backward(dY)
    their_Y.backward(dY)
    assert np.allclose(our_Y.data, their_Y.data)
    assert all(np.allclose(x.grad, y.grad) for x, y in zip(ours, theirs))
print("The output and the four gradients are the same, by rows and by columns.")

# %% [markdown]
# A convolution over all $H \times n \times m$ scores is slow. Training uses a faster function, `conv_attention.fused`,
# which gives the same numbers. Lesson 15 derives it.
#
# ## The processing layer
#
# Attention is only one part of a layer. FABIR's main layer is called the *processing layer*. Its inputs are two
# matrices, each with one row for each token: $P$ for the passage and $Q$ for the question.
#
# Follow the picture from the top. The question goes down the left side, and the passage goes down the right side.

# %% tags=["figure"]
diagrams.processing_layer()
draw.show(
    "FABIR's processing layer. The question passes through self-attention and a "
    "feed-forward network. The passage passes through self-attention, cross-attention "
    "to the question, and a feed-forward network. After each step, the step's input is "
    "added and a layer norm is applied."
)

# %% [markdown]
# The layer has four kinds of part.
#
# - **Self-attention,** written Self. Each token collects information from the other tokens of its own text. As in
#   lesson 9, three linear layers make $q$, $k$ and $v$, and a fourth linear layer mixes the outputs of the heads. The
#   two texts use the same weights.
# - **Cross-attention,** written Cross. Each passage token collects information from the question. It also has four
#   linear layers.
# - **A *feed-forward network*,** written FF. It is a linear layer, a ReLU and another linear layer. It works on each
#   token separately. Each text has its own FF.
# - **Add, then layer norm.** The arrow around each step is a *residual connection*: the step's input is added to its
#   output. So a step only has to learn a change, and the gradient has a direct path, as in a highway layer. Then layer
#   norm (lesson 7), written LN, keeps the numbers of each token at about the same size in every layer.
#
# The same picture as formulas:
#
# $$
# \begin{aligned}
# Q_1 &= \mathrm{LN}(Q + \mathrm{Self}(Q)) \\
# Q_2 &= \mathrm{LN}(Q_1 + \mathrm{FF}_Q(Q_1)) \\[1ex]
# P_1 &= \mathrm{LN}(P + \mathrm{Self}(P)) \\
# P_2 &= \mathrm{LN}(P_1 + \mathrm{Cross}(P_1, Q_2)) \\
# P_3 &= \mathrm{LN}(P_2 + \mathrm{FF}_P(P_2))
# \end{aligned}
# $$
#
# The outputs are $P_3$ and $Q_2$. They have the same shapes as $P$ and $Q$, so another layer can follow. Information
# goes from the question to the passage, and never in the other direction.
#
# The two steps on the left, with ordinary attention, are one layer of a Transformer. Lesson 16 uses the same two steps,
# but it applies each layer norm before its step.
#
# In the code, each call `add_…(x, change)` computes $\mathrm{LN}(x + \text{change})$. The first listing computes $Q_1$
# and $P_1$. It then calls the second listing, which computes $Q_2$, $P_2$ and $P_3$.

# %%
lessons.show(ProcessingLayer.forward)
lessons.show(Exchange.forward)

# %% [markdown]
# We have checked the new ops one at a time. Now we check the whole layer, from both of its inputs and all its weights
# to both of its outputs. The batch has two examples, and the second has padding in both texts. We use random kernels,
# and turn dropout on. The layer has too many weights to test one at a time, so we move each array in a random
# direction.


# %%
def check_layer(layer, width):
    rng = np.random.default_rng(0)
    P, Q = (nn.Parameter(rng.standard_normal((2, n, width))) for n in (6, 4))
    p_mask, q_mask = np.arange(6) < [[6], [4]], np.arange(4) < [[4], [3]]

    def both_outputs(P, Q, *weights):  # the layer uses these weights already
        return nn.concatenate(layer(P, Q, p_mask, q_mask), axis=1)

    return nn.gradcheck(both_outputs, P, Q, *layer.parameters(), directions=1)


nn.manual_seed(0)
check_layer(ProcessingLayer(Config(dropout=1, identity_start=False)), width=100)

# %% [markdown]
# ## Idea 3: the reduction layer
#
# How many weights does a processing layer have, if its vectors have the width $w$? Self and Cross each have four
# matrices of $w \times w$, so each has $4 w^2$ weights. An FF goes from width $w$ to $2w$ and back, so it also has
# $4 w^2$. One Self, one Cross and two FFs have $16 w^2$ in total. The biases, layer norms and kernels add only a
# little.
#
# The token vectors $\Omega$ of lesson 12 have width 200. A layer of that width has about 640,000 weights, and a layer
# of width 100 has about 160,000. A model with more weights *overfits* more easily: it learns the training examples but
# does badly on new ones. So the authors use the width 100, and they need a way to reduce the vectors from 200 to 100.
#
# We write $E_{200}$ and $E_{100}$ for the position encodings of those two widths. Like $\Omega$, they have one row for
# each token. There are two simple ways to reduce the width, and each has a problem.
#
# **The first way: add the positions, and then reduce.** We multiply by a learned matrix $W_R$ of shape $(100, 200)$.
# The result is
#
# $$
# (\Omega + E_{200}) \, W_R^\top = \Omega W_R^\top + E_{200} W_R^\top.
# $$
#
# So $W_R$ changes the positions as well as the words. In lesson 12, the dot product of two positions depended only on
# their distance, and a position was most similar to itself. Is that still true after $W_R$? We try two matrices. One is
# random, as at the start of training. The other is the $W_R$ of the course's trained FABIR, which has learned to keep
# the important information about the words.

# %%
random_W_R = np.random.default_rng(5).standard_normal((100, 200)) / np.sqrt(200)
trained_W_R = fabir.load("pretrained").model.reduction.R.weight.data
encodings = {
    "no reduction": position_encoding(400, 100),
    "a random matrix": position_encoding(400, 200) @ random_W_R.T,
    "a trained matrix": position_encoding(400, 200) @ trained_W_R.T,
}
similarities = {}
print(f"{'':17} most similar to itself   three tokens apart")
for name, E in encodings.items():
    dots = E @ E.T
    similarities[name] = dots / np.diag(dots).mean()  # so that all have one scale
    itself = np.mean(dots.argmax(axis=1) == np.arange(400))
    apart = np.diag(similarities[name], 3)  # of the positions i and i + 3, for all i
    print(f"{name:17} {itself:22.0%}    {apart.min():9.2f} to {apart.max():.2f}")

# %% tags=["figure"]
fig, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True)
distances = np.arange(-30, 31)
for ax, (title, table) in zip(axes, similarities.items()):
    for i in (40, 120, 200, 280, 360):
        ax.plot(distances, table[i, i + distances], label=f"$i = {i}$")
    ax.set(title=title, xlabel="distance from position $i$")
axes[0].set_ylabel("scaled dot product")
fig.legend(handles=axes[0].lines, loc="outside lower center", ncols=5)
draw.show(
    "Dot products around five positions. For the position encoding, the five curves "
    "are identical. After a random or a trained matrix, they differ and are not "
    "symmetric."
)

# %% [markdown]
# On the left, the five curves are identical, so you see only one. After either matrix, the curves differ from each
# other, and they are not symmetric. The table measures the damage. About three positions in ten are now more similar to
# another position than to themselves. And "three tokens apart" gives a dot product that is about twice as large in one
# part of the passage as in another. Training could choose a $W_R$ that avoids this. But then the same 100 numbers must
# serve two purposes, and fewer of them are left for the words.
#
# **The second way: reduce, and then add $E_{100}$.** This does not damage the positions. But each token loses half of
# its numbers before it has attended to its neighbours or to the question. So the model cannot use them to decide which
# information to keep.
#
# The *reduction layer* avoids both problems. It is one processing layer of width 200, and it applies $W_R$ at its end.
# Its self-attention is *decoupled*, which means that it keeps the words and the positions separate:
#
# - The **queries and keys** use words and positions together. So both decide where to attend.
# - There are two sets of **values**, one for the words and one for the positions. Both use the same attention weights.
#
# The positions have width 100 from the start, so they never pass through $W_R$. The picture shows the passage. The
# question goes the same way, but without the cross-attention.

# %% tags=["figure"]
diagrams.reduction_layer()
draw.show(
    "The reduction layer. Token vectors plus positions give the attention weights. "
    "These weights make one weighted sum of the content and one of the positions. Only "
    "the content passes through W_R. The two results are added at the end."
)

# %% [markdown]
# Here is the upper half of the picture as formulas. Each Aff is a separate linear layer with a bias. We do not write
# the steps that cut the vectors into heads and join them again. We start with the attention weights, with idea 1 and a
# softmax by rows:
#
# $$
# \begin{aligned}
# U &= \Omega + E_{200} \\
# A &= \text{the attention weights for } q = \mathrm{Aff}(U), \; k = \mathrm{Aff}(U)
# \end{aligned}
# $$
#
# The left path computes the *content* $X$, which is the information about the words. The right path computes the
# positions $T$.
#
# $$
# \begin{aligned}
# v_X &= \mathrm{Aff}(\Omega) & v_T &= \mathrm{Aff}(E_{100}) \\
# Y_X &= A \, v_X & Y_T &= A \, v_T \\
# X_1 &= \mathrm{LN}(\Omega + \mathrm{Aff}(Y_X)) \quad & T_1 &= \mathrm{LN}(E_{100} + \mathrm{Aff}(Y_T))
# \end{aligned}
# $$
#
# So $X_1$ says what a token is, and what it attended to. $T_1$ says where the token is, and where it attended.
#
# ### The gradient of decoupled attention
#
# Only one thing is new: $A$ is used twice. In row $i$ of $Y_X$, the weight $A_{ij}$ multiplies the vector $v_X[j]$. In
# row $i$ of $Y_T$, it multiplies $v_T[j]$. We add the gradients of the two paths. The second line says the same with
# matrices.
#
# $$
# \begin{aligned}
# dA_{ij} &= dY_X[i] \cdot v_X[j] + dY_T[i] \cdot v_T[j] \\
# dA &= dY_X \, v_X^\top + dY_T \, v_T^\top
# \end{aligned}
# $$
#
# The engine adds the paths for us, so we write only the forward pass. We take the linear layers, the layer norms and
# the kernel from a reduction layer of the full model. Then we can compare our result with that layer's.

# %%
nn.manual_seed(0)
layer = ReductionLayer(Config(identity_start=False)).double()  # with a random kernel
block = layer.attention  # it has the linear layers q, k, v and output, and the kernel
add_content, add_position = layer.add_p  # each computes LN(x + change)


def split_heads(x):
    return x.reshape(len(x), 4, -1).swapaxes(0, 1)  # (n, width) → (4, n, width / 4)


def join_heads(x):
    return x.swapaxes(0, 1).reshape(x.shape[1], -1)  # (4, n, width / 4) → (n, width)


def decoupled(omega, forget_a_path=False):
    n = len(omega)
    U = omega + position_encoding(n, 200)
    q, k = split_heads(block.q(U)), split_heads(block.k(U))
    A = attention_weights(q, k, block.K[:, :, 0], M=np.ones((n, n), bool))

    Y_X = A @ split_heads(block.v(omega))
    X1 = add_content(omega, block.output(join_heads(Y_X)))

    if forget_a_path:
        A = A.detach()  # the same values, but no gradient goes back through them
    E_100 = nn.Tensor(position_encoding(n, 100))
    Y_T = A @ split_heads(layer.position_v(E_100))
    T1 = add_position(E_100, layer.position_output(join_heads(Y_T)))
    return nn.concatenate([X1, T1], axis=1)  # joined, so that one check tests both


omega = np.random.default_rng(6).standard_normal((6, 200))
# omega has 1,200 elements, so we check 5 random directions and not every element.
report(decoupled, omega, directions=5)
report(lambda omega: decoupled(omega, forget_a_path=True), omega, directions=5)

# %% [markdown]
# The first check passes. In the second, we removed the gradient's path from $Y_T$ to $A$, and the check fails. The
# right path of the picture contains no words, but it still sends a gradient to $\Omega$. The reason is that the words
# helped to choose the attention weights.
#
# ### The reduction layer in `models/`
#
# The full model computes both weighted sums in one call. It joins $v_X$ and $v_T$, calls `mix` to attend, and cuts the
# result into two parts again. The dot product of two joined vectors is the sum of the dot products of their parts, so
# $dA$ is the same as ours. In the first listing, `positions` returns $E_{200}$ or $E_{100}$. You can ignore the
# dropout.
#
# The second listing is the whole layer. Its last line applies $W_R$, which it calls `R`, to the content, and adds the
# positions. You can ignore `passage_of`, which only saves time. Lesson 15 explains it.

# %%
lessons.show(ReductionLayer.decoupled_attention)
lessons.show(ReductionLayer.forward)

# %%
all_real = np.ones((1, 6), bool)
X1, T1 = layer.decoupled_attention(nn.Tensor(omega[None]), all_real, *layer.add_p)
joined = np.concatenate([X1.data[0], T1.data[0]], axis=1)
assert np.allclose(joined, decoupled(nn.Tensor(omega)).data)
print("X1 and T1 are the same as ours.")
nn.manual_seed(0)
print(check_layer(ReductionLayer(Config(dropout=1, identity_start=False)), width=200))


def size(module):
    return sum(weight.size for weight in module.parameters())


print(f"The reduction layer has {size(layer):,} weights.")
print(f"A processing layer has {size(ProcessingLayer(Config())):,} weights.")

# %% [markdown]
# The whole layer passes the gradient check. Its size agrees with our count. The reduction layer has the 640,000 weights
# of a wide layer, 20,000 for $W_R$, 20,000 for the two linear layers of the positions, and some small parts. FABIR has
# only this one wide layer. Three narrow processing layers follow it.
#
# ## How much does each idea help?
#
# To find out whether a part of a model helps, remove it and train again. Such an experiment is called an *ablation*.
# The authors did this for each idea. They trained for 18 epochs on *SQuAD*, the Stanford Question Answering Dataset,
# which has more than 100,000 questions about 23,000 passages from Wikipedia. Two scores measure the quality of the
# answers, from 0 to 100, and higher is better. They are called F1 and exact match, and lesson 14 defines them. These
# are the authors' results:
#
# | Model | F1 | Exact match | Training time |
# |---|---:|---:|---:|
# | The whole FABIR | 75.6 | 65.1 | 134 minutes |
# | Without the convolution | −2.4 | −2.5 | −25 minutes |
# | Without the softmax by columns | −2.0 | −1.9 | −6 minutes |
# | Without the reduction layer | −2.1 | −2.5 | −15 minutes |
#
# So each idea adds about two points, and costs some time. We repeated their experiment with 1.5 epochs, and our whole
# model reached an F1 of about 70. The picture shows how F1 changes without each idea.

# %% tags=["figure"]
measured.draw_ablations()
draw.show(
    "The change in F1 without each of the three ideas. A diamond is the published "
    "change, and a circle is one of our runs. All the ablations lie below zero."
)

# %% [markdown]
# Each ablation scores lower than the whole model. But look at the first row: the same model also scores differently
# with another seed. As in lesson 11, we accept a difference only if it is above the *noise*: the larger of the two
# models' ranges over their seeds. The table at the end of the next section gives our verdicts.
#
# ## The baseline: BiDAF
#
# An ablation compares a model with itself. The authors also compare FABIR with *BiDAF*, from the paper "Bidirectional
# Attention Flow for Machine Comprehension" by Seo, Kembhavi, Farhadi and Hajishirzi. It has the same kind of token
# vectors as FABIR, and also chooses a start and an end. Between these, it uses recurrent layers for most of the work.
#
# 1. A *bidirectional* layer reads each text. It has two recurrent networks: one reads from left to right, and the other
#    from right to left. Their two states are joined, so each token's vector depends on both sides. We call the results
#    $P_i$ for the passage and $Q_j$ for the question. This does the work of self-attention and of the position
#    encoding.
# 2. One step of attention compares the two texts.
# 3. More bidirectional layers read the result, and give the scores for the start and the end.
#
# The score of step 2 has a learned vector $w$. The attention goes in two directions, which gives the model its name:
#
# $$
# \begin{aligned}
# S_{ij} &= w \cdot [P_i, \; Q_j, \; P_i \circ Q_j] \\
# A &= \text{the softmax of } S \text{ by rows} \\
# \tilde Q_i &= \sum_j A_{ij} \, Q_j \\
# a &= \text{the softmax over } i \text{ of } \max_j S_{ij} \\
# \tilde P &= \sum_i a_i \, P_i \\
# G_i &= [P_i, \; \tilde Q_i, \; P_i \circ \tilde Q_i, \; P_i \circ \tilde P]
# \end{aligned}
# $$
#
# The vector $\tilde Q_i$ is ordinary cross-attention by rows: what the question says to passage word $i$. The vector
# $\tilde P$ is a summary of the passage words that match some word of the question. So it has the same purpose as
# FABIR's softmax by columns. $G_i$ is the output for word $i$. We compare these formulas with the course's BiDAF, in
# `models/extras/bidaf.py`, and check their gradient.


# %%
def attention_flow(P, Q, w):
    """P is (n, D) and Q is (m, D). The three rows of w multiply P, Q and P ∘ Q."""
    S = (P @ w[0])[:, None] + Q @ w[1] + (P * w[2]) @ Q.T  # (n, m)
    Q_tilde = nn.softmax(S, axis=1) @ Q  # (n, D)
    P_tilde = nn.softmax(S.max(axis=1)) @ P  # (D,)
    return nn.concatenate([P, Q_tilde, P * Q_tilde, P * P_tilde], axis=1)


nn.manual_seed(0)
flow = Bidaf(10, 10, None, Config(), 2).double().attention
p_and_q = [np.random.default_rng(n).standard_normal((n, 4)) for n in (5, 3)]
no_padding = np.ones((1, 5), bool), np.ones((1, 3), bool)
their_G = flow(*(nn.Tensor(x[None]) for x in p_and_q), *no_padding)
assert np.allclose(attention_flow(*tensors(*p_and_q), flow.w).data, their_G.data[0])
report(attention_flow, *p_and_q, flow.w.data)

# %% [markdown]
# The authors trained both models for six and a half hours, and report these results on SQuAD:
#
# | | FABIR | BiDAF |
# |---|---:|---:|
# | F1 | 77.6 | 77.0 |
# | Exact match | 67.6 | 67.3 |
# | Weights | 1.4 million | 2.7 million |
# | Epochs in that time | 54 | 12 |
# | Time to answer the validation set | 24 seconds | 135 seconds |
#
# So the two are about equally accurate, and FABIR reads a text about five times as fast. The first row of lesson 9's
# table gives the reason: a GPU (lesson 19) can work on all the tokens at the same time only if no token waits for
# another. A CPU has few cores, so it gains much less from that.
#
# Here are all the authors' claims, beside our measurements on a CPU. Our BiDAF has GRUs, where the original has the
# larger LSTM of lesson 14. Our runs are short, so they show which model learns faster at first, and not which is better
# in the end.

# %%
Markdown(measured.fabir_claims())

# %% [markdown]
# To try an ablation, run this command in a new cell. It downloads the data and the word vectors, and takes about half
# an hour.
#
# ```sh
# !python -m models.fabir train --squad --glove --preset fast --epochs 1.5
# ```
#
# Then run it again with one more *flag*, which is an option at the end of the command: `--no-conv-attention`,
# `--no-column-attention` or `--no-reduction`. `--seed 1` gives another seed. `docs/results.md` has all our runs.
#
# ## Summary
#
# - A convolution over the scores lets a token's score depend on its neighbours, and on the other heads.
# - A kernel that also moves along the queries can find a phrase that is in both texts.
# - With a softmax by columns, each question token divides its attention among the tokens of the passage.
# - A processing layer has self-attention, cross-attention and feed-forward networks, each with a residual connection
#   and a layer norm.
# - The reduction layer halves the width of the content, and keeps the positions on a separate path.
#
# ## Exercises
#
# ### Exercise 1 (derive): what a softmax by columns ignores
#
# Take one head and no kernel, so that $Z_{ij} = q[i] \cdot k[j] / \sqrt D$. Use the softmax by columns, and $Y = A v$.
#
# 1. Find $\sum_i Y[i]$, the total that the passage receives. Does it depend on the scores?
# 2. Use our formula for $dZ$ to show that each *column* of $dZ$ sums to 0.
# 3. The linear layer that makes the queries adds a bias $b$ to every $q[i]$. So $db = \sum_i dq[i]$. Find $db$. In
#    lesson 9, the bias of the keys could not learn. Which bias cannot learn now?
#
# <details><summary>Hint</summary>
#
# All three parts use $\sum_i A_{ij} = 1$. In parts 1 and 3, write a double sum over $i$ and $j$, and sum over $i$
# first. For part 3, lesson 9 gives $dq[i] = \sum_j dZ_{ij} \, k[j] / \sqrt D$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** *Part 1.* Change the order of the two sums:
#
# $$
# \sum_i Y[i] = \sum_j \Big( \sum_i A_{ij} \Big) v[j] = \sum_j v[j].
# $$
#
# The total does not depend on the scores. The scores only decide which passage words receive the question's values.
#
# *Part 2.* The inner sum in our formula does not depend on $i$, so we can move it outside the sum over $i$:
#
# $$
# \sum_i dZ_{ij} = \sum_i A_{ij} \, dA_{ij} - \Big( \sum_i A_{ij} \Big) \sum_l A_{lj} \, dA_{lj} = 0.
# $$
#
# *Part 3.* Sum over $i$ first, and use part 2:
#
# $$
# \begin{aligned}
# db &= \sum_i \sum_j dZ_{ij} \, k[j] / \sqrt D \\
# &= \sum_j \Big( \sum_i dZ_{ij} \Big) k[j] / \sqrt D = 0.
# \end{aligned}
# $$
#
# So now the bias of the queries cannot learn. It adds the same number, $b \cdot k[j] / \sqrt D$, to every score in
# column $j$. That does not change the softmax of the column. A bias on the keys adds the same number to every score in
# a *row*, so it can learn. It lets one passage word receive more from all the words of the question.

# %% [markdown]
# ### Exercise 2 (write): the whole backward pass
#
# In this lesson we derived only the gradient of the convolution, and the engine did the rest. Now write the whole
# backward pass of convolutional attention yourself, with padding and with the softmax by rows. This is its forward
# pass:
#
# ```python
# S = q @ k.swapaxes(1, 2)  # (H, n, m)
# C = convolve(S * M, K)
# Z = C / np.sqrt(D)
# A = softmax(np.where(M, Z, -np.inf), axis=2)
# Y = A @ v  # (H, n, D)
# ```
#
# | Argument | Shape |
# |---|---|
# | `q`, `dY` | (H, n, D) |
# | `k`, `v` | (H, m, D) |
# | `K` | (H, H, 5) |
# | `M`, which is False for padding | (n, m) |
# | `A`, from the forward pass | (H, n, m) |
#
# Return `dq, dk, dv, dK`. Use NumPy and this lesson's `convolve_backward`, but nothing from `nn`.
#
# <details><summary>Hint: the order of the steps</summary>
#
# Go through the five lines from the last to the first. Find $dv$ and $dA$, then $dZ$, then $dC$, then $dK$ and $dS$,
# and finally $dq$ and $dk$. Lesson 9 has the steps for the two matrix products and for the softmax. To transpose the
# matrix of every head, use `.swapaxes(1, 2)`.
#
# </details>
#
# <details><summary>Hint: the two masks</summary>
#
# The mask in the softmax needs no extra work: $A$ is 0 on padding, so $dZ$ is 0 there too. The other mask matters in
# two places. Which array did `convolve` really read? And if a score was multiplied by 0, what is its gradient?
#
# </details>


# %%
def conv_attention_backward(q, k, v, K, M, A, dY):
    # BEGIN SOLUTION
    dv = A.swapaxes(1, 2) @ dY
    dA = dY @ v.swapaxes(1, 2)
    dZ = A * (dA - (A * dA).sum(axis=2, keepdims=True))
    dC = dZ / np.sqrt(q.shape[2])
    S = q @ k.swapaxes(1, 2)
    dmasked, dK = convolve_backward(S * M, K, dC)  # the convolution read S * M
    dS = dmasked * M  # the scores of padding had no effect
    return dS @ k, dS.swapaxes(1, 2) @ q, dv, dK
    # END SOLUTION


lessons.check("conv_attention_backward", conv_attention_backward)

# %% [markdown]
# ### Exercise 3 (write): attention in both directions
#
# In FABIR, only the passage receives information from the other text. But one table of scores $Z$ could be used in both
# directions. As before, each question word divides its value among the passage words. Now each passage word also
# divides its own value among the question words:
#
# $$
# \begin{aligned}
# A &= \text{the softmax of } Z \text{ by columns} \quad & Y_P &= A \, v_Q \\
# B &= \text{the softmax of } Z \text{ by rows} & Y_Q &= B^\top v_P
# \end{aligned}
# $$
#
# Write the backward function, and return only `dZ`. The array `Z` has the shape (n, m). The arrays `v_P` and `dY_P`
# have the shape (n, D), and `v_Q` and `dY_Q` have the shape (m, D). Use NumPy and this lesson's `softmax`, but nothing
# from `nn`.
#
# <details><summary>Hint</summary>
#
# Compute $A$ and $B$ again. Then find $dA$ and $dB$, which both have the shape (n, m). For $dB$, write one element,
# $Y_Q[j, c] = \sum_i B_{ij} \, v_P[i, c]$, and see where $B_{ij}$ appears. Take each gradient back through its own
# softmax, along its own axis. How many times is $Z$ used?
#
# </details>


# %%
def two_way_backward(Z, v_P, v_Q, dY_P, dY_Q):
    # BEGIN SOLUTION
    A, B = softmax(Z, axis=0), softmax(Z, axis=1)
    dA = dY_P @ v_Q.T  # in row i of Y_P, A[i, j] multiplies v_Q[j]
    dB = v_P @ dY_Q.T  # in row j of Y_Q, B[i, j] multiplies v_P[i]
    through_A = A * (dA - (A * dA).sum(axis=0, keepdims=True))
    through_B = B * (dB - (B * dB).sum(axis=1, keepdims=True))
    return through_A + through_B  # Z is used twice
    # END SOLUTION


lessons.check("two_way_backward", two_way_backward)

# %% [markdown]
# ### Exercise 4 (try and explain): a longer passage
#
# Real passages have a hundred words or more. The function below adds `extra` words that match nothing to our passage.
# It prints the attention weight between "goats" in the passage and "goats" in the question, for both kinds of softmax.
# The argument `score` is the score of a match.
#
# 1. Predict both attention weights for 100 extra words, and for 400. Then try them.
# 2. Explain why the two kinds of softmax behave differently.
# 3. With 400 extra words, which `score` makes the weight by columns 0.83 again?
#
# <details><summary>Hint</summary>
#
# Write each attention weight as a fraction, with $\exp 4 \approx 55$ as the numerator. How many terms does the
# denominator have?
#
# </details>


# %%
def weight_of_goats(extra, score=4):
    Z = matches(passage + ["and"] * extra, question) * score / 4
    pair = passage.index("goats"), question.index("goats")
    by_rows, by_columns = softmax(Z, axis=1)[pair], softmax(Z, axis=0)[pair]
    print(f"{len(Z):3} words: by rows {by_rows:.2f}, by columns {by_columns:.2f}")


weight_of_goats(extra=0)

# %% tags=["solution"]
weight_of_goats(extra=100)
weight_of_goats(extra=400)
weight_of_goats(extra=400, score=7.6)

# %% [markdown] tags=["solution"]
# **Solution.** Let the match have the score $s$. The passage has $n$ words, and the question has $m$ words. Every other
# word adds $\exp 0 = 1$ to the denominator, so the attention weights are
#
# $$
# \begin{aligned}
# \text{by rows:} \quad & \frac{\exp s}{\exp s + m - 1} \\[1ex]
# \text{by columns:} \quad & \frac{\exp s}{\exp s + n - 1}
# \end{aligned}
# $$
#
# The weight by rows does not depend on $n$, so it stays at 0.95. In a column, every extra word takes a small part of
# the total. So the weight falls from 0.83 to 0.33, and then to 0.12. To keep it constant, $\exp s$ must be proportional
# to $n - 1$. That gives $s = 4 + \log(411 / 11) \approx 7.6$.
#
# This is the disadvantage of the softmax by columns. A match competes with the whole passage, and not only with the
# other words of the question. For a trained model this is a small problem, because the score only has to grow like
# $\log n$. But an untrained model has small scores, so every passage word receives nearly the same small amount.
# Lesson 14 shows how this can slow down training.
