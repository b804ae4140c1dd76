# %% [markdown]
# # 15. Speed
#
# **You need:** the GRU (lesson 8), convolution (lesson 10) and convolutional attention (lesson 13). The last section
# also needs the GPU (lesson 19). **Time:** about two and a half hours.
#
# Until now we have asked only whether our code is right. But speed also matters. If training takes an hour, you can try
# ten ideas in a day. If it takes a day, you can try only one. In this lesson we make the Attention Team and FABIR
# faster. We still use only Python and NumPy, and we make no approximations.
#
# **How can we compute the same numbers in less time?**
#
# We use the same method every time:
#
# 1. Measure, to find the slow part.
# 2. Write the mathematics of that part in another form.
# 3. Check that the new code gives the same result as the *plain* code, which is the simple, slow version.
#
# All the times in this lesson depend on the computer. Run the cells yourself, and look at the ratios between the times.

# %%
import cProfile
import pstats
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from threadpoolctl import threadpool_limits

import lessons
import nn
from lessons import draw
from lessons.diagrams.shards import shards as draw_shards
from models.fabir import conv_attention
from models.fabir.config import Config
from models.fabir.model import Fabir
from models.fabir.processing import ProcessingLayer
from models.training.step import take_step
from nn.backend import coin_flips, to_host
from nn.flat import FlatAdam
from nn.memory import keep_what_is_freed
from nn.tensor import grad

# %% [markdown]
# ## Measure first
#
# Your computer's processor, the *CPU*, has several *cores*. Each core can run one calculation at a time, and other
# programs use the cores too. So it is easy to measure a time wrongly. The next cell avoids five
# problems:
#
# - **Other programs.** We read `time.process_time`. This is *CPU time*: it counts only while a core works for us.
# - **Several cores.** For matrix products, NumPy calls a fast library named *BLAS*, which can use several cores. We
#   tell it to use only one.
# - **New memory.** The operating system must fill new memory with zeros, which is slow. On Linux, `keep_what_is_freed`
#   lets our program use its old memory again. The engine calls it in its first backward pass.
# - **A clock with large steps.** Some clocks change only 64 times a second. So we repeat the work for 0.05 seconds, and
#   divide.
# - **Interruptions.** We measure three times, and keep the shortest time. An interruption can only make a time longer.
#
# We use float32 numbers, as training does. Adding numbers in another order changes their last digits. So our function
# `same` allows very small differences.

# %%
threadpool_limits(1, "blas")
keep_what_is_freed()


def seconds(function, *arguments, clock=time.process_time):
    """The time that one call takes."""
    tries = []
    for _ in range(3):
        start, calls = clock(), 0
        while clock() - start < 0.05:
            function(*arguments)
            calls += 1
        tries.append((clock() - start) / calls)
    return min(tries)


def print_times(times):
    """Each time in milliseconds (ms), and its speed compared with the first."""
    first = next(iter(times.values()))
    for name, taken in times.items():
        print(f"{name:28} {1000 * taken:7.2f} ms   speed × {first / taken:.1f}")


def same(ours, plain):
    if ours.shape != plain.shape:
        return False
    return np.abs(ours - plain).max() <= 1e-4 * np.abs(plain).max()


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


# %% [markdown]
# A clock tells us the total time. A *profiler* is a tool that measures the time inside each function, so it shows which
# part is slow. We use it on one processing layer of FABIR, with the plain attention of lesson 13. We run the forward
# and the backward pass on eight passages of 140 tokens. As in lesson 13, `P` is the passage and `Q` is the question.

# %%
nn.manual_seed(0)
layer = ProcessingLayer(Config(dropout=1))  # 1 means the published dropout rates
P, Q, dP3 = random(8, 140, 100), random(8, 11, 100, seed=1), random(8, 140, 100, seed=2)
p_mask, q_mask = np.ones((8, 140), bool), np.ones((8, 11), bool)

# The profiler reports the file of each function. We give each file a name.
PARTS = {
    "linear.py": "linear layers",
    "conv.py": "convolution",
    "windows.py": "convolution",
    "softmax.py": "softmax",
    "norm.py": "layer norm",
    "banded.py": "conv_attention",
    "conv_attention.py": "conv_attention",
    "tensor.py": "Tensor's operators",
    "_methods.py": "sums and maxima",
    "dropout.py": "dropout",
    "backend.py": "random masks, copies",
}


def forward_and_backward():
    P3, _ = layer(nn.Tensor(P), nn.Tensor(Q), p_mask, q_mask)
    P3.backward(dP3)


def profile(attention):
    """The milliseconds of each part in one pass, with this function for attention."""
    layer.self_attention.function = layer.exchange.cross.function = attention
    forward_and_backward()  # the first call is often slow, so we do not count it
    profiler, spent = cProfile.Profile(time.process_time, builtins=False), Counter()
    for _ in range(10):
        profiler.runcall(forward_and_backward)
    for (file, _, _), (_, _, own_time, _, _) in pstats.Stats(profiler).stats.items():
        spent[PARTS.get(Path(file).name, "everything else")] += 1000 * own_time / 10
    return spent


plain_profile = profile(conv_attention.plain)

# %% [markdown]
# About 70% of the multiplications in this layer's products are in the linear layers. About 8% are in the convolution
# over the scores. **Predict** the percentage of the *time* that each of these two parts takes. Then run the cell.

# %% tags=["predict"]
for part, milliseconds in plain_profile.most_common():
    fraction = milliseconds / plain_profile.total()
    print(f"{part:24}{fraction:4.0%}", "█" * round(100 * fraction))

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# The linear layers take much less than 70% of the time, and the convolution takes more than 8%. A large part of the
# time goes to work that we did not count at all, such as the softmax and dropout. So the number of multiplications does
# not predict the time well.
#
# </details>
#
# To understand these times, we measure some simple operations. The array `A` has the size of the attention scores of
# one passage. The unit µs is a microsecond, one millionth of a second.

