# %% [markdown]
# # 8. The GRU
#
# **You need:** lessons 1 to 7, above all the matrix product of lesson 3. **Time:** about two hours.
#
# "Dull, but not bad" and "bad, but not dull" have the same words, so a classifier that averages its word vectors must
# give them the same answer. To tell them apart, a network has to read in order and remember what it has read. And to
# *learn* what to remember, it needs the gradient to travel from the loss, at the end, back to the first word.
#
# **How can a network carry something through many steps, and the gradient find its way back?**
#
# We shall try the obvious design, watch its gradient fade, and mend it with gates. The result is the *gated recurrent
# unit*, or GRU, of which the Attention Team of lesson 11 is made.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## Reading with a state
#
# Keep a vector $h$ of $H$ numbers, the *state*, as a summary of the words so far. At step $t$, make a new state from
# the old one and the word's vector $x_t$, which has $D$ numbers. The simplest way is one layer:
#
# $$
# a_t = W_h h_{t-1} + W_x x_t, \qquad h_t = \tanh a_t.
# $$
#
# This is a *recurrent* network: every step uses the same two matrices, so it can read a sentence of any length.

# %%
boxes = {f"h{t}": f"$h_{t}$" for t in range(4)} | {f"x{t}": f"$x_{t}$" for t in (1, 2, 3)} | {"L": "loss $L$"}
arrows = [(f"h{t - 1}", f"h{t}", "$W_h$") for t in (1, 2, 3)] + [(f"x{t}", f"h{t}", "$W_x$") for t in (1, 2, 3)]
draw.graph(boxes, [*arrows, ("h3", "L")], title="Three steps of a recurrent network")
plt.show()

# %% [markdown]
# Drawn like this it is an ordinary graph, and the backward pass runs along it from right to left. As always, $dh$ means
# $\partial L / \partial h$, and $\circ$ multiplies element by element. One step back is two moves:
#
# 1. Through the $\tanh$, as in lesson 1: $da_t = dh_t \circ (1 - h_t^2)$.
# 2. Through the product. Drop the $t$ for a moment, and let $i$ and $j$ count the elements of $a_t$ and $h_{t-1}$. In
#    $a_i = \sum_j (W_h)_{ij} \, h_j + \dots$ the element $h_j$ appears in every $a_i$, with slope $(W_h)_{ij}$.
#    So $dh_j = \sum_i (W_h)_{ij} \, da_i$, which is $dh_{t-1} = W_h^\top da_t$.
#
# To go back $k$ steps, the gradient is multiplied $k$ times by the same matrix, and by $k$ slopes of $\tanh$, none of
# them above 1. Predict what that does to its length. Here we follow it back through 50 random words, with $W_h$ drawn
# at three sizes.

# %%
H, D = 16, 4
words = rng.standard_normal((50, D))
W_x = rng.standard_normal((H, D)) / np.sqrt(D)
W_h = rng.standard_normal((H, H)) / np.sqrt(H)  # at this size, a product keeps a vector's length, on average
dh_last = rng.standard_normal(H)
dh_last /= np.linalg.norm(dh_last)


def plain_gradient_lengths(W_h):
    states = [np.zeros(H)]
    for x in words:
        states.append(np.tanh(W_h @ states[-1] + W_x @ x))
    dh, lengths = dh_last, [1.0]
    for h in reversed(states[1:]):
        dh = W_h.T @ (dh * (1 - h * h))
        lengths.append(np.linalg.norm(dh))
    return lengths


for size in (4, 1, 0.5):
    plt.semilogy(plain_gradient_lengths(size * W_h), label=f"$W_h$ × {size}")
plt.xlabel("steps back from the loss")
plt.ylabel("length of $dh$")
plt.legend()
plt.show()

