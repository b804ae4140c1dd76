# %% [markdown]
# # 9. Softmax attention
#
# **You need:** the matrix product (lesson 3), the softmax (lesson 4), and lessons 6 to 8. **Time:** about two hours.
#
# Read this sentence:
#
# > The cup fell off the table and **it** broke.
#
# What broke? You know that "it" means the cup, and not the table. But the word vector of "it" (lesson 7) is the same in
# every sentence. To understand this sentence, a network must bring information from "cup" to "it".
#
# A GRU (lesson 8) passes that information through all the words between them, and it can lose some at each step.
#
# **Can a word take information directly from any other word, and learn which word to take it from?**
#
# The answer is *attention*. It is the central idea of today's *language models*, the networks that write text in chat
# programs. In this lesson you first calculate it by hand, and in exercise 1 you write its code yourself.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw, interactive
from lessons.diagrams import attention as diagrams

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## The idea: a weighted sum of the tokens
#
# We want to compute a new vector for the token "it". (A token is one piece of the text, which here is a word.) We could
# simply copy the vector of one other token, with `vectors[j]`. But the index `j` is a whole number. It cannot change by
# a small amount, so it has no gradient, and the network could not learn it.
#
# So we take a little from *every* token. We take a lot from the important tokens, and almost nothing from the others.

# %% tags=["figure"]
diagrams.sentence(
    ["The", "cup", "fell", "off", "the", "table", "and", "it", "broke"],
    query=7,
    weights=[0.01, 0.6, 0.02, 0.01, 0.01, 0.15, 0.01, 0.08, 0.11],
)
draw.show(
    "An arrow goes from each word of the sentence to the new vector of 'it'. The arrow"
    " from 'cup' has the attention weight 0.6, and is much thicker than the others."
)

# %% [markdown]
# We chose the numbers above the words by hand, to show what we want. Each is the *attention weight* of its word, and a
# larger one has a thicker arrow. The attention weights are positive and add up to 1. When the one for "cup" is large,
# we say that "it" *attends to* "cup". These numbers can change by small amounts, so they have gradients.
#
# > **An attention weight is not a weight of the network.** The network's weights are stored, and training changes them.
# > Attention weights are computed again for every sentence.
#
# ## Queries, keys and values
#
# How can a network compute the attention weights? Think of a search for a book in a library. You bring a description of
# what you want. You compare it with the title of each book. Then you read the contents of the books that match well.
# Attention gives each token three vectors, for these three jobs:
#
# | Vector | In the library | For a token |
# |---|---|---|
# | *query* $q$ | the description that you bring | what this token is looking for |
# | *key* $k$ | the title of a book | what other tokens use to find it |
# | *value* $v$ | the contents of the book | the information that it gives to them |
#
# So "value" now has a second meaning: it is the name of one of these vectors. To keep the calculation small, we use
# only three tokens of the sentence.

# %% tags=["figure"]
diagrams.one_query(["cup", "table", "it"], query="it")
draw.show(
    "The query of 'it' is compared with the keys of 'cup', 'table' and 'it', which"
    " gives three scores. A softmax turns them into attention weights. Each weight"
    " multiplies its token's value, and the output is the sum."
)