# %%
A, square, ones = random(4 * 140, 140), random(140, 140), np.ones((140, 1), np.float32)
generator = np.random.default_rng(1)
operations = {
    "A * A": lambda: A * A,
    "A * A, one row at a time": lambda: [row * row for row in A],
    "A @ square": lambda: A @ square,
    "np.exp(A)": lambda: np.exp(A),
    "np.tanh(A)": lambda: np.tanh(A),
    "A.sum(1)": lambda: A.sum(1),
    "A @ ones": lambda: A @ ones,
    "generator.random(A.shape) < 0.9": lambda: generator.random(A.shape) < 0.9,
    "coin_flips(A.shape, 0.9)": lambda: coin_flips(A.shape, 0.9),
}
costs = {name: seconds(operation) for name, operation in operations.items()}
for name, cost in costs.items():
    print(f"{name:32} {1e6 * cost:7.0f} µs   {cost / costs['A * A']:5.1f} × the first")
assert same(A @ ones, A.sum(1, keepdims=True))

# %% [markdown]
# This table shows four things.
#
# 1. **Every call has a fixed cost,** which is called its *overhead*. In each call, Python and NumPy must check the
#    types and the shapes, and find memory for the result. Line 2 does the same multiplications as line 1, but in 560
#    calls. It is much slower.
# 2. **Arithmetic is fastest inside a matrix product.** Line 3 does 140 times as many multiplications as line 1, but its
#    time is much less than 140 times as long. The slow part of `A * A` is reading each number from memory, to use it
#    only once. BLAS keeps numbers in the *cache*, a small and very fast memory next to the core, and uses each one many
#    times.
# 3. **Some element-wise operations are slower than others.** *Element-wise* means "element by element". Each `exp` or
#    `tanh` is a small calculation, which takes as long as many multiplications. And a sum along short rows is usually
#    slower than a product with a column of ones, although the results are the same. The engine's function
#    `nn.backend.total` uses that product.
# 4. **Random numbers are slow.** Making the random factors of dropout, its *mask*, takes longer than multiplying by
#    them. The engine's `coin_flips` is faster, because it makes four random choices from each random number of 64
#    *bits* (binary digits).
#
# So fast NumPy code has **few calls, large matrix products, and few passes over large arrays**. (Here a *pass* means
# reading or writing a whole array once.) We apply these rules to the GRU first. Then we return to the convolution.
#
# ## A faster GRU, in four steps
#
# We measure the GRUs of an Attention Team from lesson 11, with five units and a leader. So there are $N = 6$ GRUs, each
# with a state of width $D_h = 100$. Each GRU reads the same batch of $B = 32$ questions. A question has 4 to 20 words,
# and a word vector has the width $D_x = 300$. We need the last state of every GRU for every question. Lesson 8
# described some of the following steps briefly. Here we build each step, and measure it.
#
# The plain version is the GRU step of lesson 8, inside three loops: over the GRUs, the questions and the words.

# %%
N, B, T, D_x, D_h = 6, 32, 20, 300, 100
lengths = np.random.default_rng(0).integers(4, T + 1, B)
X = random(T, B, D_x)  # X[t, i] is word t of question i, or padding if t ≥ lengths[i]
# Axis 0 chooses the update gate z, the reset gate r or the candidate ĥ.
weights, biases = (
    random(3, N, D_h, D_h + D_x, seed=1) / 20,
    random(3, N, D_h, seed=2) / 10,
)


def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def step(h, x, u):
    """One step of GRU number u. h and x are vectors, or have one row per question."""
    (W_z, W_r, W), (b_z, b_r, b) = weights[:, u], biases[:, u]
    v = np.concatenate([h, x], axis=-1)
    z, r = sigmoid(v @ W_z.T + b_z), sigmoid(v @ W_r.T + b_r)
    h_hat = np.tanh(np.concatenate([r * h, x], axis=-1) @ W.T + b)
    return (1 - z) * h + z * h_hat


def plain_gru():
    h = np.zeros((N, B, D_h), np.float32)
    for u in range(N):
        for i in range(B):
            for t in range(lengths[i]):
                h[u, i] = step(h[u, i], X[t, i], u)
    return h


plain_states, plain_time = plain_gru(), seconds(plain_gru)
print_times({"plain": plain_time})


def check_and_time(name, version):
    """Compare a version with the plain one: first its result, and then its time."""
    assert same(version(), plain_states)
    print_times({"plain": plain_time, name: seconds(version)})


# %% [markdown]
# We must keep the loop over the words $t$, because each state needs the state before it. But we can remove the other
# two loops. The questions do not depend on each other, and the GRUs do not depend on each other.
#
# ### Step 1: batch the questions
#
# Give $h$ and $x$ one row for each question. Then 32 products of a matrix with a vector become one product of two
# matrices. That product reads the weights from memory once, and not 32 times. The questions have different lengths, so
# a question that has ended must keep its old state. `np.where` does that.

# %%
running = np.arange(T)[:, None] < lengths  # (T, B): True for the real words


def batched_gru():
    h = np.zeros((N, B, D_h), np.float32)
    for u in range(N):
        for t in range(T):
            h[u] = np.where(running[t, :, None], step(h[u], X[t], u), h[u])
    return h


check_and_time("batch", batched_gru)

# %% [markdown]
# ### Step 2: split the matrices
#
# Each matrix $W$ of the GRU multiplies the joined vector $[h, x]$. Its first $D_h$ columns multiply the state, and its
# other $D_x$ columns multiply the word. Call these two parts of the matrix $W_h$ and $W_x$. Then
#
# $$
# W \, [h, x] + b = W_h \, h + (W_x \, x + b).
# $$
#
# The term in brackets does not depend on the state. So we can compute it before the loop, for all the words in one
# large product. With $D_x = 300$ and $D_h = 100$, this term is three quarters of the multiplications. We also no longer
# need to join $h$ and $x$. In the code, `.mT` transposes the last two axes of an array.