# %% [markdown]
# The scale is logarithmic, so a straight line means the same factor at every step. With small or ordinary weights the
# gradient *vanishes*: 50 steps back it is less than a millionth of what it was, and what the early words have to teach
# is drowned by the late ones. With large weights it *explodes*. Some size in between would keep it level, but training
# changes the weights, and nothing holds them there.
#
# ## Gates
#
# The trouble is that the state is rebuilt entirely at every step. Let the network *keep* it instead, and change it
# only when it has a reason to. This is the GRU of Cho et al., as McCann and Roth write it in *All for One*, with biases
# added. We write $h$ for the old state and $h'$ for the new one, and $[h, x]$ for the two vectors joined end to end.
#
# $$
# \begin{aligned}
# z &= \sigma(W_z \, [h, x] + b_z) & &\text{the update gate: how much to change} \\
# r &= \sigma(W_r \, [h, x] + b_r) & &\text{the reset gate: how much of the past to consult} \\
# \hat h &= \tanh(W \, [r \circ h, x] + b) & &\text{the candidate: what to change to} \\
# h' &= (1 - z) \circ h + z \circ \hat h & &\text{the new state}
# \end{aligned}
# $$
#
# The three matrices have the shape $(H, H + D)$. A *gate* is a vector of $H$ numbers between 0 and 1, which is what the
# sigmoid $\sigma$ gives. Read the equations from the bottom. Where $z$ is 0 an element of the state is copied, and
# where $z$ is 1 it is replaced by the candidate. The candidate is our plain network again, except that where $r$ is 0
# it ignores the past.
#
# Here is the last equation alone, for a state of one number, with a gate that we open by hand at steps 5 and 20.

# %%
candidates = rng.uniform(-1, 1, 30)
candidates[[5, 20]] = 0.9, -0.7
gate = np.full(30, 0.01)
gate[[5, 20]] = 0.95
state = [0.0]
for z, h_hat in zip(gate, candidates):
    state.append((1 - z) * state[-1] + z * h_hat)

fig, (top, bottom) = plt.subplots(2, 1, figsize=(7.5, 3.4), sharex=True, height_ratios=[3, 1])
top.plot(candidates, ".", color=draw.GREY, label=r"candidate $\hat h$")
top.plot(state[1:], drawstyle="steps-post", label="state $h$")
top.set_ylabel("value")
top.legend(loc="center left", bbox_to_anchor=(1, 0.5))
bottom.bar(range(30), gate, color=draw.ORANGE)
bottom.set(xlabel="step", ylabel="gate $z$")
plt.show()

# %% [markdown]
# The state takes a value when the gate opens, and all but ignores the candidates in between. In a GRU the gates are
# computed from the words, so the network can learn when to open them.
#
# Now one whole step in code. We name the two joined vectors $v = [h, x]$ and $s = [r \circ h, x]$, and save what the
# backward pass will need.


# %%
def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def step(h, x, weights):
    W_z, W_r, W, b_z, b_r, b = weights
    v = np.concatenate([h, x])  # (H + D,)
    z = sigmoid(W_z @ v + b_z)  # (H,)
    r = sigmoid(W_r @ v + b_r)
    s = np.concatenate([r * h, x])  # (H + D,)
    h_hat = np.tanh(W @ s + b)
    h_new = (1 - z) * h + z * h_hat
    return h_new, (h, v, z, r, s, h_hat)


# %% [markdown]
# ## One step, backwards
#
# Before any algebra, draw the step and count the arrows that leave $h$. Each is a path by which the gradient will come
# back. (The word $x$ is left out of the picture. It goes into $z$, $r$ and $\hat h$.)

# %%
fig, ax = plt.subplots(figsize=(8, 3))
places = {"$h$": (0, 1), "$z$": (2, 2), "$r$": (1, -1), r"$r \circ h$": (2, 0), r"$\hat h$": (3, 0), "$h'$": (4, 1)}
old, update, reset, product, candidate, new = places.values()
for text, place in places.items():
    ax.text(*place, text, ha="center", va="center", size=13, bbox={"boxstyle": "round,pad=0.4", "fc": "#E3F0F8"})
for start, end in [(update, new), (reset, product), (product, candidate), (candidate, new)]:
    ax.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": draw.GREY, "shrinkA": 24, "shrinkB": 24})
