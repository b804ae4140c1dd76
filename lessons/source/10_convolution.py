# %% [markdown]
# # 10. Convolution
#
# **You need:** the method and the matrix product of lesson 3, and training (4 to 6). **Time:** about 90 minutes.
#
# A linear layer has a weight of its own for every pixel. If it learns to know a cross in the top left corner, it has
# learnt nothing about a cross in the bottom right, and must be shown every shape in every place.
#
# **How can one set of weights find a pattern wherever it is?**
#
# The answer, convolution, is how the Attention Team gets to see pictures. FABIR will use it too, on letters and on
# tables of attention scores.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from data.synthetic import shapes
from lessons import draw

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## Slide a small filter over the picture
#
# Take a small table of weights $W$, the *filter* or *kernel*. Lay it over a *window* of the picture $x$, multiply each
# pixel by the weight on top of it, and add up. That is one output. Then move the filter along, and do it again:
#
# $$
# y_{ij} = \sum_{u, v} W_{uv} \; x_{i + u, \, j + v}.
# $$
#
# Here $(i, j)$ is the window's top left corner, and $(u, v)$ is a place inside it. Below are two filters that we chose
# by hand, on one of the course's generated pictures, turned to grey.


# %%
def slide(x, W):
    k = len(W)
    y = np.zeros((x.shape[0] - k + 1, x.shape[1] - k + 1))
    for i, j in np.ndindex(y.shape):
        y[i, j] = np.sum(W * x[i : i + k, j : j + k])
    return y


task, pictures = shapes.generate(train=100, validation=300)
counts = np.array([int(question.answer) for question in task.train + task.validation if question.kind == "number"])
pixels = np.stack(list(pictures.values())).transpose(0, 3, 1, 2).astype(np.float32) / 255  # (400, 3, 36, 36)
busy = np.argmax(counts == 4)  # the first picture that has four shapes
grey = pixels[busy].max(axis=0)
edge = np.array([[-1, 0, 1]] * 3)

fig, axes = plt.subplots(2, 3, figsize=(8.5, 5.4), width_ratios=[3, 2, 3])
for row, W in zip(axes, [edge, edge.T]):
    row[0].imshow(grey, cmap="gray")
    row[0].set(title="picture $x$", xlabel="column", ylabel="row")
    draw.heatmap(W, row[1], numbers=".0f", limit=2, title="filter $W$", xlabel="$v$", ylabel="$u$")
    draw.heatmap(slide(grey, W), row[2], title="output $y$", xlabel="$j$", ylabel="$i$")
plt.show()

# %% [markdown]
# The first filter is the right of its window minus the left. So it is positive where dark turns to bright, negative
# where bright turns to dark, and 0 where nothing changes. The second does the same from top to bottom. Nine weights
# find every edge of one direction, in any place. In a network they are learnt, like all other weights.
#
# (Mathematicians flip the filter first, and call our sum a correlation. For learnt weights it makes no difference.)
#
# ## The whole layer
#
# A real layer adds four things.
#
# - **Channels.** A picture has $C$ numbers at each pixel: red, green and blue. A filter has a table for each channel,
#   and sums over them all.
# - **Several filters.** There are $O$ of them, each with a bias. Their outputs are the channels of the next layer.
# - **Stride.** The filter moves $s$ pixels at a time, which makes the output smaller.
# - **Padding.** A border of $p$ zeros goes round the picture first, so that the filter can be centred on its edge.
#
# With $n$ for the picture in the batch, and $x$ already padded,
#
# $$
# y_{noij} = b_o + \sum_{c, u, v} W_{ocuv} \; x_{n, \, c, \, is + u, \, js + v}.
# $$
#
# How many windows of a $k \times k$ filter fit along a side of $h$ pixels? Padded, it has $h + 2p$. The first window
# covers $k$ of them, and each further window needs $s$ more. So there are $\lfloor (h + 2p - k) / s \rfloor + 1$,
# where $\lfloor \; \rfloor$ rounds down.


# %%
def pad(x, p):
    return np.pad(x, [(0, 0), (0, 0), (p, p), (p, p)])