# %% [markdown]
# ## Three tokens by hand
#
# Later, the network will learn to make these vectors. For now, we choose them ourselves, with two elements each.
#
# - In a key, element 0 means "I am an object", and element 1 means "I break easily".
# - The query of "it" looks for an object, and especially for one that breaks easily.
# - In a value, element 0 is information about the cup, and element 1 is information about the table.
#
# | $j$ | Token | Query $q_j$ | Key $k_j$ | Value $v_j$ |
# |---|---|---|---|---|
# | 0 | cup | $(0, 0)$ | $(1, 1)$ | $(2, 0)$ |
# | 1 | table | $(1, -2)$ | $(1, 0)$ | $(0, 2)$ |
# | 2 | it | $(1, 2)$ | $(0, 0)$ | $(1, 1)$ |
#
# Take a pencil, and follow the picture from left to right with the query of "it", $q = (1, 2)$.
#
# **First, compare the query with each key.** We use the dot product: multiply the elements, and add the results. It is
# large when two vectors point in the same direction. Then we divide by $\sqrt D$, where $D$ is the width of a key. Here
# $\sqrt 2 = 1.41$. (We explain this division below.) The results are the *attention scores*.
#
# $$
# \begin{aligned}
# s_0 &= (1 \cdot 1 + 2 \cdot 1) \, / \sqrt 2 = 2.12 & &\text{cup} \\
# s_1 &= (1 \cdot 1 + 2 \cdot 0) \, / \sqrt 2 = 0.71 & &\text{table} \\
# s_2 &= (1 \cdot 0 + 2 \cdot 0) \, / \sqrt 2 = 0 & &\text{it}
# \end{aligned}
# $$
#
# **Second, turn the scores into attention weights.** They must be positive and add up to 1, so we use the softmax of
# lesson 4. The exponentials of the three scores are 8.34, 2.03 and 1, and their sum is 11.37.
#
# $$
# \begin{aligned}
# a_0 &= 8.34 \, / \, 11.37 = 0.73 & &\text{cup} \\
# a_1 &= 2.03 \, / \, 11.37 = 0.18 & &\text{table} \\
# a_2 &= 1 \, / \, 11.37 = 0.09 & &\text{it}
# \end{aligned}
# $$
#
# **Third, take the weighted sum of the values.**
#
# $$
# \begin{aligned}
# y &= 0.73 \cdot (2, 0) + 0.18 \cdot (0, 2) + 0.09 \cdot (1, 1) \\
# &= (1.55, \; 0.45).
# \end{aligned}
# $$
#
# The value of "it" was $(1, 1)$, which is halfway between the cup and the table. Its new vector $y$ is much nearer to
# the cup. That is what we wanted. For any query, the three steps are
#
# $$
# \begin{aligned}
# s_j &= q \cdot k_j \, / \sqrt D & &\text{scores} \\
# a &= \mathrm{softmax}(s) & &\text{attention weights} \\
# y &= \sum_j a_j \, v_j & &\text{output}
# \end{aligned}
# $$
#
# Let us check our arithmetic with the engine's op, `nn.attention`. We use it without reading its code, because you will
# write that code in exercise 1. It takes the queries, the keys and the values as the rows of three matrices.
#
# It returns only the outputs, but we also want to see the attention weights. So we call it a second time, with one-hot
# rows as the values. The weighted sum of $(1, 0, 0)$, $(0, 1, 0)$ and $(0, 0, 1)$ is $(a_0, a_1, a_2)$.


# %%
def attend(Q, K, V, mask=None):
    """Return the outputs Y and the attention weights A. Masks are explained below."""
    Q, K, V, one_hot = (nn.Tensor(array) for array in (Q, K, V, np.eye(len(K))))
    return nn.attention(Q, K, V, mask).data, nn.attention(Q, K, one_hot, mask).data


tokens = ["cup", "table", "it"]
queries = np.array([[0.0, 0], [1, -2], [1, 2]])
keys = np.array([[1.0, 1], [1, 0], [0, 0]])
values = np.array([[2.0, 0], [0, 2], [1, 1]])

output_of_it, weights_of_it = attend(queries[[2]], keys, values)
print("attention weights:", weights_of_it[0])
print("output:           ", output_of_it[0])

# %% [markdown]
# These are our numbers, except for a small difference from rounding.
#
# **Predict:** now do the same three steps on paper for the other two queries. What does "cup" attend to, with the query
# $(0, 0)$? What does "table" attend to, with $(1, -2)$? You will need $\exp(0.71) = 2.03$ and $\exp(-0.71) = 0.49$,
# where $\exp(x)$ is another way to write $e^x$. Then run the cell.

# %% tags=["predict"]
for token, y, a in zip(tokens, *attend(queries, keys, values)):
    print(f"{token:6} attention weights {a.round(2)}   output {y.round(2)}")

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# For "cup", all three scores are 0. So each attention weight is $1/3$, and the output is the mean of the values,
# $(1, 1)$. A query of zeros gives the bag of words of lesson 7.
#
# For "table", the dot products are $-1$, 1 and 0, so the scores are $-0.71$, 0.71 and 0. Their exponentials are 0.49,
# 2.03 and 1, with the sum 3.52. The attention weights are 0.14, 0.58 and 0.28, so "table" attends mostly to itself. Its
# output is $(0.56, 1.44)$.
#
# </details>
#
# In the next figure you can move a query among some keys. First turn it, and then make it longer.

# %% tags=["figure"]
interactive.query_among_keys()

# %% [markdown]
# The *direction* of the query decides which key gets the largest attention weight. Its *length* decides how large that
# weight is. A small move of the query changes the attention weights only a little. So the output has a gradient, and
# gradient descent can learn where a query should point.
#
# ## All the queries together
#
# We do not want a Python loop over the queries. So we put the vectors into the rows of matrices, as in the code above.
# (Vectors are rows again, not columns as in lesson 8.) There are $n$ queries in $Q$, and $m$ keys in $K$. Each key has
# one value in $V$. The values can have another width than the keys, and we call that width $D_v$.

# %% tags=["figure"]
diagrams.shapes()
draw.show(
    "Q times K transposed gives the scores S, with a row for each query and a column"
    " for each key. The softmax of each row gives A. A times V gives the outputs Y. One"
    " query's row is marked in Q, S, A and Y."
)

