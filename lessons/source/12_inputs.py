# %% [markdown]
# # 12. FABIR's inputs
#
# **You need:** embeddings (lesson 7), gates (lesson 8), attention (lesson 9) and convolution (lesson 10). You also need
# sines and cosines. We repeat the formulas that we use. **Time:** about two hours.
#
# The second model of this course is FABIR. It comes from the paper *A Fully Attention-Based Information Retriever*, by
# Correia, Silva, Martins and Cozman. FABIR gets a short text, called the *passage*, and a question. It must find the
# part of the passage that answers the question. Here is an example that a program has generated.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from data.synthetic import reading
from lessons import draw
from lessons.diagrams import fabir as diagrams
from models import fabir
from models.fabir.config import Config
from models.fabir.embedding import Embedding, Highway
from models.fabir.position import position_encoding

np.set_printoptions(precision=4, suppress=True)

[example], _ = reading.generate(train=1, validation=0)
print("Passage:", example.passage.replace(". ", ".\n"), sep="\n")
print("\nQuestion:", example.question)
print("Answer:", example.answers[0])

# %% [markdown]
# When FABIR was published, most models for this task read the text with recurrent networks, such as the GRU. The
# authors compare it with one of the best, *BiDAF*, which lesson 13 explains. A recurrent network must read one word
# after another (lesson 9), and the authors wanted a model that is as accurate and faster.
#
# FABIR has no GRU. It uses attention to compare the *tokens* of the two texts. A token is a word, a number or a
# punctuation mark. We build the model in three lessons. This lesson turns each token into a vector.

# %% tags=["figure"]
diagrams.overview(lesson=12)
draw.show(
    "FABIR's stages: embedding, one reduction layer, three processing layers and the "
    "selector of the answer. This lesson is about the embedding."
)

# %% [markdown]
# In lesson 7, a word's vector was one row of an embedding table. That is not enough here, for two reasons.
#
# 1. The table has no row for a word that was not in the training set. All the new names in the passage would get the
#    same vector, the one for "unknown". The model could not distinguish the people.
# 2. A word gets the same vector at every position. Attention does not see the order of its inputs (lesson 9). So the
#    model could not know which name is in the same sentence as "boats".
#
# **How can a vector say which word this is, even for a new word, and at which position the word is?**
#
# We start with the first problem. FABIR makes two vectors for each word: $w$ from the whole word, and the *spelling
# vector* $c$ from its *characters*, which are its letters, digits and other signs. Then it combines them, in the same
# way as BiDAF. The next three sections explain this picture.

# %% tags=["figure"]
diagrams.token_vector()
draw.show(
    "On the left, a word goes through a table and a linear layer to give w. On the "
    "right, its characters go through a table, a convolution and a maximum to give c. "
    "The two are joined, and pass through two highway layers."
)

# %% [markdown]
# ## A vector from the spelling
#
# A new word is made of characters that we already know. So we can describe it by the groups of characters that it
# contains, such as "ing".
#
# Convolution finds such patterns. In lesson 10, a small filter moved over an image, and gave a score to each *window*:
# the part of the image under the filter. Here the filter moves along a word, and a window is a few neighbouring
# characters.
#
# The picture shows three filters that we made by hand. A filter scores 1 for each character that is at the right place
# in the window. For example, the filter "ing" scores 3 on the window that starts at the "i" of "walking".

# %% tags=["figure"]
patterns = ["ing", "ker", "al"]
fig, axes = plt.subplots(1, 2, figsize=(8.5, 2.4), width_ratios=[7, 6])
for ax, word in zip(axes, ["walking", "talker"]):
    found = [
        [sum(a == b for a, b in zip(pattern, word[t:])) for t in range(len(word))]
        for pattern in patterns
    ]
    draw.heatmap(found, ax, rows=patterns, columns=list(word), numbers=".0f", limit=3)
    ax.set(title=f"the maximum of each row: {np.max(found, axis=1)}", ylabel="filter")
    ax.set(xlabel="the first character of the window")
draw.show(
    "The scores of the filters ing, ker and al along two words. For walking, the "
    "maxima are 3, 1 and 2. For talker, they are 0, 3 and 2."
)

# %% [markdown]
# A longer word has more windows, but every word needs a vector of the same width. So we keep only the highest score of
# each filter. For "walking", these *maxima* (the plural of "maximum") say that the word contains "ing" and "al". For
# "talker", they say that it contains "ker" and "al". They do not say where the pattern is.
#
# FABIR works in the same way, but it learns its filters. First, each character gets a vector of 8 numbers, from an
# embedding table $T$. There are 100 filters, and a window has 5 characters.
#
# | Symbol | Meaning |
# |---|---|
# | $x_{tk}$ | element $k$ of the vector of character $t$ of the word. After the end of the word, it is 0 |
# | $W_{ouk}$ | the weight of filter $o$ for place $u$ of the window, and element $k$ of the vector there |
# | $b_o$ | the bias of filter $o$ |
# | $z_{to}$ | the score of filter $o$ for the window that starts at character $t$ |
#
# $$
# \begin{aligned}
# z_{to} &= b_o + \sum_{u = 0}^{4} \sum_{k = 0}^{7} W_{ouk} \; x_{t + u, \, k} \\
# c_o &= \tanh \big( \max_t z_{to} \big)
# \end{aligned}
# $$
#
# The first line multiplies the $5 \times 8$ numbers of a window by the $5 \times 8$ weights of a filter, and adds the
# products. The second line keeps the highest score. (The authors apply $\tanh$ before the maximum. The result is the
# same, because $\tanh$ is an increasing function.)