for name, end in {"kept": new, "candidate": product, "update gate": update, "reset gate": reset}.items():
    ax.annotate("", end, old, arrowprops={"arrowstyle": "-|>", "color": draw.RED, "shrinkA": 18, "shrinkB": 24})
    ax.text(*np.mean([old, end], axis=0), name, color=draw.RED, ha="center", va="center", backgroundcolor="white")
ax.set(xlim=(-0.3, 4.3), ylim=(-1.4, 2.4), title="The four paths from the old state")
ax.axis("off")
plt.show()

# %% [markdown]
# We are given $dh'$, and we undo the forward pass from its last line to its first. Call the three sums inside
# $\sigma$, $\sigma$ and $\tanh$ by the names $a_z$, $a_r$ and $a$. We need only three rules, all from lessons 1 and 3:
#
# | Forward | Backward |
# |---|---|
# | $y = p \circ q$ | $dp = dy \circ q$ and $dq = dy \circ p$ |
# | $y = \sigma(a)$, or $y = \tanh a$ | $da = dy \circ y \circ (1 - y)$, or $da = dy \circ (1 - y^2)$ |
# | $a = W v + b$ | $dv = W^\top da$, $dW = da \, v^\top$ and $db = da$ |
#
# In the last row, $dv$ is the one that we found for the plain network. And $da \, v^\top$ is the *outer product*, with
# the elements $da_i \, v_j$: the weight $W_{ij}$ appears only in $a_i$, where it multiplies $v_j$.
#
# **Step 1: the blend.** One element is $h'_i = (1 - z_i) \, h_i + z_i \, \hat h_i$. Its slope is $z_i$ for $\hat h_i$,
# and $1 - z_i$ for $h_i$. The gate $z_i$ appears twice, with the slopes $-h_i$ and $\hat h_i$. So
#
# $$
# d\hat h = dh' \circ z, \qquad dz = dh' \circ (\hat h - h), \qquad dh_{\text{kept}} = dh' \circ (1 - z).
# $$
#
# **Step 2: the candidate,** $\hat h = \tanh a$ with $a = W s + b$. Go through the $\tanh$, then the product:
#
# $$
# da = d\hat h \circ (1 - \hat h^2), \qquad ds = W^\top da.
# $$
#
# **Step 3: the reset.** $s = [r \circ h, x]$ only put two vectors side by side, so we cut $ds$ at the same seam. Its
# first $H$ numbers, $ds_{:H}$, are the gradient of $r \circ h$, and that product has two factors:
#
# $$
# dr = ds_{:H} \circ h, \qquad dh_{\text{candidate}} = ds_{:H} \circ r.
# $$
#
# **Step 4: the gates.** We now have $dz$ and $dr$. Each goes through its sigmoid, then its product with $v = [h, x]$:
#
# $$
# \begin{aligned}
# da_z &= dz \circ z \circ (1 - z), & dv_z &= W_z^\top da_z, \\
# da_r &= dr \circ r \circ (1 - r), & dv_r &= W_r^\top da_r.
# \end{aligned}
# $$
#
# **Step 5: add up the paths.** The first $H$ numbers of $dv_z$ and $dv_r$ belong to $h$, and the rest to $x$:
#
# $$
# \begin{aligned}
# dh &= dh_{\text{kept}} + dh_{\text{candidate}} + (dv_z)_{:H} + (dv_r)_{:H}, \\
# dx &= ds_{H:} + (dv_z)_{H:} + (dv_r)_{H:}.
# \end{aligned}
# $$
#
# **Step 6: the weights,** by the last row of the table. Mind that $W$ multiplied $s$, not $v$.
#
# $$
# dW_z = da_z \, v^\top, \quad dW_r = da_r \, v^\top, \quad dW = da \, s^\top, \qquad
# db_z = da_z, \quad db_r = da_r, \quad db = da.
# $$
#
# The code follows line by line. Its `leave_out` is there only so that we can make a mistake on purpose.


