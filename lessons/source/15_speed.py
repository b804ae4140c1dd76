# %% [markdown]
# # 15. Speed
#
# **You need:** the GRU (lesson 8), convolution (10) and convolutional attention (13). **Time:** about two hours.
#
# So far we have asked only whether code is right. But a model that trains in an hour gets tried ten ways, and one that
# takes a day gets tried once. We shall not leave Python, and we shall not approximate anything.
#
# **How can we compute the very same numbers in less time?**
#
# The method has three parts. Measure, to find where the time goes. Rewrite that piece of the mathematics. Then check
# the new code against the plain code, which we keep for that purpose.
#
# The times on this page are those of the computer that last ran it, and yours will differ. Run it, and read the ratios.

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
from models.fabir import conv_attention
from models.fabir.config import Config
from models.fabir.processing import ProcessingLayer
from models.workshop.memory import keep_what_is_freed
from models.workshop.step import take_step
from nn.backend import coin_flips, to_host
from nn.tensor import grad

rng = np.random.default_rng(0)

# %% [markdown]
# ## Measure first
#
# A stopwatch is easy to fool, so ours takes five precautions.
#
# - It reads `time.process_time`, which stands still while other programs have the processor.
# - NumPy hands matrix products to a library called *BLAS*, which may use several cores. We ask for one.
# - Memory that is new to a program must first be wiped by the system, which is slow. As training does, we ask Linux to
#   let us keep what we free.
# - Some clocks tick only 64 times a second, so it repeats the work until a twentieth of a second has gone by.
# - It takes the best of three tries. A disturbance can only add time, so the least is the nearest to the truth.
#
# We work in float32, as training does. Adding in another order changes the last digits, so `same` allows for rounding.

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


def table(times):
    first = next(iter(times.values()))
    for name, taken in times.items():
        print(f"{name:28} {1000 * taken:7.2f} ms   speed × {first / taken:.1f}")


def same(ours, plain):
    return ours.shape == plain.shape and np.abs(ours - plain).max() <= 1e-4 * np.abs(plain).max()


def random(*shape):
    return rng.standard_normal(shape, np.float32)


# %% [markdown]
# A stopwatch says how long. A *profiler* says where: it notes the time that is spent inside each function. Our patient
# is one of FABIR's processing layers, with the plain attention of lesson 13. It goes forwards and backwards over eight
# passages of 140 words.
#
# About 70% of the multiplications in its products are in the linear layers, and 8% in the convolutions of the scores.
# Predict the share of the time that each of the two takes, and then look.

# %%
nn.manual_seed(0)
layer = ProcessingLayer(Config(dropout=1))  # with the published rates of dropout
P, Q, target = random(8, 140, 100), random(8, 11, 100), random(8, 140, 100)
p_mask, q_mask = np.ones((8, 140), bool), np.ones((8, 11), bool)

PARTS = {"linear.py": "linear layers", "conv.py": "convolution", "softmax.py": "softmax", "norm.py": "layer norm"}
PARTS |= {"conv_attention.py": "conv_attention", "tensor.py": "Tensor's operators", "_methods.py": "sums and maxima"}
PARTS |= {"dropout.py": "dropout", "backend.py": "random masks, copies"}


def forward_and_backward():
    P3, _ = layer(nn.Tensor(P), nn.Tensor(Q), p_mask, q_mask)
    P3.backward(target)


def profile(attention):
    """The milliseconds that one pass spends in each part, with this function for the attention."""
    layer.self_attention.function = layer.exchange.cross.function = attention
    forward_and_backward()  # a first call is often slow, so it is not counted
    profiler, spent = cProfile.Profile(time.process_time, builtins=False), Counter()
    for _ in range(10):
        profiler.runcall(forward_and_backward)
    for (file, _, _), (_, _, own_time, _, _) in pstats.Stats(profiler).stats.items():
        spent[PARTS.get(Path(file).name, "all else")] += 1000 * own_time / 10
    return spent


before = profile(conv_attention.plain)
names = [name for name, _ in reversed(before.most_common())]
plt.barh(names, [before[name] for name in names])
plt.xlabel("milliseconds in one pass, forwards and backwards")
plt.show()

# %% [markdown]
# The linear layers take far less than 70%. The convolution costs out of proportion to its arithmetic, and much goes on
# things that our count left out altogether. So counting multiplications is a poor guide. To get a better one, let us
# draw up a price list, on an array the size of one passage's scores.