# %%
W_h = weights[..., :D_h].copy()  # (3, N, D_h, D_h)
W_x = weights[..., D_h:].copy()  # (3, N, D_h, D_x)


def advance(h, from_x, W_h):
    """One step. from_x has W_x x + b for each of z, r and ĥ."""
    z, r = sigmoid(h @ W_h[0].mT + from_x[0]), sigmoid(h @ W_h[1].mT + from_x[1])
    h_hat = np.tanh((r * h) @ W_h[2].mT + from_x[2])
    return (1 - z) * h + z * h_hat


def split_gru():
    h = np.zeros((N, B, D_h), np.float32)
    for u in range(N):
        from_x = (X.reshape(T * B, D_x) @ W_x[:, u].mT).reshape(3, T, B, D_h)
        from_x += biases[:, u, None, None]
        for t in range(T):
            new_h = advance(h[u], from_x[:, t], W_h[:, u])
            h[u] = np.where(running[t, :, None], new_h, h[u])
    return h


check_and_time("batch, split", split_gru)

# %% [markdown]
# ### Step 3: stack the GRUs
#
# If two arrays have more than two axes, `@` treats each as a *stack* (a list) of matrices, and multiplies the matrices
# in pairs. So we can keep the axis of the GRUs in every array, and remove the loop over $u$. The function `advance`
# needs no change.


# %%
def stacked_gru():
    from_x = (X.reshape(T * B, D_x) @ W_x.mT).reshape(3, N, T, B, D_h)
    from_x += biases[:, :, None, None]
    h = np.zeros((N, B, D_h), np.float32)
    for t in range(T):
        h = np.where(running[t, :, None], advance(h, from_x[:, :, t], W_h), h)
    return h


check_and_time("batch, split, stack", stacked_gru)

# %% [markdown]
# This version does the same arithmetic with one sixth of the calls. It saves only overhead, so it helps most when the
# arrays are small. With our sizes it may be only a little faster, or even slower. Exercise 4 studies this.
#
# ### Step 4: pack the words
#
# Step 1 added some useless work. In the left picture, each column is a question, and each blue square is a real word.
# We compute a GRU step for every square, and then `np.where` discards the results for the white squares.

# %% tags=["figure"]
fig, axes = plt.subplots(1, 2, figsize=(8, 2.8))
longest_first = running[:, np.argsort(-lengths)]
draw.heatmap(running, axes[0], limit=2, xlabel="question", ylabel="step $t$")
draw.heatmap(longest_first, axes[1], limit=2, xlabel="question, after sorting")
axes[0].set(title=f"the batch: {1 - running.mean():.0%} is padding")
axes[1].set(title="the longest question first")
for colour_bar in fig.axes[2:]:
    colour_bar.remove()
draw.show(
    "Two grids of steps and questions. In the batch, the real words form columns of "
    "different lengths. After sorting, the real words of each step are at the left."
)

# %% [markdown]
# In the right picture, the questions are sorted by length. Now the real words of each step are the first $n$ in their
# row, for some number $n$. So the slice `h[:, :n]` selects exactly the states that we must update, and a slice does not
# copy any data.
#
# We also put the blue squares into one list, row by row, with no padding. This is called *packing*. The words of one
# step are then a slice of that list.


# %%
def packed_gru(restore_the_order=True):
    order = np.argsort(-lengths)  # the questions, with the longest first
    # All the first words, then all the second words, and so on: (real words, D_x)
    packed = X[:, order][running[:, order]]
    from_x = packed @ W_x.mT  # (3, N, real words, D_h)
    from_x += biases[:, :, None]
    h, start = np.zeros((N, B, D_h), np.float32), 0
    for n in running.sum(axis=1):  # n questions have a word at this step
        h[:, :n] = advance(h[:, :n], from_x[:, :, start : start + n], W_h)
        start += n
    return h[:, np.argsort(order)] if restore_the_order else h


check_and_time("batch, split, stack, pack", packed_gru)

# %% [markdown]
# The last line of `packed_gru` puts the questions back into their original order. It is easy to forget this line.

# %%
print("The same as the plain version:", same(packed_gru(False), plain_states))

# %% [markdown]
# Without that line, the questions get each other's states. The shapes are right, the numbers look normal, and a
# gradient check would pass. Only the comparison with the plain version finds the mistake.
#
# ### The backward pass
#
# The same four steps also work for the backward pass. There, too, we can move a large product out of the loop. In
# lesson 8, each word $t$ added an outer product $da_t \, x_t^\top$ to the gradient of a matrix. (The vector $a_t$ is
# the input of a sigmoid or a $\tanh$.) But the loop never reads this gradient, so we can compute the sum after the
# loop.
#
# Store the vectors $da_t$ as the rows of a matrix $dA$, and the vectors $x_t$ as the rows of a matrix $X$. Then the sum
# is one matrix product:
#
# $$
# \begin{aligned}
# (dW_x)_{ij} &= \sum_t (da_t)_i \, (x_t)_j = \sum_t dA_{ti} \, X_{tj}, \\
# dW_x &= dA^\top X.
# \end{aligned}
# $$

# %%
real_words = X[running]  # (real words, D_x)
dA = random(len(real_words), D_h, seed=3)


def word_by_word():
    return sum(np.outer(da, x) for da, x in zip(dA, real_words))


def one_product():
    return dA.T @ real_words


assert same(one_product(), word_by_word())
print_times({"word by word": seconds(word_by_word), "at once": seconds(one_product)})

# %% [markdown]
# The engine's GRU, in `nn/gru.py`, uses all these ideas, and you can now read all of it. Its `Wx` is our `from_x`, and
# `nn/packing.py` makes our `order` and our slices. It also saves the values that the backward pass needs. We check that
# it gives the same states.

# %%
gru_inputs = [nn.Tensor(array) for array in (X.swapaxes(0, 1), W_x, W_h, biases)]
all_states = nn.gru(*gru_inputs, lengths).data  # (B, T, N · D_h)
last_states = all_states[np.arange(B), lengths - 1].reshape(B, N, D_h).swapaxes(0, 1)
assert same(last_states, plain_states)
print("nn.gru gives the same states as the plain version.")