# %%
def step_backward(dh_new, saved, weights, leave_out=None):
    h, v, z, r, s, h_hat = saved
    W_z, W_r, W = weights[:3]
    H = len(h)
    dh_hat, dz = dh_new * z, dh_new * (h_hat - h)  # step 1
    da = dh_hat * (1 - h_hat**2)  # step 2
    ds = W.T @ da
    dr = ds[:H] * h  # step 3
    da_z, da_r = dz * z * (1 - z), dr * r * (1 - r)  # step 4
    dv_z, dv_r = W_z.T @ da_z, W_r.T @ da_r
    paths = {"kept": dh_new * (1 - z), "candidate": ds[:H] * r, "update gate": dv_z[:H], "reset gate": dv_r[:H]}
    dh = sum(path for name, path in paths.items() if name != leave_out)  # step 5
    dx = ds[H:] + dv_z[H:] + dv_r[H:]
    dweights = [np.outer(da_z, v), np.outer(da_r, v), np.outer(da, s), da_z, da_r, da]  # step 6
    return dh, dx, dweights


# %% [markdown]
# To check it, we make it an op with `nn.record`, as in lesson 3. `nn.gradcheck` then nudges every element of all eight
# inputs: $h$, $x$ and the six weights.


# %%
def random_weights(H, D):
    return [*rng.standard_normal((3, H, H + D)) / np.sqrt(H + D), *0.1 * rng.standard_normal((3, H))]


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


def check_step(h, x, weights, leave_out=None):
    def op(*inputs):
        h, x, *weights = [tensor.data for tensor in inputs]
        h_new, saved = step(h, x, weights)

        def backward(dh_new):
            dh, dx, dweights = step_backward(dh_new, saved, weights, leave_out)
            return dh, dx, *dweights

        return nn.record(h_new, inputs, backward)

    report(op, h, x, *weights)


def report(op, *arrays):
    try:
        print(nn.gradcheck(op, *tensors(*arrays)))
    except AssertionError as error:
        print(error)


h, x, weights = rng.uniform(-1, 1, 3), rng.standard_normal(2), random_weights(3, 2)  # H = 3 and D = 2
check_step(h, x, weights)

# %% [markdown]
# The path that people forget is the longest one, through the reset gate: it is easy to treat $r$ as a given number,
# when it too was computed from $h$. Let us forget it, once with a random old state and once with a state of zeros.

# %%
check_step(h, x, weights, leave_out="reset gate")
check_step(np.zeros(3), x, weights, leave_out="reset gate")

# %% [markdown]
# The first check fails, and at input 0, which is $h$. The second passes, with the same wrong code: at $h = 0$ step 3
# gives $dr = 0$, so the forgotten path carries nothing. A sentence usually starts from $h = 0$, so a test of its first
# step alone would never find this slip.
#
# ## Backpropagation through time
#
# A sentence is that step in a loop, and the op returns every state, $h_1$ to $h_T$. Its backward pass is a loop too,
# from the last word to the first. Both of its rules are lesson 2's rule that paths add:
#
# - The state $h_t$ is used twice, as an output of the op and as the input of step $t + 1$. So its gradient is what
#   arrives from outside *plus* what comes back from the later step.
# - The weights are used at every step, so their gradient is the sum of all the steps' gradients.
#
# $$
# dh_t = dh_t^{\text{outside}} + dh_t^{\text{later}}, \qquad\qquad dW = \sum_t da_t \, s_t^\top.
# $$


# %%
def read(X, h, weights):
    """X is (T, D), a row for each word. Returns the states (T, H), and what each step saved."""
    states, saved = [], []
    for x in X:
        h, values = step(h, x, weights)
        states.append(h)
        saved.append(values)
    return np.array(states), saved


def read_backward(dstates, saved, weights):
    dX, dweights = [], [np.zeros(w.shape) for w in weights]
    dh_later = 0  # nothing comes after the last word
    for t in reversed(range(len(saved))):
        dh_later, dx, dweights_t = step_backward(dstates[t] + dh_later, saved[t], weights)
        dX.append(dx)
        dweights = [total + part for total, part in zip(dweights, dweights_t)]
    return np.array(dX[::-1]), dh_later, *dweights  # what the first step sent back is the gradient of h_0


