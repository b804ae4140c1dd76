# %% [markdown]
# # 17. Today's attention, on real weights
#
# **You need:** lesson 16, and the backward pass of attention (lesson 9). **Time:** about two and a half hours.
#
# **One part of this lesson, "A real GPT-2", needs the internet.** It downloads 355 MB, once, and needs about 1.5 GB of
# memory. All other parts, and all exercises, run without it.
#
# The model of lesson 16 has three problems that appear when it grows. It repeats work for every token that it writes.
# Single characters make a text very long. And its attention needs a table with an entry for every pair of tokens.
#
# **What must we add, so that our model can run a real GPT-2?**
#
# We solve the three problems, one after another. Then we load GPT-2's weights into the same model.

# %%
import textwrap
import time
import tracemalloc
from collections import Counter
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
from threadpoolctl import threadpool_limits

import lessons
import nn
from data.errors import InputError
from lessons import draw
from lessons.diagrams import transformer as diagrams
from lessons.examples.gpt import GPT, Block, sample
from lessons.gpt import bpe, checkpoint
from lessons.gpt.cache import KVCache
from lessons.gpt.text import course_prose
from lessons.gpt.tiled import tiled_attention

np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## The KV cache
#
# To write one token, lesson 16 ran the model on the whole text, and used only the last position's logits. For the next
# token it ran the model on the whole text again.
#
# But the model is causal: a new token changes nothing at the earlier positions. Their keys and values, in every block,
# are the same as before. So we can keep them. A *cache* is a store of results that we will need again, and this one is
# the *KV cache* (K for keys, V for values). For a new token we then compute only one query, one key and one value in
# each block.

# %% tags=["figure"]
diagrams.cache()
draw.show(
    "Two tables of attention weights for six tokens. Without a cache, the whole lower"
    " triangle is computed. With a KV cache, only its last row is computed."
)

# %% [markdown]
# We do not keep the old queries, because only the old outputs needed them.
#
# Here is the block of lesson 16, as `lessons/examples/gpt.py` has it. `project` is the part before the attention, and
# `update` is the part after it. So the cache can put its own attention between the two.

# %%
lessons.show(Block)
lessons.show(KVCache)

# %% [markdown]
# A cache must not change the result. We check that on a model with random weights: read a text one token at a time, and
# compare with one forward pass over the whole text.

# %%
nn.manual_seed(0)
small = GPT(vocabulary=50, context=256, width=128, heads=4, layers=2)
some_ids = np.random.default_rng(0).integers(0, 50, 256)


def difference_from_recomputation(cache):
    one_by_one = [cache.read([token]) for token in some_ids[:20]]
    return np.abs(one_by_one - small(some_ids[None, :20]).data[0]).max()


print("the same logits:", difference_from_recomputation(KVCache(small)) < 1e-4)

# %% [markdown]
# A common mistake is to give the new token the position 0, because it is the first token of the new input. All the
# shapes are correct, so only this comparison finds the mistake.


# %%
class ForgetsThePosition(KVCache):
    def read(self, ids):
        table = self.model.positions
        self.model.positions = lambda positions: table(positions - self.length)
        try:
            return super().read(ids)
        finally:
            self.model.positions = table


wrong_by = difference_from_recomputation(ForgetsThePosition(small))
print(f"the logits differ by up to {wrong_by:.1f}")

# %% [markdown]
# Now we measure the time for one new token, after texts of different lengths. Your times will differ from ours. Other
# programs can only make a time longer, so we keep the shortest of ten tries. We also let NumPy use only one of the
# processor's cores. With several, it would wait for any core that is busy.


# %%
def milliseconds(function, *arguments):
    start = time.perf_counter()
    with nn.no_grad():
        function(*arguments)
    return 1000 * (time.perf_counter() - start)


def time_for_one_token(length):
    cache = KVCache(small)
    cache.read(some_ids[: length - 10])
    with threadpool_limits(1):
        cached = [milliseconds(cache.read, [token]) for token in some_ids[:10]]
        recomputed = [milliseconds(small, some_ids[None, :length]) for _ in range(10)]
    return min(recomputed), min(cached)


