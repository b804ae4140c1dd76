# %% [markdown]
# # 8. The GRU
#
# **You need:** lessons 1 to 7, especially the matrix product of lesson 3. **Time:** about two hours.
#
# "Dull but not bad" and "bad but not dull" have the same words. So the bag of words of lesson 7 must give them the same
# answer. To see the difference, a network must read the words in order, and remember what it has read. It must also
# *learn* what to remember. For that, the gradient must travel from the loss, at the end of the sentence, back to the
# first word.
#
# **How can a network remember something for many steps, and how can the gradient get back to it?**
#
# We first try the simplest design, and see that its gradient becomes too small. Then we improve it. The result is the
# *gated recurrent unit*, or *GRU*. The model of lesson 11 is built from GRUs.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw, interactive
from lessons.diagrams import recurrent

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## Reading one word at a time
#
# When you read, you keep a summary of the text in your mind, and each new word changes that summary. A network can do
# the same. Its summary is a vector $h$, which is called the *state*, or the *hidden state*. At each step, the network
# takes the old state and the vector $x_t$ of one word, and computes a new state.

# %% tags=["figure"]
recurrent.unrolled(["dull", "but", "not", "bad"])
draw.show(
    "Left: one step whose state goes back into it, as a loop. Right: four copies of"
    " the step in a row. Each reads one word and passes its state on. The loss is last."
)

# %% [markdown]
# This is a *recurrent neural network*, or *RNN*. "Recurrent" means that the same step is repeated, with the same
# weights. So the network can read a sentence of any length. The right side of the picture shows the loop *unrolled*,
# with one copy of the step for each word. The index $t$ counts the words. It is often called the *time step*. So in
# this lesson, a "step" usually reads one word. It is not a step of training.
#
# The simplest step is one layer with a $\tanh$. It has one matrix for the state and one for the word:
#
# $$
# \begin{aligned}
# a_t &= W_h \, h_{t-1} + W_x \, x_t, \\
# h_t &= \tanh a_t.
# \end{aligned}
# $$
#
# The state has $H$ elements, and a word vector has $D$. So $W_h$ has the shape $(H, H)$, and $W_x$ has $(H, D)$. The
# first state, $h_0$, is usually all zeros.
#
# > **In this lesson, vectors are columns.** In lesson 5, each example was a *row* of $X$, and a layer computed
# > $X W^\top$. Here we follow one sentence at a time, and write $W x$, as the papers do. The matrix $W$ is the same,
# > and so are the numbers. Only the order of the factors and the transposes change.
#
# | | Rows (lesson 5) | Columns (this lesson) |
# |---|---|---|
# | Forward | $Z = X W^\top + b$ | $a = W x + b$ |
# | Gradient of the input | $dX = dZ \, W$ | $dx = W^\top da$ |
# | Gradient of the matrix | $dW = dZ^\top X$ | $dW = da \, x^\top$ |
#
# Let us derive the last column of the table with the method of lesson 3. One output is
# $a_i = \sum_j W_{ij} \, x_j + b_i$.
#
# - The input $x_j$ appears in every $a_i$, multiplied by $W_{ij}$. So $dx_j = \sum_i W_{ij} \, da_i$. In code, this is
#   `W.T @ da`.
# - The weight $W_{ij}$ appears only in $a_i$, multiplied by $x_j$. So $dW_{ij} = da_i \, x_j$. This table of all the
#   products of two vectors is their *outer product*. In code, it is `np.outer(da, x)`.
#
# ## The gradient vanishes
#
# The unrolled network is a normal graph, so the backward pass goes through it from right to left. As always, $dh$ means
# $\partial L / \partial h$. The symbol $\circ$ means "multiply element by element", like `*` in NumPy. To go back by
# one word, we go through the $\tanh$ (lesson 1), and then through the matrix:
#
# $$
# \begin{aligned}
# da_t &= dh_t \circ (1 - h_t^2), \\
# dh_{t-1} &= W_h^\top da_t.
# \end{aligned}
# $$
#
# To go back by 50 words, we do this 50 times, with the same matrix. Think of single numbers: $0.8^{50}$ is about
# 0.00001, and $1.2^{50}$ is about 9,100. Does the same happen with a matrix? We measure the norm (the length) of $dh$
# on its way back through 50 random words.

# %%
H, D = 16, 4
fifty_words = rng.standard_normal((50, D))
W_x = rng.standard_normal((H, D)) / np.sqrt(D)
W_h = rng.standard_normal((H, H)) / np.sqrt(H)  # the size that lesson 5 recommends
dh_last = rng.standard_normal(H)
dh_last /= np.linalg.norm(dh_last)  # the gradient starts with the norm 1