# %% [markdown]
# ## A faster convolution over the scores
#
# Now we return to FABIR, and to the symbols of lesson 13. There are $H = 4$ heads, $n$ queries $q$ and $m$ keys $k$. In
# each head, a query or a key has the width $D = 25$. The capital $K$ is the kernel, and it has five offsets $t$.
#
# $$
# \begin{aligned}
# S_g[i, j] &= q_g[i] \cdot k_g[j] \\
# C_h[i, j] &= \sum_g \; \sum_{t = -2}^{2} K[h, g, t] \; S_g[i, \, j + t]
# \end{aligned}
# $$
#
# The scores $S$ are a large array, with $H n m$ numbers. The convolution of lesson 10 first copies each of them into
# five windows, which is slow. Can we compute $C$ without computing $S$?
#
# The idea is to change the order of the two operations. We apply the convolution to the keys, and compute the dot
# products afterwards. We say that we *fold* the kernel into the keys. In the picture, each blue box also shows the
# number of elements in its array.

# %% tags=["figure"]
fig, axes = plt.subplots(2, 1, figsize=(7.5, 3.6))
boxes = {"k": "keys $k$", "K": "kernel $K$", "q": "queries $q$", "C": "$C$\n$H n m$"}
draw.graph(
    boxes | {"S": "scores $S$\n$H n m$"},
    [("q", "S"), ("k", "S"), ("S", "C"), ("K", "C")],
    axes[0],
    title="Plain: the dot products, and then the convolution",
)
draw.graph(
    {"F": "folded keys $k'$\n$H^2 m D$"} | boxes,
    [("k", "F"), ("K", "F"), ("F", "C"), ("q", "C")],
    axes[1],
    title="Folded: the convolution, and then the dot products",
)
draw.show(
    "Two graphs that compute C. In the plain one, queries and keys make the scores, "
    "and the kernel comes next. In the folded one, the keys and the kernel make the "
    "folded keys, and the queries come next."
)

# %% [markdown]
# **Step 1.** Put the formula for $S$ into the formula for $C$:
#
# $$
# C_h[i, j] = \sum_g \; \sum_t K[h, g, t] \; \big( q_g[i] \cdot k_g[j + t] \big).
# $$
#
# **Step 2.** For any numbers $a$ and $b$, a dot product has
# $a \, (q \cdot k) + b \, (q \cdot l) = q \cdot (a k + b l)$. The query does not depend on $t$. So we can move the sum
# over $t$ inside the dot product, where it acts only on keys. We call that sum $k'$.
#
# $$
# \begin{aligned}
# k'_{hg}[j] &= \sum_t K[h, g, t] \; k_g[j + t] \\
# C_h[i, j] &= \sum_g q_g[i] \cdot k'_{hg}[j]
# \end{aligned}
# $$
#
# A key outside the text counts as a vector of zeros. Its score is then 0, as it was before.
#
# **Step 3.** A sum of dot products is the dot product of the joined vectors. Join the four vectors $q_g[i]$ into one
# vector $q[i]$. Join the four vectors $k'_{hg}[j]$ into one vector $k'_h[j]$, the *folded key*. Both have the width
# $H D$, and
#
# $$
# C_h[i, j] = q[i] \cdot k'_h[j].
# $$
#
# This is ordinary attention with wider keys. We fold each key once, and all $n$ queries use the result.
#
# ### The fold as a matrix product
#
# To fold key $j$, we need its window: the five keys from $j - 2$ to $j + 2$. We use im2col from lesson 10. For each
# offset $t$, we copy all the keys of head $g$, shifted by $t$, into one long row. The five rows form a matrix of shape
# $(5, m D)$. The sum over $t$ is then one product of the weights `K[:, g]`, of shape $(H, 5)$, with that matrix.
#
# This also makes five copies. But they are copies of the keys, and not of the scores. For $n = 400$ queries, the keys
# have $n / D = 16$ times fewer numbers.


# %%
def windows(k):
    """near[g, t + 2, j] = k[g, j + t], or zeros outside the text."""
    H, m, D = k.shape
    padded = np.zeros((H, m + 4, D), k.dtype)
    padded[:, 2:-2] = k
    return np.stack([padded[:, t : t + m] for t in range(5)], axis=1)  # (g, t, j, D)


# %% [markdown]
# ### The gradient of the fold
#
# The engine can differentiate the dot product $q[i] \cdot k'_h[j]$, so it gives us $dk'$. We need $dK$ and $dk$. As
# always, we choose one element and find the outputs in which it appears.
#
# **One weight.** $K[h, g, t]$ appears in $k'_{hg}[j]$ for every $j$. There it multiplies the vector $k_g[j + t]$. So
#
# $$
# dK[h, g, t] = \sum_j dk'_{hg}[j] \cdot k_g[j + t].
# $$
#
# **One key.** $k_g[l]$ appears in $k'_{hg}[j]$ for every head $h$, when $j + t = l$. There it is multiplied by
# $K[h, g, t]$. So
#
# $$
# dk_g[l] = \sum_t \; \sum_h K[h, g, t] \; dk'_{hg}[l - t].
# $$
#
# Neither formula contains $i$, so the backward pass does not need $S$ either. The code computes the sum over $h$ first,
# which gives the gradient of each window. Then it adds the gradient of each window to the keys in that window. We will
# use the argument `overwrite` to make a mistake on purpose.