# %%
A, square, ones = random(4 * 140, 140), random(140, 140), np.ones((140, 1), np.float32)
dice = np.random.default_rng(1)  # not rng, or all later numbers would depend on how many calls were timed
jobs = {
    "A * A": lambda: A * A,
    "A * A, one row at a time": lambda: [row * row for row in A],
    "A @ square": lambda: A @ square,
    "np.exp(A)": lambda: np.exp(A),
    "np.tanh(A)": lambda: np.tanh(A),
    "A.sum(1)": lambda: A.sum(1),
    "A @ ones": lambda: A @ ones,
    "dice.random(A.shape) < 0.9": lambda: dice.random(A.shape) < 0.9,
    "coin_flips(A.shape, 0.9)": lambda: coin_flips(A.shape, 0.9),
}
prices = {name: seconds(job) for name, job in jobs.items()}
for name, price in prices.items():
    print(f"{name:28} {1e6 * price:7.0f} µs   {price / prices['A * A']:5.1f} × the first")
assert same(A @ ones, A.sum(1, keepdims=True))

# %% [markdown]
# Four things to take from it:
#
# 1. **Every call has a fee.** The second line does the same multiplications as the first, in 560 calls. For each of
#    them Python and NumPy must look at types and shapes and find memory, which takes longer than a short row's work.
# 2. **Arithmetic is cheapest inside a matrix product.** The third line does 140 multiplications and additions for each
#    one of the first, at nothing like 140 times the price. `A * A` fetches a number from memory, uses it once and
#    stores the result. BLAS uses each number many times while it has it at hand.
# 3. **Element-wise work is not all alike.** An `exp` or a `tanh` is a short calculation of its own, and can cost ten or
#    twenty multiplications. A sum along short rows is usually several times slower than a product with a column of
#    ones, which gives the same numbers. That is all that `nn.backend.total` does.
# 4. **Random numbers are dear.** To draw a dropout mask costs more than to multiply by it. The engine's `coin_flips`
#    cuts each draw of 64 bits into four flips.
#
# So aim for **few calls, large matrix products, and few passes over large arrays**. We try that first on the GRU, and
# then come back to the convolution.
#
# ## The GRU: batch, split, stack, pack
#
# Here is the work of an Attention Team: $N = 6$ GRUs, five units and a leader, each read $B = 32$ questions of 4 to 20
# words. We want every GRU's last state for every question. The plain version is lesson 8's step inside three loops.

# %%
N, B, T, D, H = 6, 32, 20, 300, 100
lengths = rng.integers(4, T + 1, B)
X = random(T, B, D)  # X[t, i] is word t of question i; from lengths[i] on, it is padding
weights, biases = random(3, N, H, H + D) / 20, random(3, N, H) / 10  # the first axis is z, r, ĥ


def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def step(h, x, u):
    """One step of GRU u. h and x are one question's vectors, or have a row for each question."""
    (W_z, W_r, W), (b_z, b_r, b) = weights[:, u], biases[:, u]
    v = np.concatenate([h, x], axis=-1)
    z, r = sigmoid(v @ W_z.T + b_z), sigmoid(v @ W_r.T + b_r)
    h_hat = np.tanh(np.concatenate([r * h, x], axis=-1) @ W.T + b)
    return (1 - z) * h + z * h_hat


def plain_gru():
    h = np.zeros((N, B, H), np.float32)
    for u, i in np.ndindex(N, B):
        for t in range(lengths[i]):
            h[u, i] = step(h[u, i], X[t, i], u)
    return h


right, gru_times = plain_gru(), {}


def enter(name, version):
    """Check a version against the plain one, and only then time it."""
    assert same(version(), right)
    gru_times[name] = seconds(version)
    table(gru_times)


enter("plain", plain_gru)

# %% [markdown]
# The loop over $t$ must stay, since each state needs the one before. The other two need not: no question depends on
# another, and no GRU does.
#
# **Batch.** Give $h$ and $x$ a row for each question. Then 32 products of a matrix with a vector become one product of
# two matrices, which fetches the weights once and not 32 times. A question that has ended keeps its old state.

# %%
running = np.arange(T)[:, None] < lengths  # (T, B): does question i have a word at step t?


def batched_gru():
    h = np.zeros((N, B, H), np.float32)
    for u in range(N):
        for t in range(T):
            h[u] = np.where(running[t, :, None], step(h[u], X[t], u), h[u])
    return h


enter("batch", batched_gru)

# %% [markdown]
# **Split.** Row $i$ of a product with $[h, x]$ is a sum over $H + D$ columns. Cut that sum in two, and call the two
# blocks of the matrix $W_h$ and $W_x$:
#
# $$
# \big(W \, [h, x]\big)_i = \sum_{j \lt H} W_{ij} \, h_j + \sum_{j \lt D} W_{i, H + j} \, x_j,
# \qquad \text{so} \qquad W \, [h, x] + b = W_h h + (W_x x + b).
# $$
#
# The bracket holds no state, so it need not wait for the loop. With $D = 300$ and $H = 100$ it is three quarters of the
# arithmetic, and we can do it for all the words at once. Nothing needs joining any more, either. (`.mT` transposes the
# last two axes of an array.)