def simple_gradient_norms(W_h):
    states = [np.zeros(H)]
    for x in fifty_words:  # the forward pass
        states.append(np.tanh(W_h @ states[-1] + W_x @ x))
    dh, norms = dh_last, [1.0]
    for h in reversed(states[1:]):  # the backward pass
        dh = W_h.T @ (dh * (1 - h * h))
        norms.append(np.linalg.norm(dh))
    return norms


# %% tags=["figure"]
for size in (4, 1, 0.5):
    plt.semilogy(simple_gradient_norms(size * W_h), label=f"$W_h$ × {size}")
plt.xlabel("steps back from the loss")
plt.ylabel("norm of $dh$")
plt.legend()
draw.show(
    "The norm of the gradient over 50 steps back, on a logarithmic scale. With large"
    " weights it grows. With normal or small weights it falls below one millionth."
)

# %% [markdown]
# The vertical axis is logarithmic, so a straight line means that every step multiplies the norm by the same factor.
#
# With small or normal weights, the gradient after 50 steps is less than one millionth of its first size. This is called
# a *vanishing gradient*. The early words then have almost no effect on what the network learns. With large weights, the
# gradient keeps growing. This is an *exploding gradient*. Some size between these would keep the norm constant.
# But training changes the weights, so they would not stay at that size.
#
# ## Gates
#
# The cause of the problem is that every step replaces the whole state. It is better to *keep* the state, and to change
# it only when a word is important.
#
# Take a state with only one element. Let $h$ be the old state, and let $\hat h$ be a possible new value, which we call
# the *candidate*. A number $z$ between 0 and 1 chooses between them:
#
# $$
# h' = (1 - z) \, h + z \, \hat h.
# $$
#
# Here $h'$ is the new state. Read it as "h prime", and $\hat h$ as "h hat". The number $z$ is a *gate*. When $z = 0$,
# the gate is *closed*, and the state is copied. When $z = 1$, it is *open*, and the candidate replaces the state. In
# the next experiment we open the gate by hand, at steps 5 and 20.

# %%
candidates = rng.uniform(-1, 1, 30)
candidates[[5, 20]] = 0.9, -0.7
gate = np.full(30, 0.01)
gate[[5, 20]] = 0.95
kept = [0.0]
for z, h_hat in zip(gate, candidates):
    kept.append((1 - z) * kept[-1] + z * h_hat)

# %% tags=["figure"]
fig, (top, bottom) = plt.subplots(
    2, figsize=(7, 3.4), height_ratios=[3, 1], sharex=True
)
top.plot(candidates, ".", color=draw.GREY, label=r"candidate $\hat h$")
top.plot(kept[1:], drawstyle="steps-post", label="state $h$")
top.set_ylabel("value")
top.legend(loc="center left", bbox_to_anchor=(1, 0.5))
bottom.bar(range(30), gate, color=draw.ORANGE)
bottom.set(xlabel="step", ylabel="gate $z$")
draw.show(
    "Thirty random candidates, and a gate that is open only at steps 5 and 20. The"
    " state takes the candidate's value at those two steps, and is almost constant"
    " elsewhere."
)

# %% [markdown]
# The state takes a new value when the gate opens. It almost ignores all the other candidates. In the next figure you
# control the gate yourself. How small must $z$ be for the state to remember something for many steps?

# %% tags=["figure"]
interactive.gru_gate()

# %% [markdown]
# ## The GRU
#
# In a GRU, the network computes the gate itself, from the old state and the word. So it can learn when to open it. Each
# element of the state has its own gate, so $z$ is a vector. There is also a second gate, $r$, which decides how much of
# the old state is used to compute the candidate.

# %% tags=["figure"]
recurrent.gru_cell()
draw.show(
    "One GRU step. The old state h and the word x give the update gate z and the reset"
    " gate r. Then r times h, with x, gives the candidate. The new state is 1 − z times"
    " h, plus z times the candidate."
)