# %%
def fold(k, K, overwrite=False):
    """The tensors k and K are (H, m, D) and (H, H, 5). Returns k' as (H, m, H·D)."""
    H, m, D = k.shape
    near = windows(k.data).reshape(H, 5, m * D)  # (g, t, j·D)
    K_g = K.data.swapaxes(0, 1)  # (g, h, t)
    folded = (K_g @ near).reshape(H, H, m, D)  # the sum over t: (g, h, j, D)

    def backward(dy):
        dfolded = dy.reshape(H, m, H, D).transpose(2, 0, 1, 3).reshape(H, H, m * D)
        # The dot products and the sum over j, in one product
        dK = (dfolded @ near.mT).swapaxes(0, 1)  # (h, g, t)
        dnear = (K_g.mT @ dfolded).reshape(H, 5, m, D)  # the sum over h: (g, t, j, D)
        dpadded = np.zeros((H, m + 4, D), dy.dtype)
        for t in range(5):
            if overwrite:
                dpadded[:, t : t + m] = dnear[:, t]
            else:
                dpadded[:, t : t + m] += dnear[:, t]
        return dpadded[:, 2:-2], dK

    joined = folded.transpose(1, 2, 0, 3).reshape(H, m, H * D)  # (h, j, g·D)
    return nn.record(joined, (k, K), backward)


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


def check_fold(overwrite):
    inputs = tensors(random(2, 6, 3), random(2, 2, 5, seed=1))
    try:
        print(nn.gradcheck(lambda k, K: fold(k, K, overwrite), *inputs))
    except AssertionError as error:
        print(error)


check_fold(overwrite=False)
check_fold(overwrite=True)

# %% [markdown]
# The first check passes. The second fails, because each offset replaces the gradient from the offset before it. The
# formula uses each key five times, so we must add five gradients.
#
# ### Is it faster?
#
# We compare the two versions on a passage of ordinary length, and on two longer ones. First we check that
# $C$ and its three gradients are the same. Then we measure the time of the forward and the backward pass together.


# %%
def plain_scores(q, k, K):
    S = q @ k.swapaxes(1, 2)  # (H, n, m)
    return nn.conv2d(S[None], K[:, :, None], padding=(0, 2))[0]


def join_heads(q):
    return q.swapaxes(0, 1).reshape(q.shape[1], -1)  # (H, n, D) → (n, H·D)


def folded_scores(q, k, K):
    return join_heads(q) @ fold(k, K).swapaxes(1, 2)


def both_passes(function, arrays, upstream):
    """The result, and the gradient of each input."""
    inputs = tensors(*arrays)
    result = function(*inputs)
    result.backward(upstream)
    return [result.data, *[tensor.grad for tensor in inputs]]


def compare(versions, arrays, upstream):
    """Check that every version agrees with the first one, and then time them."""
    plain, *others = (both_passes(f, arrays, upstream) for f in versions.values())
    assert all(same(x, y) for other in others for x, y in zip(other, plain))
    times = [seconds(both_passes, f, arrays, upstream) for f in versions.values()]
    print_times(dict(zip(versions, times)))


score_versions = {"plain": plain_scores, "folded": folded_scores}
for n in (140, 400, 800):
    print(f"{n} tokens")
    q_k_K = [*random(2, 4, n, 25), random(4, 4, 5, seed=1)]
    compare(score_versions, q_k_K, upstream=random(4, n, n, seed=2))

# %% [markdown]
# Let us count the multiplications for one element of $C$. The plain version needs $D = 25$ for a score and $5 H = 20$
# for the convolution, which is 45 in total. The folded version needs $H D = 100$, and a few more for the fold. **So it
# does more than twice as much arithmetic.**
#
# It is still faster, for two reasons. Nearly all its arithmetic is in a large matrix product. And it does not copy the
# scores. The time for those copies is proportional to $n m$, but the time for the fold is proportional only to $m$. So
# the gain is larger for a longer text. It also depends on how fast your CPU multiplies matrices, so always measure.
#
# ### The fold in `models/`
#
# The full model's function is called `fused`. To *fuse* ops means to replace several ops by one op that gives the same
# result with fewer passes over memory. The two listings are optional. If you read them, you will find three differences
# from our code.
#
# - Every head uses the *same* query $q[i]$, so one product computes the scores of all the heads.
# - The copy into the windows also divides the keys by $\sqrt D$, and sets the keys of padding to 0. That replaces the
#   first mask of lesson 13.
# - There is no loop over $t$. An array is one block of memory, together with one number for each axis, called its
#   *stride*. The stride says how far to move in memory when that index grows by 1. An array that uses the memory of
#   another is called a *view*. The function `_places` chooses strides so that its view has the five places of each key
#   along one axis. Then one assignment fills all the windows, and one sum adds their gradients.

# %%
lessons.show(conv_attention.fused, optional=True)
lessons.show(conv_attention._fold, optional=True)

# %% [markdown]
# On a CPU, `fused` has a third form for passages of ordinary length. It computes $S$, and then writes the convolution
# as a product with a small matrix that is mostly zeros. This needs 57 multiplications for each element of $C$, and no
# copies. The function is `banded_scores`, in `models/fabir/banded.py`.
#
# After the scores, one fused op, `_attend`, computes the softmax, dropout and the weighted sum. It follows our rules.
# It writes the exponentials into the array of the scores, and it sums with `total`. It divides the small result by
# those sums, and not the large array of exponentials. It also works on only a few examples at a time, so that their
# scores stay in the cache. `nn.attention` uses the same ideas when it has no mask: see `_in_blocks`, in
# `nn/attention.py`. If the attention is causal, it takes 64 queries at a time, and never scores the keys after them.
#
# We compare the whole fused attention with the plain one, on a batch with padding. Then we use the profiler again.

# %%
real = np.arange(140) < np.random.default_rng(0).integers(100, 141, (8, 1))  # (8, 140)
attention_versions = {
    "plain": lambda q, k, v, K: conv_attention.plain(q, k, v, K, (real, real)),
    "fused": lambda q, k, v, K: conv_attention.fused(q, k, v, K, (real, real)),
}
q_k_v_K = [*random(3, 8, 140, 4, 25), random(4, 4, 1, 5, seed=1) / 4]
compare(attention_versions, q_k_v_K, upstream=random(8, 140, 4, 25, seed=2))