# %%
W_h, W_x = weights[..., :H].copy(), weights[..., H:].copy()  # (3, N, H, H) and (3, N, H, D)


def advance(h, from_x, W_h):
    """One step, given W_x x + b for each of z, r and ĥ."""
    z, r = sigmoid(h @ W_h[0].mT + from_x[0]), sigmoid(h @ W_h[1].mT + from_x[1])
    h_hat = np.tanh((r * h) @ W_h[2].mT + from_x[2])
    return (1 - z) * h + z * h_hat


def split_gru():
    h = np.zeros((N, B, H), np.float32)
    for u in range(N):
        from_x = (X.reshape(T * B, D) @ W_x[:, u].mT).reshape(3, T, B, H)
        from_x += biases[:, u, None, None]
        for t in range(T):
            h[u] = np.where(running[t, :, None], advance(h[u], from_x[:, t], W_h[:, u]), h[u])
    return h


enter("batch, split", split_gru)

# %% [markdown]
# **Stack.** Given arrays with more than two axes, `@` multiplies their matrices pair by pair. So we can leave the axis
# of the GRUs on every array, and drop the loop over $u$. `advance` does not change at all.


# %%
def stacked_gru():
    from_x = (X.reshape(T * B, D) @ W_x.mT).reshape(3, N, T, B, H)
    from_x += biases[:, :, None, None]
    h = np.zeros((N, B, H), np.float32)
    for t in range(T):
        h = np.where(running[t, :, None], advance(h, from_x[:, :, t], W_h), h)
    return h


enter("batch, split, stack", stacked_gru)

# %% [markdown]
# That is a sixth of the calls for the same arithmetic. It saves only fees, so it matters when the arrays are small, and
# here it may gain little, or even lose. Exercise 4 looks into that.
#
# **Pack.** Batching brought in a waste that the plain version did not have. We compute a step for every cell of the
# picture below, and `np.where` throws away the white ones.

# %%
order = np.argsort(-lengths)  # the questions, longest first
fig, axes = plt.subplots(1, 2, figsize=(8, 2.8))
draw.heatmap(running, axes[0], limit=2, title="as given", xlabel="question", ylabel="step $t$")
draw.heatmap(running[:, order], axes[1], limit=2, title="longest first", xlabel="place in that order")
for colour_bar in fig.axes[2:]:
    colour_bar.remove()
plt.show()
print(f"{1 - running.mean():.0%} of the cells are padding.")

# %% [markdown]
# On the right, the questions that are still running at any step are the first $n$. So `h[:, :n]` picks them, and a
# slice copies nothing. Read the blue cells row by row into one list of words, and each step's words are a slice too.


# %%
def packed_gru(unsort=True):
    order = np.argsort(-lengths)
    words = X[:, order][running[:, order]]  # (real words, D): all the first words, then all the second, and so on
    from_x = words @ W_x.mT  # (3, N, real words, H)
    from_x += biases[:, :, None]
    h, start = np.zeros((N, B, H), np.float32), 0
    for n in running.sum(axis=1):
        h[:, :n] = advance(h[:, :n], from_x[:, :, start : start + n], W_h)
        start += n
    return h[:, np.argsort(order)] if unsort else h  # back to the order of the batch


enter("batch, split, stack, pack", packed_gru)
print("\nThe same without the last line's reordering?", same(packed_gru(unsort=False), right))

# %% [markdown]
# Forget to undo the sorting, and every question gets another's state. The shapes are right, the numbers look healthy,
# and a gradient check would pass. Only the comparison with the plain version tells.
#
# ### Backwards, and in `nn`
#
# The backward pass is batched, stacked and packed in the same way, and it has a split of its own. Lesson 8 added an
# outer product to $dW$ at every word $t$. But the loop never reads $dW$, so the sum can wait until the end. Keep the
# vectors $da_t$ and $x_t$ as the rows of two matrices, $dA$ and $X$, and it is a matrix product:
#
# $$
# (dW_x)_{ij} = \sum_t (da_t)_i \, (x_t)_j = \sum_t dA_{ti} \, X_{tj},
# \qquad \text{so} \qquad dW_x = dA^\top X.
# $$

# %%
words, dA = X[running], random(running.sum(), H)


def word_by_word():
    return sum(np.outer(da, x) for da, x in zip(dA, words))