# %% [markdown]
# Follow the top line first: this is the old state, which is kept. Then follow the candidate up from the bottom right.
# Each blue box is one linear layer with an activation function. A gate must be between 0 and 1, so its activation
# function is the *sigmoid* of lesson 1, $\sigma(a) = 1 / (1 + e^{-a})$.
#
# Each of the three layers has two inputs. We *concatenate* them, which means that we join them into one longer vector.
# We write that vector as $[h, x]$. It has $H + D$ elements, so each matrix has the shape $(H, H + D)$.
#
# $$
# \begin{aligned}
# z &= \sigma(W_z \, [h, x] + b_z) & &\text{update gate} \\
# r &= \sigma(W_r \, [h, x] + b_r) & &\text{reset gate} \\
# \hat h &= \tanh(W \, [r \circ h, x] + b) & &\text{candidate} \\
# h' &= (1 - z) \circ h + z \circ \hat h & &\text{new state}
# \end{aligned}
# $$
#
# - The *update gate* $z$ says how much of each element to replace.
# - The *reset gate* $r$ says how much of the old state the candidate may use. Where $r$ is 0, it uses only the word.
# - The candidate is our simple recurrent step, with $r \circ h$ instead of $h$.
#
# The GRU is from Cho et al. We write it as McCann and Roth do in "All for One", the paper of lesson 11, and we add
# biases. In the code, the two concatenated vectors are called $v = [h, x]$ and $s = [r \circ h, x]$.


# %%
def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def step(h, x, weights):
    """Return the new state, and the values that the backward pass will need."""
    W_z, W_r, W, b_z, b_r, b = weights
    v = np.concatenate([h, x])  # (H + D,)
    z = sigmoid(W_z @ v + b_z)  # (H,)
    r = sigmoid(W_r @ v + b_r)  # (H,)
    s = np.concatenate([r * h, x])  # (H + D,)
    h_hat = np.tanh(W @ s + b)  # (H,)
    h_new = (1 - z) * h + z * h_hat
    return h_new, (h, v, z, r, s, h_hat)


# %% [markdown]
# ## The backward pass of one step
#
# Before we write any formula, we count the arrows that leave the old state $h$. The gradient comes back along each of
# them, so $dh$ will be a sum of four terms.

# %% tags=["figure"]
recurrent.gru_cell(paths=True)
draw.show(
    "The same GRU step, with the four paths from the old state marked: kept, update"
    " gate, candidate and reset gate."
)

# %% [markdown]
# We are given $dh'$, and we go through the forward pass from its last line to its first. We need names for the inputs
# of the three activation functions: $z = \sigma(a_z)$, $r = \sigma(a_r)$ and $\hat h = \tanh a$. All the rules that we
# need are already known:
#
# | Forward | Backward |
# |---|---|
# | $y = p \circ q$ | $dp = dy \circ q$ and $dq = dy \circ p$ |
# | $y = \sigma(a)$ | $da = dy \circ y \circ (1 - y)$ |
# | $y = \tanh a$ | $da = dy \circ (1 - y^2)$ |
# | $a = W v + b$ | $dv = W^\top da$, $dW = da \, v^\top$ and $db = da$ |
#
# **Step 1: the new state,** $h' = (1 - z) \circ h + z \circ \hat h$. The candidate is multiplied by $z$, and the old
# state by $1 - z$. The gate $z$ appears twice: once with the factor $-h$, and once with $\hat h$.
#
# $$
# \begin{aligned}
# d\hat h &= dh' \circ z, \\
# dz &= dh' \circ (\hat h - h), \\
# dh_{\text{kept}} &= dh' \circ (1 - z).
# \end{aligned}
# $$
#
# **Step 2: the candidate,** $\hat h = \tanh a$ with $a = W s + b$. Go through the $\tanh$, and then through the matrix:
#
# $$
# \begin{aligned}
# da &= d\hat h \circ (1 - \hat h^2), \\
# ds &= W^\top da.
# \end{aligned}
# $$
#
# **Step 3: the reset,** $s = [r \circ h, x]$. Concatenation only copies numbers, so we cut $ds$ into the same two
# parts. We write $ds_{:H}$ for its first $H$ elements and $ds_{H:}$ for the rest, like `ds[:H]` and `ds[H:]` in NumPy.
# The first part is the gradient of the product $r \circ h$, which has two factors:
#
# $$
# \begin{aligned}
# dr &= ds_{:H} \circ h, \\
# dh_{\text{candidate}} &= ds_{:H} \circ r.
# \end{aligned}
# $$
#
# **Step 4: the gates.** We now have $dz$ and $dr$. Each goes through its sigmoid, and then through its matrix. Each
# gives a gradient for $v = [h, x]$, and we call these $dv_z$ and $dv_r$:
#
# $$
# \begin{aligned}
# da_z &= dz \circ z \circ (1 - z), \\
# da_r &= dr \circ r \circ (1 - r), \\
# dv_z &= W_z^\top da_z, \\
# dv_r &= W_r^\top da_r.
# \end{aligned}
# $$
#
# **Step 5: add the paths.** The first $H$ elements of $dv_z$ and $dv_r$ belong to $h$, and the others belong to $x$.
# Compare with the picture: four arrows leave $h$, and $x$ is used three times.
#
# $$
# \begin{aligned}
# dh &= dh_{\text{kept}} + dh_{\text{candidate}} + (dv_z)_{:H} + (dv_r)_{:H}, \\
# dx &= ds_{H:} + (dv_z)_{H:} + (dv_r)_{H:}.
# \end{aligned}
# $$
#
# **Step 6: the weights.** Use the last row of the table. Be careful: the input of $W$ was $s$, and not $v$.
#
# $$
# \begin{aligned}
# dW_z &= da_z \, v^\top, & db_z &= da_z, \\
# dW_r &= da_r \, v^\top, & db_r &= da_r, \\
# dW &= da \, s^\top, & db &= da.
# \end{aligned}
# $$
#
# The code has the same six steps. Its argument `leave_out` lets us forget one path on purpose.


