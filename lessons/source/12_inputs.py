# %% [markdown]
# # 12. FABIR's inputs
#
# **You need:** embeddings (lesson 7), gates (8), attention (9), convolution (10), and the formulas for $\sin(a + b)$
# and $\cos(a + b)$, which are repeated here. **Time:** about 90 minutes.
#
# The course's second model is FABIR, from Correia, Silva, Martins and Cozman, *A Fully Attention-Based Information
# Retriever*. It is given a passage and a question, and must point to the piece of the passage that answers it. It has
# no recurrence: it is built on attention. This lesson makes its input vectors, the next compares them, and lesson 14
# finds the answer. Here is an example from the course's generated task.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from data.synthetic import reading
from lessons import draw
from models.fabir.config import Config
from models.fabir.embedding import Embedding, Highway
from models.fabir.position import position_encoding

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

[example], _ = reading.generate(train=1, validation=0)
print(example.passage.replace(". ", ".\n"), example.question, f"→ {example.answers[0]}", sep="\n\n")

# %% [markdown]
# Lesson 7's table of word vectors fails here, twice. It has no row for a name that it has never met, so all these
# people would share the one row for "unknown". And a word gets the same vector wherever it stands, while attention, as
# lesson 9 showed, is blind to order. It could not tell who owns what.
#
# **How can a vector say which word this is, even a word never seen before, and where it stands?**
#
# ## Reading the spelling
#
# A new word is made of old characters. So give each *character* a vector, and treat the word as a picture that is one
# pixel high. A filter slides along it and gives each window a score. Words differ in length, and we want one number
# from each filter, so we keep its best score. Here are three filters made by hand. Each scores 1 for every character
# that it finds in the right place.

# %%
patterns = ["ing", "ker", "al"]
fig, axes = plt.subplots(1, 2, figsize=(8.5, 2.4), width_ratios=[7, 6])
for ax, word in zip(axes, ["walking", "talker"]):
    z = [[sum(a == b for a, b in zip(pattern, word[t:])) for t in range(len(word))] for pattern in patterns]
    draw.heatmap(z, ax, rows=patterns, columns=list(word), numbers=".0f", limit=3, title=f"maxima {np.max(z, axis=1)}")
    ax.set(xlabel="character on which the window starts", ylabel="filter")
plt.show()

# %% [markdown]
# The maxima say "has *ing*, has *al*" for one word, and "has *ker*, has *al*" for the other. They are three numbers
# whatever the word's length, and they do not say where the pattern was.
#
# FABIR learns 100 such filters, each 5 characters wide, and a table $T$ with 8 numbers for each character. Let
# $x_t$ be the row of $T$ for the word's character $t$, and zeros after its end. For filter $f$, with $u$ the place in
# the window and $e$ counting through the 8 numbers:
#
# $$
# z_{tf} = b_f + \sum_{u = 0}^{4} \sum_e W_{fue} \; x_{t + u, \, e}, \qquad\qquad c_f = \tanh \big( \max_t z_{tf} \big).
# $$
#
# The authors take the $\tanh$ first and the maximum second. That is the same, because $\tanh$ keeps numbers in order.


# %%
def spell(ids, T, W, b):
    """ids has a row number of T for each character. T is (characters, 8), W is (filters, 5, 8) and b is (filters,)."""
    x = np.concatenate([T[ids], np.zeros((4, 8))])  # so that a window starts on every character
    z = np.array([b + np.sum(W * x[t : t + 5], axis=(1, 2)) for t in range(len(ids))])  # (windows, filters)
    c = np.tanh(z.max(axis=0))
    return c, (x, z.argmax(axis=0), c)


def ids_of(word):
    return np.array([ord(character) for character in word])  # ASCII codes: all are below 128, and none is 0


T, W, b = rng.standard_normal((128, 8)), 0.06 * rng.standard_normal((100, 5, 8)), np.zeros(100)
words = ["Limipe", "Neheta", "Tobino", "walking", "talking", "teacher", "preacher"]
vectors = np.array([spell(ids_of(word), T, W, b)[0] for word in words])

fig, ax = plt.subplots(figsize=(4.8, 4.2))
apart = np.linalg.norm(vectors[:, None] - vectors, axis=2)
draw.heatmap(apart, ax, rows=words, columns=words, numbers=".1f", title="distance between the vectors $c$")
plt.show()

