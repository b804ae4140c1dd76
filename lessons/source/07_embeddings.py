# %% [markdown]
# # 7. Embeddings, dropout and layer norm
#
# **You need:** lessons 3 to 6. **Time:** about two hours.
#
# So far, the input of our networks has been numbers. From now on it is often text. We begin with a simple task: is a
# film review positive or negative? A *review* is a short text that gives an opinion. In a review, the "plot" is the
# story of the film, and "dull" means boring. A small program writes our reviews, so we know exactly what a network must
# learn to answer correctly.
#
# **How can a network read words? And how well can it do if it does not know their order?**
#
# To answer, we need three new layers: embedding, dropout and layer norm. The later lessons use all three many times.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from data.synthetic import sentiment
from data.text import words
from lessons import draw
from lessons.diagrams import layers

rng = np.random.default_rng(0)
nn.manual_seed(0)  # the seed for the engine's own random numbers
np.set_printoptions(precision=4, suppress=True)

# %%
task = sentiment.generate(train=6000, validation=3000)
for review in task.train[:8]:
    print(f"{review.answer}:  {review.text}")

# %% [markdown]
# ## Embeddings: a vector for each word
#
# First we cut a text into pieces, which are called *tokens*. In this lesson, a token is a word or a punctuation mark.
# The list of all the different tokens in the training set is the *vocabulary*. A token's place in this list is its
# *id*. For example, in the vocabulary "bad, film, good, not, plot", the id of "bad" is 0, and the id of "not" is 3.
#
# An id is a number, but it is a bad input for a network. Word 4 is not two times word 2, and it is not similar to
# word 3. A *one-hot* row does not have this problem. It has a 1 at the word's id, and 0 everywhere else.
#
# Let us see what a linear layer does with one-hot rows. We call its matrix $E$. It has one row for each word, so it is
# the $W^\top$ of lesson 5.

# %%
tiny_vocabulary = ["bad", "film", "good", "not", "plot"]
E = rng.uniform(-1, 1, (5, 3))
ids = np.array([3, 2, 3, 0])  # not good not bad
one_hot = np.eye(5)[ids]  # (4, 5)
assert np.allclose(one_hot @ E, E[ids])

# %% tags=["figure"]
fig, axes = plt.subplots(1, 3, figsize=(7.6, 2.9), width_ratios=[5, 3, 3])
names = [tiny_vocabulary[i] for i in ids]
draw.heatmap(one_hot, axes[0], rows=names, columns=tiny_vocabulary, numbers=".0f")
draw.heatmap(E, axes[1], rows=tiny_vocabulary, numbers=".1f", limit=1, xlabel="$k$")
draw.heatmap(one_hot @ E, axes[2], rows=names, numbers=".1f", limit=1, xlabel="$k$")
for ax, title in zip(axes, ["one-hot rows", "the table $E$", "their product"]):
    ax.set_title(title)
draw.show(
    "One-hot rows for 'not good not bad', a table E with a row for each word, and"
    " their product. Each row of the product is a copy of one row of E."
)

# %% [markdown]
# Each row of the product is a copy of one row of $E$. The formula shows why. For a one-hot row $o$, all the terms of
# the sum are 0, except the term where $i$ is the word's id:
#
# $$
# y_k = \sum_i o_i \, E_{ik} = E_{\mathrm{id}, k}.
# $$
#
# So we do not need to multiply at all. We can simply write `E[ids]`. The table $E$ is called an *embedding table*, or
# just an *embedding*. Its rows are *word vectors*. The number of elements in a vector is its *width*, which is 3 here.
# The word vectors are weights: they start as random numbers, and training changes them.
#
# For training we need the gradient. The word at place $n$ of the text gives the output
# $Y_{nk} = E_{\mathrm{ids}_n, k}$. So $E_{ik}$ is copied to every place where word $i$ occurs, and the derivative of a
# copy is 1. We add up the upstream gradients of those places:
#
# $$
# dE_{ik} = \sum_{n \text{ where } \mathrm{ids}_n = i} dY_{nk}.
# $$
#
# In our example, "not" is at places 0 and 2, so its row gets `dY[0] + dY[2]`. This is the indexing of lesson 3, and the
# same mistake is possible: `dE[ids] += dY` counts a repeated word only once. We check both versions.


# %%
def embed(ids, E):
    def backward(dY):
        dE = np.zeros(E.shape, dY.dtype)
        np.add.at(dE, ids, dY)
        return (dE,)

    return nn.record(E.data[ids], (E,), backward)