# %% [markdown]
# One matrix product computes the dot product of every query with every key. A second one computes all the weighted
# sums. The darker rows belong to one query. They are the calculation that you did by hand.
#
# $$
# \begin{aligned}
# S &= Q K^\top / \sqrt D, \\
# A &= \text{the softmax of each row of } S, \\
# Y &= A V.
# \end{aligned}
# $$
#
# So $A_{ij}$ says how much query $i$ attends to key $j$. This is the *scaled dot-product attention* of Vaswani et al.,
# "Attention Is All You Need".
#
# ## Why divide by $\sqrt D$?
#
# A dot product is a sum of $D$ terms, so wider vectors give larger scores. Let us find how much larger.
#
# Before training, the elements of $q$ and $k$ are like independent random numbers. Suppose that they have the mean 0
# and the variance 1. Then each term $q_c \, k_c$ also has the mean 0. Its variance is the mean of $q_c^2 \, k_c^2$,
# which is $1 \cdot 1 = 1$. The variances of independent terms add (lesson 5). So the sum $q \cdot k$ has the variance
# $D$, and its typical size is $\sqrt D$.
#
# For $D = 256$, the scores would be about $\pm 16$. The softmax would then give almost 1 to one random key, and almost
# 0 to all the others. Its derivative, $\partial a_j / \partial s_j = a_j (1 - a_j)$, is almost 0 in both cases. So the
# layer would start with a random choice, and would have almost no gradient to correct it. Let us measure this, with 500
# random queries and 20 keys.


# %%
def random_attention_weights(D):
    """Return A with the division by √D, and A without it."""
    Q, K = rng.standard_normal((500, D)), rng.standard_normal((20, D))
    V = np.zeros((20, 1))  # the values have no effect on A
    # attend always divides by √D. Multiplying Q by √D cancels that.
    return attend(Q, K, V)[1], attend(Q * np.sqrt(D), K, V)[1]


widths = 4 ** np.arange(6)
divided, not_divided = zip(*[random_attention_weights(D) for D in widths])

# %% tags=["figure"]
fig, (left, right) = plt.subplots(1, 2, figsize=(7.4, 3))
for label, tables in [
    (r"divided by $\sqrt{D}$", divided),
    ("not divided", not_divided),
]:
    largest = [table.max(axis=1).mean() for table in tables]
    derivatives = [(table * (1 - table)).sum(axis=1).mean() for table in tables]
    left.semilogx(widths, largest, "o-", label=label)
    right.semilogx(widths, derivatives, "o-")
left.set(xlabel="width $D$", ylabel="largest attention weight", ylim=(0, 1))
right.set(xlabel="width $D$", ylabel="sum of the derivatives", ylim=(0, 1))
left.legend()
draw.show(
    "Two plots against the width D. Without the division, the largest attention weight"
    " rises towards 1 and the derivatives fall towards 0. With it, both stay flat."
)

# %% [markdown]
# Each point is the mean over the 500 queries. Without the division, a wider layer attends to fewer keys and has smaller
# derivatives. With the division, the width has almost no effect.
#
# ## The gradient
#
# Attention is three ops, and we already know the gradient of each. We are given $dY$, and we go from the last op to the
# first. In all the formulas, $i$ is a query, $j$ and $l$ are keys, and $c$ is a column.
#
# ### Step 1: the weighted sum
#
# One output is $Y_{ic} = \sum_j A_{ij} V_{jc}$. This is the matrix product of lesson 3. The element $V_{jc}$ is used by
# every query $i$, and $A_{ij}$ is used in every column $c$:
#
# $$
# \begin{aligned}
# dV_{jc} &= \sum_i A_{ij} \, dY_{ic} & &\text{so} & dV &= A^\top dY, \\
# dA_{ij} &= \sum_c dY_{ic} \, V_{jc} & &\text{so} & dA &= dY \, V^\top.
# \end{aligned}
# $$
#
# ### Step 2a: the softmax
#
# Each row of $A$ is a separate softmax. So we use the rule of lesson 4 on each row:
#
# $$
# dS_{ij} = A_{ij} \Big( dA_{ij} - \sum_l dA_{il} \, A_{il} \Big).
# $$
#
# ### Step 2b: the row-sum identity
#
# The sum in that formula needs a whole row of $A$ and of $dA$, with one number for every key. We can get it with less
# work. Put in $dA$ from step 1, and change the order of the two sums:
#
# $$
# \begin{aligned}
# \sum_l dA_{il} \, A_{il} &= \sum_l \sum_c dY_{ic} \, V_{lc} \, A_{il} \\
# &= \sum_c dY_{ic} \sum_l A_{il} V_{lc} \\
# &= \sum_c dY_{ic} \, Y_{ic}.
# \end{aligned}
# $$
#
# The last line is the dot product of row $i$ of $dY$ with row $i$ of $Y$. We call this result the *row-sum identity*.
# (An identity is an equation that is always true.)
#
# $$
# \boxed{\sum_l dA_{il} \, A_{il} = dY_i \cdot Y_i}
# $$
#
# The right side does not need $A$. Lesson 17 uses this to compute the gradient for a long text without storing all
# of $A$.
#
# The identity also shows what attention learns. Step 1 says that $dA_{ij} = dY_i \cdot V_j$, so
#
# $$
# dS_{ij} = A_{ij} \; dY_i \cdot (V_j - Y_i).
# $$
#
# The vector $V_j - Y_i$ points from the output to value $j$. If a move in that direction would lower the loss, then
# $dS_{ij}$ is negative, and gradient descent raises that score. **A query learns to attend to the keys whose values are
# useful.**
#
# ### Step 3: the scores
#
# One score is $S_{ij} = \sum_c Q_{ic} K_{jc} / \sqrt D$. This is a matrix product again. The element $Q_{ic}$ is used
# in all of row $i$, and $K_{jc}$ is used in all of column $j$:
#
# $$
# \begin{aligned}
# dQ_{ic} &= \sum_j dS_{ij} \, K_{jc} / \sqrt D & &\text{so} & dQ &= dS \, K / \sqrt D, \\
# dK_{jc} &= \sum_i dS_{ij} \, Q_{ic} / \sqrt D & &\text{so} & dK &= dS^\top Q / \sqrt D.
# \end{aligned}
# $$