def conv_loops(x, W, b, s, p):
    """x is (N, C, height, width), W is (O, C, k, k) and b is (O,)."""
    x, k = pad(x, p), W.shape[-1]
    y = np.zeros((len(x), len(W), (x.shape[2] - k) // s + 1, (x.shape[3] - k) // s + 1))
    for n, o, i, j in np.ndindex(y.shape):
        window = np.s_[n, :, i * s : i * s + k, j * s : j * s + k]  # np.s_ keeps an index for later
        y[n, o, i, j] = b[o] + np.sum(W[o] * x[window])
    return y


x, W, b = rng.standard_normal((2, 3, 5, 7)), rng.standard_normal((4, 3, 3, 3)), rng.standard_normal(4)
print(x.shape, "→", conv_loops(x, W, b, s=2, p=1).shape)

# %% [markdown]
# ## The gradient
#
# We use lesson 3's method: pick one element of an input, find the outputs that it appears in, and add up.
#
# **The bias** $b_o$ appears in every output of filter $o$, with slope 1:
#
# $$
# db_o = \sum_{n, i, j} dy_{noij}.
# $$
#
# **A weight** $W_{ocuv}$ appears in those same outputs. In each, its slope is the pixel that it was lying on:
#
# $$
# dW_{ocuv} = \sum_{n, i, j} dy_{noij} \; x_{n, \, c, \, is + u, \, js + v}.
# $$
#
# So a filter's gradient is the sum of all the windows, each multiplied by its own $dy$.
#
# **A pixel** $x_{nc\alpha\beta}$, in row $\alpha$ and column $\beta$, appears once in every window that covers it.
# Which are those? It depends on the stride, and on where the pixel is:

# %%
fig, axes = plt.subplots(1, 3, figsize=(8.5, 3.5))
for ax, s in zip(axes, [1, 2, 3]):
    covered = np.zeros((6, 6))
    for top in range(0, 4, s):
        for left in range(0, 4, s):
            covered[top : top + 3, left : left + 3] += 1
    draw.heatmap(covered, ax, numbers=".0f", limit=9, title=f"stride {s}", xlabel="column", ylabel="row")
fig.suptitle("How many 3 × 3 windows cover each pixel")
plt.show()

# %% [markdown]
# With stride 2 the last row and column are never read, so their gradient is 0. In general, window $(i, j)$ covers our
# pixel if there is a place $(u, v)$ in the filter with $is + u = \alpha$ and $js + v = \beta$. The slope is then the
# weight at that place:
#
# $$
# dx_{nc\alpha\beta} = \sum_o \; \sum_{is + u = \alpha} \; \sum_{js + v = \beta} dy_{noij} \; W_{ocuv}.
# $$
#
# Those conditions are awkward to program, and there is no need. Instead of asking each pixel for its windows, go
# through the windows as the forward pass did, and let each *add* $dy_{noij} \, W_o$ to the pixels that it covers. Every
# term of the sum arrives exactly once. At the end, cut off the border, since the padding is not an input.


# %%
def conv_loops_backward(x, W, dy, s, p, overwrite=False):
    padded, k = pad(x, p), W.shape[-1]
    dpadded, dW = np.zeros(padded.shape), np.zeros(W.shape)
    for n, i, j in np.ndindex(len(x), *dy.shape[2:]):
        window = np.s_[n, :, i * s : i * s + k, j * s : j * s + k]
        dwindow = 0
        for o in range(len(W)):
            dW[o] += dy[n, o, i, j] * padded[window]
            dwindow += dy[n, o, i, j] * W[o]
        if overwrite:  # only so that we can make a mistake on purpose
            dpadded[window] = dwindow
        else:
            dpadded[window] += dwindow
    return dpadded[:, :, p : p + x.shape[2], p : p + x.shape[3]], dW, dy.sum(axis=(0, 2, 3))


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


def check(x, W, b, s, p, overwrite=False):
    def op(x, W, b):
        y = conv_loops(x.data, W.data, b.data, s, p)
        return nn.record(y, (x, W, b), lambda dy: conv_loops_backward(x.data, W.data, dy, s, p, overwrite))

    try:
        print(nn.gradcheck(op, *tensors(x, W, b)))
    except AssertionError as error:
        print(error)


check(x, W, b, s=2, p=1)

# %% [markdown]
# The usual slip is to let a window *overwrite* what its neighbour left, with `=` in place of `+=`. Here it is with two
# strides.

# %%
check(x, W, b, s=2, p=1, overwrite=True)
check(x, W, b, s=3, p=1, overwrite=True)

# %% [markdown]
# It fails with stride 2, and passes with stride 3. As the picture above shows, windows of 3 at a stride of 3 never
# overlap, so there is nothing to overwrite. A test of a convolution must have windows that overlap.
#
# ## From loops to a matrix product
#
# Those loops take a turn of Python for every output, and one layer on one photograph can have a million outputs. But
# look at what each turn does: it takes the dot product of a filter with a window. All the dot products of one set of
# vectors with another are a matrix product. So flatten each filter into a *row* of a matrix, and each window into a
# *column* of a matrix $X$. Here is $X$ for a picture of 3 × 4 pixels, numbered so that you can follow them.


# %%
def to_columns(x, k, s):
    N, C, height, width = x.shape
    rows, columns = (height - k) // s + 1, (width - k) // s + 1
    windows = np.zeros((C, k, k, N, rows, columns))
    for u, v in np.ndindex(k, k):  # one slice gives the pixel at (u, v) of every window
        windows[:, u, v] = x[:, :, u : u + rows * s : s, v : v + columns * s : s].swapaxes(0, 1)
    return windows.reshape(C * k * k, N * rows * columns), (N, rows, columns)


tiny = np.arange(1, 13).reshape(1, 1, 3, 4)
X, _ = to_columns(tiny, k=2, s=1)
fig, (left, right) = plt.subplots(1, 2, figsize=(8, 2.9))
style = {"numbers": ".0f", "limit": 14}
draw.heatmap(tiny[0, 0], left, title="the picture", xlabel="column", ylabel="row", **style)
places = [str(place) for place in np.ndindex(2, 2)]
draw.heatmap(X, right, rows=places, title="$X$, for a 2 × 2 filter", xlabel="window", ylabel="place $(u, v)$", **style)
left.add_patch(plt.Rectangle((-0.5, -0.5), 2, 2, fill=False, color=draw.RED, linewidth=3, clip_on=False, zorder=3))
right.add_patch(plt.Rectangle((-0.5, -0.5), 1, 4, fill=False, color=draw.RED, linewidth=3, clip_on=False, zorder=3))
plt.show()

# %% [markdown]
# With $W$ flattened to the shape $(O, \, C k^2)$, the whole layer is $Y = W X + b$, and lesson 3 gives its gradients:
#
# $$
# dW = dY \, X^\top, \qquad dX = W^\top dY.
# $$
#
# One step remains, from $dX$ to $dx$. Pixel 6 was copied into $X$ four times, and a copy forward is a sum backward. So
# we run `to_columns` in reverse, adding each entry of $dX$ to the pixel that it came from.


# %%
def conv_product(x, W, b, s, p):
    padded, k = pad(x, p), W.shape[-1]
    X, (N, rows, columns) = to_columns(padded, k, s)
    flat_W = W.reshape(len(W), -1)  # (O, C·k·k)
    Y = flat_W @ X + b[:, None]  # (O, N·rows·columns)

    def backward(dy):
        dY = dy.swapaxes(0, 1).reshape(Y.shape)
        dwindows = (flat_W.T @ dY).reshape(-1, k, k, N, rows, columns)
        dpadded = np.zeros(padded.shape)
        for u, v in np.ndindex(k, k):
            dpadded[:, :, u : u + rows * s : s, v : v + columns * s : s] += dwindows[:, u, v].swapaxes(0, 1)
        return dpadded[:, :, p : p + x.shape[2], p : p + x.shape[3]], (dY @ X.T).reshape(W.shape), dY.sum(axis=1)

    return Y.reshape(-1, N, rows, columns).swapaxes(0, 1), backward


y, backward = conv_product(x, W, b, s=2, p=1)
dy = rng.standard_normal(y.shape)
assert np.allclose(y, conv_loops(x, W, b, s=2, p=1))
assert all(np.allclose(fast, slow) for fast, slow in zip(backward(dy), conv_loops_backward(x, W, dy, s=2, p=1)))
print("The same output and the same three gradients as the loops.")

# %% [markdown]
# Python now loops only over the $k^2$ places in the filter, however large the pictures are. The price is memory: at
# stride 1, $X$ holds about $k^2$ copies of each pixel.
#
# ## The same thing in `nn`
#
# The engine does it in this way. It also allows filters that are not square, and a *dilation*, which spreads the places
# of a filter apart so that it sees further with the same weights.

# %%
lessons.show(nn.conv2d)

# %%
inputs = tensors(x, W, b)
engines_y = nn.conv2d(*inputs, stride=2, padding=1)
engines_y.backward(dy)
assert np.allclose(engines_y.data, y)
assert all(np.allclose(tensor.grad, ours) for tensor, ours in zip(inputs, backward(dy)))
print("ours:", backward(dy)[2], "\nnn's:", inputs[2].grad, "(db)")

# %% [markdown]
# ## From pictures to features
#
# The output of a convolution says *where* each pattern is. To answer "is there a cross?" we only want to know *whether*
# it is there. So put the output through a ReLU, which keeps the matches, and add each channel up over all its places.
# This is called *pooling*. It leaves one number for each filter: the picture's *features*.
#
# The Attention Team sees a picture as 2048 features. The generated pictures are a grid of 3 × 3 cells, each 12 pixels
# wide, with at most one shape in a cell. Their encoder is one convolution, with 2048 filters of 12 × 12 at a stride of
# 12. The filters are random, and are never trained.

# %%
drawn = np.random.RandomState(0).standard_normal((12, 12, 3, 2048)) / 12  # the same numbers as the real encoder's
filters = nn.Tensor(drawn.transpose(3, 2, 0, 1), dtype=np.float32)  # (2048, 3, 12, 12)


def encode(pixels):
    matches = nn.relu(nn.conv2d(nn.Tensor(pixels), filters, stride=12))  # (pictures, 2048, 3, 3)
    return matches.sum(axis=(2, 3)).data  # (pictures, 2048)


features = encode(pixels)
assert np.allclose(features, shapes.encode(pictures).vectors, atol=1e-4)  # the one that lesson 11 uses
print(pixels.shape, "→", features.shape)

# %% [markdown]
# Can random filters be of any use? Let us train one linear layer to say whether a picture has a cross in it, once on
# the pixels and once on the features. It learns from only 100 pictures, and is tested on 300 others. We find the right
# answers with a filter made by hand, which is $+1$ on the 45 pixels of a cross and $-1$ round them. It scores 45 only
# on a perfect cross.

# %%
cross = -np.ones((1, 1, 9, 9), np.float32)
cross[..., 3:6, :] = cross[..., :, 3:6] = 1  # 45 pixels
ink = (pixels.max(axis=1, keepdims=True) > 0).astype(np.float32)  # (400, 1, 36, 36)
best_match = [nn.conv2d(nn.Tensor(picture[None]), nn.Tensor(cross)).data.max() for picture in ink]
has_cross = (np.round(best_match) == 45).astype(int)

print(f"{'always the commoner answer':28}{max(has_cross[100:].mean(), 1 - has_cross[100:].mean()):19.0%} on new ones")
for name, data in [("3,888 pixels", pixels.reshape(400, -1)), ("2,048 features", features)]:
    centred = data - data[:100].mean(axis=0)
    known, new = (nn.Tensor(part) for part in np.split(centred / centred[:100].std(), [100]))
    nn.manual_seed(0)
    layer = nn.Linear(data.shape[1], 2)
    adam = nn.Adam(layer.parameters(), lr=0.002)
    for _ in range(150):
        adam.zero_grad()
        nn.cross_entropy(layer(known), has_cross[:100]).backward()
        adam.step()
    right = np.concatenate([layer(part).data.argmax(axis=1) for part in (known, new)]) == has_cross
    print(f"{name:16}{right[:100].mean():5.0%} on its own pictures, {right[100:].mean():4.0%} on new ones")

# %% [markdown]
# Both layers learn their own pictures by heart, but the one on the features does far better on new ones. The layer on
# the pixels has to learn about crosses in each of the nine cells separately, from the few that it has seen there. For
# the features, a cross in one cell is the same as a cross in any other, so every example teaches it about them all.
#
# Photographs need far more than one layer. The paper takes its 2048 features from Inception, a deep stack of
# convolutions that was trained to name the objects in a million photographs, and leaves its weights as they are. The
# course can run that network, or ResNet-50, on `nn.conv2d`. In a terminal, this downloads the weights and encodes a
# folder of your own pictures:
#
# ```sh
# pip install huggingface_hub
# python -m models.ateam features photos/ --out photos.safetensors
# ```
#
# ## Exercises
#
# ### Exercise 1 (derive): the backward pass is a convolution too
#
# Take one dimension, one channel, stride 1, no padding and a filter of three weights:
# $y_i = W_0 x_i + W_1 x_{i+1} + W_2 x_{i+2}$. For five pixels, write out $dx_0$ to $dx_4$. Then show that you can get
# them all by sliding a filter over $dy$. Which filter, and with how much padding?
#
# <details><summary>Hint</summary>
#
# There are three outputs. $x_2$ appears in all of them: with which weight in each? Write every $dx_a$ with its $dy$ in
# rising order, and imagine that $dy$ is 0 beyond its ends.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** $x_a$ appears in $y_i$ with the weight $W_{a - i}$, so
#
# $$
# \begin{aligned}
# dx_0 &= W_0 \, dy_0, & dx_3 &= W_2 \, dy_1 + W_1 \, dy_2, \\
# dx_1 &= W_1 \, dy_0 + W_0 \, dy_1, & dx_4 &= W_2 \, dy_2. \\
# dx_2 &= W_2 \, dy_0 + W_1 \, dy_1 + W_0 \, dy_2, & &
# \end{aligned}
# $$
#
# If $dy$ is 0 beyond its ends, all five are $dx_a = W_2 \, dy_{a-2} + W_1 \, dy_{a-1} + W_0 \, dy_a$. That is the
# filter *reversed*, slid over $dy$ with two zeros of padding at each end, or $k - 1$ in general. In two dimensions the
# filter is turned through half a circle.

# %% [markdown]
# ### Exercise 2 (write): a filter for each channel
#
# A *depthwise* convolution saves weights by keeping the channels apart. Each channel has one filter, and there is no
# sum over $c$. With stride 1, no padding and no batch,
#
# $$
# y_{cij} = \sum_{u, v} W_{cuv} \; x_{c, \, i + u, \, j + v}.
# $$
#
# `x` has shape (C, height, width), `W` has (C, k, k), and `dy` has the shape of $y$. Return `dx, dW`. Use NumPy only.
# Loops will pass; then try with a loop over $(u, v)$ alone.
#
# <details><summary>Hint</summary>
#
# Each output $y_{cij}$ is one filter on one window, both in channel $c$. What does it add to the filter's gradient, and
# what to the window's? For the short loop, `x[:, u : u + rows, v : v + columns]` holds the pixel under $W_{cuv}$ for
# every output, and has the shape of `dy`.
#
# </details>


# %%
def depthwise_backward(x, W, dy):
    # BEGIN SOLUTION
    _, rows, columns = dy.shape
    dx, dW = np.zeros(x.shape), np.zeros(W.shape)
    for u, v in np.ndindex(W.shape[1:]):
        under = np.s_[:, u : u + rows, v : v + columns]  # the pixels that W[:, u, v] lay on
        dW[:, u, v] = (dy * x[under]).sum(axis=(1, 2))
        dx[under] += dy * W[:, u, v, None, None]
    return dx, dW
    # END SOLUTION


lessons.check("depthwise_backward", depthwise_backward)

# %% [markdown]
# ### Exercise 3 (write): max pooling
#
# Another way to pool keeps only the largest pixel of each $k \times k$ window, and moves on by the stride $s$:
#
# $$
# y_{ij} = \max_{u, v} \; x_{is + u, \, js + v}.
# $$
#
# `x` is one channel, of shape (height, width), in which no two pixels are equal. The windows may overlap, as they do in
# ResNet-50. Return `dx`. Use NumPy only. (In a project of your own, use `nn.max_pool2d`.)
#
# <details><summary>Hint</summary>
#
# Nudge one pixel of a window a little. When does the window's maximum move, and by how much? `window == window.max()`
# marks the winner. One pixel can win in several windows.
#
# </details>


# %%
def max_pool_backward(x, dy, k, s):
    # BEGIN SOLUTION
    dx = np.zeros(x.shape)
    for i, j in np.ndindex(dy.shape):
        window = np.s_[i * s : i * s + k, j * s : j * s + k]
        dx[window] += dy[i, j] * (x[window] == x[window].max())  # the winner has slope 1, and the others 0
    return dx
    # END SOLUTION


lessons.check("max_pool_backward", max_pool_backward)

# %% [markdown]
# ### Exercise 4 (try and explain): move the picture
#
# The function below moves a picture to the right, wrapping it round at the edge, and prints how much its features
# change. Predict the result for 1, 6 and 12 pixels, then try them. Explain what you see. What change to the encoder
# would make it treat all three alike? And which questions can these features never answer?
#
# <details><summary>Hint</summary>
#
# The stride is 12. After each move, do the filters see the same nine windows as before? Does a sum care about the order
# of its terms?
#
# </details>


# %%
def move(distance):
    before, after = encode(np.stack([pixels[busy], np.roll(pixels[busy], distance, axis=2)]))
    print(
        f"moved by {distance:2}: the features change by {np.linalg.norm(after - before) / np.linalg.norm(before):.0%}"
    )


# BEGIN SOLUTION
for distance in (1, 6, 12):
    move(distance)
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** A move of 12 changes nothing, although it is the largest. The same nine windows come up in another
# order, and the sum does not care. A move of 1 or 6 changes what is inside the windows, and so changes the features. A
# pooled convolution ignores only the moves that are a multiple of its stride. At stride 1 it would ignore them all,
# apart from what happens at the edges, but it would need 625 windows in place of 9.
#
# Since the cells can be swapped about without changing the features, no model that sees only these features can say
# whether the cross is to the left of the circle. Pooling threw that away.