def counts_once(ids, E):
    def backward(dY):
        dE = np.zeros(E.shape, dY.dtype)
        dE[ids] += dY  # the mistake
        return (dE,)

    return nn.record(E.data[ids], (E,), backward)


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


def check(function, *arrays):
    """Run the gradient check, and print its result."""
    try:
        print(nn.gradcheck(function, *tensors(*arrays)))
    except AssertionError as error:
        print(error)


check(lambda E: embed(ids, E), E)
check(lambda E: counts_once(ids, E), E)

# %% [markdown]
# The wrong version fails in row 3. That is the row of "not", the word that occurs twice. Here is the engine's version.
# Its `sum_rows` does the work of `np.add.at`, and the next section explains `sparse`.

# %%
lessons.show(nn.embedding)

# %%
dY = rng.standard_normal((4, 3))
for op in (embed, nn.embedding):
    [table] = tensors(E)
    Y = op(ids, table)
    Y.backward(dY)
    assert np.allclose(Y.data, one_hot @ E)
    assert np.allclose(table.grad, one_hot.T @ dY)
print("Both have the same value and the same gradient as one_hot @ E.")

# %% [markdown]
# ### Optional: updating only the rows that were used
#
# A real table may have 20,000 rows, and one batch uses only a few hundred of them. All the other rows of $dE$ are 0. An
# array that is mostly 0 is called *sparse*. Adam would still update every row at every step, which is slow.
#
# With `sparse=True`, the engine stores the gradient as a `RowGradient`. It holds only the ids that were used, and their
# rows of $dE$.

# %%
[table] = tensors(E)
nn.embedding(ids, table, sparse=True).backward(dY)
print("ids:", table.grad.ids, "rows:", table.grad.rows, sep="\n")
assert np.allclose(table.grad.dense(), one_hot.T @ dY)  # dense() adds the zero rows

# %% [markdown]
# The gradient is the same. But `nn.Adam` now updates only those rows of $E$, $m$ and $v$, and this changes the
# optimiser a little. To see how, we follow a rare word. It is used at step 1, and again at step 40.


# %%
def rare_word_path(sparse):
    [table] = tensors(np.zeros((2, 1)))  # word 0 is common, and word 1 is rare
    optimiser, path = nn.Adam([table], lr=1), [0]
    for step in range(1, 81):
        used = [0, 1] if step in (1, 40) else [0]
        # Each use of a word gives it a gradient of −1.
        loss = -nn.embedding(used, table, sparse=sparse).sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        path.append(table.data[1, 0])
    return path


# %% tags=["figure"]
plt.plot(rare_word_path(sparse=False), ".-", label="Adam updates every row")
plt.plot(rare_word_path(sparse=True), ".-", label="Adam updates only the used rows")
plt.xlabel("step")
plt.ylabel(r"distance moved / $\eta$")
plt.legend()
draw.show(
    "The distance that a rare word's vector moves in 80 steps. Normal Adam keeps"
    " moving it after each use. With sparse updates it moves only at steps 1 and 40."
)

# %% [markdown]
# Normal Adam keeps moving the word for many steps after each use, because of its momentum. With sparse updates, the
# word moves only when it is used. So a rare word moves less. The advantage is speed: the cost of a step depends on the
# size of the batch, and not on the size of the vocabulary.
#
# ## Dropout
#
# An embedding has a very large number of weights. Lesson 5 showed the danger of that, which is *overfitting*: the
# network memorises its training examples, and does badly on new ones.
#
# *Dropout* makes memorising harder (Srivastava et al., "Dropout: A Simple Way to Prevent Neural Networks from
# Overfitting"; "et al." means "and others"). At each training step, it sets some of a layer's outputs to 0. It chooses
# them at random, each with probability $p$. The network cannot depend on any single value, because that value may be
# missing. During *evaluation*, when we only test or use the network, dropout does nothing.
#
# This causes a problem. With $p = 0.5$, the next layer would get half of the values during training, and all of them
# during evaluation. Its weighted sums would be twice as large. So during training, we also double the values that we
# keep.


# %%
def factors(shape, p, rng):
    """0 for a value that is dropped, and 1 / (1 − p) for a value that is kept."""
    return (rng.random(shape) >= p) / (1 - p)