# %%
def ids_of(word):
    """One id for each character. English letters and digits get ids from 48 to 122."""
    return np.array([ord(character) for character in word])


def spell(ids, T, W, b):
    """T is (characters, 8), W is (filters, 5, 8) and b is (filters,).

    Returns c, and the values that the backward function needs.
    """
    # Four rows of zeros at the end, so that a window can start at every character.
    x = np.concatenate([T[ids], np.zeros((4, 8))])
    scores = [b + np.sum(W * x[t : t + 5], axis=(1, 2)) for t in range(len(ids))]
    z = np.array(scores)  # (windows, filters)
    c = np.tanh(z.max(axis=0))
    return c, (x, z.argmax(axis=0), c)


# %% [markdown]
# Let us try it with random weights, before any training. We compute $c$ for seven words, and the distance between each
# pair of vectors, which is the norm of their difference.

# %%
rng = np.random.default_rng(0)
T = rng.standard_normal((128, 8))
W = 0.06 * rng.standard_normal((100, 5, 8))
b = np.zeros(100)


def spelling_vector(word):
    c, _ = spell(ids_of(word), T, W, b)
    return c


words = ["Limipe", "Neheta", "Tobino", "walking", "talking", "teacher", "preacher"]
vectors = np.array([spelling_vector(word) for word in words])  # (7, 100)
distances = np.linalg.norm(vectors[:, None] - vectors, axis=2)  # (7, 7)

# %% tags=["figure"]
fig, ax = plt.subplots(figsize=(4.8, 4.2))
draw.heatmap(distances, ax, rows=words, columns=words, numbers=".1f")
ax.set(title="distance between the vectors $c$")
draw.show(
    "A table of distances between seven words. The smallest distances between "
    "different words are for walking and talking, and for teacher and preacher."
)

# %% [markdown]
# The three names already have three different vectors. Words that have many windows in common, such as "walking" and
# "talking", have the closest vectors. Most importantly, a name gets the same vector in the passage and in the question.
# So attention can match the two, even if the name is new.
#
# ### The gradient of the spelling vector
#
# We are given $dc$, the gradient of the loss with respect to $c$. We go from the last operation to the first.
#
# **Step 1: the $\tanh$.** Call the maximum $s_o$, so that $c_o = \tanh s_o$. From lesson 1,
# $ds_o = dc_o \, (1 - c_o^2)$.
#
# **Step 2: the maximum.** Let $t_o$ be the *best window* of filter $o$: the one with the highest score. If that score
# changes a little, the maximum changes by the same amount. If any other score changes a little, the maximum does not
# change. So $dz_{to} = ds_o$ for $t = t_o$, and $dz_{to} = 0$ for every other $t$.
#
# **Step 3: the convolution.** In lesson 10, the gradient of a filter was a sum over all the windows. Now only the best
# window has a gradient. In its score, each weight is multiplied by one number of the window, and the bias is added:
#
# $$
# \begin{aligned}
# db_o &= ds_o \\
# dW_{ouk} &= ds_o \; x_{t_o + u, \, k} \\
# dx_{tk} &= \sum_{o, \, u : \; t_o + u = t} ds_o \; W_{ouk}
# \end{aligned}
# $$
#
# The last sum is over every filter $o$ whose best window contains character $t$, and $u$ is the place of the character
# in that window. One character can be in the best windows of many filters, so we add those gradients.
#
# **Step 4: the table.** This is the gradient of an embedding, from lesson 7. We add each $dx_t$ to the row of $dT$ that
# belongs to character $t$. We will use the argument `overwrite` to make a mistake on purpose.


# %%
def spell_backward(dc, saved, ids, T, W, overwrite=False):
    x, best_windows, c = saved
    ds = dc * (1 - c * c)  # step 1
    dx, dW, dT = np.zeros(x.shape), np.zeros(W.shape), np.zeros(T.shape)
    for o, t in enumerate(best_windows):  # step 2: only the best windows
        dW[o] = ds[o] * x[t : t + 5]  # step 3
        dx[t : t + 5] += ds[o] * W[o]
    for t, row in enumerate(ids):  # step 4
        if overwrite:
            dT[row] = dx[t]
        else:
            dT[row] += dx[t]
    return dT, dW, ds


# %% [markdown]
# To check it, we join `spell` and `spell_backward` into one op of the engine, with `nn.record`. The function `report`
# runs the gradient check and prints its result.