# %% [markdown]
# These weights are random, and nothing has been trained. Yet the three names already have three different vectors, and
# the two pairs that share most of their windows are the closest. Above all, the *same* name gets the same vector in the
# passage and in the question, which is what a match needs.
#
# ### Its gradient
#
# We are given $dc$, and go from the last step to the first.
#
# **Step 1: the $\tanh$.** Call the maximum $s_f$. Then $ds_f = dc_f \, (1 - c_f^2)$, as in lesson 1.
#
# **Step 2: the maximum.** Let $t_f$ be the window that won for filter $f$. A small nudge to the winner moves the
# maximum by as much, and a small nudge to any other window does not move it at all. So $dz_{tf} = ds_f$ for $t = t_f$,
# and 0 for every other $t$.
#
# **Step 3: the convolution.** Lesson 10 summed over all the windows, but now only the winner's term is not 0. Its slope
# is 1 for $b_f$, is $x_{t_f + u, \, e}$ for $W_{fue}$, and is $W_{fue}$ for $x_{t_f + u, \, e}$. One character can lie
# in the winning windows of many filters, and those paths add:
#
# $$
# db_f = ds_f, \qquad dW_{fue} = ds_f \; x_{t_f + u, \, e}, \qquad
# dx_{te} = \sum_{f, \, u : \; t_f + u = t} ds_f \; W_{fue}.
# $$
#
# **Step 4: the table.** As in lesson 7, a character's row gets the sum of $dx_t$ over the places $t$ where it stands.


# %%
def spell_backward(dc, saved, ids, T, W, overwrite=False):
    x, winners, c = saved
    ds = dc * (1 - c * c)  # step 1
    dx, dW, dT = np.zeros(x.shape), np.zeros(W.shape), np.zeros(T.shape)
    for f, t in enumerate(winners):  # step 2: only the winning windows
        dW[f] = ds[f] * x[t : t + 5]  # step 3
        dx[t : t + 5] += ds[f] * W[f]
    for t, row in enumerate(ids):  # step 4; `overwrite` is only so that we can make a mistake on purpose
        dT[row] = dx[t] if overwrite else dT[row] + dx[t]
    return dT, dW, ds


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


def report(op, *arrays):
    try:
        print(nn.gradcheck(op, *tensors(*arrays)))
    except AssertionError as error:
        print(error)


def check_spelling(word, overwrite=False):
    ids = ids_of(word) - ord("a")  # 26 letters and 6 filters keep the check quick

    def op(T, W, b):
        c, saved = spell(ids, T.data, W.data, b.data)
        return nn.record(c, (T, W, b), lambda dc: spell_backward(dc, saved, ids, T.data, W.data, overwrite))

    report(op, T[:26], W[:6], np.linspace(-0.5, 0.4, 6))


check_spelling("banana")

# %% [markdown]
# Now the slip of *setting* a row of $dT$ where we should add to it, on two words.

# %%
check_spelling("banana", overwrite=True)
check_spelling("walking", overwrite=True)

# %% [markdown]
# It fails at input 0, the table, for "banana". It passes for "walking", in which no letter occurs twice.
#
# ### The same thing in `models/`
#
# The model spells a group of words at once, padded with the id 0. It makes them one picture for `nn.Conv2d`, with a
# column for each word. A window that starts on padding must not win, so it is given a huge negative score.

# %%
lessons.show(Embedding.spell)

# %%
nn.manual_seed(0)
embedding = Embedding(words=10, characters=128, glove_width=None, config=Config()).double()
table, filters = embedding.characters.weight, embedding.character_conv
T, W, b = table.data, filters.weight.data[..., 0].swapaxes(1, 2), filters.bias.data  # W as (filters, 5, 8)

group = np.array([ids_of("banana"), ids_of("Bo\0\0\0\0")])
dc = rng.standard_normal((2, 100))
theirs = embedding.spell(group)
theirs.backward(dc)

dT = 0
for word, their_c, upstream in zip(["banana", "Bo"], theirs.data, dc):
    c, saved = spell(ids_of(word), T, W, b)
    assert np.allclose(c, their_c)
    dT += spell_backward(upstream, saved, ids_of(word), T, W)[0]