values = np.array([1.0, -2, 3, 2, -1, 1, -3, 2])
tries = values * factors((10_000, 8), 0.5, rng)  # dropout, 10,000 times

# %% tags=["figure"]
draw.heatmap(
    [values, *tries[:3], tries.mean(axis=0)],
    rows=["input", "try 1", "try 2", "try 3", "mean of 10,000"],
    numbers=".1f",
    xlabel="element $i$",
    title="dropout with $p = 0.5$",
)
draw.show(
    "Eight values, and three results of dropout. In each result some values are 0 and"
    " the others are doubled. The mean of 10,000 results is very near the input."
)

# %% [markdown]
# Each try loses some values and doubles the others. The mean of many tries is the input again, as we wanted.
#
# For any $p$, we multiply each value by a random factor $f_i$. It is 0 with probability $p$, and otherwise it is some
# number $c$. Its *expected value*, the mean over many tries, is $p \cdot 0 + (1 - p) \, c$. We want this to be 1, so
# $c = 1 / (1 - p)$:
#
# $$
# \begin{aligned}
# y_i &= f_i \, x_i, \\
# f_i &= \begin{cases} 0 & \text{with probability } p, \\ 1 / (1 - p) & \text{otherwise.} \end{cases}
# \end{aligned}
# $$
#
# After the factors have been chosen, they are constants. So $\partial y_i / \partial x_i = f_i$, and
#
# $$
# dx_i = f_i \, dy_i.
# $$
#
# A dropped value had no effect on the loss, so its gradient is 0. The backward pass must use the *same* factors as the
# forward pass. The common mistake is to choose new ones.
#
# The gradient check calls the function many times, and it also needs the same factors every time. So we give each call
# a new random generator with the same *seed*, the number that decides which random values it gives.


# %%
def dropout(x, p, rng):
    f = factors(x.shape, p, rng)
    return nn.record(x.data * f, (x,), lambda dy: (dy * f,))


def new_factors_backward(x, p, rng):
    def backward(dy):
        return (dy * factors(x.shape, p, rng),)  # the mistake

    return nn.record(x.data * factors(x.shape, p, rng), (x,), backward)


X = rng.standard_normal((4, 6))  # four vectors of width 6
check(lambda x: dropout(x, 0.25, np.random.default_rng(1)), X)
check(lambda x: new_factors_backward(x, 0.25, np.random.default_rng(1)), X)

# %%
lessons.show(nn.dropout)

# %% [markdown]
# Its helper `_drop` makes the factors and multiplies by them. The engine chooses its own random factors. To compare it
# with our rule, we find those factors from its output.

# %%
[x] = tensors(X)
y, dy = nn.dropout(x, 0.25), rng.standard_normal(X.shape)
y.backward(dy)
f = (y.data != 0) / (1 - 0.25)
assert np.allclose(y.data, X * f) and np.allclose(x.grad, dy * f)
assert np.array_equal(nn.dropout(x, 0.25, training=False).data, X)
print("The same rule as ours in training, and no change in evaluation.")

# %% [markdown]
# In a network you use the layer `nn.Dropout`. The call `model.train()` turns on every dropout layer in the model, and
# `model.eval()` turns them off. (`model.train()` does not do any training.) If you forget `eval()`, the same input
# gives a different answer each time.
#
# ## Layer norm
#
# In lesson 5 we chose the initial weights carefully, so that the values keep their size from layer to layer. But
# training changes the weights, and then the values can become very large or very small.
#
# *Layer norm* corrects the size every time the network runs (Ba, Kiros and Hinton, "Layer Normalization"). It takes
# *one* vector, and subtracts the mean of its elements. Then it divides by their *standard deviation*, which is their
# typical distance from the mean. This is called *normalising* the vector. Here "norm" is short for "normalisation". It
# is not the length of a vector, as it was in lesson 6.


# %%
def normalise(x, eps=1e-5):
    """Return the normalised vectors, and the standard deviation of each."""
    centred = x - x.mean(axis=-1, keepdims=True)
    s = np.sqrt((centred**2).mean(axis=-1, keepdims=True) + eps)
    return centred / s, s


# %% tags=["figure"]
vectors = rng.standard_normal((3, 12)) * [[0.3], [1], [4]] + [[8], [0], [-6]]
fig, axes = plt.subplots(1, 2, figsize=(7.4, 2.8))
axes[0].plot(vectors.T, ".-")
axes[1].plot(normalise(vectors)[0].T, ".-")
for ax, title in zip(axes, ["three vectors $x$", r"normalised, $\hat x$"]):
    ax.set(title=title, xlabel="element $i$", ylabel="value")