print("tokens   recomputed   with the cache")
for length in (16, 64, 256):
    recomputed, cached = time_for_one_token(length)
    print(f"{length:6} {recomputed:9.1f} ms {cached:13.1f} ms")

# %% [markdown]
# Without the cache, the time for one token grows with the length of the text. With the cache it is almost constant. So
# the cache saves little for a short text, and most of the time for a long one. The cost is memory: two vectors for each
# token in each block.
#
# ## Byte-pair encoding
#
# A *tokeniser* cuts a text into tokens. Characters give a small vocabulary, but many tokens for each text. Whole words
# give fewer tokens, but there is always a word that is not in the vocabulary. *Byte-pair encoding* (BPE) is between the
# two. A common word is one token, and a rare word is cut into common pieces.
#
# BPE starts from bytes. A computer stores a character as one to four *bytes*, which are numbers from 0 to 255. The rule
# for that is called UTF-8. So 256 tokens are enough for any text in any language. Then BPE repeats one action: **find
# the pair of neighbouring tokens that is most common, and make it one new token.** That action is a *merge*.
#
# Let us do it by hand, for a text with three words: "low" five times, "lower" twice and "slot" once.
#
# | Most common pair | Count | low | lower | slot |
# |---|---|---|---|---|
# | (at the start) | | l o w | l o w e r | s l o t |
# | l + o | 8 | **lo** w | **lo** w e r | s **lo** t |
# | lo + w | 7 | **low** | **low** e r | s lo t |
#
# Now the same in code. In Python, `b"lo"` is a sequence of bytes.

# %%
lessons.show(bpe.merge)


# %%
def learn_merges(words, count):
    """`words` says how often each word occurs."""
    tokens = {word: [bytes([byte]) for byte in word.encode()] for word in words}
    merges = []
    for _ in range(count):
        pairs = Counter()
        for word, times in words.items():
            for pair in pairwise(tokens[word]):  # each token with the one after it
                pairs[pair] += times
        best = max(pairs, key=pairs.get)
        merges.append(best)
        tokens = {word: bpe.merge(parts, best) for word, parts in tokens.items()}
    return merges


print(learn_merges({"low": 5, "lower": 2, "slot": 1}, count=2))

# %% [markdown]
# To cut a new word into tokens, we start from its bytes, and repeat the merges *in the order in which they were
# learned*. The place of a merge in that order is its *rank*.

# %%
lessons.show(bpe.split_word)

# %% [markdown]
# Let us learn 300 merges from the text of this course. As in GPT-2, a word includes the space before it. `bpe.WORD`
# finds the words.

# %%
course_merges = learn_merges(Counter(bpe.WORD.findall(course_prose())), count=300)
course_ranks = {pair: rank for rank, pair in enumerate(course_merges)}
print("first:", [(a + b).decode() for a, b in course_merges[:8]])
print("last: ", [(a + b).decode() for a, b in course_merges[-5:]])
for word in [" gradient", " gradually", " zebra", " café"]:
    print(f"{word:11}", bpe.split_word(word, course_ranks))

# %% [markdown]
# In this course "gradient" is common, so it is one token. The letter "é" never occurs in our text, but it is no
# problem: it stays as its two bytes, which Python prints as `\xc3` and `\xa9`. GPT-2 has 50,000 merges.
#
# ## The online softmax
#
# For $n$ tokens, attention makes a table of $n \times n$ scores. For 100,000 tokens, that is 40 gigabytes for one head.
# But the output has only $n$ rows. Can we compute it without ever holding the whole table?
#
# The difficulty is the softmax. Take one query, with the scores $s_j$ and the values $v_j$. Its output is
#
# $$
# \begin{aligned}
# m &= \max_j s_j & &\text{the largest score} \\
# z &= \sum_j e^{s_j - m} & &\text{the softmax's denominator} \\
# u &= \sum_j e^{s_j - m} \, v_j \\
# y &= u \, / \, z
# \end{aligned}
# $$
#
# We subtract $m$ so that the exponential cannot overflow (lesson 4). It seems that we need all the scores first, to
# find $m$.
#
# Suppose that we have $m$, $z$ and $u$ for *some* of the keys, and then read one more score $s$, with its value $v$.
# The new maximum is $m' = \max(m, s)$, where the prime means "new", as in lesson 8. The old sums used the old maximum,
# but one factor corrects all their terms:
#
# $$
# e^{s_j - m'} = e^{s_j - m} \cdot e^{m - m'}.
# $$
#
# So we multiply the old sums by that factor, and add the new term:
#
# $$
# \begin{aligned}
# z' &= e^{m - m'} \, z + e^{s - m'} \\
# u' &= e^{m - m'} \, u + e^{s - m'} \, v
# \end{aligned}
# $$
#
# This is the *online softmax*. "Online" means that it reads its inputs one by one, and does not keep them.


