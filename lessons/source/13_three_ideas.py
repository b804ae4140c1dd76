# %% [markdown]
# # 13. FABIR's three ideas
#
# **You need:** layer norm (lesson 7), attention and its heads (9), convolution (10) and the position encoding (12).
# **Time:** about two hours.
#
# Lesson 12 turned every token of a passage and of a question into a vector. Now they must be compared. Here is a
# passage small enough to follow by eye:
#
# > Bo owns boats. Ada likes cats. Ada owns goats.
#
# What does Ada own? Lesson 9's attention scores each word by itself. But "Ada" is there twice, "owns" is there twice,
# and the answer is neither: it is the word that comes *after* the two together.
#
# **How can attention find a phrase, and tell the words that matter from those that do not?**
#
# Correia, Silva, Martins and Cozman make three changes to attention in *A Fully Attention-Based Information Retriever*.
# They convolve the scores, they turn the softmax on its side, and they halve the width of the vectors without harming
# the positions. We shall build the three in turn.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw
from models.fabir import conv_attention
from models.fabir.config import Config
from models.fabir.position import position_encoding
from models.fabir.processing import Exchange, ProcessingLayer
from models.fabir.reduction import ReductionLayer

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## Idea 1: convolve the scores
#
# Take one query and two heads, with the passage's words as the keys. Suppose that head 0 has learnt to give a score of
# 4 to "Ada", and head 1 a score of 4 to "owns". Write $S_g[j]$ for the score that head $g$ gives to word $j$. Before
# the softmax, let us make a new score for each word out of the scores of its *neighbours*:
#
# $$
# C[j] = S_0[j - 2] + S_1[j - 1].
# $$
#
# It asks: is there an "Ada" two places before me, and an "owns" just before me? To compute it we need only to move a
# row of scores sideways.


# %%
def shift(S, t):
    """result[..., j] = S[..., j + t], or 0 where j + t is beyond either end."""
    j = np.arange(S.shape[-1]) + t
    inside = (j >= 0) & (j < len(j))
    return np.where(inside, S[..., j % len(j)], 0.0)