draw.show(
    "Left: three vectors with very different means and sizes. Right: after"
    " normalising, all three have the mean 0 and the same size."
)

# %% [markdown]
# Each vector now has the mean 0 and the standard deviation 1. From here on, we often say just "deviation". Here are the
# equations, for a vector with $n$ elements:
#
# $$
# \begin{aligned}
# \mu &= \frac1n \sum_k x_k & &\text{the mean (mu)} \\
# s &= \sqrt{\frac1n \sum_k (x_k - \mu)^2 + \varepsilon} & &\text{the deviation} \\
# \hat x_i &= \frac{x_i - \mu}{s} & &\text{the normalised value} \\
# y_i &= \gamma_i \, \hat x_i + \beta_i & &\text{the output}
# \end{aligned}
# $$
#
# The small $\varepsilon$ prevents a division by 0 when all the elements are equal. The last line has two vectors of
# weights, the scale $\gamma$ (gamma) and the shift $\beta$ (beta). They start at 1 and 0. With them, the network can
# learn another size or another mean, if that is useful.
#
# ### The gradient of layer norm
#
# This is the hardest gradient so far, so we take small steps. As always, we start at the output.
#
# **Step 1: the scale and the shift.** The last line is only a product and a sum, so $d\hat x_i = dy_i \, \gamma_i$.
# Every vector in the batch uses the same $\gamma$ and $\beta$, so their gradients are sums over the batch:
#
# $$
# \begin{aligned}
# d\gamma_i &= \sum_{\text{batch}} dy_i \, \hat x_i, \\
# d\beta_i &= \sum_{\text{batch}} dy_i.
# \end{aligned}
# $$
#
# **Step 2: find the paths.** Now we must go from $d\hat x$ to $dx$. If we change one input $x_j$, then $\mu$ and
# $s$ change too, and they are used in *every* $\hat x_i$. So there are three paths from $x_j$ to $\hat x_i$.

# %% tags=["figure"]
layers.layer_norm_paths()
draw.show(
    "Three paths lead from the input x j to the normalised value x hat i: one direct,"
    " one through the mean, and one through the deviation. Each arrow has a derivative."
)

# %% [markdown]
# Each arrow shows its derivative. We now derive them, one path at a time. As in lesson 2, we multiply the derivatives
# along a path, and then add the paths.
#
# **Step 3: the direct path.** Keep $\mu$ and $s$ fixed. Then $\hat x_i$ depends only on $x_i$, with the derivative
# $1 / s$. We use the symbol $\delta_{ij}$ (delta), which is 1 if $i = j$ and 0 otherwise. So this path gives
# $\delta_{ij} / s$.
#
# **Step 4: the path through the mean.** The input $x_j$ is one of the $n$ terms of the mean, so
# $\partial \mu / \partial x_j = 1 / n$. The derivative of $(x_i - \mu) / s$ with respect to $\mu$ is
# $-1 / s$. So this path gives $-1 / (n s)$.
#
# **Step 5: the path through the deviation.** To avoid the square root, we start from the square:
#
# $$
# s^2 = \frac1n \sum_k (x_k - \mu)^2 + \varepsilon.
# $$
#
# *Differentiate* both sides, which means take their derivatives, with respect to $x_j$. The mean depends on $x_j$ too,
# so the derivative of $x_k - \mu$ is $\delta_{kj} - 1/n$.
#
# $$
# \begin{aligned}
# 2 s \, \frac{\partial s}{\partial x_j}
# &= \frac2n \sum_k (x_k - \mu) \Big( \delta_{kj} - \frac1n \Big) \\
# &= \frac2n \, (x_j - \mu) - \frac{2}{n^2} \sum_k (x_k - \mu).
# \end{aligned}
# $$
#
# The last sum is 0, because $\sum_k x_k = n \mu$. Divide by $2 s$, and we have the first arrow of the path:
#
# $$
# \frac{\partial s}{\partial x_j} = \frac{x_j - \mu}{n s} = \frac{\hat x_j}{n}.
# $$
#
# The second arrow is the derivative of $(x_i - \mu) / s$ with respect to $s$. It is
# $-(x_i - \mu) / s^2$, which equals $-\hat x_i / s$. So this path gives $-\hat x_i \, \hat x_j / (n s)$.
#
# **Step 6: add the three paths.**
#
# $$
# \frac{\partial \hat x_i}{\partial x_j}
# = \frac1s \Big( \delta_{ij} - \frac1n - \frac{\hat x_i \, \hat x_j}{n} \Big).
# $$
#
# **Step 7: add up over the outputs.** As in lesson 3, multiply by $d\hat x_i$ and sum over $i$. In the first term,
# $\delta_{ij}$ keeps only $d\hat x_j$. The other two terms have $\frac1n \sum_i$, which is a mean.
#
# $$
# \begin{aligned}
# dx_j = \frac1s \Big( & \; d\hat x_j & &\text{direct} \\
# & - \mathrm{mean}_i (d\hat x_i) & &\text{through } \mu \\
# & - \hat x_j \; \mathrm{mean}_i (d\hat x_i \, \hat x_i) \Big) & &\text{through } s
# \end{aligned}
# $$
#
# The common mistake is to treat $s$ as a constant, which loses the third path. We check that version too.