# %%
def online(scores, values, correct=True):
    m, z, u = -np.inf, 0, 0
    for s, v in zip(scores, values):
        new_m = max(m, s)
        factor = np.exp(m - new_m) if correct else 1
        z = factor * z + np.exp(s - new_m)
        u = factor * u + np.exp(s - new_m) * v
        m = new_m
    return u / z, m + np.log(z)


scores, values = np.array([1000.0, 1002.0, 1001.0]), np.array([10.0, 20.0, 60.0])
print(f"the usual softmax:  {nn.softmax(nn.Tensor(scores)).data @ values:.4f}")
print(f"online:             {online(scores, values)[0]:.4f}")
print(f"without the factor: {online(scores, values, correct=False)[0]:.4f}")

# %% [markdown]
# The function also returns a second number, the *log-sum-exp* of the scores. We call it $\ell$ (a small letter L):
#
# $$
# \ell = m + \log z = \log \sum_j e^{s_j}.
# $$
#
# This one number is enough to compute any attention weight again later, from its score alone. The same expression is
# also the derivative of $\ell$, by the chain rule through the logarithm:
#
# $$
# a_j = \frac{e^{s_j}}{\sum_l e^{s_l}} = e^{s_j - \ell} = \frac{\partial \ell}{\partial s_j}.
# $$
#
# So a gradient check of $\ell$ also checks that $e^{s_j - \ell}$ gives the right attention weights.


# %%
def log_sum_exp(s):
    _, ell = online(s.data, values)
    return nn.record(ell, (s,), lambda dell: (dell * np.exp(s.data - ell),))


nn.gradcheck(log_sum_exp, nn.Tensor(np.array([0.5, 2.0, -1.0]), requires_grad=True))

# %% [markdown]
# ## Tiled attention
#
# A Python loop over single keys is slow. So we read a group of keys at a time, a *tile*, and work on all queries
# together. Each query has its own $m$, $z$ and $u$. The vectors $u$ are the rows of a matrix $U$. In the listing, `E`
# holds the exponentials, and `rescale` is our factor $e^{m - m'}$.

# %% tags=["figure"]
diagrams.tiles()
draw.show(
    "A table of scores is cut into four groups of columns. Only one group is in memory."
    " Beside it are m, z and U, which have a row for each query."
)

# %%
lessons.show(tiled_attention)

# %% [markdown]
# We compare it with the *plain* attention, `nn.attention`, and measure the largest amount of memory that each needs at
# one time.


# %%
def result_and_megabytes(function, *arguments):
    tracemalloc.start()  # Python now counts the memory of every new array
    result = function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak / 1e6


print("tokens      plain      tiled")
for n in (500, 1000, 2000, 4000):
    QKV = np.random.default_rng(0).standard_normal((3, n, 64), np.float32)
    plain, plain_memory = result_and_megabytes(nn.attention, *map(nn.Tensor, QKV))
    (tiled, _), tiled_memory = result_and_megabytes(tiled_attention, *QKV, 64)
    assert np.allclose(plain.data, tiled, atol=1e-5)
    print(f"{n:6} {plain_memory:7.1f} MB {tiled_memory:7.1f} MB")

