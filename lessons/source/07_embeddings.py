# %% [markdown]
# # 7. Embeddings, dropout and layer norm
#
# **You need:** lessons 3 to 6. **Time:** about two hours.
#
# Our networks take numbers, and both models of this course must read words. We begin with the simplest task that needs
# reading: is a review positive or negative? The reviews below are made up by a small program, so we know exactly what
# it takes to get them right.
#
# **How can a network read words, and how far does it get without knowing their order?**
#
# On the way we meet three layers that the later lessons use again and again.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from data.synthetic import sentiment
from data.text import words
from lessons import draw

rng = np.random.default_rng(0)
nn.manual_seed(0)
np.set_printoptions(precision=4, suppress=True)

# %%
task = sentiment.generate(train=6000, validation=3000)
for review in task.train[:8]:
    print(f"{review.answer}:  {review.text}")

# %% [markdown]
# ## Embeddings: a vector for each word
#
# List the words of the training set, and give each its place in the list as an *id*. The id itself would be a poor
# input: word 8 is not twice word 4, nor anything like word 9. A fair input is a one-hot row $o$, which has a 1 at the
# word's id and 0 elsewhere. Send that through a linear layer whose matrix $E$ has a row for each word:
#
# $$
# y_k = \sum_i o_i \, E_{ik} = E_{\mathrm{id}, k}.
# $$
#
# All but one of the terms are 0. The product just picks out a row.

# %%
tiny = ["bad", "film", "good", "not", "plot"]
E = rng.uniform(-1, 1, (5, 3))
ids = np.array([3, 2, 3, 0])  # not good, not bad
one_hot, said = np.eye(5)[ids], [tiny[i] for i in ids]

fig, axes = plt.subplots(1, 3, figsize=(8.5, 2.9), width_ratios=[5, 3, 3])
draw.heatmap(one_hot, axes[0], rows=said, columns=tiny, numbers=".0f", title="one-hot rows")
draw.heatmap(E, axes[1], rows=tiny, numbers=".1f", limit=1, title="the table $E$", xlabel="$k$")
draw.heatmap(one_hot @ E, axes[2], rows=said, numbers=".1f", limit=1, title="their product", xlabel="$k$")
plt.show()

# %% [markdown]
# So we skip the product and write `E[ids]`. The table is an **embedding**, and its rows are *word vectors*. They start
# random, and are trained like any other weights.
#
# For the gradient, the word at place $n$ gives $Y_{nk} = E_{\mathrm{ids}_n, k}$. So $E_{ik}$ appears, with slope 1, at
# every place where word $i$ stands:
#
# $$
# dE_{ik} = \sum_{n \,:\, \mathrm{ids}_n = i} dY_{nk}.
# $$
#
# This is the indexing of lesson 3, with the same trap: `dE[ids] += dY` counts a repeated word only once.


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
        dE[ids] += dY
        return (dE,)

    return nn.record(E.data[ids], (E,), backward)


def check(function, *tensors):
    try:
        print(nn.gradcheck(function, *tensors))
    except AssertionError as error:
        print(error)


table = nn.Tensor(E, requires_grad=True)
check(lambda E: embed(ids, E), table)
check(lambda E: counts_once(ids, E), table)

# %% [markdown]
# The wrong one fails in row 3, which is "not", the word that came twice. Here is the engine's version.

# %%
lessons.show(nn.embedding)

# %%
dY = rng.standard_normal((4, 3))
for op in (embed, nn.embedding):
    table.grad = None
    Y = op(ids, table)
    Y.backward(dY)
    assert np.allclose(Y.data, one_hot @ E) and np.allclose(table.grad, one_hot.T @ dY)
print("Both give the value and the gradient of the product that we skipped.")

# %% [markdown]
# ### Updating only the rows that were used
#
# A real table may have 20,000 rows, of which a batch uses a few hundred. The rest of $dE$ is zeros, yet Adam would work
# through every row at every step. With `sparse=True` the gradient is a `RowGradient`, which holds only the ids that
# were used, and their rows.

# %%
table.grad = None
nn.embedding(ids, table, sparse=True).backward(dY)
print("ids:", table.grad.ids, "rows:", table.grad.rows, sep="\n")
assert np.allclose(table.grad.dense(), one_hot.T @ dY)