# %%
def report(op, *arrays):
    tensors = [nn.Tensor(array, requires_grad=True) for array in arrays]
    try:
        print(nn.gradcheck(op, *tensors))
    except AssertionError as error:
        print(error)


def check_spelling(word, overwrite=False):
    ids = ids_of(word) - ord("a")  # a is 0, b is 1, and so on

    def op(T, W, b):
        c, saved = spell(ids, T.data, W.data, b.data)

        def backward(dc):
            return spell_backward(dc, saved, ids, T.data, W.data, overwrite)

        return nn.record(c, (T, W, b), backward)

    # Only 26 letters and 6 filters, so that the check is quick.
    report(op, T[:26], W[:6], np.linspace(-0.5, 0.4, 6))


check_spelling("banana")

# %% [markdown]
# A common mistake in step 4 is to write `=` in place of `+=`. **Predict:** does the gradient check find this mistake
# for the word "banana"? Does it find it for "walking"? Then run the cell.

# %% tags=["predict"]
check_spelling("banana", overwrite=True)
check_spelling("walking", overwrite=True)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# For "banana", the check fails at input 0, which is the table $T$. The letter "a" occurs three times, and the wrong
# code keeps only one of its three gradients. For "walking", the check passes, because no letter occurs twice. So a test
# must include repeated ids.
#
# </details>
#
# ### The spelling vector in `models/`
#
# The full model, in `models/fabir`, computes the spelling vectors of a group of words at once. It makes the words
# equally long with padding, which has the id 0. Then it treats the words as the columns of one image for `nn.Conv2d`,
# with 8 channels. The filter is one column wide, so it never mixes two words. A window that starts on padding must
# never be the best one, so the model adds a very large negative number to its score.

# %%
lessons.show(Embedding.spell)

# %% [markdown]
# We compare it with our functions, on a long word and a short word in one group.

# %%
nn.manual_seed(0)
embedding = Embedding(words=10, characters=128, glove_width=None, config=Config())
embedding.double()  # float64, for an exact comparison
their_T = embedding.characters.weight.data
their_W = embedding.character_conv.weight.data[..., 0].swapaxes(1, 2)  # (100, 5, 8)
their_b = embedding.character_conv.bias.data

group = np.array([ids_of("banana"), [*ids_of("Bo"), 0, 0, 0, 0]])
group_dc = np.random.default_rng(1).standard_normal((2, 100))
group_c = embedding.spell(group)
group_c.backward(group_dc)

our_dT = np.zeros(their_T.shape)
for word, their_c, dc in zip(["banana", "Bo"], group_c.data, group_dc):
    our_c, saved = spell(ids_of(word), their_T, their_W, their_b)
    assert np.allclose(our_c, their_c)
    our_dT += spell_backward(dc, saved, ids_of(word), their_T, their_W)[0]
assert np.allclose(our_dT, embedding.characters.weight.grad)
print("The vectors are the same, and the gradient of the table is the same.")

# %% [markdown]
# ## A vector from the whole word: GloVe
#
# The spelling does not show that a goat is similar to a sheep. For meaning, FABIR uses *GloVe*, a published table of
# word vectors (Pennington, Socher and Manning, "GloVe: Global Vectors for Word Representation"). It has vectors of
# width 100 for 400,000 words, and it was trained on six billion words of Wikipedia and news. FABIR keeps this table
# *frozen*, which means that training does not change it. A linear layer turns a GloVe vector into the vector $w$.
#
# GloVe's training counts how often word $j$ occurs near word $i$. It then chooses the vectors so that their dot
# product, plus two biases, is close to the logarithm of that count. Words that have similar neighbours therefore get
# similar vectors. The course's trained FABIR has a part of the table, so we can look. As in lesson 7, we compare two
# vectors by their cosine similarity.

# %%
glove_words, glove_vectors = fabir.load("pretrained").glove
glove = dict(zip(glove_words, glove_vectors))


def nearest(vector, without, count):
    # The norm of `vector` is left out, because it does not change the order.
    similarity = glove_vectors @ vector / np.linalg.norm(glove_vectors, axis=1)
    found = [glove_words[i] for i in np.argsort(-similarity)[: count + len(without)]]
    return [word for word in found if word not in without][:count]


print("near goat:", *nearest(glove["goat"], without=["goat"], count=4))

# %% [markdown]
# The vectors have a second property, which the authors of FABIR call *linear*: a **difference** of two vectors has a
# meaning too. To see why, take the vectors $v_{\text{king}}$ and $v_{\text{queen}}$, and the vector $\tilde v_j$ of any
# neighbour $j$. (GloVe has a second table for the neighbours.) Apart from the biases,
#
# $$
# (v_{\text{queen}} - v_{\text{king}}) \cdot \tilde v_j \approx
# \log \frac{\text{count of } j \text{ near queen}}{\text{count of } j \text{ near king}}.
# $$
#
# This ratio is large for "she", small for "he", and near 1 for "crown". The pair "woman" and "man" has about the same
# ratios. So it has about the same difference:
#
# $$
# v_{\text{queen}} - v_{\text{king}} \approx v_{\text{woman}} - v_{\text{man}}.
# $$
#
# The picture shows such differences as arrows. To draw them, we keep only two of the 100 directions: the mean direction
# of the arrows, and the direction in which the pairs differ most from each other.