def our_gru(*inputs):
    X, h0, *weights = [tensor.data for tensor in inputs]
    states, saved = read(X, h0, weights)
    return nn.record(states, inputs, lambda dstates: read_backward(dstates, saved, weights))


X = rng.standard_normal((5, 2))  # five words
report(our_gru, X, h, *weights)

# %% [markdown]
# ## Did the gates help?
#
# Look again at the first of the four paths: $dh_{\text{kept}} = dh' \circ (1 - z)$. It has no matrix in it and no slope
# of $\tanh$. Over $k$ steps it multiplies the gradient by $k$ factors of $1 - z$, and the network chooses those.
#
# We can choose them too, through the bias. With $b_z = 0$ the gate is about $1/2$. With $b_z = -3$ it is about
# $\sigma(-3) = 0.05$, and 50 steps should leave about $0.95^{50} = 0.08$ of the gradient. Here is the experiment of the
# first section again, on the same 50 words.

# %%
wide = random_weights(H, D)
for bias in (-3, 0):
    wide[3] = np.full(H, bias)  # b_z
    _, saved = read(words, np.zeros(H), wide)
    dh, lengths = dh_last, [1.0]
    for values in reversed(saved):
        dh, _, _ = step_backward(dh, values, wide)
        lengths.append(np.linalg.norm(dh))
    plt.semilogy(lengths, label=f"GRU, $b_z = {bias}$")
plt.semilogy(plain_gradient_lengths(W_h), "--", color=draw.GREY, label="plain network")
plt.xlabel("steps back from the loss")
plt.ylabel("length of $dh$")
plt.legend()
plt.show()

# %% [markdown]
# With its gates half open, the GRU loses its gradient too. With them nearly shut, about a tenth of it is still there
# after 50 steps. So gates do not abolish the vanishing gradient. They give the network a way to avoid it: **for as long
# as an element of the state is kept, its gradient is kept too.**
#
# ## The same thing in `nn`
#
# Our loop takes one word of one sentence at a time, and spends most of its time in Python, not in arithmetic. The
# engine's GRU computes the same numbers with fewer and larger products. It uses three ideas.
#
# **Split.** Cut each matrix into the columns that meet $h$ and those that meet $x$, so that $W [h, x] = W_h h + W_x x$.
# The second term does not depend on the state, so it can be computed for all the words at once, outside the loop. In
# the same way, the sum $dW = \sum_t da_t \, s_t^\top$ is one matrix product, with a column for each $t$ in the left
# factor and a row for each $t$ in the right one.
#
# **Stack.** The Attention Team has several independent GRUs, its *units*, which read the same words. They share one
# loop, and each weight has an axis for the unit. (They stand side by side. None reads another's output.)
#
# **Pack.** A batch has sentences of different lengths. Sort them with the longest first. Then at every step the
# sentences that are still running are the first few, and no work is spent on the padding that fills up the others.

# %%
lengths = np.array([2, 6, 3, 5])
fig, axes = plt.subplots(1, 2, figsize=(8, 2.4))
orders = {"as given (white is padding)": np.arange(4), "longest first": np.argsort(-lengths)}
for ax, (title, order) in zip(axes, orders.items()):
    running = np.arange(6) < lengths[order, None]
    names = [f"sentence {i}" for i in order]
    draw.heatmap(running, ax, rows=names, numbers=".0f", limit=2, title=title, xlabel="step")
plt.show()

# %% [markdown]
# Here is the source. It takes the weights already split, as `w_x` and `w_h`. Skip the checks at the top, and read the
# two loops with this key:
#
# | In the source | Means |
# |---|---|
# | `X` | The real words, `tokens` in all, taken column by column from the right-hand picture |
# | `places`, `order` | Where each of those words was in `x`, and the sentences from the longest to the shortest |
# | `t`, `n` | One column: `t` is a *slice* of the packed words, not a number, and `n` sentences are still running |
# | `z, r, h_hat` | The three parts of `gates`. `zr` is the first two, so writing to it changes `z` and `r` |
# | `f(a, out=b)` | `b[...] = f(a)`, with no new array made |
# | `_times(h, W)` | `h @ W` for each unit. States are rows, so `W_hT` gives our $W h$, and `W_h` our $W^\top da$ |
#
# **Forward,** `gates` starts as $W_x x + b$, for every word. The loop adds the half that needs $h$. Both gates multiply
# the same $h$, so one product and one sigmoid serve the two. The candidate must wait for $r$. The last line is our
# blend, rearranged as $h' = h + z \circ (\hat h - h)$.