assert np.allclose(dT, table.grad)
print("The same vectors, with or without padding, and the same gradient for the table.")

# %% [markdown]
# ## Highways
#
# Spelling does not say that "goat" is like "sheep". So FABIR also looks each word up in GloVe, a published table of
# word vectors that were learnt from six billion words of text. It keeps those frozen, and passes them through a linear
# layer to get $w$, of width 100. Joined to the spelling's vector they make $x = [w, c]$, of width 200.
#
# The two halves have not met yet. An ordinary layer would mix them, but would also replace a good vector with a random
# function of it, until it had been trained. A *highway* layer (Srivastava, Greff and Schmidhuber, *Highway Networks*)
# has a gate, like the GRU's, that chooses for each element between keeping it and replacing it:
#
# $$
# g = \sigma(W_g \, x + b_g), \qquad h = \mathrm{relu}(W_h \, x + b_h), \qquad y = g \circ x + (1 - g) \circ h.
# $$
#
# Mind that here $g = 1$ means *keep*, where the GRU's $z = 1$ meant *replace*. Three arrows leave $x$:

# %%
boxes = {"x": "$x$", "g": "gate $g$", "h": "candidate $h$", "y": "$y$"}
arrows = [("x", "g", "$W_g$"), ("x", "h", "$W_h$"), ("g", "y"), ("h", "y"), ("x", "y", "kept")]
draw.graph(boxes, arrows, title="A highway layer")
plt.show()

# %% [markdown]
# ### Its gradient
#
# **Step 1: the blend.** One element is $y_i = g_i x_i + (1 - g_i) \, h_i$. Its slope is $g_i$ for $x_i$, and $1 - g_i$
# for $h_i$. The gate appears twice, with the slopes $x_i$ and $-h_i$:
#
# $$
# dx_{\text{kept}} = dy \circ g, \qquad dh = dy \circ (1 - g), \qquad dg = dy \circ (x - h).
# $$
#
# **Step 2: the sigmoid and the relu.** Call the sums inside them $a_g$ and $a_h$. The relu has slope 1 where its output
# is positive, and 0 elsewhere:
#
# $$
# da_g = dg \circ g \circ (1 - g), \qquad da_h = dh \circ [h \gt 0].
# $$
#
# **Step 3: the two products,** by lesson 8's rule for $a = W x + b$, and then the three paths to $x$ add:
#
# $$
# dW_g = da_g \, x^\top, \quad db_g = da_g, \quad dW_h = da_h \, x^\top, \quad db_h = da_h, \qquad
# dx = dy \circ g + W_g^\top da_g + W_h^\top da_h.
# $$
#
# We check it, and then check it again with the path through the gate forgotten.


# %%
def highway(x, W_g, b_g, W_h, b_h):
    g, h = 1 / (1 + np.exp(-(W_g @ x + b_g))), np.maximum(W_h @ x + b_h, 0)
    return g * x + (1 - g) * h, (x, g, h, W_g, W_h)


def highway_backward(dy, saved, forget_the_gate=False):
    x, g, h, W_g, W_h = saved
    dh, dg = dy * (1 - g), dy * (x - h)  # step 1
    da_g, da_h = dg * g * (1 - g), dh * (h > 0)  # step 2
    dx = dy * g + W_h.T @ da_h + (0 if forget_the_gate else W_g.T @ da_g)  # step 3
    return dx, np.outer(da_g, x), da_g, np.outer(da_h, x), da_h


def highway_op(*inputs, forget_the_gate=False):
    y, saved = highway(*[tensor.data for tensor in inputs])
    return nn.record(y, inputs, lambda dy: highway_backward(dy, saved, forget_the_gate))


arrays = [rng.standard_normal(shape) for shape in [4, (4, 4), 4, (4, 4), 4]]  # x, W_g, b_g, W_h and b_h
report(highway_op, *arrays)
report(lambda *inputs: highway_op(*inputs, forget_the_gate=True), *arrays)

# %% [markdown]
# The first term of $dx$ is the highway: no matrix lies on it, only the gate. Here is the model's layer. Its two linear
# layers are `gate` and `transform`.

# %%
lessons.show(Highway)