assert same(dA.T @ words, word_by_word())
table({"an outer product a word": seconds(word_by_word), "one product": seconds(lambda: dA.T @ words)})

# %% [markdown]
# You can now read all of `nn.gru`, which lesson 8 listed: its `gates` start as our `from_x`, and its `steps` are our
# slices. It also keeps what the backward pass will need. Let us see that it agrees.

# %%
states = nn.gru(nn.Tensor(X.swapaxes(0, 1)), nn.Tensor(W_x), nn.Tensor(W_h), nn.Tensor(biases), lengths).data
last = states[np.arange(B), lengths - 1].reshape(B, N, H).swapaxes(0, 1)
assert same(last, right)
print("nn.gru gives the plain version's states.")

# %% [markdown]
# ## Fold the convolution into the keys
#
# Back to the profile. In lesson 13's symbols there are $H = 4$ heads, $n$ queries and $m$ keys, with $d = 25$ numbers
# for each head, and a kernel $K$ with five offsets $t$:
#
# $$
# S_g[i, j] = q_g[i] \cdot k_g[j], \qquad\qquad C_h[i, j] = \sum_g \; \sum_{t = -2}^{2} K[h, g, t] \; S_g[i, \, j + t].
# $$
#
# The scores are a large array, with $H n m$ numbers, and lesson 10's convolution begins by copying each of them into
# five windows. Can we get $C$ without ever making $S$?
#
# **Step 1.** Put the first equation into the second:
#
# $$
# C_h[i, j] = \sum_g \; \sum_t K[h, g, t] \; \big( q_g[i] \cdot k_g[j + t] \big).
# $$
#
# **Step 2.** The query does not depend on $t$, and a dot product is linear: $a (q \cdot k) + b (q \cdot l)$ is
# $q \cdot (a k + b l)$. So the sum over $t$ can go inside, where it meets only keys:
#
# $$
# C_h[i, j] = \sum_g q_g[i] \cdot k'_{hg}[j], \qquad \text{where} \qquad k'_{hg}[j] = \sum_t K[h, g, t] \; k_g[j + t].
# $$
#
# A key beyond either end counts as zeros, which gives the score of 0 that we had there before.
#
# **Step 3.** A sum of dot products is one dot product of the joined vectors. Join the query's four heads into $q[i]$,
# and the four $k'_{hg}[j]$ into the *folded key* $k'_h[j]$. Both have $H d$ numbers, and
#
# $$
# C_h[i, j] = q[i] \cdot k'_h[j].
# $$
#
# It is ordinary attention again, with wider keys. We convolve each key once, and all $n$ queries share the result.

# %%
fig, axes = plt.subplots(2, 1, figsize=(7.5, 3.6))
boxes = {"k": "keys $k$", "K": "kernel $K$", "q": "queries $q$", "S": "scores $S$\n$H n m$", "C": "$C$\n$H n m$"}
arrows = [("q", "S"), ("k", "S"), ("S", "C"), ("K", "C")]
draw.graph(boxes, arrows, axes[0], title="Plain: multiply, then convolve")
boxes = {"k": "keys $k$", "K": "kernel $K$", "F": "folded keys $k'$\n$H^2 m d$", "q": "queries $q$", "C": boxes["C"]}
arrows = [("k", "F"), ("K", "F"), ("F", "C"), ("q", "C")]
draw.graph(boxes, arrows, axes[1], title="Folded: convolve, then multiply")
plt.show()

# %% [markdown]
# To fold, we need each key's window of five neighbours. These windows overlap, and need no copy. An array is only a
# block of memory, with a rule for how far to move in it along each axis. Make a step in $t$ move as far as a step in
# $j$, and `near[g, j, t]` is the same memory as `padded[g, j + t]`. That is what `sliding_window_view` does.


# %%
def windows(k):
    """near[g, j, t + 2] = k[g, j + t], or zeros beyond the ends."""
    padded = np.pad(k, [(0, 0), (2, 2), (0, 0)])  # (g, m + 4, d)
    return np.lib.stride_tricks.sliding_window_view(padded, 5, axis=1).mT  # (g, j, t, d)


near = windows(random(4, 140, 25))
print("Bytes to move along g, j, t and d:", near.strides)
print("Key 7 as the middle of window 7, and as the start of window 9:", np.shares_memory(near[0, 7, 2], near[0, 9, 0]))