# %%
lessons.show(nn.gru)

# %% [markdown]
# **Backward,** our steps are regrouped. Put steps 1 to 4 together, and each $da$ is a gradient times a bracket:
#
# $$
# \begin{aligned}
# da_z &= dh' \circ \big[ (\hat h - h) \circ z \circ (1 - z) \big], \\
# da &= dh' \circ \big[ z \circ (1 - \hat h^2) \big], \\
# da_r &= ds_{:H} \circ \big[ h \circ r \circ (1 - r) \big].
# \end{aligned}
# $$
#
# The brackets hold only values from the forward pass, so the three `xp.multiply` lines compute them for all the words,
# before the loop. They are stored in `da_z`, `da_h` (our $da$) and `da_r`, which become gradients only when the loop's
# `*=` brings in the other factor. The source's `da` is the three together. In the loop:
#
# | In the source | Ours |
# |---|---|
# | `dh = dh_later[:n] + dh_new[t]` | $dh'$: what comes from the later step, plus what comes from outside |
# | `drh`, the gradient of `rh` | $ds_{:H}$, from step 2 |
# | `via_z, via_r`, again in one product | $(dv_z)_{:H}$ and $(dv_r)_{:H}$, from step 4 |
# | `dh * kept[t] + drh * r[t] + via_z + via_r` | The four paths of step 5 |
#
# No earlier step needs $dx$ or the weights' gradients (step 6), so those are computed after the loop, for all the words
# at once. `_outer_sum` is the sum of the outer products.
#
# Is it really the same function? Let us cut our weights at column $H$, hand them over as one unit and a batch of one
# sentence, and compare the states and all eight gradients.


# %%
def engines_gru(X, h0, W_z, W_r, W, b_z, b_r, b):
    H = len(h0)
    matrices = nn.stack([W_z, W_r, W])[:, None]  # (3, 1, H, H + D)
    bias = nn.stack([b_z, b_r, b])[:, None]  # (3, 1, H)
    return nn.gru(X[None], matrices[..., H:], matrices[..., :H], bias, h0=h0[None])[0]


dstates, results = rng.standard_normal((5, 3)), []
for op in (our_gru, engines_gru):
    inputs = tensors(X, h, *weights)
    states = op(*inputs)
    states.backward(dstates)
    results.append([states.data, *[tensor.grad for tensor in inputs]])
    print(f"{op.__name__:12} last state {states.data[-1]}   dh0 {inputs[1].grad}")
assert all(np.allclose(ours, theirs) for ours, theirs in zip(*results))

# %% [markdown]
# The layer `nn.GRU` holds the three weights for you. With two units and the four sentences of the picture, one call
# does what our `read` does in eight. (`.double()` turns a layer's weights from float32 to float64, so that we can
# compare closely.)

# %%
nn.manual_seed(0)
layer = nn.GRU(2, 3, units=2).double()  # D = 2 and H = 3
batch = rng.standard_normal((4, 6, 2))  # (sentences, steps, D)
states = layer(nn.Tensor(batch), lengths).data  # (sentences, steps, units · H)

for unit in range(2):
    matrices = np.concatenate([layer.w_h.data[:, unit], layer.w_x.data[:, unit]], axis=2)  # (3, H, H + D)
    for i, length in enumerate(lengths):
        ours, _ = read(batch[i, :length], np.zeros(3), [*matrices, *layer.bias.data[:, unit]])
        assert np.allclose(states[i, :length, 3 * unit : 3 * unit + 3], ours)
print("Sentence 0 has two words. Its states, with the two units side by side:")
print(states[0])