# %% [markdown]
# It is the same gradient. But given one, `nn.Adam` updates only those rows of $E$, $m$ and $v$, and that is *not* quite
# the same optimiser. Follow a word that is used at step 1, and not again until step 40.

# %%
for label, sparse in [("every row", False), ("only the rows used", True)]:
    two_words = nn.Tensor(np.zeros((2, 1)), requires_grad=True)
    optimiser, path = nn.Adam([two_words], lr=1), [0]
    for step in range(1, 81):
        used = [0, 1] if step in (1, 40) else [0]  # word 1 is the rare one
        loss = -nn.embedding(used, two_words, sparse=sparse).sum()  # each use gives a gradient of −1
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        path.append(two_words.data[1, 0])
    plt.plot(path, ".-", label=label)
plt.xlabel("step")
plt.ylabel(r"distance moved / $\eta$")
plt.legend()
plt.show()

# %% [markdown]
# Ordinary Adam lets the word coast on its momentum, long after its gradient has gone back to 0. By rows, it moves when
# it is used and otherwise waits. So a rare word moves less, and in return the cost of a step depends on the batch, and
# not on the size of the vocabulary.
#
# ## Dropout
#
# A table of word vectors is a great many weights, and lesson 5 showed where that leads. **Dropout** (Srivastava and
# others, "Dropout: A Simple Way to Prevent Neural Networks from Overfitting") makes memorising harder. At each training
# step it sets each value to 0 with probability $p$, so the network cannot rely on any one of them. When we *use* the
# network, it drops nothing.
#
# The next layer should see values of the same average size in both cases. So multiply each value by a random factor
# $f_i$, which is 0 with probability $p$ and otherwise some number $c$. Its expected value is
# $p \cdot 0 + (1 - p) \, c$, and for that to be 1 we need $c = 1 / (1 - p)$:
#
# $$
# y_i = f_i \, x_i, \qquad
# f_i = \begin{cases} 0 & \text{with probability } p, \\ 1 / (1 - p) & \text{otherwise.} \end{cases}
# $$


# %%
def factors(shape, p, rng):
    return (rng.random(shape) >= p) / (1 - p)


values = np.array([1.0, -2, 3, 2, -1, 1, -3, 2])
draws = values * factors((10_000, 8), 0.5, rng)
names = ["x", "one draw", "another", "a third", "mean of 10,000"]
draw.heatmap([values, *draws[:3], draws.mean(axis=0)], rows=names, numbers=".1f", xlabel="$i$", title="$p = 0.5$")
plt.show()

# %% [markdown]
# Each draw loses some values and doubles the rest, and the mean of many draws comes back to $x$.
#
# Once the factors are drawn they are constants, so $\partial y_i / \partial x_i = f_i$, and
#
# $$
# dx_i = f_i \, dy_i.
# $$
#
# A value that was dropped had no effect on the loss, and gets no gradient. The factors must be the *same* as in the
# forward pass: the slip here is to draw new ones. A gradient check needs the same care, because it calls the function
# many times. We give every call a generator with the same seed.


# %%
def dropout(x, p, rng):
    f = factors(x.shape, p, rng)
    return nn.record(x.data * f, (x,), lambda dy: (dy * f,))


def draws_again(x, p, rng):
    return nn.record(x.data * factors(x.shape, p, rng), (x,), lambda dy: (dy * factors(x.shape, p, rng),))


x = nn.Tensor(rng.standard_normal((4, 6)), requires_grad=True)
check(lambda x: dropout(x, 0.25, np.random.default_rng(1)), x)
check(lambda x: draws_again(x, 0.25, np.random.default_rng(1)), x)

# %%
lessons.show(nn.dropout)

# %% [markdown]
# The engine draws its own random numbers, so to compare we read its factors off its output. A module's `train()` and
# `eval()` set `training` for every `nn.Dropout` inside it. Forget `eval()`, and the answers change from call to call.

# %%
y, dy = nn.dropout(x, 0.25), rng.standard_normal(x.shape)
y.backward(dy)
f = (y.data != 0) / (1 - 0.25)
assert np.allclose(y.data, x.data * f) and np.allclose(x.grad, dy * f)
assert np.array_equal(nn.dropout(x, 0.25, training=False).data, x.data)
print("The same rule as ours in training, and no change outside it.")