# %% [markdown]
# For one $g$ and one $j$, the sum over $t$ is then a small matrix product: the $H \times 5$ weights `K[:, g]` times the
# $5 \times d$ window.
#
# ### Its gradient
#
# The engine can differentiate $q[i] \cdot k'_h[j]$, and will hand us $dk'$. As always, pick an element and find the
# outputs that it appears in.
#
# **A weight** $K[h, g, t]$ appears in $k'_{hg}[j]$ for every $j$. Its slopes there are the numbers of $k_g[j + t]$:
#
# $$
# dK[h, g, t] = \sum_j dk'_{hg}[j] \cdot k_g[j + t].
# $$
#
# **A key** $k_g[l]$ appears in $k'_{hg}[j]$ for every head $h$, whenever $j + t = l$. Its slope there is $K[h, g, t]$:
#
# $$
# dk_g[l] = \sum_t \; \sum_h K[h, g, t] \; dk'_{hg}[l - t].
# $$
#
# The code takes the sum over $h$ first, which gives the gradient of each window. Then it adds each window's gradient
# back where the window came from. Neither formula has an $i$ in it: the backward pass is rid of the scores too.


# %%
def fold(k, K, add=True):
    """k is (H, m, d) and K is (H, H, 5), both tensors. Returns k' as (H, m, H·d)."""
    H, m, d = k.shape
    near = windows(k.data)  # (g, j, t, d)
    K_g = K.data.swapaxes(0, 1)[:, None]  # (g, 1, h, t)
    folded = K_g @ near  # (g, j, h, d): the sum over t

    def backward(dy):
        dfolded = dy.reshape(H, m, H, d).swapaxes(0, 2)  # (g, j, h, d)
        dK = (dfolded @ near.mT).sum(axis=1).swapaxes(0, 1)  # the dot product, then the sum over j
        dnear = K_g.mT @ dfolded  # (g, j, t, d): the sum over h
        dpadded = np.zeros((H, m + 4, d), dy.dtype)
        for t in range(5):
            dpadded[:, t : t + m] = dnear[:, :, t] + (dpadded[:, t : t + m] if add else 0)
        return dpadded[:, 2:-2], dK

    return nn.record(folded.swapaxes(0, 2).reshape(H, m, H * d), (k, K), backward)


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


for add in (True, False):
    try:
        print(nn.gradcheck(lambda k, K, add=add: fold(k, K, add), *tensors(random(2, 6, 3), random(2, 2, 5))))
    except AssertionError as error:
        print(error)

# %% [markdown]
# The second check fails because each window's gradient overwrites the one before. A view that shares memory is still a
# copy to the mathematics: a key is used five times, so five gradients add.
#
# ### Is it faster?
#
# Step 3 has one more gift. Every head now uses the *same* query. So we can put the folded keys of all the heads into
# one tall matrix, and take one product in place of four. We time the three ways forwards and backwards, having checked
# $C$ and all three gradients, for an ordinary passage and for a long one.


# %%
def plain_scores(q, k, K):
    S = q @ k.swapaxes(1, 2)  # (H, n, m)
    return nn.conv2d(S[None], K[:, :, None], padding=(0, 2))[0]


def whole(q):
    return q.swapaxes(0, 1).reshape(q.shape[1], -1)  # (n, H·d): the heads side by side


def folded_scores(q, k, K):
    return whole(q) @ fold(k, K).swapaxes(1, 2)


def one_product_scores(q, k, K):
    H, m, d = k.shape
    C = whole(q) @ fold(k, K).reshape(H * m, H * d).T  # (n, H·m)
    return C.reshape(-1, H, m).swapaxes(0, 1)


def both_ways(function, arrays, upstream):
    """The result, and the gradient of each input."""
    inputs = tensors(*arrays)
    result = function(*inputs)
    result.backward(upstream)
    return [result.data, *[tensor.grad for tensor in inputs]]


def race(versions, arrays, upstream):
    results = [both_ways(version, arrays, upstream) for version in versions.values()]
    assert all(same(ours, plain) for result in results[1:] for ours, plain in zip(result, results[0]))
    table({name: seconds(both_ways, version, arrays, upstream) for name, version in versions.items()})


versions = {"plain": plain_scores, "folded": folded_scores, "folded, one product": one_product_scores}
for n in (140, 400):
    print(f"{n} words")
    race(versions, [random(4, n, 25), random(4, n, 25), random(4, 4, 5)], upstream=random(4, n, n))

# %% [markdown]
# Now count the multiplications for one element of $C$. The plain way takes $d = 25$ for a score and $5 H = 20$ for the
# convolution, 45 in all. The folded way takes $H d = 100$, and a few more for the fold. **It does over twice the
# arithmetic.** But nearly all of that is in a large matrix product, and the copies of the scores are gone. Those grew
# as $n m$, while the fold grows only as $m$, so a longer passage favours folding. Where the balance tips depends on the
# machine, and at 140 words our fold may well lose. That is why we measure.
#
# Our code still wastes time in two places. It makes 560 tiny products to fold one passage of 140 words. And the single
# product leaves the heads in the middle of $C$, so its gradient must be copied into that order.
#
# ### The same thing in `models/`
#
# The model mends both. It lays the batch axis beside $d$, so that each of those products serves every example. And it
# leaves the scores as the single product gives them, all the way through the softmax.
#
# You will find two more differences. It sets padded keys to zero first, which does the job of lesson 13's first mask.
# And it finds $dk$ with windows over $dk'$, straight from our formula.