# %%
def step_backward(dh_new, saved, weights, leave_out=None):
    h, v, z, r, s, h_hat = saved
    W_z, W_r, W = weights[:3]
    H = len(h)
    # Step 1: the new state
    dh_hat, dz = dh_new * z, dh_new * (h_hat - h)
    # Step 2: the candidate
    da = dh_hat * (1 - h_hat**2)
    ds = W.T @ da
    # Step 3: the reset
    dr = ds[:H] * h
    # Step 4: the gates
    da_z, da_r = dz * z * (1 - z), dr * r * (1 - r)
    dv_z, dv_r = W_z.T @ da_z, W_r.T @ da_r
    # Step 5: add the paths
    paths = {
        "kept": dh_new * (1 - z),
        "candidate": ds[:H] * r,
        "update gate": dv_z[:H],
        "reset gate": dv_r[:H],
    }
    dh = sum(path for name, path in paths.items() if name != leave_out)
    dx = ds[H:] + dv_z[H:] + dv_r[H:]
    # Step 6: the weights
    dweights = [np.outer(da_z, v), np.outer(da_r, v), np.outer(da, s), da_z, da_r, da]
    return dh, dx, dweights


# %% [markdown]
# To check it, we make it an op with `nn.record`, as in lesson 3. Then `nn.gradcheck` tests every element of all eight
# inputs: $h$, $x$, the three matrices and the three biases.


# %%
def random_weights(H, D):
    matrices = rng.standard_normal((3, H, H + D)) / np.sqrt(H + D)
    biases = 0.1 * rng.standard_normal((3, H))
    return [*matrices, *biases]


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


def check(op, *arrays):
    """Run the gradient check, and print its result."""
    try:
        print(nn.gradcheck(op, *tensors(*arrays)))
    except AssertionError as error:
        print(error)


def check_step(h, x, weights, leave_out=None):
    def op(*inputs):
        h, x, *weights = [tensor.data for tensor in inputs]
        h_new, saved = step(h, x, weights)

        def backward(dh_new):
            dh, dx, dweights = step_backward(dh_new, saved, weights, leave_out)
            return dh, dx, *dweights

        return nn.record(h_new, inputs, backward)

    check(op, h, x, *weights)


h, x = rng.uniform(-1, 1, 3), rng.standard_normal(2)  # H = 3 and D = 2
weights = random_weights(3, 2)
check_step(h, x, weights)

# %% [markdown]
# People most often forget the longest path, through the reset gate. They treat $r$ as a constant, but $r$ was also
# computed from $h$. Let us make this mistake, first with a random old state, and then with an old state of zeros.
#
# **Predict:** will the gradient check find the mistake in both cases? Look at step 3. Then run the cell.

# %% tags=["predict"]
check_step(h, x, weights, leave_out="reset gate")
check_step(np.zeros(3), x, weights, leave_out="reset gate")

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# The first check fails at input 0, which is $h$. The second check passes, with the same wrong code. When $h = 0$, step
# 3 gives $dr = 0$, so the forgotten term is 0. A sentence usually starts from $h = 0$. So a test of only its first step
# would never find this mistake.
#
# </details>
#
# ## Backpropagation through time
#
# To read a sentence of $T$ words, we repeat the step in a loop. Our op returns all the states, $h_1$ to $h_T$, because
# a later layer may use any of them. Its backward pass is also a loop, from the last word to the first. This is called
# *backpropagation through time*. It is the normal backward pass, on the unrolled graph.

# %% tags=["figure"]
recurrent.through_time(["not", "very", "good"])
draw.show(
    "Three GRU steps in a row. Each state goes to the output and to the next step. So"
    " two gradients come back to it: one from outside, and one from the later step."
)