def softmax(Z, axis):
    e = np.exp(Z - Z.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


passage = ["Bo", "owns", "boats", ".", "Ada", "likes", "cats", ".", "Ada", "owns", "goats", "."]
S_0, S_1 = (4.0 * (np.array(passage) == word) for word in ("Ada", "owns"))
scores = np.array([S_0, S_1, shift(S_0, -2) + shift(S_1, -1)])

fig, (top, bottom) = plt.subplots(2, 1, figsize=(7.5, 5.2))
names = {"rows": ["head 0", "head 1", "new score"], "columns": passage}
draw.heatmap(scores, top, numbers=".0f", title="scores", **names)
draw.heatmap(softmax(scores, axis=1), bottom, numbers=".2f", limit=1, title="their softmax", xlabel="key", **names)
plt.show()

# %% [markdown]
# Each head alone is torn between two words, and gives next to nothing to the answer. The new score is 4 on "boats" and
# on "cats", which fit half of the pattern, and 8 on "goats", which fits all of it. The softmax turns that lead into a
# share of 0.96.
#
# We chose the neighbours and the heads by hand. To let the network choose, give a weight to every head at every offset.
# That is a convolution, as in lesson 10: it slides along the keys, and its channels are the heads.
#
# | Symbol | Shape | Meaning |
# |---|---|---|
# | $q$ | $(H, n, d)$ | the queries: $H$ heads, $n$ words, and $d$ numbers for each. $q_h[i]$ is one vector |
# | $k$, $v$ | $(H, m, d)$ | the keys and the values, of $m$ words |
# | $S$, $C$, $A$ | $(H, n, m)$ | the scores, the convolved scores and the shares: query $i$ down, key $j$ across |
# | $K$ | $(H, H, 5)$ | the **kernel**. In this lesson a capital $K$ never means the keys |
#
# $$
# \begin{aligned}
# S_g[i, j] &= q_g[i] \cdot k_g[j] \\
# C_h[i, j] &= \sum_{g} \; \sum_{t = -2}^{2} K[h, g, t] \; S_g[i, \, j + t] \\
# A_h &= \mathrm{softmax}\big(C_h / \sqrt d \, \big) \\
# Y_h &= A_h \, v_h
# \end{aligned}
# $$
#
# Only the second line is new. Read $K[h, g, t]$ as "how much head $h$ heeds the score that head $g$ gave to the word
# $t$ places to the right". A score beyond either end counts as 0. To make our pattern the new score of head 0, set
# $K[0, 0, -2] = K[0, 1, -1] = 1$, and all else to 0. An array's index starts at 0, so the code keeps offset $t$ at
# `K[h, g, t + 2]`.


# %%
OFFSETS = [-2, -1, 0, 1, 2]


def convolve(S, K):
    C = np.zeros(S.shape)  # (H, n, m)
    for h, g in np.ndindex(K.shape[:2]):
        for t in OFFSETS:
            C[h] += K[h, g, t + 2] * shift(S[g], t)
    return C


by_hand = np.zeros((2, 2, 5))
by_hand[0, 0, -2 + 2] = by_hand[0, 1, -1 + 2] = 1
print(convolve(scores[:2, None, :], by_hand)[0])  # two heads, one query; head 0 of the result

# %% [markdown]
# That is the row of new scores in the picture. FABIR has $H = 4$ heads, so its kernel costs $4 \times 4 \times 5 = 80$
# weights. If $K[h, h, 0] = 1$ and all else is 0, then $C = S$: call that the *identity kernel*. It gives back lesson
# 9's attention, so nothing has been lost.
#
# ### Its gradient
#
# Lesson 9 takes us back through the last two lines, as far as $dC$. It also takes us from $dS$ to $dq$ and $dk$. The
# gap is from $dC$ to $dK$ and $dS$, and the method is the usual one: pick an element, find the outputs that it appears
# in, and add up.
#
# **A weight** $K[h, g, t]$ appears in $C_h[i, j]$ for every $i$ and $j$, and in no other head's $C$. Its slope there is
# the score that it multiplies:
#
# $$
# dK[h, g, t] = \sum_{i, j} dC_h[i, j] \; S_g[i, \, j + t].
# $$
#
# **A score** $S_g[i, l]$ appears in $C_h[i, j]$ whenever $j + t = l$. So for each head $h$ and each offset $t$ it
# appears once, in column $j = l - t$, with slope $K[h, g, t]$:
#
# $$
# dS_g[i, l] = \sum_h \; \sum_{t = -2}^{2} K[h, g, t] \; dC_h[i, \, l - t].
# $$
#
# A column $l - t$ beyond either end does not exist, and adds nothing. Compare this with the forward line. The sum is
# now over $h$, and $+t$ has become $-t$. In our example "goats" read the score of "Ada", two places to its left, so the
# gradient of "Ada" must come from two places to its *right*.


# %%
def convolve_backward(S, K, dC):
    dS, dK = np.zeros(S.shape), np.zeros(K.shape)
    for h, g in np.ndindex(K.shape[:2]):
        for t in OFFSETS:
            dK[h, g, t + 2] = np.sum(dC[h] * shift(S[g], t))
            dS[g] += K[h, g, t + 2] * shift(dC[h], -t)
    return dS, dK


def convolution(S, K, backward=convolve_backward):
    """The two functions as one op of the engine. S and K are tensors."""
    return nn.record(convolve(S.data, K.data), (S, K), lambda dC: backward(S.data, K.data, dC))


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


def report(op, *arrays, **options):
    try:
        print(nn.gradcheck(op, *tensors(*arrays), **options))
    except AssertionError as error:
        print(error)


S, K = rng.standard_normal((2, 3, 6)), rng.standard_normal((2, 2, 5))  # 2 heads, 3 queries, 6 keys
report(convolution, S, K)

# %% [markdown]
# The usual slip is to shift the gradient the same way as the scores, by $+t$. That is the same as reversing the five
# offsets of the kernel. We try it with our random kernel, and then with the identity kernel.


# %%
def same_way(S, K, dC):
    return convolve_backward(S, K[:, :, ::-1], dC)


identity = np.zeros((2, 2, 5))
identity[:, :, 0 + 2] = np.eye(2)
for kernel in (K, identity):
    report(lambda S, K: convolution(S, K, same_way), S, kernel)

# %% [markdown]
# The first check fails, at input 0, which is $S$. The second passes with the same wrong code, because the identity
# kernel reads the same in both directions. Check with random weights, and not with the tidy ones that a layer may start
# from.
#
# ### Padding must be masked twice
#
# In lesson 9 it was enough to keep the padding out of the softmax. Now a real word reads its neighbours' scores, and
# the last real words have padding for neighbours. So with $M[i, j] = 1$ where both words are real, and 0 elsewhere:
#
# 1. **Before** the convolution, multiply $S$ by $M$. Padding then counts as 0, just like the space beyond the end. (Not
#    $-\infty$: the convolution would spread that to the real words.)
# 2. **After** it, keep the padding out of the softmax, as before. A score of 0 would still get a share.
#
# Here is the whole of convolutional attention. Our op is one line, and the engine differentiates the others. The
# argument `axis` is for the next section, and `zero_first` lets us make a mistake on purpose.


# %%
def attention_shares(q, k, K, M, axis=2, zero_first=True):
    S = q @ k.swapaxes(1, 2)  # (H, n, m)
    C = convolution(S * M if zero_first else S, K)
    return nn.softmax(C / np.sqrt(q.shape[2]), axis, mask=M)  # A


q, k, v = rng.standard_normal((2, 3, 4)), rng.standard_normal((2, 6, 4)), rng.standard_normal((2, 6, 4))
real_queries, real_keys = np.arange(3) < 3, np.arange(6) < 4  # the last two keys are padding
M = real_queries[:, None] & real_keys  # (n, m)
report(lambda q, k, v, K: attention_shares(q, k, K, M) @ v, q, k, v, K)

other_k = np.concatenate([k[:, :4], rng.standard_normal((2, 2, 4))], axis=1)  # the same words, with other padding
for zero_first in (True, False):
    one, other = (attention_shares(*tensors(q, keys, K), M, zero_first=zero_first).data for keys in (k, other_k))
    print(f"zero_first={zero_first}: other padding moves a share by {np.abs(one - other).max():.2f}")

# %% [markdown]
# Without the first mask, a passage's answer would depend on how much padding its batch happened to give it. No gradient
# check could find that, since the gradient would be right for the wrong function.
#
# ## Idea 2: a softmax down the columns
#
# In *cross-attention* the passage reads the question. The queries come from the $n$ words of the passage, and the keys
# and values from the $m$ words of the question. So a table of scores has a row $i$ for each passage word and a column
# $j$ for each question word, and the kernel slides along the question. (It always slides along the keys. Those are the
# passage's words, as in our first example, when the passage attends to itself.) Leave the heads aside, and write
# $Z = C / \sqrt d$ for what goes into the softmax. There are two ways to take it:
#
# $$
# \text{by rows:} \quad A_{ij} = \frac{e^{Z_{ij}}}{\sum_l e^{Z_{il}}}
# \qquad\qquad
# \text{by columns:} \quad A_{ij} = \frac{e^{Z_{ij}}}{\sum_l e^{Z_{lj}}}
# $$
#
# Either way the output is $Y = A v$: passage word $i$ receives $\sum_j A_{ij} \, v[j]$. Here are the two side by side,
# for the question "who owns goats?", with a score of 4 where two words are equal and 0 elsewhere.


# %%
def matches(passage, question):
    return 4.0 * (np.array(passage)[:, None] == np.array(question))  # (n, m)


question = ["who", "owns", "goats", "?"]
Z = matches(passage, question)

fig, axes = plt.subplots(1, 2, figsize=(8, 4.8))
for ax, title, axis in zip(axes, ["by rows", "by columns"], [1, 0]):
    A = softmax(Z, axis)
    with_totals = np.column_stack([A, A.sum(axis=1)])
    names = {"rows": passage, "columns": [*question, "row total"], "xlabel": "question word $j$"}
    draw.heatmap(with_totals, ax, numbers=".2f", limit=1, title=title, ylabel="passage word $i$", **names)
    ax.axvline(len(question) - 0.5, color="black")
    ax.set_aspect("auto")
plt.show()

# %% [markdown]
# **By rows,** as in lesson 9, every *passage* word has one unit of attention and must spend it. "Cats" has nothing to
# do with the question, yet it receives as much in total as "goats" does. And each "owns" matches just as strongly as
# "goats", although only "goats" tells us which sentence to read.
#
# **By columns,** every *question* word has one unit, and shares it out over the passage. "Goats" finds one match and
# gives it 0.83. "Owns" finds two, and each gets 0.46. The rows no longer add up to 1, and that is the point: a word
# that nobody asks about receives little, and a rare match counts for more than a common one. FABIR takes its
# cross-attention by columns, and its self-attention by rows.
#
# ### Its gradient
#
# The score $Z_{ij}$ appears in every share $A_{lj}$ of its own *column*, through the denominator, and in no other. From
# lesson 4, its slope is $A_{ij} (1 - A_{ij})$ for its own share, and $-A_{lj} A_{ij}$ for each of the others. Multiply
# each slope by its upstream gradient, add, and take out the factor $A_{ij}$:
#
# $$
# dZ_{ij} = dA_{ij} \, A_{ij} (1 - A_{ij}) - \sum_{l \ne i} dA_{lj} \, A_{lj} A_{ij}
# = A_{ij} \Big( dA_{ij} - \sum_l A_{lj} \, dA_{lj} \Big).
# $$
#
# So the backward sum runs along the same axis as the forward one. Let us check that, and then the slip of changing the
# axis in the forward pass only.


# %%
def by_columns(Z, backward_axis):
    A = softmax(Z.data, axis=0)
    return nn.record(A, (Z,), lambda dA: (A * (dA - (A * dA).sum(backward_axis, keepdims=True)),))


Z = rng.standard_normal((5, 3))
report(lambda Z: by_columns(Z, backward_axis=0), Z)
report(lambda Z: by_columns(Z, backward_axis=1), Z)

# %% [markdown]
# ### Both ideas in `models/`
#
# The model's function is our `attention_shares`, with a batch axis in front. It takes $q$ and $k$ with the words before
# the heads, which is why it swaps axes. And it leaves the convolution to lesson 10's `nn.conv2d`: the scores are a
# picture with $H$ channels, and the kernel is 1 high and 5 wide. Its `masks` are our `real_queries` and `real_keys`,
# and its comments say $a$ and $b$ for our $n$ and $m$.

# %%
lessons.show(conv_attention.attention_weights)
lessons.show(conv_attention.plain)

# %%
dY = rng.standard_normal((2, 3, 4))
for columns in (False, True):
    ours, theirs = tensors(q, k, v, K), tensors(q, k, v, K)
    Y = attention_shares(ours[0], ours[1], ours[3], M, axis=1 if columns else 2) @ ours[2]

    batched = [x.swapaxes(0, 1)[None] for x in theirs[:3]]  # (1, words, H, d)
    masks = real_queries[None], real_keys[None]
    their_Y = conv_attention.plain(*batched, theirs[3][:, :, None], masks, columns)[0].swapaxes(0, 1)

    Y.backward(dY)
    their_Y.backward(dY)
    assert np.allclose(Y.data, their_Y.data)
    assert all(np.allclose(x.grad, y.grad) for x, y in zip(ours, theirs))
print("The same output and the same four gradients, by rows and by columns.")

# %% [markdown]
# Convolving all $H \times n \times m$ scores is slow. Training uses `conv_attention.fused`, which gets the same numbers
# without doing so. Lesson 15 derives it.
#
# ## From attention to a layer
#
# An attention *block* wraps this in four linear layers, as in lesson 9: three make $q$, $k$ and $v$, and one mixes the
# joined heads. Write $P$ for the vectors of the passage and $Q$ for those of the question, a row for each word. (This
# $Q$ is not lesson 9's queries, which are now $q$.) FABIR's *processing layer* is made of two blocks, Self and Cross,
# and two small networks FF, which work on each word alone: linear, relu, linear. Self makes $q$, $k$ and $v$ from its
# one argument. Cross makes $q$ from its first, and $k$ and $v$ from its second. Every step adds its result to its
# input, and then applies a layer norm, LN.
#
# $$
# \begin{aligned}
# Q_1 &= \mathrm{LN}(Q + \mathrm{Self}(Q)) & \qquad P_1 &= \mathrm{LN}(P + \mathrm{Self}(P)) \\
# Q_2 &= \mathrm{LN}(Q_1 + \mathrm{FF}_Q(Q_1)) & \qquad P_2 &= \mathrm{LN}(P_1 + \mathrm{Cross}(P_1, Q_2)) \\
# & & \qquad P_3 &= \mathrm{LN}(P_2 + \mathrm{FF}_P(P_2))
# \end{aligned}
# $$
#
# It hands on $P_3$ and $Q_2$. One Self serves both texts, and the question never reads the passage. The first listing
# is the layer. The second is its `exchange`, which takes the steps to $Q_2$, $P_2$ and $P_3$. Each `add_…(x, change)`
# stands for $\mathrm{LN}(x + \text{change})$.

# %%
lessons.show(ProcessingLayer.forward)
lessons.show(Exchange.forward)

# %% [markdown]
# ## Idea 3: the reduction layer
#
# How many weights has that layer, if its vectors have width $w$? Each block has four $w \times w$ matrices. Each FF
# widens to $2w$ and narrows again, which takes $4w^2$ too. Two blocks and two FFs make $16 w^2$, and a few more for the
# biases, norms and kernels. That is about 160,000 at width 100, but 640,000 at the width of lesson 12's word vectors
# $\Omega$, which is 200. The authors warn that models built on attention overfit easily, so they want the narrow
# layers. Something must get from 200 to 100.
#
# Write $E_{200}$ and $E_{100}$ for the position encodings of those widths. Like $\Omega$, they have a row for each
# word. The obvious way is to add the positions and then squeeze the sum with a learnt $100 \times 200$ matrix $R$. But
#
# $$
# (\Omega + E_{200}) \, R^\top = \Omega R^\top + E_{200} R^\top,
# $$
#
# so whatever $R$ does to the words, it does to the positions too. Lesson 12 showed that the dot product of two
# positions depends only on the distance between them. Does that survive? Here it is around five positions, for a random
# $R$.

# %%
R = rng.standard_normal((100, 200)) / np.sqrt(200)
encodings = {"$E_{100}$": position_encoding(400, 100), r"$E_{200} R^\top$": position_encoding(400, 200) @ R.T}
distances = np.arange(-30, 31)

fig, axes = plt.subplots(1, 2, figsize=(8.5, 3), sharey=True)
for ax, (title, E) in zip(axes, encodings.items()):
    for i in (40, 120, 200, 280, 360):
        ax.plot(distances, E[i + distances] @ E[i], label=f"$i = {i}$")
    ax.set(title=title, xlabel="distance from position $i$")
axes[0].set_ylabel("dot product with position $i$")
axes[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
plt.show()

# %% [markdown]
# On the left the five curves are one. On the right the peak is still there, but the curves have come apart, and they
# are lopsided: "three words away" now looks different in each part of the passage. Training could mend that only by
# spending $R$ on the positions, when it is wanted for the words.
#
# We could squeeze first and add $E_{100}$ afterwards. That spares the positions, but each word loses half of its
# numbers before it has seen its neighbours or the question, which would have told it what to keep.
#
# The *reduction layer* avoids both faults. It is one processing layer at the full width, whose self-attention is
# *decoupled*: the positions help to decide **where** to look, but are kept out of **what** is fetched. They travel in a
# stream of their own, which has width 100 from the start and never passes through $R$. In the picture, $X$ is the
# stream of content and $T$ the stream of positions.

# %%
boxes = {"words": "$\\Omega$\n200", "wide": "$E_{200}$", "A": "shares $A$", "narrow": "$E_{100}$"}
boxes |= {"X": "content $X_1$\n200", "T": "position $T_1$\n100", "R": "Cross, FF,\nthen $R$: 100", "out": "sum\n100"}
arrows = [("words", "A"), ("wide", "A"), ("words", "X"), ("A", "X"), ("A", "T"), ("narrow", "T")]
arrows += [("X", "R"), ("R", "out"), ("T", "out")]
draw.graph(boxes, arrows, title="The passage's way through the reduction layer, with the widths")
plt.show()

# %% [markdown]
# Each Aff below (for *affine*) is a linear layer of its own, with a bias. The shares are those of idea 1, by rows. The
# cutting into heads, and the joining, are left unwritten.
#
# $$
# \begin{aligned}
# U &= \Omega + E_{200}, & A &= \text{the shares for } q = \mathrm{Aff}(U) \text{ and } k = \mathrm{Aff}(U), \\
# Y_X &= A \, v_X \text{ with } v_X = \mathrm{Aff}(\Omega), & X_1 &= \mathrm{LN}(\Omega + \mathrm{Aff}(Y_X)), \\
# Y_T &= A \, v_T \text{ with } v_T = \mathrm{Aff}(E_{100}), & T_1 &= \mathrm{LN}(E_{100} + \mathrm{Aff}(Y_T)).
# \end{aligned}
# $$
#
# So $X_1$ holds what a word is and what it looked at, and $T_1$ holds where it is and where it looked.
#
# ### Its gradient
#
# One thing is new: $A$ is used twice. The share $A_{ij}$ appears in all of row $i$ of $Y_X$, with the slopes $v_X[j]$,
# and in all of row $i$ of $Y_T$, with the slopes $v_T[j]$. Paths add:
#
# $$
# dA_{ij} = dY_X[i] \cdot v_X[j] + dY_T[i] \cdot v_T[j],
# \qquad \text{which is} \qquad dA = dY_X \, v_X^\top + dY_T \, v_T^\top.
# $$
#
# The engine adds paths by itself, so we need only write the forward pass. We borrow the linear layers, the norms and
# the kernel from a real reduction layer, so that we can compare with it afterwards. `block.q`, `block.k`, `block.v` and
# `block.output` are the four Affs that make $A$ and $X_1$, and `position_v` and `position_output` the two that make
# $T_1$. For a wrong version we cut the second path with `detach`, which keeps a tensor's values and lets no gradient
# through.

# %%
nn.manual_seed(0)
layer = ReductionLayer(Config(identity_start=False)).double()  # with a random kernel
block, (add_content, add_position) = layer.attention, layer.add_p


def split(x):
    return x.reshape(len(x), 4, -1).swapaxes(0, 1)  # (n, width) → (4 heads, n, width / 4)


def join(x):
    return x.swapaxes(0, 1).reshape(x.shape[1], -1)  # and back


def decoupled(omega, cut=False):
    n = len(omega)
    U, E_100 = omega + position_encoding(n, 200), nn.Tensor(position_encoding(n, 100))
    A = attention_shares(split(block.q(U)), split(block.k(U)), block.K[:, :, 0], M=np.ones((n, n), bool))
    Y_X = A @ split(block.v(omega))
    Y_T = (A.detach() if cut else A) @ split(layer.position_v(E_100))
    X1 = add_content(omega, block.output(join(Y_X)))  # LN(Ω + Aff(Y_X))
    T1 = add_position(E_100, layer.position_output(join(Y_T)))
    return nn.concatenate([X1, T1], axis=1)  # (n, 200 + 100): side by side, so that one check covers both


omega = rng.standard_normal((6, 200))
report(decoupled, omega, directions=5)  # five random directions, as in lesson 1, in place of 1,200 nudges
report(lambda omega: decoupled(omega, cut=True), omega, directions=5)

# %% [markdown]
# The position stream holds no words, yet it sends a gradient to $\Omega$, because the words chose where to look.
#
# ### The same thing in `models/`
#
# The model lays $v_X$ and $v_T$ side by side, attends once with `mix`, and cuts the result at the seam. A dot product
# of two joined vectors is the sum of the dot products of their parts, so that gives the very same $dA$. Its dropout is
# off here, and `_positions` is $E_{100}$. The second listing is the whole layer, whose last line squeezes the content
# and adds the positions back.

# %%
lessons.show(ReductionLayer.decoupled_attention)
lessons.show(ReductionLayer.forward)

# %%
X1, T1 = layer.decoupled_attention(nn.Tensor(omega[None]), np.ones((1, 6), bool), add_content, add_position)
assert np.allclose(np.concatenate([X1.data[0], T1.data[0]], axis=1), decoupled(nn.Tensor(omega)).data)
print("The same two streams.")
for name, part in [("the reduction layer", layer), ("a processing layer", ProcessingLayer(Config()))]:
    print(f"{name} has {sum(weight.size for weight in part.parameters()):,} weights")

# %% [markdown]
# The first is our 640,000, with 20,000 for $R$, 20,000 for the two Affs of the positions, and the small parts. FABIR
# pays for the full width once, and then has three narrow processing layers.
#
# ## What each idea is worth
#
# The authors took the ideas out one at a time, and trained for 18 epochs on SQuAD, a set of questions about Wikipedia
# passages. These are their published figures. Both scores are percentages, which lesson 14 explains.
#
# | Model | F1 | Exact match | To train it, add |
# |---|---:|---:|---|
# | FABIR | 75.6 | 65.1 | |
# | without the convolution | −2.4 | −2.5 | `--no-conv-attention` |
# | without the softmax by columns | −2.0 | −1.9 | `--no-column-attention` |
# | without the reduction layer | −2.1 | −2.5 | `--no-reduction` |
#
# The command, for a terminal, is `python -m models.fabir train --squad --glove`. It downloads the data and the word
# vectors, and runs a much shorter recipe than theirs unless you add `--preset paper`.
#
# ## Exercises
#
# ### Exercise 1 (derive): what a softmax by columns cannot see
#
# Take one head with no kernel, so that $Z_{ij} = q[i] \cdot k[j] / \sqrt d$, with the softmax by columns and $Y = A v$.
#
# 1. Work out $\sum_i Y[i]$, the total that the passage receives. Does it depend on the scores?
# 2. Show from our formula for $dZ$ that each *column* of $dZ$ adds up to 0.
# 3. The layer that makes the queries adds a bias $b$ to every $q[i]$, so $db = \sum_i dq[i]$. Find $db$. In lesson 9 it
#    was the bias of the keys that could not learn. Which is it now?
#
# <details><summary>Hint</summary>
#
# All three use $\sum_i A_{ij} = 1$. In parts 1 and 3, write a double sum over $i$ and $j$, and sum over $i$ first. For
# part 3, lesson 9 gives $dq[i] = \sum_j dZ_{ij} \, k[j] / \sqrt d$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** *Part 1.* Change the order of the sums:
#
# $$
# \sum_i Y[i] = \sum_j \Big( \sum_i A_{ij} \Big) v[j] = \sum_j v[j].
# $$
#
# The scores are gone. They decide who receives the question's values, and never how much there is to receive.
#
# *Part 2.* The inner sum of our formula does not depend on $i$, so it can be taken outside:
#
# $$
# \sum_i dZ_{ij} = \sum_i A_{ij} \, dA_{ij} - \Big( \sum_i A_{ij} \Big) \sum_l A_{lj} \, dA_{lj} = 0.
# $$
#
# *Part 3.* By part 2,
#
# $$
# db = \sum_i \sum_j dZ_{ij} \, k[j] / \sqrt d = \sum_j \Big( \sum_i dZ_{ij} \Big) k[j] / \sqrt d = 0.
# $$
#
# Now it is the bias of the queries that cannot learn. It adds $b \cdot k[j] / \sqrt d$ to all of column $j$, which a
# softmax down that column ignores. A bias on the keys adds the same amount all along a *row*, so it does learn: it lets
# a passage word draw more from every word of the question.

# %% [markdown]
# ### Exercise 2 (write): a kernel along the diagonal
#
# The authors' talk shows a window that reaches along both axes of the scores. Here is a use for that. If the passage
# and the question have a phrase in common, then words $i$ and $j$ match, and so do $i + 1$ and $j + 1$: the high scores
# lie on a diagonal. For one head, this kernel of three weights adds them up:
#
# $$
# C[i, j] = \sum_{t = -1}^{1} w[t] \; S[i + t, \, j + t].
# $$
#
# The forward function is below. `S` and `dC` have shape (n, m), and `w` has shape (3,), with offset $t$ at `w[t + 1]`.
# Return `dS, dw`, two arrays with the shapes of `S` and `w`. Use NumPy and `shift_both`, but nothing from `nn`.
#
# <details><summary>Hint</summary>
#
# In which outputs does $w[t]$ appear, and what multiplies it there? Then take one score $S[a, b]$. For each $t$, solve
# $i + t = a$ and $j + t = b$ to find the output that read it.
#
# </details>


# %%
def shift_both(S, t):
    """result[i, j] = S[i + t, j + t], or 0 beyond the edges."""
    return shift(shift(S, t).T, t).T


def diagonal_convolve(S, w):
    return sum(w[t + 1] * shift_both(S, t) for t in (-1, 0, 1))


def diagonal_backward(S, w, dC):
    # BEGIN SOLUTION
    dS = sum(w[t + 1] * shift_both(dC, -t) for t in (-1, 0, 1))  # S[a, b] was read by C[a − t, b − t]
    dw = np.array([np.sum(dC * shift_both(S, t)) for t in (-1, 0, 1)])  # w[t] is in every output
    return dS, dw
    # END SOLUTION


lessons.check("diagonal_backward", diagonal_backward)

# %% [markdown]
# ### Exercise 3 (write): let the question read the passage too
#
# In FABIR only the passage receives anything. But one table of scores could serve both texts. As before, each question
# word shares its value out over the passage. And now each passage word also shares *its* value out over the question:
#
# $$
# A = \mathrm{softmax}(Z) \text{ by columns}, \quad Y_P = A \, v_Q, \qquad\qquad
# B = \mathrm{softmax}(Z) \text{ by rows}, \quad Y_Q = B^\top v_P.
# $$
#
# `Z` has shape (n, m). `v_P` and `dY_P` have shape (n, d), and `v_Q` and `dY_Q` have (m, d). Return `dZ`. Use NumPy and
# this lesson's `softmax`, but nothing from `nn`.
#
# <details><summary>Hint</summary>
#
# Compute $A$ and $B$ again. Find $dA$ and $dB$, which both have the shape (n, m). For $dB$, write out
# $Y_Q[j, c] = \sum_i B_{ij} \, v_P[i, c]$ and see where $B_{ij}$ appears. Then take each back through its own softmax,
# along its own axis. How many times was $Z$ used?
#
# </details>


# %%
def two_way_backward(Z, v_P, v_Q, dY_P, dY_Q):
    # BEGIN SOLUTION
    A, B = softmax(Z, axis=0), softmax(Z, axis=1)
    dA = dY_P @ v_Q.T  # A[i, j] is in row i of Y_P, with the slopes v_Q[j]
    dB = v_P @ dY_Q.T  # B[i, j] is in row j of Y_Q, with the slopes v_P[i]
    through_A = A * (dA - (A * dA).sum(axis=0, keepdims=True))
    through_B = B * (dB - (B * dB).sum(axis=1, keepdims=True))
    return through_A + through_B  # Z was used twice
    # END SOLUTION


lessons.check("two_way_backward", two_way_backward)

# %% [markdown]
# ### Exercise 4 (try and explain): a longer passage
#
# Real passages have a hundred words or more. The function below adds `extra` words that match nothing, and prints the
# share that joins "goats" in the passage to "goats" in the question, when a match scores `score`. Predict both shares
# for 100 extra words and for 400, and then try them. Explain the difference. With 400 extra words, what score brings
# the share by columns back to 0.83?
#
# <details><summary>Hint</summary>
#
# Write each share as a fraction, with $e^4 \approx 55$ on top. How many terms has its denominator?
#
# </details>


# %%
def share_of_goats(extra, score=4):
    Z = matches(passage + ["and"] * extra, question) * score / 4
    cell = passage.index("goats"), question.index("goats")
    print(f"{len(Z):3} words: by rows {softmax(Z, axis=1)[cell]:.2f}, by columns {softmax(Z, axis=0)[cell]:.2f}")


share_of_goats(extra=0)

# %% tags=["solution"]
share_of_goats(extra=100)
share_of_goats(extra=400)
share_of_goats(extra=400, score=7.6)

# %% [markdown] tags=["solution"]
# **Solution.** With a score of $s$, a passage of $n$ words and a question of $m$, the shares are
#
# $$
# \text{by rows:} \quad \frac{e^s}{e^s + m - 1} \qquad\qquad \text{by columns:} \quad \frac{e^s}{e^s + n - 1}.
# $$
#
# A row knows nothing of the other rows, so its share stays at 0.95. In a column every extra word takes a little, and
# the share falls from 0.83 to 0.33 and then to 0.12. To hold it, $e^s$ must grow in step with $n - 1$, so
# $s = 4 + \ln(411 / 11) \approx 7.6$.
#
# That is the price of columns: a match must outbid the whole passage, and not just the other words of the question. A
# trained model can afford it, since the score need grow only like $\ln n$. But an untrained one, whose scores are
# small, spreads the question thinly over everything. Lesson 14 comes back to that.