# %% [markdown]
# ## Layer norm
#
# In lesson 5 we chose the first weights so that values keep their size from layer to layer. But training moves the
# weights, and nothing keeps that promise. **Layer norm** (Ba, Kiros and Hinton, "Layer Normalization") enforces it. It
# takes the $n$ values of *one* vector, and shifts and scales them to mean 0 and variance 1:
#
# $$
# \mu = \frac1n \sum_k x_k, \qquad \sigma = \sqrt{\frac1n \sum_k (x_k - \mu)^2 + \varepsilon}, \qquad
# \hat x_i = \frac{x_i - \mu}{\sigma}, \qquad y_i = \gamma_i \, \hat x_i + \beta_i.
# $$
#
# The small $\varepsilon$ is there in case all the values are equal. The weights $\gamma$ and $\beta$ start at 1 and 0,
# and let the network learn another size or centre where it wants one.


# %%
def normalise(x, eps=1e-5):
    centred = x - x.mean(axis=-1, keepdims=True)
    sigma = np.sqrt((centred**2).mean(axis=-1, keepdims=True) + eps)
    return centred / sigma, sigma


vectors = rng.standard_normal((3, 12)) * [[0.3], [1], [4]] + [[8], [0], [-6]]
fig, axes = plt.subplots(1, 2, figsize=(8, 2.8))
for ax, title, rows in zip(axes, ["three vectors $x$", r"their $\hat x$"], [vectors, normalise(vectors)[0]]):
    ax.plot(rows.T, ".-")
    ax.set(title=title, xlabel="element $i$", ylabel="value")
plt.show()

# %% [markdown]
# This is the hardest gradient so far, so take it slowly. The last stage is easy. With sums over all the vectors of the
# batch, since they share $\gamma$ and $\beta$,
#
# $$
# d\beta_i = \sum dy_i, \qquad d\gamma_i = \sum dy_i \, \hat x_i, \qquad d\hat x_i = dy_i \, \gamma_i.
# $$
#
# Now, $x_j$ reaches $\hat x_i$ by three paths: directly if $i = j$, through $\mu$, and through $\sigma$.
#
# **The slope of the mean.** $x_j$ is one of its $n$ terms, so $\partial \mu / \partial x_j = 1 / n$. Hence the slope of
# $x_k - \mu$ is $\delta_{kj} - 1/n$.
#
# **The slope of $\sigma$.** Differentiate both sides of $\sigma^2 = \frac1n \sum_k (x_k - \mu)^2 + \varepsilon$:
#
# $$
# 2 \sigma \, \frac{\partial \sigma}{\partial x_j}
# = \frac2n \sum_k (x_k - \mu) \Big( \delta_{kj} - \frac1n \Big)
# = \frac2n \, (x_j - \mu) - \frac{2}{n^2} \sum_k (x_k - \mu).
# $$
#
# The last sum is 0, because differences from a mean always sum to 0. Divide by $2 \sigma$, and we have
# $\partial \sigma / \partial x_j = (x_j - \mu) / (n \sigma) = \hat x_j / n$.
#
# **The Jacobian.** Treat $\hat x_i$ as the product of $x_i - \mu$ and $1 / \sigma$:
#
# $$
# \frac{\partial \hat x_i}{\partial x_j}
# = \frac{\delta_{ij} - 1/n}{\sigma} - \frac{x_i - \mu}{\sigma^2} \cdot \frac{\hat x_j}{n}
# = \frac1\sigma \Big( \delta_{ij} - \frac1n - \frac{\hat x_i \, \hat x_j}{n} \Big).
# $$
#
# **The sum over the outputs.** Multiply by $d\hat x_i$ and add up over $i$. Each $\frac1n \sum_i$ is a mean, and there
# is one term for each path:
#
# $$
# dx_j = \frac1\sigma \Big( \underbrace{d\hat x_j}_{\text{direct}}
# - \underbrace{\mathrm{mean}(d\hat x)}_{\text{through } \mu}
# - \underbrace{\hat x_j \; \mathrm{mean}(d\hat x \, \hat x)}_{\text{through } \sigma} \Big).
# $$
#
# The usual slip is to treat $\sigma$ as a constant, and so to lose the third path. We try that too.