# %%
def layer_norm(x, gamma, beta, forget_s=False):
    x_hat, s = normalise(x.data)  # (vectors, n) and (vectors, 1)

    def backward(dy):
        dx_hat = dy * gamma.data
        through_mu = dx_hat.mean(axis=-1, keepdims=True)
        through_s = x_hat * (dx_hat * x_hat).mean(axis=-1, keepdims=True)
        if forget_s:  # the mistake
            through_s = 0
        dx = (dx_hat - through_mu - through_s) / s
        return dx, (dy * x_hat).sum(axis=0), dy.sum(axis=0)

    return nn.record(gamma.data * x_hat + beta.data, (x, gamma, beta), backward)


# γ is random. With γ = 1, the check would pass even if we forgot to multiply by γ.
gamma, beta = rng.standard_normal((2, 6))
check(layer_norm, X, gamma, beta)
check(lambda *inputs: layer_norm(*inputs, forget_s=True), X, gamma, beta)

# %% [markdown]
# Here is the engine's version. It calls the width `D`, and its sign ∘ means "multiply element by element". Its
# `total(X, 1)` is the sum of each row. "The variance is biased" means that it divides by $n$, as we did, and not by
# $n - 1$. Its equations are in small helper functions. The second listing is one of them, and is our step 7.

# %%
lessons.show(nn.layer_norm)
lessons.show(nn.norm._through_norm)

# %%
results, upstream = [], rng.standard_normal(X.shape)
for op in (layer_norm, nn.layer_norm):
    inputs = tensors(X, gamma, beta)
    y = op(*inputs)
    y.backward(upstream)
    results.append(np.vstack([y.data, *[tensor.grad for tensor in inputs]]))
assert np.allclose(*results)
print("The same value, and the same three gradients.")

# %% [markdown]
# ## A first network for text
#
# Reviews have different lengths, but all the rows of an array must have the same length. So we fill the end of each
# short row with the id 0, which no real word has. This filling is called *padding*. A word that is not in the
# vocabulary also gets the id 0, and the network ignores it.


# %%
class Encoded:
    """The reviews as ids. `split` is the function that cuts a text into tokens."""

    def __init__(self, split=words):
        self.split = split
        tokens = {token for review in task.train for token in split(review.text)}
        self.vocabulary = ["(padding)", *sorted(tokens)]
        self.id = {token: i for i, token in enumerate(self.vocabulary)}
        self.train = self.ids_and_targets(task.train)
        self.validation = self.ids_and_targets(task.validation)

    def ids_and_targets(self, part):
        targets = [int(review.answer == "positive") for review in part]
        return self.ids([review.text for review in part]), np.array(targets)

    def ids(self, texts):
        rows = [[self.id.get(token, 0) for token in self.split(t)] for t in texts]
        longest = max(map(len, rows))
        return np.array([row + [0] * (longest - len(row)) for row in rows])


reviews = Encoded()
print(len(reviews.vocabulary), "ids")
print(reviews.ids(["The film was not good.", "a dull plot"]))

# %% [markdown]
# The embedding gives one vector for each token, but we need one vector for the whole review. The simplest choice is the
# mean of the word vectors, without the padding. This is called a *bag of words*, because things in a bag have no order.

# %% tags=["figure"]
layers.bag_of_words()
draw.show(
    "The network as a chain: token ids, embedding, mean of the tokens, layer norm, a"
    " hidden layer with ReLU and dropout, and a linear layer that gives two scores."
)