# %% [markdown]
# The results are equal. When the text is twice as long, plain attention needs four times the memory, and tiled
# attention needs twice the memory. The number of multiplications is about the same for both.
#
# This is the idea of *FlashAttention* (Dao et al.), which most large models use today. On a GPU it is also faster,
# because a tile fits into the small and very fast shared memory of lesson 19. You write its backward pass in
# exercise 2.
#
# ## A real GPT-2
#
# **This part needs the internet, the first time.** Without it, these cells print one line and do nothing.
#
# A *checkpoint* is a file of trained weights. Hugging Face is a company whose website stores many of them. We load
# `distilbert/distilgpt2`, a GPT-2 with 6 blocks, which Hugging Face trained to imitate the original GPT-2 with 12
# blocks, from the company OpenAI.
#
# There is no new model to write. `checkpoint.load` makes the `GPT` of lesson 16 with larger sizes. Then it copies each
# array into it. The file has other names for the layers, and it stores the matrices transposed.

# %% tags=["network"]
try:
    gpt2, tokeniser = checkpoint.load("distilbert/distilgpt2")
except InputError as error:
    gpt2 = None
    print(textwrap.fill(f"This part is skipped. {error}.", 80))
else:
    print(f"{sum(w.size for w in gpt2.parameters()):,} weights")
    print(f"{len(gpt2.blocks)} blocks with {gpt2.blocks[0].heads} heads each")
    print("the embedding table:", gpt2.tokens.weight.shape)
    example_ids = tokeniser.encode("Backpropagation is the chain rule.")
    print([tokeniser.decode([token]) for token in example_ids])

# %% [markdown]
# The text that we give to a model is the *prompt*. The cache reads the whole prompt at once, and then each new token.
# Try your own prompt. The model learned from web pages, so its text can be false or offensive.


# %% tags=["network"]
def continue_text(prompt, temperature, count=30):
    cache, rng = KVCache(gpt2), np.random.default_rng(0)
    ids = unread = tokeniser.encode(prompt)
    for _ in range(count):
        unread = [sample(cache.read(unread), temperature, top_k=40, rng=rng)]
        ids = ids + unread
    return tokeniser.decode(ids)


if gpt2:
    for temperature in (0, 0.8):
        text = continue_text("The best way to learn mathematics is", temperature)
        print(textwrap.fill(f"temperature {temperature}: {text}", 80), end="\n\n")

# %% [markdown]
# The model computed this text only with ops that you have derived in this course.
#
# ### What do the heads do?
#
# Nobody told the 72 heads what to attend to. To see what they have learned, we give the model a list of words twice,
# and compute all the attention weights. Then we search for the head that best follows each of three rules.


# %% tags=["network"]
def attention_weights(ids):
    found, causal = [], np.tri(len(ids), dtype=bool)
    with nn.no_grad():
        x = gpt2.tokens([ids]) + gpt2.positions(np.arange(len(ids)))
        for block in gpt2.blocks:
            q, k, _ = block.project(x)
            S = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
            found.append(nn.softmax(S, mask=causal).data[0])
            x = block(x)
    return np.array(found)  # (blocks, heads, queries, keys)


if gpt2:
    list_ids = tokeniser.encode("List:" + " cat blue seven rain door milk" * 2)
    A = attention_weights(list_ids)
    second = np.arange(8, 14)  # the positions of the words in the second list
    rules = {
        "the previous token": second - 1,
        "the same word, earlier": second - 6,
        "the word after that one": second - 5,
    }
    best_heads = {}
    for rule, keys in rules.items():
        mean_weight = A[:, :, second, keys].mean(axis=2)  # (blocks, heads)
        best_heads[rule] = np.unravel_index(mean_weight.argmax(), mean_weight.shape)
        print(f"{rule:24} gets {mean_weight.max():.0%} of one head's attention")