# %% [markdown]
# The thin arrows are the forward pass, and the thick arrows are gradients. Lesson 2 showed that when a value is used
# more than once, its gradients add. That happens here in two ways.
#
# - The state $h_t$ is used twice: as an output of the op, and as the input of the next step. So it gets one gradient
#   from outside the op, and one from the later step.
# - The weights are used at every step. So their gradient is the sum of the gradients from all the steps.
#
# $$
# \begin{aligned}
# dh_t &= dh_t^{\text{outside}} + dh_t^{\text{later}}, \\
# dW &= \sum_t da_t \, s_t^\top.
# \end{aligned}
# $$


# %%
def read(X, h, weights):
    """X is (T, D). Return the states, (T, H), and the values that each step saved."""
    states, saved = [], []
    for x in X:
        h, values = step(h, x, weights)
        states.append(h)
        saved.append(values)
    return np.array(states), saved


def read_backward(dstates, saved, weights):
    dX, dweights = [], [np.zeros(w.shape) for w in weights]
    dh_later = 0  # no step comes after the last word
    for t in reversed(range(len(saved))):
        dh = dstates[t] + dh_later  # from outside, and from the later step
        dh_later, dx, dweights_t = step_backward(dh, saved[t], weights)
        dX.append(dx)
        dweights = [total + part for total, part in zip(dweights, dweights_t)]
    # After the loop, dh_later is the gradient of the first state, h_0.
    return np.array(dX[::-1]), dh_later, *dweights


def our_gru(*inputs):
    X, h0, *weights = [tensor.data for tensor in inputs]
    states, saved = read(X, h0, weights)
    return nn.record(states, inputs, lambda d: read_backward(d, saved, weights))


five_words = rng.standard_normal((5, 2))
check(our_gru, five_words, h, *weights)

# %% [markdown]
# ## Do the gates help?
#
# Look again at the first of the four paths, the *kept path*: $dh_{\text{kept}} = dh' \circ (1 - z)$. It has no matrix
# and no $\tanh$. Each step only multiplies the gradient by $1 - z$. If the gate is almost closed, that factor is
# almost 1.
#
# We can close the gate ourselves, with its bias. With $b_z = 0$, the gate is near $\sigma(0) = 0.5$. With $b_z = -3$,
# it is near $\sigma(-3) = 0.05$. Then 50 steps should leave about $0.95^{50} = 0.08$ of the gradient. We repeat the
# first experiment, on the same 50 words.

# %%
W_z, W_r, W, _, b_r, b = random_weights(H, D)


def gru_gradient_norms(b_z):
    weights = [W_z, W_r, W, np.full(H, b_z), b_r, b]
    _, saved = read(fifty_words, np.zeros(H), weights)
    dh, norms = dh_last, [1.0]
    for values in reversed(saved):
        dh, _, _ = step_backward(dh, values, weights)
        norms.append(np.linalg.norm(dh))
    return norms


# %% tags=["figure"]
plt.semilogy(gru_gradient_norms(-3), label="GRU, $b_z = -3$")
plt.semilogy(gru_gradient_norms(0), label="GRU, $b_z = 0$")
plt.semilogy(simple_gradient_norms(W_h), "--", color=draw.GREY, label="simple RNN")
plt.xlabel("steps back from the loss")
plt.ylabel("norm of $dh$")
plt.legend()
draw.show(
    "The norm of the gradient over 50 steps back. It vanishes in the simple network"
    " and in a GRU with half-open gates. With almost closed gates, about a tenth is"
    " left."
)

# %% [markdown]
# When its gates are half open, the GRU also loses its gradient. When they are almost closed, about a tenth of the
# gradient is left after 50 steps. So gates do not always prevent a vanishing gradient, but they give the network a way
# to prevent it. **While an element of the state is kept, its gradient is kept too.**
#
# ## The same thing in `nn`
#
# Our loop reads one word of one sentence at a time. Most of its time goes to Python, and not to arithmetic. The layer
# `nn.GRU` computes the same numbers with fewer and larger matrix products. It uses three ideas.
#
# **Split each matrix.** Some columns of $W$ multiply $h$, and the others multiply $x$. So
# $W [h, x] = W_h h + W_x x$. The second term does not depend on the state. We can compute it for all the words
# together, before the loop.
#
# **Run several GRUs together.** The model of lesson 11 has several independent GRUs that read the same words. Each is
# called a *unit*. (Here a unit is a whole GRU, and not one neuron.) They share one loop, but no unit reads the state of
# another.
#
# **Skip the padding.** The sentences of a batch have different lengths. We sort them, with the longest first. Then, at
# every step, the sentences that still have words are the first rows, and we compute only those rows. This is called
# *packing*.

# %%
lengths = np.array([2, 6, 3, 5])  # the number of words in each of four sentences