# %% [markdown]
# ## Learning to remember
#
# Does the length of a gradient matter in practice? Here is a task that needs memory and nothing else. The first word is
# $+1$ or $-1$. Then come 39 words of noise. At the end, the network must say what the first word was. Guessing has a
# loss of $\ln 2 = 0.69$. We train from both starting values of $b_z$, with three seeds each.


# %%
def learn_to_remember(length, b_z, seed):
    nn.manual_seed(seed)
    rng = np.random.default_rng(seed)
    gru, output = nn.GRU(2, 8), nn.Linear(8, 2)
    gru.bias.data[0] = b_z
    adam = nn.Adam(gru.parameters() + output.parameters(), lr=0.01)
    losses = []
    for _ in range(120):
        answers = rng.integers(0, 2, 32)
        X = np.zeros((32, length, 2), np.float32)
        X[:, 0, 0] = 2 * answers - 1  # the first word, in one element
        X[:, 1:, 1] = rng.standard_normal((32, length - 1))  # the noise, in the other
        loss = nn.cross_entropy(output(gru(nn.Tensor(X))[:, -1]), answers)
        adam.zero_grad()
        loss.backward()
        adam.step()
        losses.append(loss.item())
    return losses


for b_z, colour in [(-3, draw.BLUE), (0, draw.ORANGE)]:
    for seed in range(3):
        plt.plot(learn_to_remember(40, b_z, seed), color=colour, label=f"$b_z = {b_z}$" if seed == 0 else None)
plt.xlabel("training step")
plt.ylabel("loss")
plt.legend()
plt.show()

# %% [markdown]
# It is the same network, and it could hold the answer in either case. But only the runs whose gradient reaches the
# first word find that out in the time given. `nn.GRU` starts with $b_z = 0$, which will do for the short questions of
# lesson 11. Lesson 9 takes another way round the problem: it lets the last word look straight at the first.
#
# ## Exercises
#
# ### Exercise 1 (derive): reset after the product
#
# PyTorch's GRU applies the reset gate *after* the matrix product, not before. Here is a step of that kind. To keep it
# short, everything that does not depend on $h$ (the products with $x$, and the biases) is gathered into three vectors
# $c_z$, $c_r$ and $c$, and the matrices $U_z$, $U_r$ and $U$ are $H \times H$.
#
# $$
# \begin{aligned}
# z &= \sigma(U_z h + c_z), & \hat h &= \tanh(r \circ (U h) + c), \\
# r &= \sigma(U_r h + c_r), & h' &= (1 - z) \circ h + z \circ \hat h.
# \end{aligned}
# $$
#
# Given $dh'$, find $dh$ and $dU$. Which of our six steps change?
#
# <details><summary>Hint</summary>
#
# Give the product a name, $p = U h$, so that $a = r \circ p + c$. Get as far as $da$ in the old way. Then use the table
# of three rules: first on $r \circ p$, then on $U h$. There are still four paths to $h$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** The blend and the $\tanh$ are as before: $dz = dh' \circ (\hat h - h)$ and
# $da = dh' \circ z \circ (1 - \hat h^2)$. Then the matrix of step 2 and the reset of step 3 change places, which alters
# $dU$ in step 6 too. With $p = U h$, the gradient first meets the product $r \circ p$, and only then the matrix:
#
# $$
# dr = da \circ p, \qquad dp = da \circ r, \qquad dh_{\text{candidate}} = U^\top dp, \qquad dU = dp \, h^\top.
# $$
#
# The gates are as before, $da_z = dz \circ z \circ (1 - z)$ and $da_r = dr \circ r \circ (1 - r)$, and the paths add:
#
# $$
# dh = dh' \circ (1 - z) + U^\top (da \circ r) + U_z^\top da_z + U_r^\top da_r.
# $$
#
# In our GRU, $r_j$ scales what element $j$ of the old state *sends*. Here $r_i$ scales what element $i$ of the
# candidate *receives*. They are different functions, so weights trained for one will not work in the other.