fused_profile = profile(conv_attention.fused)

# %% tags=["figure"]
parts = [part for part, _ in reversed((plain_profile + fused_profile).most_common())]
plt.figure(figsize=(6.4, 3.8))
for name, spent, up in [("plain", plain_profile, 0.2), ("fused", fused_profile, -0.2)]:
    bars = [spent[part] for part in parts]
    label = f"{name}: {spent.total():.0f} ms in total"
    plt.barh(np.arange(len(parts)) + up, bars, height=0.4, label=label)
plt.yticks(range(len(parts)), parts)
plt.xlabel("milliseconds in one forward and backward pass")
plt.legend(loc="lower right")
draw.show(
    "The time of each part of a processing layer, plain and fused. With fused "
    "attention, the bars for convolution and softmax are gone, and that of "
    "conv_attention is longer. The linear layers take about the same time."
)

# %% [markdown]
# The convolution, the softmax and many of Tensor's operators (such as `+`) are now inside one bar of the plot,
# "conv_attention". But the linear layers and the layer norms do the same work as before. So the *gain*, the increase in
# speed, is smaller for the whole layer than for the attention.
#
# This is *Amdahl's law*: the parts that you do not improve limit the total gain. For example, if a part takes half of
# the time, then improving that part can at most double the speed. So use the profiler again after each change. Stop
# when the next gain is too small for the extra code that it needs.
#
# ## Fewer and larger calls
#
# The same rules apply to the rest of a training step. FABIR has 172 parameters, and Adam makes more than ten calls for
# each one. Many of them are biases with only 100 numbers, so the overhead of a call is larger than its work.
#
# Adam's formula is element-wise, so it does not matter which parameter a number belongs to. We can store all the
# weights in one long vector, and make each parameter a view of its part. The class `FlatAdam` stores the weights, $m$
# and $v$ in this way, and calls the same function `update` as in lesson 6.

# %%
adam_times, new_weights = {}, []
for kind in (nn.Adam, FlatAdam):
    nn.manual_seed(0)
    parameters = Fabir(52, 281, 100, Config()).parameters()
    for weight in parameters:
        weight.grad = random(*weight.shape)
    optimiser = kind(parameters)
    optimiser.step()
    new_weights.append(np.concatenate([w.data.ravel() for w in parameters]))
    adam_times[kind.__name__] = seconds(optimiser.step)
assert same(*new_weights)
print_times(adam_times)

# %% [markdown]
# This gain is for the optimiser alone, which is a small part of a step. On a GPU it matters more, because every call
# has a larger overhead there.
#
# Not every gain is worth its code. FABIR could also fuse each linear layer with its ReLU, or each residual sum with its
# layer norm. We measured three such ops, and together they saved less than 2% of a step on a CPU. So the model uses the
# plain ops, which are easier to read. Our rule is that a second, faster form must save at least 5% of a step.
#
# The fastest calculation is one that we do not make. In SQuAD, about five questions have the same passage. The
# passage's self-attention in the reduction layer does not depend on the question. So, in evaluation, FABIR computes it
# once for each different passage of the batch, and gives each question a copy of the result. (Training cannot do this,
# because each example has its own dropout masks.)
#
# ## Use more cores
#
# We have limited BLAS to one core. Without that limit, it divides a large matrix product among all the cores. But NumPy
# always does element-wise operations on one core. In models like ours, the matrix products can take less than half of
# the time. By Amdahl's law, even a hundred cores would then not double the speed.
#
# A better way is to divide the *examples* among the cores. Each core does the whole forward and backward pass for its
# own part of the batch. Such a part is called a *shard*, and the method is called *data parallelism*.

# %% tags=["figure"]
draw_shards()
draw.show(
    "A batch of 8 examples is divided into shards of 5 and 3. Each core computes the "
    "gradient of one shard. The gradients are multiplied by 5/8 and 3/8, and added."
)

# %% [markdown]
# Why do we multiply by 5/8 and 3/8? The loss $L$ of a batch is the mean of the losses $\ell_i$ of its $B$ examples.
# Suppose that shard $s$ has $B_s$ examples, and that their mean loss is $L_s$. Then the sum of their losses is
# $B_s L_s$. So
#
# $$
# \begin{aligned}
# L &= \frac{1}{B} \sum_i \ell_i = \sum_s \frac{B_s}{B} \, L_s, \\
# \frac{\partial L}{\partial W} &= \sum_s \frac{B_s}{B} \, \frac{\partial L_s}{\partial W}.
# \end{aligned}
# $$
#
# The gradient of the batch is a *weighted* sum of the gradients of its shards. This is true only if the loss of an
# example does not depend on the other examples. Both of our models have this property.
#
# We test the formula on a processing layer without dropout, and with the mean of the squared differences from some
# targets as the loss. The function `grad` returns the gradients, and does not store them in `.grad`. So two cores never
# write to the same array.

# %%
nn.manual_seed(0)
shared_layer = ProcessingLayer(Config(dropout=0)).double()
targets = random(8, 140, 100, seed=3)


def gradient(shard):
    """The gradient of the mean loss of these examples, as one long vector."""
    inputs = [nn.Tensor(x[shard], dtype=np.float64) for x in (P, Q)]
    P3, _ = shared_layer(*inputs, p_mask[shard], q_mask[shard])
    error = P3 - targets[shard]
    gradients = grad((error * error).mean(), shared_layer.parameters())
    return np.concatenate([part.ravel() for part in gradients])


examples = np.arange(8)
of_batch = gradient(examples)
of_five, of_three = gradient(examples[:5]), gradient(examples[5:])
weighted_sum = 5 / 8 * of_five + 3 / 8 * of_three
ordinary_mean = (of_five + of_three) / 2
assert same(weighted_sum, of_batch)
print("The weighted sum is the batch's gradient: ", same(weighted_sum, of_batch))
print("The ordinary mean is the batch's gradient:", same(ordinary_mean, of_batch))