# %%
layer = embedding.highways[0]
[x], dy = tensors(rng.standard_normal(200)), rng.standard_normal(200)
y, saved = highway(x.data, *[weight.data for weight in layer.parameters()])
theirs = layer(x)
theirs.backward(dy)
assert np.allclose(theirs.data, y)
assert all(np.allclose(t.grad, ours) for t, ours in zip([x, *layer.parameters()], highway_backward(dy, saved)))
print("The same output and the same five gradients.")

# %% [markdown]
# Two highway layers in a row give the word's final vector. The paper stacks these vectors, one for each token, into a
# matrix $\Omega$. Here is all of it. (Without GloVe, as on the generated task, the word vectors are a learnt table.)

# %%
lessons.show(Embedding.forward)

# %% [markdown]
# ## Where a word stands
#
# To tell attention about order, we add to the word at position $i$ a vector $p_i$ that depends on $i$ alone. What
# should it be? The number $i$ itself would grow without limit, and drown the word. A learnt table would know nothing of
# positions beyond the longest passage that it was trained on.
#
# A clock does better. Its hands never leave the dial, the fast one tells near moments apart, and the slow one far ones.
# So take $d/2$ hands, where hand $k$ turns by the angle $f_k$ from one word to the next, and write down where their
# tips are:
#
# $$
# p_i = \big[ \sin(i f_0), \; \sin(i f_1), \; \dots, \quad \cos(i f_0), \; \cos(i f_1), \; \dots \big].
# $$
#
# The *frequencies* $f_k$ fall in equal ratios from 1 to $1/10{,}000$. The vectors $p_i$ are the rows of a matrix $E$,
# the *position encoding*.


# %%
def encode(positions, f):
    angles = np.outer(positions, f)  # (positions, d/2)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)  # (positions, d)


f = np.geomspace(1, 1e-4, 50)
E = encode(np.arange(60), f)  # d = 100

fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), width_ratios=[5, 3.4])
draw.heatmap(E, left, title="$E$", xlabel="element: 50 sines, then 50 cosines", ylabel="position $i$")
draw.heatmap(E @ E.T, right, title=r"$p_i \cdot p_j$", xlabel="position $j$", ylabel="position $i$")
plt.show()

# %% [markdown]
# On the left, each column is a wave, and the slowest have hardly begun to move. Attention works by dot products, so
# those are on the right. The table is darkest on its diagonal, and is the same all along every line parallel to it. To
# see why, we need
#
# $$
# \sin(a + b) = \sin a \cos b + \cos a \sin b, \qquad \cos(a + b) = \cos a \cos b - \sin a \sin b.
# $$
#
# Put $-b$ for $b$ in the second, and it becomes $\cos(a - b) = \cos a \cos b + \sin a \sin b$. Each hand puts just such
# a pair of terms into the dot product:
#
# $$
# p_i \cdot p_j = \sum_k \big( \sin(i f_k) \, \sin(j f_k) + \cos(i f_k) \, \cos(j f_k) \big)
# = \sum_k \cos \big( (i - j) f_k \big).
# $$
#
# **It depends only on the distance** $i - j$. The authors' talk lists four properties, and we can now prove them all.
#
# 1. **Commutativity:** $p_i \cdot p_j = p_j \cdot p_i$. This is true of any dot product.
# 2. **Symmetry:** $p_i \cdot p_{i + s} = p_i \cdot p_{i - s}$. The two sums have $\cos(-s f_k)$ and $\cos(s f_k)$,
#    which are equal.
# 3. **High identity:** $p_i \cdot p_i = d/2 \ge p_i \cdot p_j$. With $i = j$ each of the $d/2$ cosines is 1, and no
#    cosine is ever more.
# 4. **Linear dependence:** $p_{i + 1} = R \, p_i$, with one matrix $R$ for every $i$. Put $a = i f_k$ and $b = f_k$ in
#    our two formulas:
#
# $$
# \begin{aligned}
# \sin(i f_k + f_k) &= \phantom{-} \cos(f_k) \, \sin(i f_k) + \sin(f_k) \, \cos(i f_k), \\
# \cos(i f_k + f_k) &= -\sin(f_k) \, \sin(i f_k) + \cos(f_k) \, \cos(i f_k).
# \end{aligned}
# $$
#
# Each element of $p_{i + 1}$ is a weighted sum of two elements of $p_i$, and the weights have no $i$ in them. That is a
# matrix, which turns every hand by its own angle. So "the next word" is something that a linear layer can say, in the
# same way everywhere in the passage.
#
# $E$ has no weights, so there is no gradient to check: adding it to $\Omega$ hands the upstream gradient to $\Omega$
# unchanged. We can check the four properties instead. For the last, we let least squares find the best $R$ from the
# first 200 positions, and try it on the next 200. Then we test a wrong version, which thinks that sines are enough.