# %%
def layer_norm(x, gamma, beta, forget_sigma=False):
    x_hat, sigma = normalise(x.data)  # (vectors, n) and (vectors, 1)

    def backward(dy):
        dx_hat = dy * gamma.data
        through_mu = dx_hat.mean(axis=-1, keepdims=True)
        through_sigma = 0 if forget_sigma else x_hat * (dx_hat * x_hat).mean(axis=-1, keepdims=True)
        return (dx_hat - through_mu - through_sigma) / sigma, (dy * x_hat).sum(axis=0), dy.sum(axis=0)

    return nn.record(gamma.data * x_hat + beta.data, (x, gamma, beta), backward)


# Random, because a γ of 1 would hide a forgotten γ
gamma, beta = (nn.Tensor(rng.standard_normal(6), requires_grad=True) for _ in range(2))
check(layer_norm, x, gamma, beta)
check(lambda *inputs: layer_norm(*inputs, forget_sigma=True), x, gamma, beta)

# %% [markdown]
# Here is the engine's. Its `total` is a sum along an axis, so a total divided by the width is a mean.

# %%
lessons.show(nn.layer_norm)

# %%
results = []
for op in (layer_norm, nn.layer_norm):
    x.grad = gamma.grad = beta.grad = None
    y = op(x, gamma, beta)
    y.backward(dy)
    results.append(np.vstack([y.data, x.grad, gamma.grad, beta.grad]))
assert np.allclose(*results)
print("The same value, and the same three gradients.")

# %% [markdown]
# ## A first reader
#
# Reviews differ in length, and a batch must be a rectangle. So we fill each row up with the id 0, which we keep for
# *padding*. Any word that was not in the training set gets that id too, and is ignored.


# %%
class Encoded:
    def __init__(self, split=words):
        self.split = split
        self.vocabulary = ["(padding)", *sorted({word for review in task.train for word in split(review.text)})]
        self.id = {word: i for i, word in enumerate(self.vocabulary)}
        self.train, self.validation = self.ids_and_targets(task.train), self.ids_and_targets(task.validation)

    def ids_and_targets(self, part):
        targets = [int(review.answer == "positive") for review in part]
        return self.ids([review.text for review in part]), np.array(targets)

    def ids(self, texts):
        rows = [[self.id.get(word, 0) for word in self.split(text)] for text in texts]
        longest = max(map(len, rows))
        return np.array([row + [0] * (longest - len(row)) for row in rows])


reviews = Encoded()
print(len(reviews.vocabulary), "ids")
print(reviews.ids(["The film was not good.", "a dull plot"]))

# %% [markdown]
# The classifier needs one vector for a whole review. The simplest is the mean of its word vectors, leaving out the
# padding. This is called a **bag of words**. The mean of many vectors tends to be shorter than the mean of a few, and
# layer norm evens that out. Then comes one hidden layer with dropout, and two scores. Its bend is
# $\mathrm{relu}(z) = \max(z, 0)$, from the exercises of lesson 1.


# %%
class BagOfWords(nn.Module):
    def __init__(self, vocabulary_size, width=16, hidden=64):
        self.embedding = nn.Embedding(vocabulary_size, width, std=0.1)
        self.norm = nn.LayerNorm(width)
        self.hidden = nn.Linear(width, hidden)
        self.dropout = nn.Dropout(0.2)
        self.output = nn.Linear(hidden, 2)

    def forward(self, ids):
        keep = (ids != 0)[:, :, None]  # (batch, length, 1)
        bag = (self.embedding(ids) * keep).sum(axis=1) / keep.sum(axis=1)  # (batch, width)
        return self.output(self.dropout(nn.relu(self.hidden(self.norm(bag)))))  # (batch, 2)