# %% tags=["figure"]
relations = [
    "man woman king queen uncle aunt",
    "slow slower dark darker loud louder",
    "france paris japan tokyo peru lima",
]
fig, axes = plt.subplots(1, 3, figsize=(9, 2.9))
for ax, relation in zip(axes, map(str.split, relations)):
    pairs = np.array([glove[word] for word in relation]).reshape(3, 2, -1)
    across, centres = (pairs[:, 1] - pairs[:, 0]).mean(axis=0), pairs.mean(axis=1)
    up = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False)[2][0]
    points = pairs @ np.stack([across / np.linalg.norm(across), up], axis=1)
    for start, end, first, second in zip(
        points[:, 0], points[:, 1], relation[::2], relation[1::2]
    ):
        ax.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": draw.BLUE})
        ax.text(*start, first + " ", ha="right", va="center")
        ax.text(*end, " " + second, va="center")
    ax.plot(*points.reshape(6, 2).T, alpha=0)
    ax.margins(x=0.55, y=0.15)
    ax.set(xticks=[], yticks=[], xlabel="the mean direction of the arrows")
draw.show(
    "Three groups of three arrows: from man to woman and similar pairs, from slow to "
    "slower, and from a country to its capital. In each group they are nearly parallel."
)

# %% [markdown]
# We chose the directions of the picture ourselves, so it is not a proof. A better test uses all 100 numbers. We add the
# difference of one pair to a third word, and search the whole table for the nearest other word.
#
# **Predict** the five results. Then run the cell.


# %% tags=["predict"]
def analogy(start, end, other):
    vector = glove[end] - glove[start] + glove[other]
    [found] = nearest(vector, without=[start, end, other], count=1)
    print(f"{end} − {start} + {other} ≈ {found}")


analogy("man", "woman", "king")
analogy("france", "paris", "japan")
analogy("slow", "slower", "strong")
analogy("walk", "walked", "swim")
analogy("goat", "goats", "mouse")

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# It finds "queen", "tokyo", "stronger", "swam" and "mice". The last two cannot be found from the spelling. But notice
# that the search leaves out the three given words. Without that rule, the nearest word is often the third word itself.
# Try some pairs of your own: many do not work.
#
# </details>
#
# This property is useful for FABIR. If "plural" or "capital" is a direction, then one linear layer can detect it in
# every word, even in a word that no training question contained.
#
# ## Highway layers combine the word and its spelling
#
# FABIR joins the two vectors into one, $x = [w, c]$, of width 200. But the two halves of $x$ are still separate. An
# ordinary layer could mix them. However, a new layer has random weights. At the start of training, it would replace the
# useful vector $x$ by a random function of $x$.
#
# A *highway layer* can keep its input, and learns how much to change it. (It comes from the paper *Highway Networks*,
# by Srivastava, Greff and Schmidhuber.) It computes a *candidate* $h$, which is a possible new value. It also computes
# a gate $g$: a vector of numbers between 0 and 1, as in the GRU. For each element, the gate chooses between $x$ and
# $h$.

# %% tags=["figure"]
diagrams.highway()
draw.show(
    "A highway layer. Three paths leave x: a direct path, the gate g and the candidate "
    "h. The output is g times x, plus 1 minus g times h."
)

# %% [markdown]
# $$
# \begin{aligned}
# g &= \sigma(W_g \, x + b_g) \\
# h &= \mathrm{ReLU}(W_h \, x + b_h) \\
# y &= g \circ x + (1 - g) \circ h
# \end{aligned}
# $$
#
# Here $\sigma$ is the sigmoid function. The sign $\circ$ multiplies element by element,
# like `*` in NumPy. As in lesson 8, $x$ is one column vector, so the matrix is on its left. **Be careful:** here
# $g = 1$ means "keep the old value". In the GRU, $z = 1$ meant "replace it".
#
# ### The gradient of a highway layer
#
# **Step 1: the output.** One element is $y_i = g_i x_i + (1 - g_i) \, h_i$. Its derivative with respect to $x_i$ is
# $g_i$, and with respect to $h_i$ it is $1 - g_i$. The gate appears twice, so its derivative has two terms,
# $x_i - h_i$. Multiply each derivative by the upstream gradient $dy$:
#
# $$
# \begin{aligned}
# dx^{\text{direct}} &= dy \circ g \\
# dh &= dy \circ (1 - g) \\
# dg &= dy \circ (x - h)
# \end{aligned}
# $$
#
# **Step 2: the sigmoid and the ReLU.** Call their inputs $a_g = W_g \, x + b_g$ and $a_h = W_h \, x + b_h$. The
# derivative of the sigmoid is $g \, (1 - g)$. The derivative of the ReLU is 1 where $h$ is positive, and 0 elsewhere.
# We write that as $[h \gt 0]$. (These brackets do not join vectors.)
#
# $$
# \begin{aligned}
# da_g &= dg \circ g \circ (1 - g) \\
# da_h &= dh \circ [h \gt 0]
# \end{aligned}
# $$
#
# **Step 3: the two linear layers.** We use the rule of lesson 8 for $a = W x + b$. It has an outer product, such as
# $da_g \, x^\top$, which is `np.outer(da_g, x)`. In the picture, three paths leave $x$, so $dx$ has three terms.
#
# $$
# \begin{aligned}
# dW_g &= da_g \, x^\top, \qquad db_g = da_g \\
# dW_h &= da_h \, x^\top, \qquad db_h = da_h \\
# dx &= dy \circ g + W_g^\top da_g + W_h^\top da_h
# \end{aligned}
# $$