# %%
def properties(E):
    dots = E @ E.T
    R = np.linalg.lstsq(E[:200], E[1:201], rcond=None)[0].T
    holds = {
        "commutativity": np.allclose(dots, dots.T),
        "symmetry": all(np.allclose(dots[i, i : i + 50], dots[i, i : i - 50 : -1]) for i in range(50, 350)),
        "high identity": np.allclose(np.diag(dots), dots.max()),
        "linear dependence": np.allclose(E[200:-1] @ R.T, E[201:], atol=1e-6),
    }
    print(",  ".join(f"{name}: {'yes' if true else 'NO'}" for name, true in holds.items()))


few = np.geomspace(1, 0.05, 4)  # hands that all go right round in 200 words, so that the fit can find R
properties(encode(np.arange(400), few))
properties(encode(np.arange(400), few)[:, :4])  # the sines alone

# %% [markdown]
# With the sines alone, only the property that every dot product has is left. A sine by itself does not say whether its
# hand is on the way up or down.
#
# ### The same thing in `models/`
#
# The model counts positions from 500, as the authors' code does. That gives each hand a head start, and changes no dot
# product, since $(i + 500) - (j + 500) = i - j$.

# %%
lessons.show(position_encoding)

# %%
theirs = position_encoding(60, 100)
assert np.allclose(theirs, encode(np.arange(60) + 500, f))
assert np.allclose(theirs @ theirs.T, E @ E.T)
print("Our encoding, 500 places further on, and the same dot products.")

# %% [markdown]
# Now we can answer the question that we began with. Swap two names in a sentence, and see whether attention's output
# at the last word notices.


# %%
def last_output(sentence, with_positions):
    X = np.array([spell(ids_of(word), T, W, b)[0] for word in sentence.split()])  # (words, 100)
    X = nn.Tensor(X + with_positions * position_encoding(len(X), 100))
    return nn.attention(X, X, X).data[-1]


for with_positions in (False, True):
    one, other = (last_output(text, with_positions) for text in ("Limipe pays Tobino .", "Tobino pays Limipe ."))
    print(f"with_positions={with_positions}: the output moves by {np.abs(one - other).max():.4f}")

# %% [markdown]
# The spellings tell the two names apart, and the positions tell who pays whom. Nothing here has been trained to use
# the difference, but it is there to be used.
#
# ## Exercises
#
# ### Exercise 1 (derive): how far apart are two positions?
#
# Find the squared distance $\lVert p_i - p_j \rVert^2$ as a sum over the hands. Does it depend on where in the passage
# the two words are? Then suppose that there were just one hand, with $f = 2\pi / 10$. Which positions could attention
# not tell apart? And what would go wrong with one very slow hand, $f = 1/10{,}000$?
#
# <details><summary>Hint</summary>
#
# Multiply out $(p_i - p_j) \cdot (p_i - p_j)$. You know all three dot products. For a small angle $a$, $\cos a$ is
# about $1 - a^2 / 2$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** Multiply out, and use $p_i \cdot p_i = p_j \cdot p_j = d/2$, which is a 1 for each hand:
#
# $$
# \lVert p_i - p_j \rVert^2 = p_i \cdot p_i + p_j \cdot p_j - 2 \, p_i \cdot p_j
# = 2 \sum_k \Big( 1 - \cos \big( (i - j) f_k \big) \Big).
# $$
#
# It depends on $i - j$ alone. With the one hand $f = 2\pi / 10$ it is 0 whenever $i - j$ is a multiple of 10, so
# positions 3, 13 and 23 have the same vector. With the one slow hand, no two positions in a passage are equal, but the
# squared distance is about $(i - j)^2 f^2$. Neighbours are then $1/10{,}000$ apart, which is lost beside the words.
#
# No term of the sum is negative, so two positions are close only if *every* hand says so. The fast hands separate
# neighbours, and the slow ones separate what the fast ones confuse.