# %%
def attend_backward(Q, K, V, dY, mask=None):
    """Return dQ, dK and dV."""
    Y, A = attend(Q, K, V, mask)
    dV, dA = A.T @ dY, dY @ V.T  # step 1
    row_sums = (dY * Y).sum(axis=1, keepdims=True)  # step 2b
    dS = A * (dA - row_sums)  # step 2a
    root = np.sqrt(Q.shape[1])
    return dS @ K / root, dS.T @ Q / root, dV  # step 3


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


def check(backward, Q, K, V, mask=None):
    """Run the gradient check on a backward function, and print its result."""

    def op(*inputs):
        Q, K, V = [tensor.data for tensor in inputs]
        Y, _ = attend(Q, K, V, mask)
        return nn.record(Y, inputs, lambda dY: backward(Q, K, V, dY, mask))

    try:
        print(nn.gradcheck(op, *tensors(Q, K, V)))
    except AssertionError as error:
        print(error)


Q, K = rng.standard_normal((2, 5, 4))  # 5 queries and 5 keys, of width 4
V = rng.standard_normal((5, 2))
check(attend_backward, Q[:3], K, V)  # the first 3 queries, so that n differs from m

# %% [markdown]
# Now we make a mistake on purpose: we write $dS$ instead of $dS^\top$ in $dK$. When each token has a query and a key,
# $S$ is square, so NumPy reports no error. But the gradient check finds the mistake in input 1, which is $K$.


# %%
def no_transpose(Q, K, V, dY, mask):
    Y, A = attend(Q, K, V, mask)
    dS = A * (dY @ V.T - (dY * Y).sum(axis=1, keepdims=True))
    root = np.sqrt(Q.shape[1])
    return dS @ K / root, dS @ Q / root, A.T @ dY  # the mistake is dS @ Q


check(no_transpose, Q, K, V)

# %% [markdown]
# ## Masks
#
# Sometimes a query must not attend to some of the keys. A *mask* says which keys are allowed. It is a table of True and
# False that broadcasts to the shape of $S$, and True means "may attend". Two masks are very common.
#
# - A *padding mask* hides the padding, which fills the end of a short sentence in a batch (lesson 7).
# - A *causal mask* hides the later tokens, so that query $i$ may attend only to the keys $j \le i$. A model that learns
#   to predict the next token needs it. Without it, the model could simply read the answer.
#
# Where the mask is False, we replace the score by $-\infty$, *before* the softmax. The exponential of $-\infty$ is 0,
# so that key gets the attention weight 0.

# %%
position = np.arange(5)
padding_mask = position < 3  # (keys,): only the first three tokens are real
causal_mask = position[None, :] <= position[:, None]  # (queries, keys)
print(causal_mask)

# %% tags=["figure"]
fig, axes = plt.subplots(1, 3, figsize=(7.8, 2.9))
masks = {"no mask": None, "padding mask": padding_mask, "causal mask": causal_mask}
for ax, (title, mask) in zip(axes, masks.items()):
    draw.heatmap(attend(Q, K, V, mask)[1], ax, numbers=".2f", limit=1, title=title)
    ax.set(xlabel="key $j$", ylabel="query $i$")
draw.show(
    "Three tables of attention weights. With the padding mask, the last two columns"
    " are 0. With the causal mask, everything above the diagonal is 0."
)