# %%
def highway(x, W_g, b_g, W_h, b_h):
    g = 1 / (1 + np.exp(-(W_g @ x + b_g)))
    h = np.maximum(W_h @ x + b_h, 0)
    return g * x + (1 - g) * h, (x, g, h, W_g, W_h)


def highway_backward(dy, saved, forget_the_gate=False):
    x, g, h, W_g, W_h = saved
    dh, dg = dy * (1 - g), dy * (x - h)  # step 1
    da_g, da_h = dg * g * (1 - g), dh * (h > 0)  # step 2
    dx = dy * g + W_h.T @ da_h  # step 3
    if not forget_the_gate:
        dx += W_g.T @ da_g
    return dx, np.outer(da_g, x), da_g, np.outer(da_h, x), da_h


def check_highway(forget_the_gate):
    def op(*inputs):
        y, saved = highway(*[tensor.data for tensor in inputs])

        def backward(dy):
            return highway_backward(dy, saved, forget_the_gate)

        return nn.record(y, inputs, backward)

    rng = np.random.default_rng(0)
    shapes = [4, (4, 4), 4, (4, 4), 4]  # of x, W_g, b_g, W_h and b_h
    report(op, *[rng.standard_normal(shape) for shape in shapes])


check_highway(forget_the_gate=False)
check_highway(forget_the_gate=True)

# %% [markdown]
# The first check passes. In the second, we left out the path through the gate, and the check fails at input 0, which is
# $x$.
#
# The term $dy \circ g$ is the gradient along the direct path. It has no matrix. So while the gate is near 1, the
# gradient passes through the layer almost unchanged. A highway is a fast, direct road, and this path gives the layer
# its name.
#
# Here is the layer in the full model. Its two linear layers are called `gate` and `transform`, and it calls the
# candidate `new`. Its last line is our $y$ in another form, $h + g \circ (x - h)$. The comment writes "Aff" for a
# linear layer with a bias, because mathematicians call such a function *affine*.

# %%
lessons.show(Highway)

# %%
layer = Highway(200).double()
layer_x, layer_dy = np.random.default_rng(2).standard_normal((2, 200))
our_y, our_saved = highway(layer_x, *[weight.data for weight in layer.parameters()])
our_gradients = highway_backward(layer_dy, our_saved)

their_x = nn.Tensor(layer_x, requires_grad=True)
their_y = layer(their_x)
their_y.backward(layer_dy)
assert np.allclose(their_y.data, our_y)
for tensor, gradient in zip([their_x, *layer.parameters()], our_gradients):
    assert np.allclose(tensor.grad, gradient)
print("The output is the same, and the five gradients are the same.")

# %% [markdown]
# The output of the second highway layer is the token's final vector. The paper puts the vectors of a text into a matrix
# $\Omega$ (the Greek letter omega), with one row for each token.
#
# The listing below is the whole picture from the start of this lesson. A word that GloVe does not have gets its vector
# from a learned table, `self.words`. On the generated task we do not use GloVe, so all the words do that. You
# can ignore the `if` in the first line. It saves time in evaluation, which embeds each word only once.

# %%
lessons.show(Embedding.forward)

# %% [markdown]
# ## A vector for the position
#
# Now we solve the second problem: attention does not see order. The solution is to add a vector $p_i$ to the token at
# position $i$. This vector depends only on $i$. Which vector should it be?
#
# - We could use the number $i$ itself. But in a long passage, it would be much larger than the token's own numbers.
# - We could learn a table with one row for each position. But it would have no trained rows for a passage that is
#   longer than those of the training set.
#
# A clock has neither problem. It shows the time with *hands*, which are arrows that turn at different speeds. The tip
# of a hand always stays on the circle, so it never becomes large. A fast hand distinguishes times that are close
# together. A slow hand distinguishes times that are far apart. In the picture, each position is a clock with three
# hands.