# %% tags=["figure"]
fig, axes = plt.subplots(1, 2, figsize=(7.4, 2.3))
orders = {
    "as given (0 is padding)": np.arange(4),
    "longest first": np.argsort(-lengths),
}
for ax, (title, order) in zip(axes, orders.items()):
    names = [f"sentence {i}" for i in order]
    is_word = np.arange(6) < lengths[order, None]
    draw.heatmap(is_word, ax, rows=names, numbers=".0f", limit=2, xlabel="step")
    ax.set_title(title)
draw.show(
    "Four sentences of 2, 6, 3 and 5 words, before and after sorting. After sorting,"
    " the real words of each step are at the top of its column."
)

# %% [markdown]
# Here is how to use the layer. It takes a batch with the shape (sentences, steps, D), so **each word is a row again**.
# It returns the state after every step, and zeros for the padding. We compare it with our own `read`, for two units and
# the four sentences of the picture. (`.double()` changes the weights from float32 to float64, for an exact comparison.)

# %%
nn.manual_seed(0)
layer = nn.GRU(2, 3, units=2).double()  # D = 2 and H = 3
batch = rng.standard_normal((4, 6, 2))  # (sentences, steps, D)
batch_states = layer(nn.Tensor(batch), lengths).data  # (sentences, steps, units · H)

for unit in range(2):
    # Join the two parts of each matrix again: (3, H, H + D)
    matrices = np.concatenate([layer.w_h.data[:, unit], layer.w_x.data[:, unit]], 2)
    unit_weights = [*matrices, *layer.bias.data[:, unit]]
    for i, length in enumerate(lengths):
        ours, _ = read(batch[i, :length], np.zeros(3), unit_weights)
        assert np.allclose(batch_states[i, :length, 3 * unit : 3 * unit + 3], ours)
print("The states of sentence 0, which has two words. Each unit has three columns.")
print(batch_states[0])

# %% [markdown]
# The gradients must also be the same. We cut our matrices at column $H$, and give them to the engine's op `nn.gru` as
# one unit. Then we compare the states and all eight gradients.


# %%
def engine_gru(X, h0, W_z, W_r, W, b_z, b_r, b):
    H = len(h0)
    matrices = nn.stack([W_z, W_r, W])[:, None]  # (3, 1, H, H + D)
    bias = nn.stack([b_z, b_r, b])[:, None]  # (3, 1, H)
    return nn.gru(X[None], matrices[..., H:], matrices[..., :H], bias, h0=h0[None])[0]


dstates, results = rng.standard_normal((5, 3)), []
for op in (our_gru, engine_gru):
    inputs = tensors(five_words, h, *weights)
    states = op(*inputs)
    states.backward(dstates)
    results.append([states.data, *[tensor.grad for tensor in inputs]])
    print(f"{op.__name__:11} last state {states.data[-1]}   dh0 {inputs[1].grad}")
assert all(np.allclose(ours, theirs) for ours, theirs in zip(*results))

# %% [markdown]
# ### The engine's step, forward and backward
#
# The engine has the same two functions as we have. It cuts each of them at the matrix products, so that all the other
# work is in small functions with one equation on each line. (`@fused` changes no result. Lesson 19 explains how it
# saves time on other hardware.) Two things differ from our code:
#
# - Each state is a row, so `h @ W_T[0]` is our $W_z h$. The indices 0, 1 and 2 choose $z$, $r$ and $\hat h$.
# - Each matrix is split. `Wx` already holds the part from the word, $W_x x + b$.

# %%
for function in ("step_forward", "gates", "new_state"):
    lessons.show(f"nn.gru:{function}")

# %% [markdown]
# The backward step follows our derivation. It finds only the gradient of the old state, and the three $da$.
#
# | In the engine | Ours |
# |---|---|
# | `through_new_state` | Step 1, then the $\tanh$ of step 2 and the sigmoid of $z$ |
# | `da_h`, and `drh = da_h @ W[2]` | $da$ and $ds_{:H}$, from step 2 |
# | `through_reset` | Step 3, then the sigmoid of $r$ |
# | `change` | $z \circ (\hat h - h)$, which the forward step has saved |
# | `directly`, `via_rh` | $dh_{\text{kept}}$ and $dh_{\text{candidate}}$ |
# | `via_z`, `via_r` | $(dv_z)_{:H}$ and $(dv_r)_{:H}$, from step 4 |
# | `add_paths` | Step 5. It adds to `dh`, which already holds the gradient from outside |

# %%
for function in ("step_backward", "through_new_state", "through_reset", "add_paths"):
    lessons.show(f"nn.gru:{function}")