# %% [markdown]
# The shape of each result, for one review, is written under its box. The mean of many vectors usually has smaller
# elements than the mean of a few, and layer norm removes that difference. One hidden layer follows. Its activation
# function is the *ReLU*, $\mathrm{relu}(z) = \max(z, 0)$. The last layer gives two scores, one for "negative" and one
# for "positive".


# %%
class BagOfWords(nn.Module):
    def __init__(self, vocabulary_size, width=16, hidden=64):
        self.embedding = nn.Embedding(vocabulary_size, width, std=0.1)
        self.norm = nn.LayerNorm(width)
        self.hidden = nn.Linear(width, hidden)
        self.dropout = nn.Dropout(0.2)
        self.output = nn.Linear(hidden, 2)

    def forward(self, ids):
        keep = (ids != 0)[:, :, None]  # (batch, length, 1), False for padding
        vectors = self.embedding(ids) * keep  # (batch, length, width)
        bag = vectors.sum(axis=1) / keep.sum(axis=1)  # (batch, width)
        hidden = nn.relu(self.hidden(self.norm(bag)))  # (batch, hidden)
        return self.output(self.dropout(hidden))  # (batch, 2)


def fit(reviews, steps=1500):
    """Make a new network, train it, and return it."""
    nn.manual_seed(0)
    model = BagOfWords(len(reviews.vocabulary))
    optimiser = nn.Adam(model.parameters())
    ids, targets = reviews.train
    batches = np.random.default_rng(0).integers(len(ids), size=(steps, 64))
    for step, batch in enumerate(batches):
        optimiser.lr = 0.01 * (1 - step / steps)  # long steps first, short ones last
        loss = nn.cross_entropy(model(ids[batch]), targets[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return model.eval()  # turn dropout off


def is_right(model, ids, targets):
    with nn.no_grad():  # we need no gradients here, so the engine records no graph
        return model(ids).data.argmax(axis=1) == targets


model = fit(reviews)
print(f"validation accuracy {is_right(model, *reviews.validation).mean():.0%}")

# %% [markdown]
# Guessing would give 50%, so this is not a good result. Has the network learned anything about the words?
#
# ## What the word vectors have learned
#
# Each vector has 16 numbers, so we cannot draw it. But we can ask whether two vectors $a$ and $b$ point in the same
# direction. We use the cosine of the angle between them, which is called their *cosine similarity*:
#
# $$
# \cos (a, b) = \frac{a \cdot b}{\lVert a \rVert \, \lVert b \rVert}.
# $$
#
# Here $a \cdot b = \sum_k a_k b_k$ is the *dot product*, and $\lVert a \rVert$ is the norm (the length) of $a$. The
# cosine is 1 for the same direction, 0 for a right angle, and $-1$ for opposite directions.

# %%
chosen = ["good", "great", "funny", "love", "bad", "awful", "dull", "hate"]


def cosines(model):
    rows = model.embedding.weight.data[[reviews.id[word] for word in chosen]]
    directions = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return directions @ directions.T


# %% tags=["figure"]
fig, axes = plt.subplots(1, 2, figsize=(7.6, 3.3))
networks = {"untrained": BagOfWords(len(reviews.vocabulary)), "trained": model}
for ax, (title, network) in zip(axes, networks.items()):
    draw.heatmap(cosines(network), ax, rows=chosen, columns=chosen, limit=1)
    ax.set_title(f"cosines, {title}")
draw.show(
    "Cosine similarities of eight words. Before training there is no pattern. After"
    " training, the four positive words form one group and the four negative another."
)

# %% [markdown]
# After training, the positive words point in one direction, and the negative words in another. We never told the
# network what a word means. Words that have the same effect on the answer got similar gradients, so they moved
# together.
#
# A word vector learns only what its task needs. This task does not need the difference between "funny" and "great".
# The model of lesson 12 can use word vectors called *GloVe*, which were trained on billions of words of text. In GloVe,
# two words are similar if they occur near the same other words. These vectors know much more. But "good" and "bad" are
# similar in GloVe, because people use them in similar sentences.
#
# ## What a bag of words cannot learn
#
# The network knows the words, so why is it often wrong? When a result surprises you, divide the examples into groups
# and measure each group. Some reviews have one *clause*, that is, one simple statement such as "the plot was dull". The
# others have two clauses, joined by "and", "but" or "although".

# %%
JOINS = ["and", "but", "although"]


def kind_of(review):
    return next((word for word in words(review.text) if word in JOINS), "one clause")


def report(model, reviews):
    right = is_right(model, *reviews.validation)
    kinds = np.array([kind_of(review) for review in task.validation])
    for kind in ["one clause", *JOINS]:
        group = right[kinds == kind]
        print(f"{kind:10} {len(group):5} reviews, {group.mean():4.0%} right")


report(model, reviews)

# %% [markdown]
# With one clause, the network is almost always right, even when the clause has a "not". With "but" or "although", it is
# no better than guessing. Here are two such reviews. The clause after "but" decides the answer, so the first review is
# positive and the second is negative.
#
# **Predict:** which of them will get the higher probability of "positive"? Then run the cell.

# %% tags=["predict"]
pair = [
    "the plot was dull but the acting was great",
    "the acting was great but the plot was dull",
]
probabilities = nn.softmax(model(reviews.ids(pair))).data
for text, (_, positive) in zip(pair, probabilities):
    print(f"{text}:  positive with probability {positive:.3f}")

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# The two probabilities are equal. The reviews have the same words, and a sum does not depend on the order of its terms.
# So they have the same bag, and the later layers get exactly the same input.
#
# For every review with "but" or "although", there is an equally likely review with the same words and the opposite
# answer. So a bag of words cannot expect more than 50% on them. With "and" the problem is smaller. In "not good and
# dull", the bag does not show which word the "not" belongs to.
#
# The cause is not overfitting, and it is not a bad learning rate. A wider network, more data or longer training cannot
# help, because the mean has already removed the information.
#
# </details>
#
# Lesson 8 builds a network that reads the words one after another. Larger networks have more places for a mistake, so
# we first learn how to find one. The next lesson, which is lesson 18, is about testing and debugging.
#
# ## Exercises
#
# ### Exercise 1 (derive): what layer norm ignores
#
# Take $\varepsilon = 0$.
#
# 1. Show that $\hat x$ does not change if you add the same number to every $x_j$.
# 2. Show that it does not change if you multiply every $x_j$ by the same positive number.
# 3. Use our formula for $dx$ to show that $\sum_j dx_j = 0$ and $\sum_j \hat x_j \, dx_j = 0$.
# 4. How do parts 1 and 2 explain part 3?
#
# <details><summary>Hint</summary>
#
# For part 3, first find $\sum_j \hat x_j$ and $\sum_j \hat x_j^2$. For part 4, move $x$ by a small amount in some
# direction $u$. The loss then changes in proportion to $\sum_j u_j \, dx_j$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** If we add $c$ to every $x_j$, then $\mu$ also grows by $c$. So $x_j - \mu$ and $s$ do not change.
# If we multiply by $c \gt 0$, then both $x_j - \mu$ and $s$ are multiplied by $c$, and it cancels.
#
# The vector $\hat x$ has the mean 0 and the variance 1. So $\sum_j \hat x_j = 0$ and $\sum_j \hat x_j^2 = n$. (A common
# mistake is to take 1 for this sum. It is the *mean* of the squares that is 1.) Call the two means in our formula $a$
# and $b$, so that $s \, dx_j = d\hat x_j - a - b \, \hat x_j$. Then
#
# $$
# \begin{aligned}
# s \sum_j dx_j &= n a - n a - b \cdot 0 = 0, \\
# s \sum_j \hat x_j \, dx_j &= n b - a \cdot 0 - b \, n = 0.
# \end{aligned}
# $$
#
# The first sum is the derivative of the loss in the direction $(1, \dots, 1)$. That move adds the same number to every
# $x_j$. The second sum is the derivative in the direction $\hat x$. That move multiplies every $x_j - \mu$ by the same
# number. Neither move changes the output, so both derivatives must be 0. The two terms that we subtract in $dx$ remove
# exactly these two parts of the gradient.

# %% [markdown]
# ### Exercise 2 (write): the gradient of cosine similarity
#
# We used the cosine only to look at word vectors. A program that searches for answers also *trains* with it: it raises
# the cosine between the vector of a question and the vector of the right answer. For that, it needs the gradient of
#
# $$
# c = \frac{a \cdot b}{\lVert a \rVert \, \lVert b \rVert}.
# $$
#
# The arrays `a` and `b` have the shape (N, width). Row `n` of `a` and row `n` of `b` give one cosine, so the upstream
# gradient `dc` has the shape (N,). No row is all zeros, so do not add an $\varepsilon$. Derive the gradients on paper,
# and return `da, db`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Start with one pair of vectors, and draw the paths from $a_j$ to $c$, as we did for layer norm. There are two. To find
# the derivative of $\lVert a \rVert$, differentiate both sides of $\lVert a \rVert^2 = \sum_k a_k^2$.
#
# You can test your formula. Making $a$ longer does not change the cosine, so $\sum_j a_j \, da_j$ must be 0.
#
# </details>


# %%
def cosine_backward(a, b, dc):
    # BEGIN SOLUTION
    norm_a = np.linalg.norm(a, axis=1, keepdims=True)  # (N, 1)
    norm_b = np.linalg.norm(b, axis=1, keepdims=True)
    c = (a * b).sum(axis=1, keepdims=True) / (norm_a * norm_b)
    # The path through the dot product gives b_j / (‖a‖ ‖b‖).
    # The path through the norm has ∂‖a‖/∂a_j = a_j / ‖a‖ and ∂c/∂‖a‖ = −c / ‖a‖.
    da = dc[:, None] * (b / (norm_a * norm_b) - c * a / norm_a**2)
    db = dc[:, None] * (a / (norm_a * norm_b) - c * b / norm_b**2)
    return da, db
    # END SOLUTION


lessons.check("cosine_backward", cosine_backward)

# %% [markdown]
# ### Exercise 3 (write): the whole bag as one op
#
# In `BagOfWords`, the engine computed the gradient of the bag for us, through four ops: the embedding, the product with
# `keep`, the sum and the division. Now do this yourself, in one function.
#
# `ids` has the shape (N, length), with 0 for padding. A 0 can be at any place, because an unknown word also has that
# id. Every row has at least one real word. Row `n` of the bag is the mean of `E[i]` over the real words `i` of review
# `n`. You are given `dbag`, with the shape (N, width). Return `dE`. Use NumPy only. You may use loops.
#
# <details><summary>Hint</summary>
#
# A review has five real words. What is the derivative of its bag with respect to one of their vectors? A word can occur
# twice in one review, and it can occur in several reviews. What must row 0 of `dE` be?
#
# </details>


# %%
def bag_backward(ids, E, dbag):
    # BEGIN SOLUTION
    dE = np.zeros(E.shape)
    for row, upstream in zip(ids, dbag):
        real = row[row != 0]
        # In the mean, each real word is multiplied by 1 / len(real).
        np.add.at(dE, real, upstream / len(real))
    return dE
    # END SOLUTION


lessons.check("bag_backward", bag_backward)

# %% [markdown]
# ### Exercise 4 (try and explain): giving the bag some word order
#
# We keep the same network, and change only the tokens. The function below adds a `*` to every word that comes after
# "but", "although" or "and". So `dull` and `dull*` are different tokens, with different vectors.
#
# Predict how each line of the report will change. Then run `report(fit(marked), marked)`. Why does the result change?
# Why would this method not work for real reviews?
#
# <details><summary>Hint</summary>
#
# Do the two reviews in `pair` still have the same bag? For the last question: who decided which words to mark?
#
# </details>


# %%
def mark_second_clause(text):
    tokens, mark = [], ""
    for word in words(text):
        tokens.append(word + mark)
        if word in JOINS:
            mark = "*"
    return tokens


marked = Encoded(mark_second_clause)
print(*mark_second_clause("the plot was dull but the acting was great"))

# %%
# BEGIN SOLUTION
report(fit(marked), marked)
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** Now the network is almost always right on every kind of review. The two reviews in `pair` have different
# bags: one contains `dull` and `great*`, and the other contains `great` and `dull*`. The marks also show which clause
# each "not" belongs to, which solves the problem with "and". So the network was large enough. It only needed the
# information.
#
# But we found this rule ourselves, because we know how the reviews are made. Real reviews have "however", "despite", "I
# had hoped that", and clauses inside other clauses. No list of marks can cover them all. Each mark also makes the
# vocabulary larger, and what the network learns about `dull` does not help it with `dull*`. We want a network that
# learns by itself what to remember about the earlier words.

# %% [markdown]
# ## Your own engine
#
# Write `embedding` and `layer_norm` in `my_engine.py`, which is in the same folder as this notebook. Try to write them
# from the equations, without copying the code above. Remember that an id can occur more than once, and that an input
# can have more than two axes.

# %%
lessons.check_engine(7)