def fit(reviews, steps=1500):
    model = BagOfWords(len(reviews.vocabulary))
    optimiser = nn.Adam(model.parameters())
    ids, targets = reviews.train
    for step, batch in enumerate(rng.integers(len(ids), size=(steps, 64))):
        optimiser.lr = 0.01 * (1 - step / steps)  # long steps first, short ones last
        loss = nn.cross_entropy(model(ids[batch]), targets[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return model.eval()  # dropout off


def is_right(model, ids, targets):
    with nn.no_grad():  # there will be no backward pass, so record nothing
        return model(ids).data.argmax(axis=1) == targets


model = fit(reviews)
print(f"validation accuracy {is_right(model, *reviews.validation).mean():.0%}")

# %% [markdown]
# That is better than the 50% of a guess, but not by much. Has it learned anything about the words?
#
# ## What the vectors hold
#
# Each has 16 numbers, too many to plot. So we compare directions. The *cosine* of the angle between two vectors,
# $a \cdot b \, / \, (\lVert a \rVert \, \lVert b \rVert)$, is 1 if they point the same way, 0 if they are at right
# angles and $-1$ if they are opposite.

# %%
chosen = ["good", "great", "funny", "love", "bad", "awful", "dull", "hate"]
untrained = BagOfWords(len(reviews.vocabulary))

fig, axes = plt.subplots(1, 2, figsize=(8.5, 3.6))
for ax, title, network in zip(axes, ["cosines in an untrained network", "in the trained one"], [untrained, model]):
    rows = network.embedding.weight.data[[reviews.id[word] for word in chosen]]
    directions = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    draw.heatmap(directions @ directions.T, ax, rows=chosen, columns=chosen, limit=1, title=title)
plt.show()

# %% [markdown]
# The words of praise now point one way, and the words of blame another. Nobody told the network what any word means.
# Words that do the same job in the reviews got similar gradients, and so moved together.
#
# A vector holds what its task needed, and no more: nothing here asks the network to tell "funny" from "great". FABIR
# uses vectors called GloVe, which were fitted to the company that each word keeps in billions of words of text. They
# hold much more, but there "good" and "bad" are close, because they keep the same company.
#
# ## What a bag cannot see
#
# If it knows the words, why is it so often wrong? When one number puzzles you, split it up.

# %%
JOINS = ["and", "but", "although"]
kinds = np.array([next((w for w in words(review.text) if w in JOINS), "one clause") for review in task.validation])


def report(model, reviews):
    right = is_right(model, *reviews.validation)
    for kind in ["one clause", *JOINS]:
        print(f"{kind:10} {np.sum(kinds == kind):5} reviews, {right[kinds == kind].mean():4.0%} right")


report(model, reviews)

# %% [markdown]
# It has all but mastered the single clauses, "not" included. On reviews with "but" or "although" it does no better than
# a coin. Here is why.

# %%
pair = ["the plot was dull but the acting was great", "the acting was great but the plot was dull"]
positive = nn.softmax(model(reviews.ids(pair))).data[:, 1]
for text, p in zip(pair, positive):
    print(f"{text}:  positive with probability {p:.3f}")
assert np.isclose(*positive, atol=1e-5)

# %% [markdown]
# The first review is positive and the second negative, but they have the same words. A sum does not depend on the order
# of its terms, so they have the same bag, and the layers above cannot tell them apart. Every "but" or "although" review
# has such a twin, which is just as likely and has the opposite answer. So 50% is the most that a bag can expect on
# them. With "and" the trouble is milder: in "not good and dull", the bag cannot say which word the "not" belongs to.
#
# This is not overfitting, nor a poor learning rate. No width, no data and no patience will help, because the
# information is thrown away before the first hidden unit sees it. We need a network that reads *in order*, and that is
# lesson 8.
#
# ## Exercises
#
# ### Exercise 1 (derive): what layer norm ignores
#
# Take $\varepsilon = 0$. Show that $\hat x$ does not change if you add one number to every $x_j$, nor if you multiply
# them all by one positive number. Then show, from our formula for $dx$, that
#
# $$
# \sum_j dx_j = 0 \qquad \text{and} \qquad \sum_j \hat x_j \, dx_j = 0.
# $$
#
# What have the two pairs of facts to do with each other?
#
# <details><summary>Hint</summary>
#
# First find $\sum_j \hat x_j$ and $\sum_j \hat x_j^2$. For the last question, $\sum_j d_j \, dx_j$ is the slope of the
# loss along the direction $d$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** Adding $c$ to every $x_j$ adds $c$ to $\mu$, and leaves every $x_j - \mu$ as it was. Multiplying by
# $c \gt 0$ multiplies both $x_j - \mu$ and $\sigma$ by $c$, which cancels.
#
# $\hat x$ has mean 0 and variance 1, so $\sum_j \hat x_j = 0$ and $\sum_j \hat x_j^2 = n$. Write
# $a = \mathrm{mean}(d\hat x)$ and $b = \mathrm{mean}(d\hat x \, \hat x)$, so that
# $\sigma \, dx_j = d\hat x_j - a - b \, \hat x_j$. Then
#
# $$
# \sigma \sum_j dx_j = n a - n a - b \cdot 0 = 0, \qquad
# \sigma \sum_j \hat x_j \, dx_j = n b - a \cdot 0 - b \, n = 0.
# $$
#
# The first sum is the slope of the loss along $(1, \dots, 1)$, which shifts $x$. The second is its slope along
# $\hat x$, which stretches $x$ about its mean. Neither move changes the output, so both slopes have to be 0. The two
# terms that we subtract in $dx$ remove just those two parts of the gradient. A usual slip is to take
# $\sum_j \hat x_j^2$ to be 1: it is the *mean* of the squares that is 1.

# %% [markdown]
# ### Exercise 2 (write): a simpler norm
#
# *RMS norm* leaves out the mean and $\beta$, and only divides by the root of the mean square:
#
# $$
# r = \sqrt{\frac1n \sum_k x_k^2 + \varepsilon}, \qquad y_i = \gamma_i \, \frac{x_i}{r}.
# $$
#
# `x` and `dy` have shape (N, n), with one vector in each row, and `gamma` has (n,). Derive the gradients, and return
# `dx, dgamma`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Follow the steps for layer norm, with $\hat x = x / r$. Differentiate both sides of the equation for $r^2$. How many
# paths now lead from $x_j$ to $\hat x_i$?
#
# </details>


# %%
def rms_norm_backward(x, gamma, eps, dy):
    # BEGIN SOLUTION
    # 2r ∂r/∂x_j = 2 x_j / n, so ∂r/∂x_j = x̂_j / n, and ∂x̂_i/∂x_j = (δ_ij − x̂_i x̂_j / n) / r
    r = np.sqrt((x * x).mean(axis=1, keepdims=True) + eps)
    x_hat, dx_hat = x / r, dy * gamma
    dx = (dx_hat - x_hat * (dx_hat * x_hat).mean(axis=1, keepdims=True)) / r
    return dx, (dy * x_hat).sum(axis=0)
    # END SOLUTION


lessons.check("rms_norm_backward", rms_norm_backward)

# %% [markdown]
# ### Exercise 3 (write): the whole bag as one op
#
# In `BagOfWords` the engine went back through the division, the sum, the mask and the look-up for us. Do it yourself,
# in one function. `ids` has shape (N, length), with 0 for padding, and every row has at least one real word. Row $n$ of
# the bag is the mean of `E[i]` over the real words `i` of review $n$. Given `dbag`, of shape (N, width), return `dE`.
# Use NumPy only; loops will pass.
#
# <details><summary>Hint</summary>
#
# With what slope does one word's vector enter the bag of its review? A word may come twice in one review, and in
# several reviews. What should row 0 of `dE` be?
#
# </details>


# %%
def bag_backward(ids, E, dbag):
    # BEGIN SOLUTION
    dE = np.zeros(E.shape)
    for row, upstream in zip(ids, dbag):
        real = row[row != 0]
        np.add.at(dE, real, upstream / len(real))  # each word has a share of 1 / len(real) in the mean
    return dE
    # END SOLUTION


lessons.check("bag_backward", bag_backward)

# %% [markdown]
# ### Exercise 4 (try and explain): smuggling order into the bag
#
# Leave the network as it is, and change only what counts as a word. The function below puts a mark on every word that
# comes after "but", "although" or "and", so that `dull` and `dull*` get different vectors. Predict what this does to
# each line of the report, and then run `report(fit(marked), marked)`. Why does it help? Why is it no answer for real
# reviews?
#
# <details><summary>Hint</summary>
#
# Do the twins still have the same bag? For the last question, ask who found out which words to mark.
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
print(*mark_second_clause(pair[0]))

# %%
# BEGIN SOLUTION
report(fit(marked), marked)
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** Every kind of review is now nearly always right. The twins have different bags: one holds `dull` and
# `great*`, and the other `great` and `dull*`. The marks also say which clause each "not" is in, which mends "and". So
# the network was large enough all along, and only lacked the information.
#
# But it was we who found the rule, from knowing how the reviews are made. Real ones have "however", "despite", "I had
# hoped that" and clauses inside clauses, and no list of marks would cover them. Each mark also multiplies the
# vocabulary: what the network learns about `dull` tells it nothing about `dull*`. We want a network that learns by
# itself what to remember of the words so far.