# %% tags=["figure"]
fig, axes = plt.subplots(1, 6, figsize=(8.5, 2))
for position, ax in zip([0, 1, 2, 3, 6, 12], axes):
    ax.add_patch(plt.Circle((0, 0), 1, fill=False, color=draw.GREY))
    for speed, thickness in [(0.06, 6), (0.25, 3.5), (1, 1.5)]:
        tip = np.sin(position * speed), np.cos(position * speed)
        ax.plot([0, tip[0]], [0, tip[1]], lw=thickness, label=f"$f = {speed}$")
    ax.set(title=f"position {position}", xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), aspect=1)
    ax.axis("off")
fig.legend(handles=axes[0].lines, loc="outside lower center", ncols=3)
draw.show(
    "Six clocks, each with a fast, a medium and a slow hand. At positions 0, 6 and 12 "
    "the fast hand points in a similar direction, but the slower hands do not."
)

# %% [markdown]
# From one position to the next, hand $k$ turns by the angle $f_k$. This angle is its *frequency*. Angles are in
# radians, so a full turn is $2\pi \approx 6.28$. At position $i$, the hand has turned by $i f_k$. The two coordinates
# of its tip are $\sin(i f_k)$ and $\cos(i f_k)$.
#
# For a vector of width $D$, we use $D/2$ hands. We write all their sines, and then all their cosines:
#
# $$
# p_i = \big[ \sin(i f_0), \; \sin(i f_1), \; \dots, \; \cos(i f_0), \; \cos(i f_1), \; \dots \big].
# $$
#
# The frequencies go from 1 down to $1/10{,}000$, and each is a fixed fraction of the one before. The vectors $p_i$ are
# the rows of a matrix $E$, which is called the *position encoding*. It has no learned weights.


# %%
def encode(positions, f):
    angles = np.outer(positions, f)  # (positions, D/2)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)  # (positions, D)


frequencies = np.geomspace(1, 1e-4, 50)
E = encode(np.arange(60), frequencies)  # 60 positions, and D = 100

# %% tags=["figure"]
fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), width_ratios=[5, 3.4])
draw.heatmap(E, left, title="$E$", ylabel="position $i$")
left.set(xlabel="element: 50 sines, then 50 cosines")
draw.heatmap(E @ E.T, right, title=r"$p_i \cdot p_j$", ylabel="position $i$")
right.set(xlabel="position $j$")
draw.show(
    "Left: the position encoding, with fast waves in its first columns and slow waves "
    "in later ones. Right: the dot products of positions, largest on the diagonal."
)

# %% [markdown]
# On the left, each column is a wave. The slowest waves are almost constant within 60 positions.
#
# Attention compares vectors by their dot products, so the right picture shows $p_i \cdot p_j$. It is largest on the
# diagonal, where $i = j$. It is also constant along every line that is parallel to the diagonal. To see why, we need
# three formulas from trigonometry:
#
# $$
# \begin{aligned}
# \sin(a + b) &= \sin a \cos b + \cos a \sin b \\
# \cos(a + b) &= \cos a \cos b - \sin a \sin b \\
# \cos(a - b) &= \cos a \cos b + \sin a \sin b
# \end{aligned}
# $$
#
# In the dot product, each hand gives one product of sines and one product of cosines. The third formula joins them:
#
# $$
# \begin{aligned}
# p_i \cdot p_j &= \sum_k \big( \sin(i f_k) \sin(j f_k) + \cos(i f_k) \cos(j f_k) \big) \\
# &= \sum_k \cos \big( (i - j) f_k \big).
# \end{aligned}
# $$
#
# **The dot product depends only on the distance $i - j$.** So "three tokens apart" looks the same everywhere in the
# passage.
#
# In a talk about their paper, the authors list four properties of this encoding. We use their names, and prove each
# one.
#
# 1. **Commutativity:** $p_i \cdot p_j = p_j \cdot p_i$. This is true for every dot product.
# 2. **Symmetry:** $p_i \cdot p_{i + s} = p_i \cdot p_{i - s}$. The two sums have the terms $\cos(-s f_k)$ and
#    $\cos(s f_k)$, and these are equal.
# 3. **High identity:** a position is most similar to itself, $p_i \cdot p_i \ge p_i \cdot p_j$. For $j = i$, each of
#    the $D/2$ cosines is 1, and a cosine is never larger than 1.
# 4. **Linear dependence:** there is one matrix $R$ such that $p_{i + 1} = R \, p_i$ for every $i$.
#
# To prove property 4, use the first two formulas with $a = i f_k$ and $b = f_k$:
#
# $$
# \begin{aligned}
# \sin(i f_k + f_k) &= \phantom{-} \cos(f_k) \sin(i f_k) + \sin(f_k) \cos(i f_k), \\
# \cos(i f_k + f_k) &= -\sin(f_k) \sin(i f_k) + \cos(f_k) \cos(i f_k).
# \end{aligned}
# $$
#
# The left sides are elements of $p_{i + 1}$. Each is a weighted sum of $\sin(i f_k)$ and $\cos(i f_k)$, which are two
# elements of $p_i$. The factors $\cos(f_k)$ and $\sin(f_k)$ do not depend on $i$, so they form one matrix $R$. This
# matrix turns each hand by its own angle. Therefore a linear layer can learn to find "the next position", and the same
# weights work everywhere in the passage.
#
# There is no new gradient to check, because $E$ is a constant that is added to $\Omega$. We test the four properties
# instead. For property 4, the function `np.linalg.lstsq` finds the matrix $R$ that fits the first 200 positions best.
# Then we test that matrix on the next 200 positions.