# %% [markdown]
# ### Exercise 2 (write): look three words back
#
# Build the matrix $R$ that moves a position on by `steps` places, so that $R \, p_i = p_{i + \text{steps}}$ for every
# $i$. `steps` may be negative. With $R \, p_i$ as its query and $p_j$ as the keys, a head gives its highest score to
# the word `steps` places away, by the property of high identity.
#
# `f` holds the $d/2$ frequencies. Return an array of shape (d, d), for the layout of `encode`: all the sines, then all
# the cosines. Use NumPy only, and no fitting.
#
# <details><summary>Hint</summary>
#
# Write the two equations of property 4 again, with $b = \text{steps} \cdot f_k$. Row $k$ of $R$ makes the new sine of
# hand $k$, and row $d/2 + k$ its new cosine. Each has just two elements that are not 0. So $R$ is four diagonal blocks:
# see `np.diag` and `np.block`.
#
# </details>


# %%
def position_shift(f, steps):
    # BEGIN SOLUTION
    cos, sin = np.diag(np.cos(steps * f)), np.diag(np.sin(steps * f))
    return np.block([[cos, sin], [-sin, cos]])  # the upper rows make the new sines, and the lower the new cosines
    # END SOLUTION


lessons.check("position_shift", position_shift)

# %% [markdown]
# ### Exercise 3 (write): the word, or its spelling?
#
# Instead of joining $w$ and $c$, a model could choose between them: trust the word's own vector if the word is common,
# and its spelling if not. The gate is now *one number* for each word, made with a vector of weights $a$:
#
# $$
# g = \sigma(a \cdot w), \qquad y = g \, w + (1 - g) \, c.
# $$
#
# `w`, `c` and `dy` have shape (n, d), with a row for each word, and `a` has shape (d,). Return `dw, dc, da`. Use NumPy
# only.
#
# <details><summary>Hint</summary>
#
# Compute the gates again, as a column of shape (n, 1). A word's gate is used by all $d$ of its elements, and $a$ is
# used by all $n$ words: lesson 3 says what a copy forward is backward. How many arrows leave $w$?
#
# </details>


# %%
def word_or_spelling_backward(w, c, a, dy):
    # BEGIN SOLUTION
    g = 1 / (1 + np.exp(-w @ a))[:, None]  # (n, 1)
    dg = np.sum(dy * (w - c), axis=1, keepdims=True)  # one gate served all d elements
    dscore = dg * g * (1 - g)  # the gradient of a · w
    dw = dy * g + dscore * a  # w is kept, and also makes the gate
    return dw, dy * (1 - g), np.sum(dscore * w, axis=0)
    # END SOLUTION


lessons.check("word_or_spelling_backward", word_or_spelling_backward)

# %% [markdown]
# ### Exercise 4 (try and explain): two words that look the same
#
# The function below prints the distance between two spellings' vectors. Predict whether it is 0 for "dog" and "god",
# for "10000" and "100000", and for "100000" and "1000000". Then try them. Could training separate a pair whose distance
# is 0?
#
# <details><summary>Hint</summary>
#
# List each word's windows of five characters, with blanks after its end. What does a maximum make of a repeat?
#
# </details>


# %%
def distance(one, other):
    difference = spell(ids_of(one), T, W, b)[0] - spell(ids_of(other), T, W, b)[0]
    print(f"{one} and {other}: {np.linalg.norm(difference):.4f}")


distance("Limipe", "Limipo")

# %% tags=["solution"]
for pair in [("dog", "god"), ("10000", "100000"), ("100000", "1000000")]:
    distance(*pair)

# %% [markdown] tags=["solution"]
# **Solution.** Only the last pair has the distance 0. A filter sees the order inside its window, so "dog" is not "god".
# And "100000" has the window `00000`, which "10000" lacks. But "100000" and "1000000" both have just the windows
# `10000`, `00000`, `0000_`, `000__`, `00___` and `0____`. The longer one has `00000` twice, and a maximum does not
# count.
#
# So $c$ depends only on the *set* of a word's windows. That holds for any weights, and no training can change it. These
# two numbers can be told apart only by the other half of $x$, if the table of words knows them.