# %% tags=["figure", "network"]
if gpt2:
    figure, axes = plt.subplots(1, 3, figsize=(9, 3.7), sharey=True)
    names = [tokeniser.decode([token]).strip() for token in list_ids]
    for ax, (rule, (block, head)) in zip(axes, best_heads.items()):
        ax.imshow(A[block, head], "Blues", vmin=0, vmax=1)
        ax.set(title=f"{rule}\nblock {block}, head {head}", xlabel="key")
        ax.set_xticks(range(len(names)), names, rotation=90)
    axes[0].set_yticks(range(len(names)), names)
    axes[0].set_ylabel("query")
    draw.show(
        "The attention weights of three heads. The first attends to the previous token."
        " In the second list, the second head attends to the same word in the first"
        " list, and the third head attends to the word after it."
    )

# %% [markdown]
# The third kind is called an *induction head*. At the second "cat" it attends to "blue", the word that followed "cat"
# before. So it helps the model to predict that "blue" comes again. This is one way in which a model can use a pattern
# that it sees for the first time in the prompt. When such a head finds nothing useful, it attends to the first token.
#
# The command `!python -m lessons.examples.gpt2 "Your prompt"` continues any prompt. Its code is
# `lessons/examples/gpt2.py`.
#
# ## The same model in PyTorch
#
# *PyTorch* is the engine that most researchers use. You do not need it for this course, but you can now read it. These
# are all the differences for our model.
#
# | Our engine | PyTorch |
# |---|---|
# | `import nn` | `from torch import nn` |
# | (nothing) | `super().__init__()` |
# | `[Block(…), …]` | `nn.ModuleList(…)` |
# | `nn.attention` | `F.scaled_dot_product_attention` |
# | `nn.gelu(x)` | `F.gelu(x, approximate="tanh")` |
# | `nn.linear` | `F.linear` |
# | ids in a NumPy array | ids in a tensor: `torch.arange` |
# | `nn.Embedding(…, std=0.1)` | `nn.init.normal_(…, std=0.1)` |
#
# Here is the whole model, with a comment on each line that differs from lesson 16. This notebook does not run it. The
# course's tests run it: with the same weights, it gives the same logits and the same gradients as ours.
#
# ```python
# import torch
# import torch.nn.functional as F
# from torch import nn
#
#
# class Block(nn.Module):
#     def __init__(self, width, heads):
#         super().__init__()  # differs
#         self.heads = heads
#         self.norm_1, self.norm_2 = nn.LayerNorm(width), nn.LayerNorm(width)
#         self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
#         self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
#
#     def forward(self, x):
#         batch, length, width = x.shape
#         qkv = self.qkv(self.norm_1(x)).reshape(batch, length, 3, self.heads, -1)
#         q, k, v = (qkv[:, :, i].swapaxes(1, 2) for i in range(3))
#         y = F.scaled_dot_product_attention(q, k, v, is_causal=True)  # differs
#         x = x + self.mix(y.swapaxes(1, 2).reshape(batch, length, width))
#         hidden = F.gelu(self.up(self.norm_2(x)), approximate="tanh")  # differs
#         return x + self.down(hidden)
#
#
# class GPT(nn.Module):
#     def __init__(self, vocabulary, context, width, heads, layers):
#         super().__init__()  # differs
#         self.context = context
#         self.tokens = nn.Embedding(vocabulary, width)
#         self.positions = nn.Embedding(context, width)
#         for table in (self.tokens, self.positions):
#             nn.init.normal_(table.weight, std=0.1)  # differs
#         blocks = [Block(width, heads) for _ in range(layers)]
#         self.blocks = nn.ModuleList(blocks)  # differs
#         self.norm = nn.LayerNorm(width)
#
#     def forward(self, ids):
#         x = self.tokens(ids) + self.positions(torch.arange(ids.shape[1]))  # differs
#         for block in self.blocks:
#             x = block(x)
#         return F.linear(self.norm(x), self.tokens.weight)  # differs
# ```
#
# The training loop also keeps its form: `zero_grad`, `backward` and `step`, with `torch.optim.AdamW`.
#
# ## Exercises
#
# ### Exercise 1 (derive): positions as rotations
#
# GPT-2 adds a learned vector for each position. Most newer models use *rotary position embedding* (RoPE; Su et al.,
# *RoFormer*). It adds nothing. It *rotates* each query and each key, by an angle that grows with its position.
#
# Take vectors with two elements. A rotation by the angle $\alpha$ (alpha) is
#
# $$
# R(\alpha) \, x = (x_0 \cos \alpha - x_1 \sin \alpha, \;\; x_0 \sin \alpha + x_1 \cos \alpha).
# $$
#
# The query at position $i$ becomes $R(i \theta) \, q$, and the key at position $j$ becomes $R(j \theta) \, k$. Here
# $\theta$ (theta) is a fixed number. Show that their dot product depends on the two positions only through $i - j$.
# Then find the backward function of $y = R(\alpha) \, x$.
#
# <details><summary>Hint</summary>
#
# Write $q$ as $r \, (\cos \phi, \sin \phi)$, where $r$ is its length and the angle $\phi$ (phi) is its direction. Write
# $k$ in the same way. A rotation adds its angle to the direction. The dot product of two vectors is the product of
# their lengths, times the cosine of the angle between them.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** Let $q$ have the length $r$ and the direction $\phi$, and let $k$ have the length $\rho$ (rho) and the
# direction $\psi$ (psi). A rotation keeps the length, and adds to the direction. So the dot product is
#
# $$
# r \, \rho \, \cos \big( \phi - \psi + (i - j) \, \theta \big).
# $$
#
# The score depends on the distance between the two tokens, and not on where the pair is in the text.
#
# For the backward function, collect the terms in which $x_0$ and $x_1$ appear:
#
# $$
# \begin{aligned}
# dx_0 &= dy_0 \cos \alpha + dy_1 \sin \alpha \\
# dx_1 &= -dy_0 \sin \alpha + dy_1 \cos \alpha
# \end{aligned}
# $$
#
# This is $dx = R(-\alpha) \, dy$. The gradient is rotated back by the same angle.