# %% [markdown]
# Every row still adds up to 1. The backward function needs no change. Step 2a multiplies by $A_{ij}$, so a masked score
# gets the gradient 0.

# %%
check(attend_backward, Q, K, V, causal_mask)

# %% [markdown]
# Why not apply the mask *after* the softmax, by setting the unwanted attention weights to 0? Here is a test that every
# layer with a mask should pass. We change only the keys of the padding, and measure how much the result changes.
#
# **Predict:** will the real tokens' attention weights change, with each of the two methods? Then run the cell.


# %% tags=["predict"]
def mask_before(K):
    return attend(Q, K, V, padding_mask)[1]


def mask_after(K):
    return attend(Q, K, V)[1] * padding_mask


other_K = K.copy()
other_K[3:] = -5 * K[3:]  # the same real tokens, with very different padding
for method in (mask_before, mask_after):
    change = np.abs(method(other_K) - method(K)).max()
    print(f"{method.__name__:12} the attention weights change by {change:.2f}")

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# Only `mask_before` passes. The softmax divides by the sum of all the exponentials. In `mask_after`, the padding is
# already part of that sum, so it changes the attention weights of the real tokens. They also do not add up to 1.
#
# </details>
#
# ## Self-attention
#
# Attention itself has no weights to train. The network learns how to *make* the queries, the keys and the values. In
# *self-attention*, all three are made from the same sentence. The rows of $X$ are the vectors of its tokens, and there
# are three linear layers:
#
# $$
# \begin{aligned}
# Q &= X W_q^\top + b_q, \\
# K &= X W_k^\top + b_k, \\
# V &= X W_v^\top + b_v.
# \end{aligned}
# $$
#
# ## Several heads
#
# One softmax gives each token only one set of attention weights. But a token may need two separate things. For example,
# "fell" needs to know *what* fell and *from where*. One weighted sum would mix "cup" and "table" into a single vector.
#
# So we cut the columns of $Q$, $K$ and $V$ into groups, and compute attention separately in each group. Each group is
# called a *head*, and the whole layer is *multi-head attention*.

# %% tags=["figure"]
diagrams.heads()
draw.show(
    "Three linear layers turn X into Q, K and V, each with 8 columns. Head 0 uses the"
    " first four columns of each, and head 1 the last four. Their outputs are"
    " concatenated, and go through one more linear layer."
)

# %% [markdown]
# Each head has its own table of attention weights. We concatenate the outputs of the heads, and one more linear layer
# combines them. Two heads of width 4 need the same number of learned weights as one head of width 8.
#
# We do not need a loop over the heads. `nn.attention` works on the last two axes, and it accepts any number of axes
# before them. So we give the heads their own axis, in two steps:
#
# | Step | Shape | Example |
# |---|---|---|
# | The output of a linear layer | (batch, tokens, width) | (1, 5, 8) |
# | `reshape` cuts each row into heads | (batch, tokens, heads, width / heads) | (1, 5, 2, 4) |
# | `swapaxes` puts the heads before the tokens | (batch, heads, tokens, width / heads) | (1, 2, 5, 4) |
#
# After the attention, we undo both steps, in the opposite order.