# %%
lessons.show(conv_attention.fused)
lessons.show(conv_attention._fold)

# %% [markdown]
# `_attend` does the rest as one op, by the price list. It turns the scores into shares in place, sums with `total`, and
# takes a few examples at a time, so that their scores stay in the *cache*, the small, fast memory beside the core. Here
# is all of it against the plain version, on a batch with padding. Then we profile our layer again.

# %%
real = np.arange(140) < rng.integers(100, 141, (8, 1))  # (8, 140)
versions = {
    "conv_attention.plain": lambda q, k, v, K: conv_attention.plain(q, k, v, K, (real, real)),
    "conv_attention.fused": lambda q, k, v, K: conv_attention.fused(q, k, v, K, (real, real)),
}
race(versions, [*random(3, 8, 140, 4, 25), random(4, 4, 1, 5) / 4], upstream=random(8, 140, 4, 25))

after = profile(conv_attention.fused)
names = [name for name, _ in reversed((before + after).most_common())]
plt.figure(figsize=(6.4, 3.8))
for name, spent, shift in [("plain", before, 0.2), ("fused", after, -0.2)]:
    label = f"{name}: {spent.total():.0f} ms in all"
    plt.barh(np.arange(len(names)) + shift, [spent[part] for part in names], height=0.4, label=label)
plt.yticks(range(len(names)), names)
plt.xlabel("milliseconds in one pass, forwards and backwards")
plt.legend(loc="lower right")
plt.show()

# %% [markdown]
# The convolution, the softmax and many of Tensor's operators have become one bar, `conv_attention`. But the linear
# layers and the norms have the same work as before, and that limits the gain. It is *Amdahl's law*: if a part takes
# half of the time, then no work on that part can more than double the speed. So after each change, profile again, and
# stop when the next gain is not worth the code that it would take.
#
# ## More cores
#
# We have held BLAS to one core. Set free, it spreads a large product over all of them. But NumPy does its element-wise
# work on one core, whatever you have, and in models like ours the matrix products can be under half of a step. By
# Amdahl's law, even a hundred cores would then not double the speed.
#
# So we share out *examples*, and each core does all the work for its own. The loss is a mean over the $B$ examples of
# the batch. Cut the batch into shares, where share $s$ has $B_s$ examples and the mean loss $L_s$. Then
#
# $$
# L = \frac{1}{B} \sum_s \; \sum_{i \in s} \ell_i = \sum_s \frac{B_s}{B} \, L_s,
# \qquad \text{so} \qquad
# \frac{\partial L}{\partial W} = \sum_s \frac{B_s}{B} \, \frac{\partial L_s}{\partial W}.
# $$
#
# The gradient of the batch is the *weighted* sum of the gradients of its shares. This needs each example's loss
# $\ell_i$ to depend on no other example, which is true of both our models. Let us try shares of five and three, with
# dropout off. `grad` returns the gradients and leaves `.grad` alone, so two threads never write to the same place.

# %%
steady = ProcessingLayer(Config(dropout=0)).double()


def gradient(share):
    """The gradient of the mean loss of these examples, as one long vector."""
    inputs = [nn.Tensor(x[share], dtype=np.float64) for x in (P, Q)]
    P3, _ = steady(*inputs, p_mask[share], q_mask[share])
    error = P3 - target[share]
    return np.concatenate([part.ravel() for part in grad((error * error).mean(), steady.parameters())])


batch = np.arange(8)
of_batch, of_five, of_three = gradient(batch), gradient(batch[:5]), gradient(batch[5:])
assert same(5 / 8 * of_five + 3 / 8 * of_three, of_batch)
print("Weighted by 5/8 and 3/8, the same as the batch's:", same(5 / 8 * of_five + 3 / 8 * of_three, of_batch))
print("Simply averaged, the same as the batch's:        ", same((of_five + of_three) / 2, of_batch))

# %% [markdown]
# A simple average lets an example in the small share count for more than one in the large. With equal shares it is
# right, so this slip can hide until the last, uneven batch of an epoch.
#
# Now give each share to a *thread*. Python ordinarily lets only one thread run at a time, but NumPy lets go of that
# lock while it works on a large array. For this one measurement we need the clock on the wall, as `process_time` adds
# up the time of all the threads.