# %% [markdown]
# With the ordinary mean, an example in the small shard has more effect than an example in the large shard. If the
# shards have equal sizes, the ordinary mean is right. So this mistake may appear only in the last batch of an epoch,
# which is often smaller than the others.
#
# Now we give each shard to a *thread*. Threads are parts of one program that can run at the same time on different
# cores, and that use the same memory. Python normally lets only one thread run at a time. But while NumPy works on a
# large array, the other threads can run too.
#
# CPU time adds the times of all the threads, so it cannot show this gain. Here we measure *wall time*, the ordinary
# time that passes while you wait.


# %%
def in_two_shards(mapping):
    """`mapping` works like Python's `map`: it calls `gradient` on each shard."""
    return sum(mapping(gradient, [examples[:4], examples[4:]])) / 2


with ThreadPoolExecutor(2) as pool:
    assert same(in_two_shards(pool.map), of_batch)
    one_thread = seconds(in_two_shards, map, clock=time.perf_counter)
    two_threads = seconds(in_two_shards, pool.map, clock=time.perf_counter)
print_times({"one thread": one_thread, "two threads": two_threads})

# %% [markdown]
# If your computer has two free cores, two threads can be almost twice as fast. If it has only one core, or if other
# programs are using the cores, you may see no gain.
#
# Threads gain little if the arrays are small, as in the loop of a GRU. Then they spend their time waiting for their
# turns. A *process* is a separate copy of a program, and two processes never wait for each other in this way. So on
# Linux the training commands give each shard to a process, in `models/training/workers.py`. Other systems use threads.
#
# The commands use the function below for both models. It gives the same result as the simple training step in
# `models/training/plain.py`. The listing is optional. If you read it, look for the factor $B_s / B$ and for the sum
# over the shards.

# %%
lessons.show(take_step, optional=True)

# %% [markdown]
# The same formula also works across several computers, with a process on each. They do not have a common memory, so
# they must send arrays to each other. *MPI* is the usual library for that.
#
# In the listing, `group.shard` gives each process one shard of the batch. The process divides that shard again among
# its threads. Then `group.add_up_gradients` gives the sum of all the gradients to every process. All the processes
# start with the same weights and make the same Adam step. So their weights stay equal, and they never need to send the
# weights.
#
# ## The same code on a GPU
#
# Lesson 19 showed that the engine's ops run on both devices. So the code of our models is the same for both. The next
# cell computes a gradient of a GRU and a processing layer on the CPU, and again on a GPU if you have one.


# %%
def gradient_of_a_small_model():
    nn.manual_seed(0)  # NumPy draws the initial weights, on both devices
    gru, layer = nn.GRU(100, 50, units=2).double(), ProcessingLayer(Config()).double()
    passage = nn.Tensor(P[:2], dtype=np.float64)
    question = nn.Tensor(Q[:2], dtype=np.float64)
    P3, _ = layer(gru(passage), question, p_mask[:2], q_mask[:2])
    P3.backward(dP3[:2])
    return to_host(gru.w_x.grad)  # a NumPy array, from either device


on_the_cpu = gradient_of_a_small_model()
try:
    device = nn.use("auto")
    assert same(gradient_of_a_small_model(), on_the_cpu)
finally:
    nn.use("cpu")

if device == "cuda":
    print("It ran on the GPU, and the gradient is the same as on the CPU.")
else:
    print("This computer has no usable GPU, so the GPU was not tested.")

# %% [markdown]
# On a GPU, each call is a launch, which takes longer than the work on a small array. So the steps that save only
# overhead, such as stacking the GRUs and the flat Adam, matter more there than on a CPU. The steps that keep arrays in
# the CPU's cache would only add launches. So on a GPU, the fused attention works on the whole batch at once, and always
# folds the kernel. Each *upload*, a copy from the CPU's memory to the GPU's, also has an overhead. So FABIR uploads its
# masks once for all its layers, and keeps its position encodings on the GPU.
#
# All our measurements were for a CPU, and they say nothing about the speed of a GPU. `docs/performance.md` has our
# benchmarks, and says how to run them on one.
#
# ## Summary
#
# - Measure before you change anything. The number of multiplications does not predict the time well.
# - Use few calls, large matrix products, and few passes over large arrays.
# - To use more cores, divide the batch into shards, and take the weighted sum of their gradients.
# - Keep the plain version, and compare every fast version with it.
#
# ## Exercises
#
# ### Exercise 1 (derive): fold in other ways
#
# 1. Suppose that the kernel moves along the *queries*, so that $C_h[i, j] = \sum_g \sum_s K[h, g, s] \, S_g[i + s, j]$.
#    Write $C_h[i, j]$ as one dot product. Into which vectors is the kernel folded now?
# 2. Suppose that the kernel moves along both axes, with three offsets $s$ and five offsets $t$. The terms of the sum
#    are then $K[h, g, s, t] \, S_g[i + s, \, j + t]$. Write this sum as one dot product too. How wide are its two
#    vectors? For $H = 4$ and $D = 25$, count the multiplications for one element of $C$, in this form and in the plain
#    form.
# 3. Suppose that we apply a ReLU to $S$ before the convolution. Which of our three steps is no longer possible?
#
# <details><summary>Hint</summary>
#
# You can move a sum inside a dot product only if one of the two vectors does not depend on the sum's index. If both
# vectors depend on it, join the vectors instead, as step 3 did for the sum over $g$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** *Part 1.* Now the key does not depend on the offset, so we fold the kernel into the queries:
#
# $$
# \begin{aligned}
# C_h[i, j] &= \sum_g \Big( \sum_s K[h, g, s] \; q_g[i + s] \Big) \cdot k_g[j] \\
# &= q'_h[i] \cdot k[j].
# \end{aligned}
# $$
#
# Each head has its own folded query, and all the heads use the same joined key.
#
# *Part 2.* We move the sum over $t$ into the key, as before. We cannot do that with the sum over $s$, because the query
# depends on $s$:
#
# $$
# \begin{aligned}
# k'_{hgs}[j] &= \sum_t K[h, g, s, t] \; k_g[j + t] \\
# C_h[i, j] &= \sum_s \sum_g q_g[i + s] \cdot k'_{hgs}[j]
# \end{aligned}
# $$
#
# Join the vectors over both $s$ and $g$. Each joined vector then has the width $3 H D = 300$. So one element needs 300
# multiplications, and the plain form needs $D + 15 H = 85$. The full model folds even so, because the plain form
# needs 15 copies of the scores. For a long passage, they do not fit in memory.
#
# *Part 3.* Step 2. It needs the rule $a \, (q \cdot k) + b \, (q \cdot l) = q \cdot (a k + b l)$. With a ReLU around
# each dot product, this rule is false.