# %%
class SelfAttention(nn.Module):
    def __init__(self, width, heads):
        self.q, self.k, self.v = (nn.Linear(width, width) for _ in range(3))
        self.output = nn.Linear(width, width)
        self.heads = heads

    def forward(self, X):
        Q, K, V = (self.split(linear(X)) for linear in (self.q, self.k, self.v))
        Y = nn.attention(Q, K, V)  # (batch, heads, tokens, width / heads)
        joined = Y.swapaxes(1, 2).reshape(X.shape)  # (batch, tokens, width)
        return self.output(joined)

    def split(self, X):
        batch, tokens, width = X.shape
        return X.reshape(batch, tokens, self.heads, width // self.heads).swapaxes(1, 2)


def two_heads_in_a_loop(layer, X):
    """The same layer as in the picture, for a batch of one sentence."""
    Q, K, V = (linear(X).data[0] for linear in (layer.q, layer.k, layer.v))  # (5, 8)
    heads = [attend(Q[:, c], K[:, c], V[:, c])[0] for c in (slice(0, 4), slice(4, 8))]
    return layer.output(nn.Tensor(np.concatenate(heads, axis=1)))


nn.manual_seed(0)
two_heads = SelfAttention(width=8, heads=2).double()
[sentence] = tensors(rng.standard_normal((1, 5, 8)))
in_a_loop = two_heads_in_a_loop(two_heads, sentence)
assert np.allclose(two_heads(sentence).data[0], in_a_loop.data)
nn.gradcheck(two_heads, sentence)

# %% [markdown]
# We need both tests. Suppose that we reshaped directly to (batch, heads, tokens, …), without `swapaxes`. That code
# would mix the numbers of different tokens, but it would run and pass the gradient check. The gradient check shows only
# that the backward pass fits the forward pass. The comparison with the loop shows that the forward pass is right.
#
# ## Attention compared with the GRU
#
# FABIR is the model of lessons 12 to 14. Its authors give the first two rows of this table as their reasons for using
# attention. The table is for $n$ tokens of width $D$. The notation $O(n)$ means "grows in proportion to $n$", and
# $O(1)$ means "is the same for any $n$".
#
# | | Recurrent | Attention |
# |---|---|---|
# | Steps that must be done one after another | $O(n)$ | $O(1)$ |
# | Longest path between two tokens | $O(n)$ | $O(1)$ |
# | Multiplications | $O(n D^2)$ | $O(n D^2 + n^2 D)$ |
#
# - The first row is about speed. Attention is a few large matrix products, and many processors can work on them at the
#   same time. Each step of a GRU must wait for the step before it.
# - The third row is the cost. $S$ has an element for every *pair* of tokens, so long texts need much time and memory.
# - The second row is about learning, and we can measure it. We send a gradient into the last of 50 outputs of an
#   untrained layer, and see how much of it reaches each input token. To be fair to the GRU, we also try it with almost
#   closed update gates, as in lesson 8.


# %%
def gradient_norms(layer):
    """The norm of each token's gradient, as a mean over 20 random sentences."""
    rng = np.random.default_rng(0)
    [X] = tensors(rng.standard_normal((20, 50, 16)))
    layer.double()(X)[:, -1].backward(rng.standard_normal((20, 16)))
    return np.linalg.norm(X.grad, axis=2).mean(axis=0)


nn.manual_seed(0)
attention_norms = gradient_norms(SelfAttention(16, heads=2))
gru_norms = gradient_norms(nn.GRU(16, 16))
closed_gru = nn.GRU(16, 16)
closed_gru.bias.data[0] = -3  # b_z
closed_norms = gradient_norms(closed_gru)

# %% tags=["figure"]
plt.semilogy(attention_norms[::-1], label="self-attention")
plt.semilogy(gru_norms[::-1], label="GRU, $b_z = 0$")
plt.semilogy(closed_norms[::-1], label="GRU, $b_z = -3$")
plt.xlabel("distance from the last token")
plt.ylabel("norm of the token's gradient")
plt.legend()
draw.show(
    "The gradient of each token against its distance from the last one, on a"
    " logarithmic scale. The line of self-attention is flat. The GRU's line falls"
    " steeply with half-open gates, and slowly with almost closed gates."
)

# %% [markdown]
# In a GRU, the gradient falls by about the same factor with each token. With half-open gates, almost nothing reaches
# the first token. With almost closed gates it falls slowly, and the first token gets about a tenth of what attention
# gives it. That is enough to learn from. But we had to choose the bias for this length. Over 500 tokens, its gradient
# would vanish too.
#
# In attention, the gradient does not depend on the distance, and there is nothing to choose. (The last token gets more,
# because it also makes the query.) The gradient is not large, because it is divided among 50 tokens. But the first
# token gets as much as any other.
#
# ## Learning where to attend
#
# We chose the vectors of "cup", "table" and "it" by hand. Can training really find such vectors? Here is a simple task.
# Each of 40 tokens has a random sign, $+1$ or $-1$. One token, at a random place, also has a mark. The network must
# give the sign of the marked token. It may use only the output at the last token, so that token must learn to attend to
# the mark.


# %%
def marked_sentences(count, rng):
    """Return the sentences, the place of the mark in each, and the answers."""
    X = np.zeros((count, 40, 8), np.float32)
    marked = rng.integers(0, 40, count)
    X[:, :, 0] = rng.choice([-1, 1], (count, 40))  # element 0 is the sign
    X[np.arange(count), marked, 1] = 1  # element 1 is the mark
    return X, marked, (X[np.arange(count), marked, 0] > 0).astype(int)


def last_token_weights(layer, X):
    """The attention weights of each sentence's last token: (sentences, keys)."""
    Q, K, V = (linear(nn.Tensor(X)).data for linear in (layer.q, layer.k, layer.v))
    return np.array([attend(q, k, v)[1][-1] for q, k, v in zip(Q, K, V)])


nn.manual_seed(0)
task_rng = np.random.default_rng(0)
finder, classifier = SelfAttention(8, heads=1), nn.Linear(8, 2)
examples, marked, answers = marked_sentences(200, task_rng)  # not used for training
before = last_token_weights(finder, examples[:8])

adam = nn.Adam(finder.parameters() + classifier.parameters(), lr=0.02)
for _ in range(200):
    batch, _, targets = marked_sentences(32, task_rng)
    loss = nn.cross_entropy(classifier(finder(nn.Tensor(batch))[:, -1]), targets)
    adam.zero_grad()
    loss.backward()
    adam.step()

after = last_token_weights(finder, examples[:8])
guesses = classifier(finder(nn.Tensor(examples))[:, -1]).data.argmax(axis=1)
print(f"right on {np.mean(guesses == answers):.0%} of 200 new sentences")

# %% tags=["figure"]
fig, axes = plt.subplots(2, 1, figsize=(7.4, 3.9), sharex=True)
for ax, when, table in zip(axes, ["before", "after"], [before, after]):
    title = f"attention weights of the last token, {when} training"
    draw.heatmap(table, ax, limit=1, title=title, ylabel="sentence")
    ax.plot(marked[:8], range(8), "o", color=draw.RED, fillstyle="none", markersize=10)
axes[1].set_xlabel("token (the marked one has a circle)")
draw.show(
    "Attention weights in eight sentences of 40 tokens. Before training they are all"
    " small. After training, the marked token of each sentence has almost all the"
    " weight."
)

# %% [markdown]
# Before training, every token gets about 1/40, which looks almost white. After training, the marked token gets almost
# everything, wherever it is. We never told the network where to attend. The loss used only the right answer. As step 2b
# showed, the gradient raised the scores of the tokens whose values were useful.
#
# ## From attention to the Transformer
#
# A *Transformer* is a network that repeats one group of layers, a *block*, many times. The block has two parts:
# multi-head self-attention, and a small network like that of lesson 5, which works on each token separately. Each part
# also has a layer norm. With a causal mask, a Transformer can learn to predict the next token, and so it can write
# text. Language models such as GPT work in this way.
#
# You now know its main parts. Lesson 16 puts them together and trains a Transformer that writes. Lessons 11 to 14 use
# attention in two published models that answer questions. But the next lesson is lesson 19. It is about the GPU, the
# processor that makes those large matrix products fast.
#
# ## Exercises
#
# ### Exercise 1 (write): attention
#
# Write the forward pass of attention yourself, with NumPy only. Divide the scores by $\sqrt{D}$, as we did above. Do
# not call `attend`, because it uses `nn`.
#
# - `Q` has the shape (n, D), `K` has (m, D), and `V` has (m, D_v).
# - `mask` holds True and False, and has the shape (n, m). True means "may attend". Every row has at least one True.
# - Return `Y, A`: the outputs, (n, D_v), and the attention weights, (n, m).
#
# The scores can be very large or very negative, such as $\pm 1000$. Your code must still work, as the softmax of
# lesson 4 did. Before you run the check, try your function on `queries`, `keys` and `values`, with the mask
# `np.ones((3, 3), bool)`. Compare the last row with your calculation by hand.
#
# <details><summary>Hint</summary>
#
# Write one equation at a time, and print the shape of each result. The order is: the scores, the mask, the softmax, the
# weighted sum. `np.where` can put `-np.inf` into the masked places. In the softmax, each *row* needs its own maximum
# and its own sum, so use `keepdims=True`.
#
# </details>


# %%
def dot_product_attention(Q, K, V, mask):
    # BEGIN SOLUTION
    S = Q @ K.T / np.sqrt(Q.shape[1])  # (n, m)
    S = np.where(mask, S, -np.inf)
    # Subtract each row's maximum, so that exp cannot overflow.
    exponentials = np.exp(S - S.max(axis=1, keepdims=True))
    A = exponentials / exponentials.sum(axis=1, keepdims=True)
    return A @ V, A
    # END SOLUTION


lessons.check("dot_product_attention", dot_product_attention)

# %% [markdown]
# ### Exercise 2 (derive): a bias that cannot learn
#
# The layer `self.k` has a bias $b_k$, which is added to every key. So its gradient is the sum of the rows of $dK$.
#
# 1. Use steps 2a and 3 to show that this gradient is 0, for any inputs.
# 2. Explain the same fact from the forward pass.
# 3. Is it also true for the bias of the queries?
#
# <details><summary>Hint</summary>
#
# First find $\sum_j dS_{ij}$, the sum of one row. Use $\sum_j A_{ij} = 1$. For the forward pass, write
# $q_i \cdot (k_j + b_k)$ as two terms. Which of them depends on $j$?
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** Each row of $A$ adds up to 1, so each row of $dS$ adds up to 0:
#
# $$
# \sum_j dS_{ij} = \sum_j A_{ij} \, dA_{ij} - 1 \cdot \sum_l dA_{il} \, A_{il} = 0.
# $$
#
# Now sum step 3 over $j$, and change the order of the sums. Element $c$ of the bias's gradient is
#
# $$
# \sum_j dK_{jc} = \frac{1}{\sqrt D} \sum_i Q_{ic} \sum_j dS_{ij} = 0.
# $$
#
# In the forward pass, $q_i \cdot (k_j + b_k) = q_i \cdot k_j + q_i \cdot b_k$. The second term is the same for all of
# row $i$. A softmax does not change when the same number is added to all its scores.
#
# The bias of the queries adds $b_q \cdot k_j$, which is different for each key. So that bias does learn. It lets every
# token prefer the same keys, which is useful in the task with the marked token.

# %% [markdown]
# ### Exercise 3 (write): the gradient of a self-attention layer
#
# Take one head, no biases and no output layer. Then the forward pass is
#
# ```python
# Y, _ = attend(X @ W_q.T, X @ W_k.T, X @ W_v.T)
# ```
#
# `X` has the shape (n, p), each matrix has (D, p), and `dY` has (n, D). Return `dX, dW_q`. You may call the lesson's
# `attend_backward`. Do not let the engine compute the gradient for you with `.backward()`.
#
# <details><summary>Hint</summary>
#
# Compute $Q$, $K$ and $V$ again, and get their gradients. Then only three linear layers are left, and lesson 5 gives
# their gradients. How many of these layers use $X$?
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
# ### Exercise 4 (write): a mask for nearby tokens
#
# Some models let a token attend only to the tokens near it, in a *window*. Make the mask for a batch that is padded to
# `n` tokens. Sentence `b` has `lengths[b]` real tokens. Query `i` may attend to key `j` if both of these are true:
#
# - Key `j` is a real token.
# - The distance between `i` and `j` is at most `reach`, on either side.
#
# Use the same rule for a query that is padding, because nobody uses its output. Return an array of True and False, with
# the shape (batch, 1, n, n). The axis of length 1 will broadcast over the heads. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Make one table with the shape (n, n) for "near enough". Make another with the shape (batch, 1, 1, n) for "the key is
# real". Combine them with `&`. The last axis is the axis of the keys.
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
# ### Exercise 5 (try and explain): change the order of the tokens
#
# The function below changes the order of all the tokens of a sentence, except the last. It prints how much the last
# output changes. Predict the result for a `SelfAttention(8, heads=2)` and for an `nn.GRU(8, 8)`. Then try both.
#
# Can a model that has only self-attention see the difference between "dull but not bad" and "bad but not dull"? What
# would you add to it?
#
# <details><summary>Hint</summary>
#
# Look at the three equations for one query. Is the number $j$ itself ever used in the calculation?
#
# </details>


# %%
def shuffle_test(layer):
    X = rng.standard_normal((1, 6, 8))
    shuffled = X[:, [3, 4, 0, 2, 1, 5]]
    first, second = (layer.double()(nn.Tensor(x)).data[0, -1] for x in (X, shuffled))
    print(f"{type(layer).__name__:14} {np.abs(first - second).max():.6f}")


# BEGIN SOLUTION
shuffle_test(SelfAttention(8, heads=2))
shuffle_test(nn.GRU(8, 8))
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** The GRU's output changes, and the output of attention does not. A token's key and value depend only on
# that token. So a new order of the tokens changes only the order of the terms in two sums: the sum in the softmax, and
# the weighted sum. Distance is no problem for attention, because attention does not know the distances.
#
# So each token gets the same output at any place in the sentence. The two reviews give the same outputs in a different
# order, and the mean of those outputs is the same. The solution is to add information about each token's position to
# its vector, before the attention. This is called a *position encoding*. Lessons 12 and 16 both use one.

# %% [markdown]
# ## The same thing in `nn`
#
# **Do exercise 1 before you open this listing,** because it contains a large part of the answer. The engine's op also
# accepts axes for the batch and the heads, so it uses `swapaxes` instead of `.T`. If a row of the mask has no True,
# that query gets zeros. With `is_causal=True`, the op makes the causal mask for you. You can ignore `_in_blocks`, which
# computes the same result faster for large inputs.

# %%
lessons.show(nn.attention, optional=True)

# %% [markdown]
# Its backward function must give the same gradients as ours, with each of the masks.

# %%
dY = rng.standard_normal((5, 2))
for mask in (None, padding_mask, causal_mask):
    inputs = tensors(Q, K, V)
    nn.attention(*inputs, mask).backward(dY)
    for tensor, ours in zip(inputs, attend_backward(Q, K, V, dY, mask)):
        assert np.allclose(tensor.grad, ours)
print("The same three gradients, with no mask and with both masks.")

# %% [markdown]
# ## Your own engine
#
# Write `attention` in `my_engine.py`, which is in the same folder as this notebook. Start from your answer to
# exercise 1, and use your engine's ops instead of NumPy's. It must also work when there are axes for the batch and the
# heads before the last two.

# %%
lessons.check_engine(9)