# %% [markdown]
# ### Exercise 2 (write): the backward pass, tile by tile
#
# The backward pass of lesson 9 needs the whole table $A$ of attention weights. With $S = Q K^\top / \sqrt D$, it is
#
# $$
# \begin{aligned}
# dV &= A^\top dY \\
# dA &= dY \, V^\top \\
# dS_{ij} &= A_{ij} \Big( dA_{ij} - \sum_l dA_{il} A_{il} \Big) \\
# dQ &= dS \, K \, / \sqrt D \\
# dK &= dS^\top Q \, / \sqrt D
# \end{aligned}
# $$
#
# Two facts let us work on one tile alone. First, $A_{ij} = e^{S_{ij} - \ell_i}$. Second, the sum over $l$ needs all the
# keys, but lesson 9's row-sum identity says that it equals $dY_i \cdot Y_i$, which needs no keys.
#
# Write the work for **one tile**. `K_tile` (tile, D) and `V_tile` (tile, width) are some of the keys and their values.
# `Q` is (n, D). `Y` (n, width) and `ell` (n, 1) are the two results of `tiled_attention`, for *all* the keys. `dY` has
# the shape of `Y`. Return this tile's part of `dQ`, and then `dK_tile` and `dV_tile`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Compute this tile's columns of $S$, then of $A$, then of $dA$ and $dS$. Do not call a softmax: the rows of one tile do
# not add up to 1. The row sums are `(dY * Y).sum(axis=1, keepdims=True)`.
#
# </details>


# %%
def tile_backward(Q, K_tile, V_tile, Y, ell, dY):
    # BEGIN SOLUTION
    root = np.sqrt(Q.shape[1])
    A = np.exp(Q @ K_tile.T / root - ell)  # (n, tile)
    dS = A * (dY @ V_tile.T - (dY * Y).sum(axis=1, keepdims=True))
    return dS @ K_tile / root, dS.T @ Q / root, A.T @ dY
    # END SOLUTION


lessons.check("tile_backward", tile_backward)

# %% [markdown]
# When your function passes, this cell joins the tiles into a complete op, and checks its gradients. The parts of $dQ$
# are added, because every tile uses all the queries.