# %%
def print_properties(E):
    dots = E @ E.T
    after = [dots[i, i + s] for i in range(50, 350) for s in range(50)]
    before = [dots[i, i - s] for i in range(50, 350) for s in range(50)]
    R = np.linalg.lstsq(E[:200], E[1:201], rcond=None)[0].T
    print("commutativity:    ", np.allclose(dots, dots.T))
    print("symmetry:         ", np.allclose(after, before))
    print("high identity:    ", np.allclose(np.diag(dots), dots.max()))
    print("linear dependence:", np.allclose(E[200:-1] @ R.T, E[201:], atol=1e-6))


# Four hands. Each makes a full turn within 200 positions, so that lstsq can find R.
small_E = encode(np.arange(400), np.geomspace(1, 0.05, 4))
print_properties(small_E)

# %% [markdown]
# Do we need the cosines? **Predict** which of the four properties are still true if we keep only the sines. Then run
# the cell.

# %% tags=["predict"]
print_properties(small_E[:, :4])

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# Only commutativity is still true, because it is true for any vectors. The sine is only one coordinate of the tip of a
# hand. Two different angles have the same sine, so the sine alone does not say where the hand will be next.
#
# </details>
#
# ### The position encoding in `models/`
#
# The full model numbers the positions from 500, because the authors' code does so. This changes no dot product, because
# $(i + 500) - (j + 500) = i - j$.

# %%
lessons.show(position_encoding)

# %%
their_E = position_encoding(60, 100)
assert np.allclose(their_E, encode(np.arange(60) + 500, frequencies))
assert np.allclose(their_E @ their_E.T, E @ E.T)
print("It is our encoding from position 500, and its dot products are the same.")

# %% [markdown]
# ## Both parts together
#
# "Limipe pays Tobino" and "Tobino pays Limipe" have the same words and different meanings. Can attention distinguish
# them now? We apply self-attention to each sentence, and compare the outputs at the last token, which is ".".


# %%
def last_output(sentence, with_positions):
    X = np.array([spelling_vector(token) for token in sentence.split()])  # (4, 100)
    if with_positions:
        X = X + position_encoding(len(X), 100)
    X = nn.Tensor(X)
    return nn.attention(X, X, X).data[-1]


for with_positions in (False, True):
    one = last_output("Limipe pays Tobino .", with_positions)
    other = last_output("Tobino pays Limipe .", with_positions)
    change = np.abs(one - other).max()
    print(f"with_positions={with_positions}: the outputs differ by {change:.4f}")

# %% [markdown]
# Without positions, the two outputs are the same. With positions, they differ. We have trained nothing, so the
# difference has no meaning yet. But the information is now in the vectors, and training can learn to use it.
#
# ## Summary
#
# - A convolution over the characters, followed by a maximum, gives a vector to any word, even a new one.
# - In GloVe, similar words have similar vectors, and similar pairs of words have similar differences.
# - A highway layer uses a gate to choose between its input and a new value.
# - The position encoding adds sines and cosines. Their dot product depends only on the distance between two tokens.
#
# ## Exercises
#
# ### Exercise 1 (derive): how far apart are two position vectors?
#
# The squared distance between two vectors is $\lVert p_i - p_j \rVert^2 = (p_i - p_j) \cdot (p_i - p_j)$.
#
# 1. Write it as a sum over the hands. Does it depend on where the two tokens are in the passage?
# 2. Suppose that there is only one hand, with $f = 2\pi / 10$. Which positions have the same vector?
# 3. Suppose that there is only one very slow hand, with $f = 1/10{,}000$. What is the problem now?
#
# <details><summary>Hint</summary>
#
# Expand the product. You get three different dot products, and you know all of them. For part 3: if the angle $a$ is
# small, then $\cos a \approx 1 - a^2 / 2$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** *Part 1.* Expand the product. In $p_i \cdot p_i$ and in $p_j \cdot p_j$, each hand gives 1.
#
# $$
# \begin{aligned}
# \lVert p_i - p_j \rVert^2 &= p_i \cdot p_i + p_j \cdot p_j - 2 \, p_i \cdot p_j \\
# &= 2 \sum_k \Big( 1 - \cos \big( (i - j) f_k \big) \Big).
# \end{aligned}
# $$
#
# This depends only on $i - j$, and not on where the tokens are.
#
# *Part 2.* The distance is 0 whenever $i - j$ is a multiple of 10. For example, the positions 3, 13 and 23 have the
# same vector.
#
# *Part 3.* All the positions in a passage now have different vectors. But the squared distance is only about
# $(i - j)^2 f^2$. So the distance between neighbours is $1/10{,}000$. That is too small to notice after we add the
# tokens' own vectors.
#
# No term of the sum is negative. So two position vectors are close only if they are close for *every* hand. The fast
# hands separate neighbours. The slow hands separate the positions at which the fast hands repeat.