# %%
def in_halves(mapping):
    return sum(mapping(gradient, [batch[:4], batch[4:]])) / 2


with ThreadPoolExecutor(2) as pool:
    assert same(in_halves(pool.map), of_batch)
    ways = {"one thread": map, "two threads": pool.map}
    table({name: seconds(in_halves, mapping, clock=time.perf_counter) for name, mapping in ways.items()})

# %% [markdown]
# With two idle cores the speed can come near to × 2. With one core, or with other programs at work, the figure says
# more about them than about us.
#
# The commands train both models with this step. It does the same as the plain step of `models/training/plain.py`, and
# calls each share a *shard*. Find the weight $B_s / B$, and the sum over the shards.

# %%
lessons.show(take_step)

# %% [markdown]
# The equation does not care where a share is computed, and the step uses it twice. Under *MPI*, the usual way to run
# one program on many machines, `group.shard` gives each process a share of the batch, and that process cuts it again
# for its threads. `group.add_up_gradients` then leaves the sum in every process. All make the same Adam step from
# the same weights, so the weights stay equal without being sent.
#
# ## The same code on a GPU
#
# CuPy is a library with NumPy's names, whose arrays live on an NVIDIA graphics card, a GPU. That is why the engine's
# ops say `xp.tanh` and not `np.tanh`: `xp` stands for whichever library `nn.use` chose last. With `"auto"` it takes a
# GPU if it finds one that works, and otherwise stays on the CPU. A tensor stays where it was made, so choose first and
# build the model afterwards.


# %%
def gru_then_layer():
    nn.manual_seed(0)  # the first weights are drawn by NumPy on either device
    gru, layer = nn.GRU(100, 50, units=2).double(), ProcessingLayer(Config()).double()
    passage, question = nn.Tensor(P[:2], dtype=np.float64), nn.Tensor(Q[:2], dtype=np.float64)
    P3, _ = layer(gru(passage), question, p_mask[:2], q_mask[:2])
    P3.backward(target[:2])
    return to_host(gru.w_x.grad)  # a NumPy array, from either device


on_the_cpu = gru_then_layer()
try:
    device = nn.use("auto")
    assert same(gru_then_layer(), on_the_cpu)
finally:
    nn.use("cpu")

if device == "cuda":
    print("It ran on the GPU, through CuPy, and the gradient is the same as the CPU's.")
else:
    print("There is no usable GPU here, so it ran on the CPU again. That tells us nothing about a GPU.")

# %% [markdown]
# Nothing in the model changed. If you write an op of your own, three rules keep it fit for both devices:
#
# 1. Make its arrays with `nn.xp`. CuPy refuses to compute with a NumPy array.
# 2. Check ids and lengths in NumPy first. Given an array of indices, CuPy wraps round those that are out of range.
# 3. Read nothing back in the middle of a step. Python only queues work for a GPU, and `.item()` must wait for the queue
#    to empty. For the same reason, a stopwatch must read a result before it stops.
#
# Our price list was a CPU's, and this lesson makes no claim about the speed of a GPU. If you have one, you know what to
# do: measure first. In a clone of the project, `python -m tests.benchmarks --device cuda` times both models.
#
# ## Exercises
#
# ### Exercise 1 (derive): fold the other way
#
# 1. Suppose that the kernel slid along the *queries*, so that $C_h[i, j] = \sum_g \sum_s K[h, g, s] \, S_g[i + s, j]$.
#    Write $C_h[i, j]$ as one dot product. What is folded now?
# 2. Suppose that it slid along both axes, with three offsets $s$ and five offsets $t$, so that the terms are
#    $K[h, g, s, t] \, S_g[i + s, \, j + t]$. Write this as one dot product too. How long are its vectors? Compare the
#    multiplications for one element of $C$ with those of the plain way, for $H = 4$ and $d = 25$.
# 3. Suppose that there were a relu between $S$ and the convolution. Which of our three steps would fail?
#
# <details><summary>Hint</summary>
#
# A sum can go inside a dot product only if one of the two vectors does not depend on its index. A sum that cannot go
# inside can still be turned into joining, as the sum over $g$ was in step 3.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** 1. Now it is the key that does not depend on the offset, so the sum goes into the query:
#
# $$
# C_h[i, j] = \sum_g \Big( \sum_s K[h, g, s] \; q_g[i + s] \Big) \cdot k_g[j] = q'_h[i] \cdot k[j].
# $$
#
# Each head has a folded query, and all share the whole key.
#
# 2\. The sum over $t$ goes into the key as before. The sum over $s$ cannot follow it, since the query depends on $s$:
#
# $$
# C_h[i, j] = \sum_s \sum_g q_g[i + s] \cdot k'_{hgs}[j], \qquad k'_{hgs}[j] = \sum_t K[h, g, s, t] \; k_g[j + t].
# $$
#
# Join over both $s$ and $g$: the query becomes three whole queries side by side, with $3 H d = 300$ numbers. So an
# element costs 300 multiplications, against $d + 15 H = 85$ the plain way. The model does not do this, and uses `plain`
# for any kernel that is more than 1 high.
#
# 3\. Step 2. It needs the scores to be linear in the keys, and a weighted sum of $\mathrm{relu}(q \cdot k)$ and
# $\mathrm{relu}(q \cdot l)$ is not a dot product of $q$ with any fixed vector.