# %%
def flash_attention(q, k, v):
    Q, K, V, tile = q.data, k.data, v.data, 2
    Y, ell = tiled_attention(Q, K, V, tile)

    def backward(dY):
        dQ, dK, dV = np.zeros_like(Q), np.zeros_like(K), np.zeros_like(V)
        for start in range(0, len(K), tile):
            rows = slice(start, start + tile)
            part, dK[rows], dV[rows] = tile_backward(Q, K[rows], V[rows], Y, ell, dY)
            dQ += part
        return dQ, dK, dV

    return nn.record(Y, (q, k, v), backward)


arrays = np.random.default_rng(0).standard_normal((3, 5, 4))
try:
    print(nn.gradcheck(flash_attention, *map(nn.Parameter, arrays)))
except NotImplementedError:
    print("Write tile_backward first.")
except AssertionError as error:
    print(error)

# %% [markdown]
# ### Exercise 3 (write): rotary positions
#
# A real query has $D$ elements, where $D$ is even. RoPE takes them in pairs: elements 0 and 1, elements 2 and 3, and so
# on. It rotates each pair as in exercise 1, and each pair has its own $\theta$. At position $t$, pair number $p$
# (counted from 0) is rotated by the angle
#
# $$
# \alpha = t \cdot 10000^{-2p / D}.
# $$
#
# `X` is (n, D), with one query or key in each row. `positions` is (n,), and holds the position $t$ of each row. With a
# KV cache, these do not start at 0. Return the rotated rows, as a new array. Use NumPy only.
#
# This is the pairing of the RoFormer paper. The checkpoints of Llama on Hugging Face use another one: they pair element
# $p$ with element $p + D/2$. A model can learn either, but its weights work only with the pairing that they were stored
# for. The wrong one raises no error, and gives bad text. So check the pairing before you load real weights.
#
# <details><summary>Hint</summary>
#
# Make a table of angles with the shape (n, D / 2). `X[:, 0::2]` has the first element of every pair, and `X[:, 1::2]`
# has the second. Write the results into the same columns of `np.empty(X.shape)`.
#
# </details>


# %%
def rotary(X, positions):
    # BEGIN SOLUTION
    D = X.shape[1]
    angles = positions[:, None] * 10000 ** (-2 * np.arange(D // 2) / D)  # (n, D / 2)
    first, second = X[:, 0::2], X[:, 1::2]
    Y = np.empty(X.shape)
    Y[:, 0::2] = first * np.cos(angles) - second * np.sin(angles)
    Y[:, 1::2] = first * np.sin(angles) + second * np.cos(angles)
    return Y
    # END SOLUTION


lessons.check("rotary", rotary)

# %% [markdown]
# ### Exercise 4 (try and explain): which texts need more tokens?
#
# The function below counts the tokens of a text, with the 300 merges that we learned from this course. Predict which
# needs the most tokens for each character: a sentence about gradients, an English sentence about cooking, or a sentence
# in another alphabet, such as "Καλημέρα κόσμε". Then try all three. What does the result mean for people who use a
# language model in a language that was rare in its training text?
#
# <details><summary>Hint</summary>
#
# Which pairs of bytes did `learn_merges` see? A model's context is a number of tokens, and each token takes time.
#
# </details>


# %%
def tokens_per_character(text):
    words = bpe.WORD.findall(text)
    return sum(len(bpe.split_word(word, course_ranks)) for word in words) / len(text)


# BEGIN SOLUTION
for sentence in [
    "The gradient of the loss changes each weight.",
    "Fry the onions gently, then pour in milk.",
    "Καλημέρα κόσμε",
]:
    print(f"{tokens_per_character(sentence):.2f}  {sentence}")
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** The sentence about gradients needs the fewest tokens, because its words were common in the text that the
# merges were learned from. The cooking sentence needs about twice as many for each character. A Greek letter is two
# bytes, and none of our merges joins them. So Greek needs almost two tokens for each character.
#
# A text with the same meaning then needs many more tokens. Less of it fits into the context, and writing it takes more
# time. This is why newer tokenisers are learned from texts in many languages.