# %% [markdown]
# ### Exercise 2 (write): multiply each different word only once
#
# Words repeat. Our GRU multiplies the vector of "the" by $W_x$ every time that the word occurs. If there is no dropout,
# we can multiply each different word only once, and then select the results:
#
# ```python
# F = E @ W.T  # (different words, D_h)
# Y = F[ids]  # (words, D_h), the same as E[ids] @ W.T
# ```
#
# The table `E` has one row of width D_x for each different word, and `W` has the shape (D_h, D_x). The array `ids` has
# the shape (words,), and it gives the row of `E` for each word of the text. A row can be used several times, or never.
#
# Write the backward function. It gets `dY`, and returns `dF, dE, dW`. Use only NumPy. The check compares only the
# values. To keep the gain in speed, make sure yourself that none of your matrix products uses an array with a row for
# every word of the text.
#
# <details><summary>Hint</summary>
#
# Start with the second line. A row of `F` that was selected three times gets the sum of three gradients. Lesson 3 has a
# NumPy function that adds them all. The first line is an ordinary linear layer.
#
# </details>


# %%
def distinct_backward(E, W, ids, dY):
    # BEGIN SOLUTION
    dF = np.zeros((len(E), len(W)))
    np.add.at(dF, ids, dY)  # add the gradients of a repeated word before any product
    return dF, dF @ W, dF.T @ E
    # END SOLUTION


lessons.check("distinct_backward", distinct_backward)

# %% [markdown]
# ### Exercise 3 (write): pack without padding
#
# Our `packed_gru` starts from an array with padding. The Attention Team never makes such an array. It keeps all its
# words in one list, one question after another. To pack them, it must know in which order to take the words from that
# list.
#
# Your function gets `lengths`, an array with the number of words in each question. It returns an array of integers: the
# places in the list, in packed order. That means all the first words, then all the second words, and so on. In each
# step, the longest question comes first. Questions of equal length can be in any order, but it must be the same order
# in every step. Use only NumPy.
#
# For example, with the lengths `[2, 3, 1]`, the words are at these places:
#
# | Question | Word 0 | Word 1 | Word 2 |
# |---|---:|---:|---:|
# | 0 | 0 | 1 | |
# | 1 | 2 | 3 | 4 |
# | 2 | 5 | | |
#
# From the longest to the shortest, the questions are 1, 0 and 2. So the answer is `[2, 0, 5, 3, 1, 4]`.
#
# <details><summary>Hint</summary>
#
# Use `np.cumsum` to find where each question starts, *before* you sort. Word $t$ of a question is at its start plus
# $t$. Make a table of these places, with one row for each step and one column for each question. Then select the real
# places, in the same way as `packed_gru` selects its words.
#
# </details>


# %%
def packed_places(lengths):
    # BEGIN SOLUTION
    starts = np.cumsum(lengths) - lengths
    order = np.argsort(-lengths)
    t = np.arange(lengths.max())[:, None]  # (steps, 1)
    return (starts[order] + t)[t < lengths[order]]
    # END SOLUTION


lessons.check("packed_places", packed_places)

# %% [markdown]
# ### Exercise 4 (try and explain): when does stacking help?
#
# The function below measures the time of one step of six GRUs, first in a loop and then stacked. You choose the number
# of questions and the width of the state.
#
# 1. Predict the gain from stacking for 1 question and the width 8. Predict it for 256 questions and the width 200.
# 2. Try both, and explain the results.
# 3. Stacking saves only overhead. What is the largest possible gain for six GRUs?
#
# <details><summary>Hint</summary>
#
# Let $f$ be the fixed overhead of one call of `advance`. Let $w$ be the time for the arithmetic of one GRU. Write the
# time of each version with $f$ and $w$. Which of the two grows with the size of the arrays?
#
# </details>


# %%
def try_stacking(questions, width):
    h = random(6, questions, width)
    from_x = random(3, 6, questions, width, seed=1)
    W_h = random(3, 6, width, width, seed=2) / width

    def in_a_loop():
        return [advance(h[u], from_x[:, u], W_h[:, u]) for u in range(6)]

    def stacked():
        return advance(h, from_x, W_h)

    assert same(stacked(), np.array(in_a_loop()))
    print_times({"in a loop": seconds(in_a_loop), "stacked": seconds(stacked)})


try_stacking(questions=8, width=32)

# %% tags=["solution"]
try_stacking(questions=1, width=8)
try_stacking(questions=256, width=200)

# %% [markdown] tags=["solution"]
# **Solution.** The loop has the overhead $f$ six times, and the stacked version has it once. Both do the same
# arithmetic, which takes $6 w$. So the gain is
#
# $$
# \frac{6 f + 6 w}{f + 6 w}.
# $$
#
# For very small arrays, $w$ is much smaller than $f$, and stacking is several times faster. The largest possible gain
# is 6, for $w = 0$. For large arrays, $w$ is much larger than $f$, and the gain is close to 1.
#
# You may even measure a gain below 1. The stacked arrays are six times larger, so they may no longer fit in the cache,
# and then $w$ itself grows. The best arrays are large enough to make the overhead unimportant, and small enough to fit
# in the cache. This is why the fused attention works on a few examples at a time.