# %% [markdown]
# The op `nn.gru` packs the words with `nn/packing.py`, and calls these two steps in two loops. The backward loop does
# not need $dx$ or the gradients of the weights. So they are computed after it, for all the words together. The sum
# $dW = \sum_t da_t \, s_t^\top$ is then one matrix product. Lesson 15 explains why such code is faster.

# %%
lessons.show(nn.gru, optional=True)

# %% [markdown]
# ## Learning to remember
#
# Does the size of the gradient matter in real training? Here is a task that needs only memory. The first word is $+1$
# or $-1$. The next 39 words are random noise. At the end, the network must say what the first word was. A network that
# only guesses has the loss $\log 2 = 0.69$.
#
# We train with both starting values of $b_z$. The result can depend on chance, so we try three seeds for each.


# %%
def learn_to_remember(length, b_z, seed):
    """Train a new GRU on sentences of this length. Return the loss at each step."""
    nn.manual_seed(seed)
    rng = np.random.default_rng(seed)
    gru, output = nn.GRU(2, 8), nn.Linear(8, 2)
    gru.bias.data[0] = b_z
    adam = nn.Adam(gru.parameters() + output.parameters(), lr=0.01)
    losses = []
    for _ in range(120):
        answers = rng.integers(0, 2, 32)
        X = np.zeros((32, length, 2), np.float32)
        X[:, 0, 0] = 2 * answers - 1  # the first word, in element 0
        X[:, 1:, 1] = rng.standard_normal((32, length - 1))  # the noise, in element 1
        last_state = gru(nn.Tensor(X))[:, -1]
        loss = nn.cross_entropy(output(last_state), answers)
        adam.zero_grad()
        loss.backward()
        adam.step()
        losses.append(loss.item())
    return losses


almost_closed = [learn_to_remember(40, b_z=-3, seed=seed) for seed in range(3)]
half_open = [learn_to_remember(40, b_z=0, seed=seed) for seed in range(3)]

# %% tags=["figure"]
closed_lines = plt.plot(np.transpose(almost_closed), color=draw.BLUE)
open_lines = plt.plot(np.transpose(half_open), color=draw.ORANGE)
plt.legend([closed_lines[0], open_lines[0]], ["$b_z = -3$", "$b_z = 0$"])
plt.xlabel("training step")
plt.ylabel("loss")
draw.show(
    "Six loss curves. The three runs that start with almost closed gates fall to"
    " nearly 0. The three runs with half-open gates stay near 0.69."
)

# %% [markdown]
# All six networks have the same design, so all of them could store the answer. But in 120 steps of training, only three
# learn to do it: those in which the gradient reaches the first word.
#
# `nn.GRU` starts with $b_z = 0$, which is good enough for the short questions of lesson 11. Lesson 9 solves the problem
# in another way: it connects the last word directly to the first.
#
# ## Exercises
#
# ### Exercise 1 (derive): the reset after the product
#
# PyTorch, a widely used library for deep learning, has a slightly different GRU. It applies the reset gate *after* the
# matrix product. Here is a step of that kind. To keep it short, the vectors $c_z$, $c_r$ and $c$ contain everything
# that does not depend on $h$: the products with $x$, and the biases. The matrices $U_z$, $U_r$ and $U$ have the shape
# $(H, H)$.
#
# $$
# \begin{aligned}
# z &= \sigma(U_z h + c_z), \\
# r &= \sigma(U_r h + c_r), \\
# \hat h &= \tanh(r \circ (U h) + c), \\
# h' &= (1 - z) \circ h + z \circ \hat h.
# \end{aligned}
# $$
#
# You are given $dh'$. Find $dh$ and $dU$. Which of our six steps change?
#
# PyTorch differs in a second way, which this exercise leaves out. It exchanges $z$ and $1 - z$, so that its last line
# is $h' = z \circ h + (1 - z) \circ \hat h$, and $z = 1$ means "keep". Since $1 - \sigma(a) = \sigma(-a)$, that is our
# gate with the opposite signs in $U_z$ and $c_z$. Keep our form here and in exercise 2.
#
# <details><summary>Hint</summary>
#
# Give the product a name, $p = U h$. Then the input of the $\tanh$ is $a = r \circ p + c$. Find $da$ as before. Then
# use the table of rules, first on $r \circ p$ and then on $U h$. There are still four paths to $h$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** Step 1 and the $\tanh$ do not change: $dz = dh' \circ (\hat h - h)$ and
# $da = dh' \circ z \circ (1 - \hat h^2)$. The matrix of step 2 and the reset of step 3 now come in the opposite order.
# This also changes $dU$ in step 6. With $p = U h$, the gradient goes first through $r \circ p$, and then through the
# matrix:
#
# $$
# \begin{aligned}
# dr &= da \circ p, \\
# dp &= da \circ r, \\
# dh_{\text{candidate}} &= U^\top dp, \\
# dU &= dp \, h^\top.
# \end{aligned}
# $$
#
# The gates do not change: $da_z = dz \circ z \circ (1 - z)$ and $da_r = dr \circ r \circ (1 - r)$. Add the four paths:
#
# $$
# dh = dh' \circ (1 - z) + U^\top dp + U_z^\top da_z + U_r^\top da_r.
# $$
#
# In our GRU, $r$ scales the inputs of the matrix. Here it scales the outputs. These are different functions, so weights
# that were trained for one do not work in the other.