# %% [markdown]
# ### Exercise 2 (write): move by several positions
#
# Suppose that a head of attention should attend to the token three positions earlier. Let the keys be the vectors
# $p_j$. By property 3, the query $p_{i - 3}$ gives the highest score to that token. So the head needs a matrix that
# turns $p_i$ into $p_{i - 3}$.
#
# Build the matrix $R$ for which $R \, p_i = p_{i + \text{steps}}$ for every $i$. The integer `steps` can be positive, 0
# or negative. The array `f` has the $D/2$ frequencies. Return an array of shape (D, D). The order of the elements is
# the same as in `encode`: all the sines, and then all the cosines. Use only NumPy, and build $R$ from the formulas.
#
# <details><summary>Hint</summary>
#
# Write the two equations of property 4 again, with $b = \text{steps} \cdot f_k$. Row $k$ of $R$ makes the new sine of
# hand $k$, and row $D/2 + k$ makes its new cosine. In each row, only two elements can differ from 0. So $R$ consists of
# four diagonal matrices. A *diagonal matrix* is 0 except on its diagonal. `np.diag` makes one, and `np.block` joins
# matrices.
#
# </details>


# %%
def position_shift(f, steps):
    # BEGIN SOLUTION
    cos, sin = np.diag(np.cos(steps * f)), np.diag(np.sin(steps * f))
    # The upper rows make the new sines, and the lower rows make the new cosines.
    return np.block([[cos, sin], [-sin, cos]])
    # END SOLUTION


lessons.check("position_shift", position_shift)

# %% [markdown]
# ### Exercise 3 (write): the word, or its spelling?
#
# FABIR joins $w$ and $c$. Another model could choose between them: use $w$ for a common word, and use $c$ for a rare
# word. Its gate $g$ is *one number* for each word. The gate is computed with a vector of weights $a$:
#
# $$
# \begin{aligned}
# g &= \sigma(a \cdot w) \\
# y &= g \, w + (1 - g) \, c
# \end{aligned}
# $$
#
# Write the backward function for $n$ words. The arrays `w`, `c` and `dy` have the shape (n, D), with one row for each
# word. The array `a` has the shape (D,). Return `dw, dc, da`, with the shapes of `w`, `c` and `a`. Use only NumPy.
#
# <details><summary>Hint</summary>
#
# First compute the gates again, as a column of shape (n, 1). All $D$ elements of a word use the same gate, and all $n$
# words use the same $a$. Lesson 3 showed that a value that is used many times gets the sum of the gradients. How many
# times is $w$ used?
#
# </details>


# %%
def word_or_spelling_backward(w, c, a, dy):
    # BEGIN SOLUTION
    g = 1 / (1 + np.exp(-w @ a))[:, None]  # (n, 1)
    dg = np.sum(dy * (w - c), axis=1, keepdims=True)  # all D elements use one gate
    dscore = dg * g * (1 - g)  # the gradient of a · w
    dw = dy * g + dscore * a  # the direct path, and the path through the gate
    return dw, dy * (1 - g), np.sum(dscore * w, axis=0)
    # END SOLUTION


lessons.check("word_or_spelling_backward", word_or_spelling_backward)

# %% [markdown]
# ### Exercise 4 (try and explain): two words with the same vector
#
# The function below prints the distance between the spelling vectors of two words. Predict whether the distance is 0
# for each of these pairs. Then try them.
#
# 1. "dog" and "god"
# 2. "10000" and "100000"
# 3. "100000" and "1000000"
#
# If the distance of a pair is 0, can training make it larger?
#
# <details><summary>Hint</summary>
#
# List the windows of five characters of each word, with `_` for each place after the end of the word. Does a maximum
# change when one of its inputs occurs twice?
#
# </details>


# %%
def print_distance(first, second):
    distance = np.linalg.norm(spelling_vector(first) - spelling_vector(second))
    print(f"{first} and {second}: {distance:.4f}")


print_distance("Limipe", "Limipo")

# %% tags=["solution"]
print_distance("dog", "god")
print_distance("10000", "100000")
print_distance("100000", "1000000")

# %% [markdown] tags=["solution"]
# **Solution.** Only the last pair has the distance 0.
#
# 1. A filter sees the order of the characters inside its window, so "dog" differs from "god".
# 2. "100000" has the window `00000`, and "10000" does not.
# 3. Both words have exactly the windows `10000`, `00000`, `0000_`, `000__`, `00___` and `0____`. The longer word has
#    `00000` twice, but that does not change a maximum.
#
# So $c$ depends only on which windows a word has, and not on how often they occur. This is true for any weights, so
# training cannot change it. Only $w$ can distinguish these two numbers, and only if the table of words has them.