# %% [markdown]
# ### Exercise 2 (write): its backward function
#
# Turn exercise 1 into code. You are given the upstream gradient `dh_new`, the old state `h`, and the `z`, `r` and
# `h_hat` of the forward pass, all of shape (H,), and the three matrices, of shape (H, H). Return `dh, dU`. Use NumPy
# only.
#
# <details><summary>Hint</summary>
#
# Start from the lines of `step_backward`. There is no $x$ here, so nothing needs cutting at `[:H]`. You will need
# `U @ h`, which you can compute again. Before you run the check, count the terms of your `dh`.
#
# </details>


# %%
def reset_after_backward(dh_new, h, z, r, h_hat, U_z, U_r, U):
    # BEGIN SOLUTION
    da = dh_new * z * (1 - h_hat**2)
    dp, dr = da * r, da * (U @ h)  # a = r ∘ p + c, where p = U h
    da_z = dh_new * (h_hat - h) * z * (1 - z)
    da_r = dr * r * (1 - r)
    dh = dh_new * (1 - z) + U.T @ dp + U_z.T @ da_z + U_r.T @ da_r
    return dh, np.outer(dp, h)
    # END SOLUTION


lessons.check("reset_after_backward", reset_after_backward)

# %% [markdown]
# ### Exercise 3 (write): a padded batch, without packing
#
# Packing is not the only way to deal with different lengths. A simpler one runs the whole batch at every step, and
# throws the result away for the sentences that have ended.
#
# `X` has shape (sentences, steps, D). Sentence `i` has `lengths[i]` real words, at least one, and after them comes
# padding, which may hold any numbers. `h0` has shape (sentences, H). The function `advance(h, x)` takes the states
# (sentences, H) and one word of each sentence (sentences, D), and returns the new states. Return each sentence's state
# after its own last word, with shape (sentences, H). Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Loop over `t`. At step `t`, counted from 0, which sentences still have a word? Make that a column of booleans, of
# shape (sentences, 1), and let `np.where` choose between the new state and the old one. It is an update gate, set by
# hand.
#
# </details>


# %%
def last_states(advance, X, lengths, h0):
    # BEGIN SOLUTION
    h = h0
    for t in range(X.shape[1]):
        running = (t < lengths)[:, None]  # (sentences, 1)
        h = np.where(running, advance(h, X[:, t]), h)
    return h
    # END SOLUTION


lessons.check("last_states", last_states)

# %% [markdown]
# ### Exercise 4 (try and explain): is a tighter gate always better?
#
# The cell below prints the final loss of `learn_to_remember`. Predict it, and then try it, for 5 words with $b_z = 0$,
# and for 40 words with $b_z = -15$. A gate that is shut so tightly lets the gradient through almost perfectly. Explain
# both results.
#
# <details><summary>Hint</summary>
#
# For the first, read the plot of the GRU's gradient at 5 steps and at 40. For the second, $\sigma(-15)$ is about
# $3 \times 10^{-7}$. How did the first word get into the state? Look at $d\hat h$ in step 1 and $da_z$ in step 4.
#
# </details>

# %%
print(f"final loss {learn_to_remember(length=10, b_z=-3, seed=0)[-1]:.2f}")

# %% tags=["solution"]
for length, b_z in [(5, 0), (40, -15)]:
    print(f"{length} words, b_z = {b_z}: {learn_to_remember(length, b_z, seed=0)[-1]:.2f}")

# %% [markdown] tags=["solution"]
# **Solution.** With 5 words the loss falls almost to 0. Half-open gates lose a share of the gradient at each step, but
# over four steps plenty is left.
#
# With $b_z = -15$ the loss stays near 0.69. The gate that keeps the noise out keeps the first word out too: each step
# writes only about $3 \times 10^{-7}$ of its candidate, so the state stays near 0. The gradient does travel back along
# the kept path, but to reach any weight of the GRU it must leave that path, through $d\hat h = dh' \circ z$ or through
# the sigmoid's slope $z (1 - z)$. Both are nearly 0. Adam makes up for small gradients in part, but it moves a weight
# by only about 0.01 a step, and 120 such steps do not open this gate.
#
# A gate of $z$ remembers for about $1/z$ steps. A good start matches that to the task: $\sigma(-3)$ gives about 20.