# %% [markdown]
# ### Exercise 2 (write): once for each distinct word
#
# Words repeat, and `from_x` multiplies the vector of "the" by $W_x$ each time it occurs. Without dropout, we could
# multiply each *distinct* word once, and look the results up afterwards:
#
# ```python
# F = E @ W.T  # (distinct, H)
# Y = F[ids]  # (words, H), the same as E[ids] @ W.T
# ```
#
# `E` has shape (distinct, D) and `W` has (H, D). `ids` has shape (words,), and gives each word's row of `E`. Given
# `dY`, return `dF, dE, dW`. Use NumPy only, and keep the saving: no matrix product may have a row for every word.
#
# <details><summary>Hint</summary>
#
# Undo the second line first. A row of `F` that was picked three times gets three gradients, and lesson 3 has the NumPy
# function that adds them all. After that it is an ordinary linear layer.
#
# </details>


# %%
def distinct_backward(E, W, ids, dY):
    # BEGIN SOLUTION
    dF = np.zeros((len(E), len(W)))
    np.add.at(dF, ids, dY)  # a word's repeats add up before any product is taken
    return dF, dF @ W, dF.T @ E
    # END SOLUTION


lessons.check("distinct_backward", distinct_backward)

# %% [markdown]
# ### Exercise 3 (write): pack without ever padding
#
# Our `packed_gru` started from a padded array. The Attention Team never makes one: it keeps the words of its questions
# in one list, one question after another. Given the `lengths`, return the places in that list in the order in which the
# packed loop wants them: all the first words, then all the second words, and so on, with the longest question first at
# every step. No two lengths are equal.
#
# For the lengths `[2, 3, 1]` the questions are at the places 0 1, then 2 3 4, then 5. The answer is
# `[2, 0, 5, 3, 1, 4]`. Return an array, and use NumPy only.
#
# <details><summary>Hint</summary>
#
# Find where each question starts, with `np.cumsum`, *before* you sort. Word $t$ of a question is at its start plus $t$.
# Make a table of those places, with a row for each step and a column for each question, and pick the real ones as
# `packed_gru` picks its words.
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
# ### Exercise 4 (try and explain): when does stacking pay?
#
# The function below times one step of six GRUs, first in a loop and then stacked, for a given batch and width. Predict
# the gain for one question and a width of 8, and for 256 questions and a width of 200. Try both, and explain them. What
# is the most that stacking six GRUs could gain by saving fees?
#
# <details><summary>Hint</summary>
#
# Suppose that the calls of one `advance` cost $f$ in fees, and that the work on one GRU's numbers costs $w$. Write down
# the time of each version. Which of $f$ and $w$ grows with the arrays?
#
# </details>


# %%
def try_stacking(batch, width):
    h, from_x, W_h = random(6, batch, width), random(3, 6, batch, width), random(3, 6, width, width) / width

    def in_a_loop():
        return [advance(h[u], from_x[:, u], W_h[:, u]) for u in range(6)]

    assert same(advance(h, from_x, W_h), np.array(in_a_loop()))
    table({"in a loop": seconds(in_a_loop), "stacked": seconds(advance, h, from_x, W_h)})


try_stacking(batch=8, width=32)

# %% tags=["solution"]
try_stacking(batch=1, width=8)
try_stacking(batch=256, width=200)

# %% [markdown] tags=["solution"]
# **Solution.** The loop pays the fees six times and the stack once, while the work is the same. So the gain is
#
# $$
# \frac{6 f + 6 w}{f + 6 w}.
# $$
#
# With tiny arrays $w$ is small beside $f$, and stacking is several times as fast. The limit, at $w = 0$, is 6. With
# large arrays $w$ is all that counts, and the formula falls to 1.
#
# You may even measure less than 1. The stacked arrays are six times as large, so they may no longer fit the cache,
# and then $w$ itself grows. Arrays should be large enough to make the fees small, and no larger. That is why the fused
# attention takes a few examples at a time.