# %% [markdown]
# ### Exercise 2 (write): its backward function
#
# Write exercise 1 as code. You are given the upstream gradient `dh_new`, the old state `h`, and the values `z`, `r` and
# `h_hat` from the forward pass. They all have the shape (H,). The three matrices have the shape (H, H). Return
# `dh, dU`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Start from the lines of `step_backward`. There is no $x$ here, so you do not need `[:H]`. You need `U @ h`, which you
# can compute again. Before you run the check, count the terms of your `dh`.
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
# There is a simpler way than packing to read sentences of different lengths. Compute every step for the whole batch.
# Then ignore the result for the sentences that have already ended.
#
# - `X` has the shape (sentences, steps, D). Here each word is a row.
# - Sentence `i` has `lengths[i]` real words, at least one. The rest is padding, which can hold any numbers.
# - `h0` holds the first states. Its shape is (sentences, H).
# - `advance(h, x)` is a function that does one step for the whole batch. It takes the states, (sentences, H), and one
#   word of each sentence, (sentences, D). It returns the new states.
#
# Return the state of each sentence after its own last word, with the shape (sentences, H). Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Loop over `t`, from 0. Which sentences still have a word at step `t`? Store that as a column of True and False, with
# the shape (sentences, 1). Then `np.where` can choose between the new state and the old one. This column works like an
# update gate that you set by hand.
#
# </details>


# %%
def last_states(advance, X, lengths, h0):
    # BEGIN SOLUTION
    h = h0
    for t in range(X.shape[1]):
        has_word = (t < lengths)[:, None]  # (sentences, 1)
        h = np.where(has_word, advance(h, X[:, t]), h)
    return h
    # END SOLUTION


lessons.check("last_states", last_states)

# %% [markdown]
# ### Exercise 4 (try and explain): is a closed gate always better?
#
# The cell below prints the final loss of `learn_to_remember`. Predict the loss for these two settings, try them, and
# explain both results.
#
# 1. 5 words, with $b_z = 0$.
# 2. 40 words, with $b_z = -15$. This gate is so nearly closed that the kept path loses almost none of the gradient.
#
# <details><summary>Hint</summary>
#
# For the first, look at the plot of the GRU's gradient, at 5 steps and at 40. For the second, $\sigma(-15)$ is about
# $3 \times 10^{-7}$. How does the first word enter the state? Look at $d\hat h$ in step 1, and at $da_z$ in step 4.
#
# </details>

# %%
print(f"final loss {learn_to_remember(length=10, b_z=-3, seed=0)[-1]:.2f}")

# %% tags=["solution"]
for length, b_z in [(5, 0), (40, -15)]:
    loss = learn_to_remember(length, b_z, seed=0)[-1]
    print(f"{length} words, b_z = {b_z}: {loss:.2f}")

# %% [markdown] tags=["solution"]
# **Solution.** With 5 words, the loss falls almost to 0. Half-open gates lose a part of the gradient at each step, but
# after only four steps there is still enough.
#
# With $b_z = -15$, the loss stays near 0.69. The gate stops the noise, but it also stops the first word. Each step adds
# only about $3 \times 10^{-7}$ of its candidate, so the state stays near 0. The gradient does travel back along the
# kept path. But there are no weights on that path. To reach a weight, the gradient must go through
# $d\hat h = dh' \circ z$, or through the sigmoid's derivative, $z (1 - z)$. Both are almost 0. Adam helps with small
# gradients, but it moves a weight by only about 0.01 in each step of training. So 120 such steps cannot open this gate.
#
# A gate with the value $z$ remembers for about $1/z$ steps. A good starting value fits the task. For example,
# $\sigma(-3)$ gives about 20 steps.

# %% [markdown]
# ## Your own engine
#
# Write `sigmoid`, `tanh`, `GRU.step` and `GRU.forward` in `my_engine.py`, which is in the same folder as this notebook.
# Build the GRU from your engine's own ops, and your `backward` will find the four paths by itself. In that file each
# example is a row, as in lesson 5.

# %%
lessons.check_engine(8)
