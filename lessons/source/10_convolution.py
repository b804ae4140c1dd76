# %% [markdown]
# # 10. Convolution
#
# **You need:** the method and the matrix product of lesson 3, and lessons 4 to 7. **Time:** about two hours.
#
# For a computer, a picture (also called an *image*) is a table of numbers. Each small square of the picture is a
# *pixel*, and its number says how bright it is. We could give all the pixels to a linear layer. But that layer has
# separate weights for every pixel. If it learns to find a cross in the top left corner, it has learned nothing about a
# cross in the bottom right corner. It must see every shape in every place.
#
# **How can one set of weights find a pattern at any place in a picture?**
#
# The answer is *convolution*. The model of lesson 11 uses it to see pictures. The model of lessons 12 to 14 uses it on
# letters and on attention scores.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from data.synthetic import shapes
from lessons import draw
from lessons.diagrams import convolution as diagrams

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## Move a small filter over the picture
#
# Take a small table of weights, $W$. It is called a *filter*, or a *kernel*. Put it on one part of the picture $x$. The
# part that it covers is a *window*. Multiply each pixel of the window by the weight on top of it, and add the results.
# This gives one output. Then move the filter by one pixel, and repeat.


# %%
def slide(x, W):
    """Move a k × k filter over a picture."""
    k = len(W)
    y = np.zeros((x.shape[0] - k + 1, x.shape[1] - k + 1))
    for i, j in np.ndindex(y.shape):  # every pair of a row i and a column j
        y[i, j] = np.sum(W * x[i : i + k, j : j + k])
    return y


tiny = np.array([[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]])
tiny_filter = np.array([[1, 0], [2, -1]])
tiny_output = slide(tiny, tiny_filter)

# %% tags=["figure"]
diagrams.one_window(tiny, tiny_filter, tiny_output)
draw.show(
    "A picture of 3 by 4 pixels, a 2 by 2 filter, and the 2 by 3 output. The top left"
    " window holds 1, 2, 5 and 6. Multiplied by the filter and added up, they give 5."
)

# %% [markdown]
# Check the next output by hand. Its window holds 2, 3, 6 and 7.
#
# To write this as a formula, we need two pairs of indices. The pair $(i, j)$ says *which window*: it is the row and the
# column of the window's top left corner. The pair $(u, v)$ says *where inside the window*. So the weight $W_{uv}$ lies
# on the pixel in row $i + u$ and column $j + v$:
#
# $$
# y_{ij} = \sum_{u, v} W_{uv} \; x_{i + u, \, j + v}.
# $$
#
# This is a *convolution*. Its output is large where the window looks like the filter, so the output is a map of where
# that pattern occurs. It is called a *feature map*. Let us try two filters that we chose by hand, on one of the
# course's generated pictures.

# %%
task, pictures = shapes.generate(train=100, validation=300)
# (400, 3, 36, 36): pictures, colours, rows and columns, with values from 0 to 1
pixels = np.stack(list(pictures.values())).transpose(0, 3, 1, 2) / np.float32(255)

questions = task.train + task.validation
counts = [question.answer for question in questions if question.kind == "number"]
example = pixels[counts.index("4")]  # the first picture that has four shapes
grey = example.max(axis=0)  # one number for each pixel
edge = np.array([[-1, 0, 1], [-1, 0, 1], [-1, 0, 1]])

# %% tags=["figure"]
fig, axes = plt.subplots(2, 3, figsize=(7.6, 4.8), width_ratios=[3, 2, 3])
for (left, middle, right), kernel in zip(axes, [edge, edge.T]):
    left.imshow(grey, cmap="gray")
    left.set(title="picture $x$", xlabel="column", ylabel="row")
    draw.heatmap(kernel, middle, numbers=".0f", limit=2)
    middle.set(title="filter $W$", xlabel="$v$", ylabel="$u$")
    draw.heatmap(slide(grey, kernel), right)
    right.set(title="output $y$", xlabel="$j$", ylabel="$i$")
draw.show(
    "A picture of four shapes, and two filters. The first filter's output marks the"
    " left and right edges of every shape. The second marks the top and bottom edges."
)

# %% [markdown]
# The first filter computes the right side of its window minus the left side. So its output is positive where dark
# changes to bright, and negative where bright changes to dark. It is 0 where nothing changes. The second filter does
# the same from top to bottom. With only nine weights, each finds one kind of edge at every place. In a network, we do
# not choose the filters. They are learned, like all other weights.
#
# (In mathematics, a convolution reverses the filter first, and our sum is called a *cross-correlation*. For learned
# weights this makes no difference.)
#
# ## The whole layer
#
# A real layer has a few more parts. We add them to the formula one at a time.
#
# ### Channels, and several filters
#
# A colour picture has three numbers at each pixel: red, green and blue. So it is three tables, which are called its
# *channels*. A filter then needs one table of weights for each channel.
#
# One filter finds only one pattern, so a layer has several. Each has its own bias, and gives one feature map. These
# feature maps are the channels of the output, and the next layer can use them as its input.

# %% tags=["figure"]
diagrams.channels()
draw.show(
    "A picture with a red, a green and a blue channel. Each of two filters has three"
    " tables, one for each channel. Each filter adds its three results and a bias, and"
    " gives one output channel."
)

# %% [markdown]
# Let $c$ be the input channel. A filter adds up the results from all the channels, so the sum is also over $c$:
#
# $$
# y_{ij} = \sum_{c, u, v} W_{cuv} \; x_{c, \, i + u, \, j + v}.
# $$
#
# Let $o$ be the filter, which is also the output channel. The filters are not added together, so $o$ is not in the sum:
#
# $$
# y_{oij} = b_o + \sum_{c, u, v} W_{ocuv} \; x_{c, \, i + u, \, j + v}.
# $$
#
# ### Stride and padding
#
# The filter can move by more than one pixel at a time. The length of its move is the *stride*, $s$. A larger stride
# gives a smaller output, which needs less work.
#
# We can also put a border of zeros around the picture, $p$ pixels wide. This is called *padding*, like the zeros at the
# end of a short text in lesson 7. It lets the centre of the filter reach the pixels at the edge.

# %% tags=["figure"]
diagrams.stride_and_padding()
draw.show(
    "The first two windows of a 3 by 3 filter on a 5 by 5 picture. Stride 1 gives a 3"
    " by 3 output. Stride 2 gives 2 by 2. Stride 2 with a border of zeros gives 3 by 3."
)

# %% [markdown]
# Each frame on a picture is one window, and the frame of the same colour below is its output.
#
# How large is the output? Take a filter of $k \times k$ pixels, and a picture that is $h$ pixels high. With padding, it
# is $h + 2p$ pixels high. The first window covers $k$ of them, and each further window needs $s$ more. So the number of
# output rows is
#
# $$
# \Big\lfloor \frac{h + 2p - k}{s} \Big\rfloor + 1.
# $$
#
# The brackets $\lfloor \; \rfloor$ mean "round down", like `//` in Python. The same formula gives the number of
# columns. For the picture on the right, it is $(5 + 2 - 3) / 2 + 1 = 3$.
#
# ### The complete formula
#
# With a stride, window $(i, j)$ starts in row $i s$ and column $j s$ of the padded picture. (These are the products
# $i \cdot s$ and $j \cdot s$.) Finally, a batch has several pictures, and $n$ says which one. From here on, $x$ in a
# formula is the padded input.
#
# $$
# y_{noij} = b_o + \sum_{c, u, v} W_{ocuv} \; x_{n, \, c, \, is + u, \, js + v}.
# $$
#
# There are many indices, but the idea has not changed: **one output is one filter times one window, added up.**
#
# | Index | It chooses | How many there are | Added up? |
# |---|---|---|---|
# | $n$ | a picture of the batch | $N$ | no |
# | $o$ | a filter | $O$ | no |
# | $i$, $j$ | a window | the rows and the columns of the output | no |
# | $c$ | an input channel | $C$ | yes |
# | $u$, $v$ | a place inside the window | $k$ each | yes |


# %%
def pad(x, p):
    """Add p zeros on both sides of the last two axes."""
    return np.pad(x, [(0, 0), (0, 0), (p, p), (p, p)])


def conv_loops(x, W, b, s, p):
    """x is (N, C, height, width), W is (O, C, k, k) and b is (O,)."""
    x, k = pad(x, p), W.shape[-1]
    rows, columns = (x.shape[2] - k) // s + 1, (x.shape[3] - k) // s + 1
    y = np.zeros((len(x), len(W), rows, columns))
    for n, o, i, j in np.ndindex(y.shape):
        window = x[n, :, i * s : i * s + k, j * s : j * s + k]  # (C, k, k)
        y[n, o, i, j] = b[o] + np.sum(W[o] * window)
    return y


x = rng.standard_normal((2, 3, 5, 7))  # 2 pictures, with 3 channels of 5 × 7 pixels
W = rng.standard_normal((4, 3, 3, 3))  # 4 filters, with 3 channels of 3 × 3 weights
b = rng.standard_normal(4)

# %% [markdown]
# **Predict:** what is the shape of the output for these arrays, with stride 2 and padding 1? Then run the cell.

# %% tags=["predict"]
print(conv_loops(x, W, b, s=2, p=1).shape)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# There are 2 pictures and 4 filters. There are $(5 + 2 - 3) / 2 + 1 = 3$ rows and $(7 + 2 - 3) / 2 + 1 = 4$ columns.
# The 3 input channels are not in the shape, because they were added up.
#
# </details>
#
# ## The gradient
#
# We use the method of lesson 3. Choose one element of an input, and find the outputs in which it appears. For each of
# them, multiply its upstream gradient by the derivative. Then add the results.
#
# **A bias** $b_o$ appears in every output of filter $o$, in every picture and every window. The derivative is 1:
#
# $$
# db_o = \sum_{n, i, j} dy_{noij}.
# $$
#
# **A weight** $W_{ocuv}$ appears in the same outputs. In each, the derivative is the pixel that it multiplied:
#
# $$
# dW_{ocuv} = \sum_{n, i, j} dy_{noij} \; x_{n, \, c, \, is + u, \, js + v}.
# $$
#
# In words: multiply each window by its own $dy$, and add all the windows. The result is the gradient of the filter.
#
# **A pixel** is harder. It appears once in every window that covers it. The number of those windows depends on the
# stride, and on the place of the pixel.

# %% tags=["figure"]
fig, axes = plt.subplots(1, 3, figsize=(7.6, 3.1))
for ax, stride in zip(axes, [1, 2, 3]):
    covered = np.zeros((6, 6))
    for top in range(0, 4, stride):
        for start in range(0, 4, stride):
            covered[top : top + 3, start : start + 3] += 1
    draw.heatmap(covered, ax, numbers=".0f", limit=9)
    ax.set(title=f"stride {stride}", xlabel="column", ylabel="row")
fig.suptitle("How many 3 × 3 windows cover each pixel")
draw.show(
    "A 6 by 6 picture with three strides. With stride 1, a pixel is in 1 to 9 windows."
    " With stride 2, it is in 0 to 4. With stride 3, every pixel is in exactly one."
)

# %% [markdown]
# With stride 2, no window covers the last row or the last column, so their gradient is 0.
#
# Take the pixel in row $\alpha$ (alpha) and column $\beta$ (beta). Window $(i, j)$ covers it if the filter has a place
# $(u, v)$ with $is + u = \alpha$ and $js + v = \beta$. The derivative is the weight at that place. We add up over all
# such windows, and over all the filters:
#
# $$
# dx_{nc\alpha\beta} = \sum_o \; \sum_{is + u = \alpha} \; \sum_{js + v = \beta} dy_{noij} \; W_{ocuv}.
# $$
#
# These conditions are difficult to program, but we can avoid them. We do not search for the windows of each pixel.
# Instead, we visit the windows one by one, as the forward pass did. Each window *adds* $dy_{noij} \, W_o$ to the
# gradients of the pixels that it covers. In this way, every term of the sum is added exactly once. At the end we remove
# the border, because the padding is not an input.


# %%
def unpad(x, p):
    return x[:, :, p : x.shape[2] - p, p : x.shape[3] - p]


def conv_loops_backward(x, W, dy, s, p, overwrite=False):
    """Return dx, dW and db."""
    padded, k = pad(x, p), W.shape[-1]
    dpadded, dW = np.zeros(padded.shape), np.zeros(W.shape)
    for n, i, j in np.ndindex(len(x), *dy.shape[2:]):
        # np.s_ stores an index, so that we can use it on two arrays.
        window = np.s_[n, :, i * s : i * s + k, j * s : j * s + k]
        dwindow = 0
        for o in range(len(W)):
            dW[o] += dy[n, o, i, j] * padded[window]
            dwindow += dy[n, o, i, j] * W[o]
        if overwrite:  # a mistake, which we try below
            dpadded[window] = dwindow
        else:
            dpadded[window] += dwindow
    return unpad(dpadded, p), dW, dy.sum(axis=(0, 2, 3))


def tensors(*arrays):
    return [nn.Tensor(array, requires_grad=True) for array in arrays]


def check(s, p, overwrite=False):
    """Run the gradient check on x, W and b, and print its result."""

    def op(x, W, b):
        def backward(dy):
            return conv_loops_backward(x.data, W.data, dy, s, p, overwrite)

        return nn.record(conv_loops(x.data, W.data, b.data, s, p), (x, W, b), backward)

    try:
        print(nn.gradcheck(op, *tensors(x, W, b)))
    except AssertionError as error:
        print(error)


check(s=2, p=1)

# %% [markdown]
# The common mistake is to write `=` instead of `+=`. Then each window *overwrites* (replaces) the gradient from the
# windows before it.
#
# **Predict:** will the gradient check find this mistake with stride 2? And with stride 3? The filter is 3 × 3, as in
# the last picture. Then run the cell.

# %% tags=["predict"]
check(s=2, p=1, overwrite=True)
check(s=3, p=1, overwrite=True)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# The check fails with stride 2, and passes with stride 3. With stride 3, no pixel is in two windows, so there is
# nothing to overwrite. A test of a convolution must use windows that overlap.
#
# </details>
#
# ## From loops to a matrix product
#
# Our Python loop runs once for every output. One layer on one photograph can have a million outputs, so this is much
# too slow. But each output is only the dot product of a filter with a window. And a matrix product computes many dot
# products together: every row of the left matrix with every column of the right one.
#
# So here is the plan. Write each filter as one *row* of a matrix. Write each window as one *column* of a second matrix,
# $X$. Then multiply them. This method is called *im2col*, for "image to columns". Here is $X$ for our tiny picture.

# %% tags=["figure"]
corners = list(np.ndindex(2, 3))
by_window = np.array([tiny[i : i + 2, j : j + 2].ravel() for i, j in corners]).T
fig, (left, right) = plt.subplots(1, 2, figsize=(7.4, 3))
draw.heatmap(tiny, left, numbers=".0f", limit=18)
left.set(title="the picture", xlabel="column", ylabel="row")
places = [str(place) for place in np.ndindex(2, 2)]
names = [str(corner) for corner in corners]
draw.heatmap(by_window, right, rows=places, columns=names, numbers=".0f", limit=18)
right.set(title="$X$, for a 2 × 2 filter", xlabel="window $(i, j)$")
right.set_ylabel("place $(u, v)$")
style = {"fill": False, "color": draw.RED, "linewidth": 3, "clip_on": False}
left.add_patch(plt.Rectangle((-0.5, -0.5), 2, 2, zorder=3, **style))
right.add_patch(plt.Rectangle((-0.5, -0.5), 1, 4, zorder=3, **style))
draw.show(
    "The tiny picture, and the matrix X with one column for each of its six windows."
    " The top left window, with the pixels 1, 2, 5 and 6, is the first column."
)

# %% [markdown]
# The marked window has become the marked column. We now need a fast way to build $X$. The final code uses an array with
# six axes, so we reach it in three steps.
#
# ### Step 1: one picture with one channel has four axes
#
# Copying the windows one at a time would again be a long loop. Look at the *rows* of $X$ instead. Its first row is 1,
# 2, 3, 5, 6, 7. These are the top left pixels of all six windows. In the picture, they form one rectangle, and NumPy
# can copy a rectangle with one slice.
#
# The same is true for each place $(u, v)$ of the filter. So we need only four slices, for a picture of any size. We
# store them in an array `windows`, where `windows[u, v, i, j]` is the pixel at place $(u, v)$ of window $(i, j)$.

# %%
tiny_windows = np.zeros((2, 2, 2, 3), int)  # the axes are u, v, i, j
for u, v in np.ndindex(2, 2):
    tiny_windows[u, v] = tiny[u : u + 2, v : v + 3]

# %% tags=["figure"]
diagrams.slices(tiny, tiny_windows)
draw.show(
    "Four copies of the tiny picture, one for each place (u, v) of the filter. In"
    " each, a rectangle of 2 by 3 pixels is marked. It starts in row u and column v."
)

# %% [markdown]
# ### Step 2: four axes become two
#
# `reshape` keeps the numbers in their order, and can join axes that are neighbours. We join $u$ and $v$ into one axis
# of length $2 \cdot 2 = 4$. We join $i$ and $j$ into one axis of length $2 \cdot 3 = 6$. The result is $X$. Then one
# matrix product gives all six outputs.

# %%
tiny_X = tiny_windows.reshape(4, 6)
tiny_Y = tiny_filter.reshape(1, 4) @ tiny_X  # (1, 6)
print("X:", tiny_X, "the output:", tiny_Y.reshape(2, 3), sep="\n")
assert np.array_equal(tiny_Y.reshape(2, 3), tiny_output)

# %% [markdown]
# ### Step 3: channels and a batch add two more axes
#
# With $C$ channels, each window has more numbers. So each column of $X$ becomes longer, and the channel $c$ goes with
# $u$ and $v$. With $N$ pictures, there are more windows. So $X$ gets more columns, and the picture $n$ goes with $i$
# and $j$. That makes six axes, in two groups of three.

# %% tags=["figure"]
diagrams.six_axes()
draw.show(
    "The six axes of the array of windows. The first three, c, u and v, choose a"
    " number inside a window and become the rows of X. The last three, n, i and j,"
    " choose a window and become its columns."
)

# %% [markdown]
# The first group is exactly the three indices that the formula adds up. A matrix product will do that sum for us. In
# the code, two details are new.
#
# - With a stride $s$, the slice takes every $s$-th pixel. For example, `1:7:2` takes the rows 1, 3 and 5.
# - The input has its axes in the order (picture, channel), but `windows` has the channel first. So we swap these two
#   axes.


# %%
def under(u, v, rows, columns, s):
    """The index of the pixels at place (u, v) of every window."""
    return np.s_[:, :, u : u + rows * s : s, v : v + columns * s : s]


def to_windows(x, k, s):
    N, C, height, width = x.shape
    rows, columns = (height - k) // s + 1, (width - k) // s + 1
    windows = np.zeros((C, k, k, N, rows, columns))  # the axes are c, u, v, n, i, j
    for u, v in np.ndindex(k, k):
        part = x[under(u, v, rows, columns, s)]  # (N, C, rows, columns)
        windows[:, u, v] = part.swapaxes(0, 1)  # (C, N, rows, columns)
    return windows


all_windows = to_windows(x, k=3, s=2)
print("x:      ", x.shape)
print("windows:", all_windows.shape)
print("X:      ", all_windows.reshape(3 * 3 * 3, -1).shape)

# Window (i, j) = (1, 2) of picture 0 starts in row 1 · 2 and column 2 · 2.
assert np.array_equal(all_windows[:, :, :, 0, 1, 2], x[0, :, 2:5, 4:7])

# %% [markdown]
# Each window has $3 \cdot 3 \cdot 3 = 27$ numbers. There are 2 pictures with $2 \cdot 3$ windows each, so 12 windows in
# total.
#
# ### The layer and its gradient
#
# We reshape $W$ to $(O, \, C k^2)$, so that each filter is one row. Now the whole layer is a matrix product, and
# lesson 3 gives its gradients:
#
# $$
# \begin{aligned}
# Y &= W X + b, \\
# dW &= dY \, X^\top, \\
# dX &= W^\top dY.
# \end{aligned}
# $$
#
# One step is left, from $dX$ to $dx$. In the tiny example, pixel 6 was copied into $X$ four times. When a value is
# copied, its gradient is the sum of the gradients of its copies. So we use the same slices again, and *add* each part
# of $dX$ to the pixels that it came from.


# %%
def conv_product(x, W, b, s, p):
    """Return the output, and its backward function."""
    padded, k = pad(x, p), W.shape[-1]
    windows = to_windows(padded, k, s)
    C, _, _, N, rows, columns = windows.shape
    X = windows.reshape(C * k * k, N * rows * columns)
    flat_W = W.reshape(len(W), C * k * k)
    Y = flat_W @ X + b[:, None]  # (O, N·rows·columns)
    y = Y.reshape(len(W), N, rows, columns).swapaxes(0, 1)  # (N, O, rows, columns)

    def backward(dy):
        dY = dy.swapaxes(0, 1).reshape(Y.shape)  # (O, N·rows·columns)
        dW = (dY @ X.T).reshape(W.shape)
        dwindows = (flat_W.T @ dY).reshape(windows.shape)  # dX, with six axes again
        dpadded = np.zeros(padded.shape)
        for u, v in np.ndindex(k, k):
            dpadded[under(u, v, rows, columns, s)] += dwindows[:, u, v].swapaxes(0, 1)
        return unpad(dpadded, p), dW, dY.sum(axis=1)

    return y, backward


y, backward = conv_product(x, W, b, s=2, p=1)
dy = rng.standard_normal(y.shape)
assert np.allclose(y, conv_loops(x, W, b, s=2, p=1))
for fast, slow in zip(backward(dy), conv_loops_backward(x, W, dy, s=2, p=1)):
    assert np.allclose(fast, slow)
print("The same output and the same three gradients as the loops.")

# %% [markdown]
# Python now loops only over the $k^2$ places of the filter, for pictures of any size. The cost is memory: with stride
# 1, $X$ holds about $k^2$ copies of each pixel.
#
# ## The same thing in `nn`
#
# `nn.conv2d` uses the same method. It also allows filters that are not square, and a *dilation*. A dilation leaves gaps
# between the places of the filter, so that the same number of weights covers a larger window.
#
# You can ignore `_without_copies`, which computes the same result faster if there are many channels.

# %%
lessons.show(nn.conv2d, optional=True)

# %%
inputs = tensors(x, W, b)
engine_y = nn.conv2d(*inputs, stride=2, padding=1)
engine_y.backward(dy)
assert np.allclose(engine_y.data, y)
for tensor, ours in zip(inputs, backward(dy)):
    assert np.allclose(tensor.grad, ours)
print("The same output and the same three gradients as our code.")

# %% [markdown]
# ## From pictures to features
#
# A feature map says *where* a pattern is. To answer "is there a cross?", we need to know only *whether* it is there. So
# we first apply a ReLU, $\max(y, 0)$, which keeps the positive matches and sets the rest to 0. Then we add up each
# feature map over all its places. Combining many places into one number is called *pooling*.
#
# This leaves one number for each filter. These numbers are the *features* of the picture, and a network that computes
# them is an *encoder*.
#
# The model of lesson 11 gets each picture as 2,048 features. Our generated pictures are a grid of 3 × 3 squares, which
# we call *cells*. Each cell is 12 pixels wide, and contains at most one shape. So their encoder can be very simple: one
# convolution with 2,048 filters of 12 × 12 pixels, and a stride of 12. The filters are random, and we never train them.

# %%
# The same random numbers as in the course's own encoder
numbers = np.random.RandomState(0).standard_normal((12, 12, 3, 2048)) / 12
filters = nn.Tensor(numbers.transpose(3, 2, 0, 1), dtype=np.float32)  # (O, C, k, k)


def encode(pixels):
    maps = nn.conv2d(nn.Tensor(pixels), filters, stride=12)  # (pictures, 2048, 3, 3)
    return nn.relu(maps).sum(axis=(2, 3)).data  # (pictures, 2048)


features = encode(pixels)
assert np.allclose(features, shapes.encode(pictures).vectors, atol=1e-4)
print(pixels.shape, "→", features.shape)

# %% [markdown]
# Can random filters be useful? We test them on the question "does this picture contain a cross?".
#
# First we need the right answers. We find them with one more convolution, whose filter we make by hand. It is $+1$ on
# the 45 pixels of a cross, and $-1$ on the pixels around them. Its output is 45 only on a perfect cross.

# %%
cross = -np.ones((1, 1, 9, 9), np.float32)
cross[..., 3:6, :] = cross[..., :, 3:6] = 1
# 1 for a pixel of a shape, and 0 for the background: (400, 1, 36, 36)
ink = (pixels.max(axis=1, keepdims=True) > 0).astype(np.float32)
best = [nn.conv2d(nn.Tensor(one[None]), nn.Tensor(cross)).data.max() for one in ink]
has_cross = (np.round(best) == 45).astype(int)
print(f"{has_cross[100:].mean():.0%} of the last 300 pictures contain a cross")

# %% [markdown]
# Now we train one linear layer twice: once on the pixels, and once on the features. It learns from the first 100
# pictures, and we evaluate it on the other 300.


# %%
def train_and_evaluate(name, data):
    # Give the inputs the mean 0 and the deviation 1, using only the training set.
    centred = data - data[:100].mean(axis=0)
    scaled = centred / centred[:100].std()
    known, new = nn.Tensor(scaled[:100]), nn.Tensor(scaled[100:])
    nn.manual_seed(0)
    layer = nn.Linear(data.shape[1], 2)
    adam = nn.Adam(layer.parameters(), lr=0.002)
    for _ in range(150):
        loss = nn.cross_entropy(layer(known), has_cross[:100])
        adam.zero_grad()
        loss.backward()
        adam.step()
    on_known = np.mean(layer(known).data.argmax(axis=1) == has_cross[:100])
    on_new = np.mean(layer(new).data.argmax(axis=1) == has_cross[100:])
    print(f"{name:15} training pictures {on_known:4.0%}, new pictures {on_new:4.0%}")


train_and_evaluate("3,888 pixels", pixels.reshape(400, -1))
train_and_evaluate("2,048 features", features)

# %% [markdown]
# Both layers are right on all their training pictures. But on new pictures, the layer on the pixels is not much better
# than always giving the more common answer. It must learn about crosses separately in each of the nine cells, and it
# has seen only a few crosses in each. A cross gives the same features in every cell. So the layer on the features
# learns about all nine cells from every example.
#
# ## Learning the filters
#
# We needed 2,048 filters because they were random, and each of them was only a little useful. But we have derived
# $dW$, so training can find useful filters. Here is the same network with only **four** filters. This time we train the
# filters together with the linear layer, on the same 100 pictures. For comparison, we also train only the linear layer.


# %%
def train_small_network(train_the_filters):
    nn.manual_seed(0)
    convolution, layer = nn.Conv2d(3, 4, 12, stride=12), nn.Linear(4, 2)

    def scores(pixels):
        maps = nn.relu(convolution(nn.Tensor(pixels)))  # (pictures, 4, 3, 3)
        return layer(maps.sum(axis=(2, 3)))

    trained = [convolution, layer] if train_the_filters else [layer]
    adam = nn.Adam([w for part in trained for w in part.parameters()], lr=0.01)
    for _ in range(300):
        loss = nn.cross_entropy(scores(pixels[:100]), has_cross[:100])
        adam.zero_grad()
        loss.backward()
        adam.step()
    on_new = np.mean(scores(pixels[100:]).data.argmax(axis=1) == has_cross[100:])
    name = "trained" if train_the_filters else "random"
    print(f"4 {name:7} filters: new pictures {on_new:4.0%}")
    return convolution.weight.data


random_filters = train_small_network(train_the_filters=False)
trained_filters = train_small_network(train_the_filters=True)

# %% tags=["figure"]
fig, axes = plt.subplots(2, 4, figsize=(7.4, 4.2))
limit = np.abs(trained_filters.mean(axis=1)).max()
for o, (top, bottom) in enumerate(axes.T):
    draw.heatmap(random_filters[o].mean(axis=0), top, limit=limit, title=f"filter {o}")
    draw.heatmap(trained_filters[o].mean(axis=0), bottom, limit=limit)
for colour_bar in fig.axes[8:]:
    colour_bar.remove()
plt.setp(axes, xticks=[], yticks=[])
axes[0, 0].set_ylabel("before training")
axes[1, 0].set_ylabel("after training")
draw.show(
    "Four filters before and after training. Before, they are faint noise. After, "
    "one filter is positive on the arms of a cross, and negative in the four corners "
    "between them."
)

# %% [markdown]
# Four trained filters do the work of 2,048 random ones. The picture shows the mean of each filter's three channels.
# Blue is positive, and orange is negative. One filter has become similar to the one that we made by hand: it is
# positive on the arms of a cross, and negative between them. A filter that has become negative everywhere gives 0 after
# the ReLU, so the network does not use it. Nobody showed the network where a cross is, or what it looks like. It got
# only one label for each whole picture.
#
# Photographs need many more layers. A network that is built from many convolution layers is a *convolutional neural
# network*, or *CNN*. The paper of lesson 11 takes its 2,048 features from a CNN called Inception. Other people had
# already trained it to name the objects in a million photographs, and the paper does not change its weights.
#
# This course can run Inception, or another CNN called ResNet-50, with `nn.conv2d`. If you want to try it, run each of
# these commands in a new cell. They download the weights, and compute the features of a folder of your own pictures.
#
# ```sh
# %pip install huggingface_hub
# !python -m models.ateam features photos/ --out photos.safetensors
# ```
#
# ## Exercises
#
# ### Exercise 1 (derive): the backward pass is also a convolution
#
# Take a picture that is one row of five pixels, with one channel, stride 1 and no padding. The filter has three
# weights, so $y_i = W_0 x_i + W_1 x_{i+1} + W_2 x_{i+2}$.
#
# Write the formulas for $dx_0$ to $dx_4$. Then show that you can get all five by moving a filter over $dy$. Which
# filter do you need, and how much padding?
#
# <details><summary>Hint</summary>
#
# There are three outputs, and $x_2$ appears in all of them. Which weight multiplies it in each? In every formula, write
# the terms in the order $dy_0$, $dy_1$, $dy_2$. Then imagine that $dy$ continues with zeros at both ends.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** The pixel $x_a$ appears in $y_i$ with the weight $W_{a - i}$. So
#
# $$
# \begin{aligned}
# dx_0 &= W_0 \, dy_0, \\
# dx_1 &= W_1 \, dy_0 + W_0 \, dy_1, \\
# dx_2 &= W_2 \, dy_0 + W_1 \, dy_1 + W_0 \, dy_2, \\
# dx_3 &= W_2 \, dy_1 + W_1 \, dy_2, \\
# dx_4 &= W_2 \, dy_2.
# \end{aligned}
# $$
#
# If $dy$ continues with zeros at both ends, all five have the same form:
# $dx_a = W_2 \, dy_{a-2} + W_1 \, dy_{a-1} + W_0 \, dy_a$. This is a convolution of $dy$ with the *reversed* filter.
# The padding is two zeros at each end, or $k - 1$ zeros for a filter of size $k$. For a filter with several rows, both
# the rows and the columns of the filter are reversed.

# %% [markdown]
# ### Exercise 2 (write): one filter for each channel
#
# A *depthwise convolution* needs fewer weights, because it keeps the channels separate. Each channel has its own
# filter, and there is no sum over $c$. With stride 1, no padding and no batch, it is
#
# $$
# y_{cij} = \sum_{u, v} W_{cuv} \; x_{c, \, i + u, \, j + v}.
# $$
#
# `x` has the shape (C, height, width), `W` has (C, k, k), and `dy` has the shape of $y$. Return `dx, dW`. Use NumPy
# only. You may use any loops. When your answer passes, try to write it with only one loop, over $(u, v)$.
#
# <details><summary>Hint</summary>
#
# Each output $y_{cij}$ is one filter times one window, both in channel $c$. What does it add to the gradient of the
# filter? What does it add to the gradient of the window?
#
# For the version with one loop: `x[:, u : u + rows, v : v + columns]` holds the pixel that $W_{cuv}$ multiplies, for
# every output. It has the same shape as `dy`.
#
# </details>


# %%
def depthwise_backward(x, W, dy):
    # BEGIN SOLUTION
    _, rows, columns = dy.shape
    dx, dW = np.zeros(x.shape), np.zeros(W.shape)
    for u, v in np.ndindex(W.shape[1:]):
        # The pixels that W[:, u, v] multiplied
        part = np.s_[:, u : u + rows, v : v + columns]
        dW[:, u, v] = (dy * x[part]).sum(axis=(1, 2))
        dx[part] += dy * W[:, u, v, None, None]
    return dx, dW
    # END SOLUTION


lessons.check("depthwise_backward", depthwise_backward)

# %% [markdown]
# ### Exercise 3 (write): max pooling
#
# *Max pooling* is another kind of pooling. It keeps only the largest pixel of each $k \times k$ window. The window
# moves with the stride $s$:
#
# $$
# y_{ij} = \max_{u, v} \; x_{is + u, \, js + v}.
# $$
#
# `x` is one channel, with the shape (height, width). No two of its pixels are equal, and they can be negative. `dy` has
# the shape of $y$. The windows can overlap, and some pixels may be in no window. Return `dx`. Use NumPy only. (In your
# own projects, use `nn.max_pool2d`.)
#
# <details><summary>Hint</summary>
#
# Change one pixel of a window by a very small amount. When does the maximum of the window change, and by how much?
# `window == window.max()` is True only at the largest pixel. One pixel can be the largest in several windows.
#
# </details>


# %%
def max_pool_backward(x, dy, k, s):
    # BEGIN SOLUTION
    dx = np.zeros(x.shape)
    for i, j in np.ndindex(dy.shape):
        window = np.s_[i * s : i * s + k, j * s : j * s + k]
        # The derivative is 1 for the largest pixel, and 0 for the others.
        dx[window] += dy[i, j] * (x[window] == x[window].max())
    return dx
    # END SOLUTION


lessons.check("max_pool_backward", max_pool_backward)

# %% [markdown]
# ### Exercise 4 (try and explain): move the picture
#
# The function below moves a picture to the right. The pixels that leave on the right side come back on the left side.
# It prints how much the features change.
#
# 1. Predict the result for a move of 1, 6 and 12 pixels. Then try them, and explain what you see.
# 2. How would you change the encoder, so that none of the three moves changes the features much?
# 3. Which questions about a picture can never be answered from these features?
#
# <details><summary>Hint</summary>
#
# The stride is 12. After each move, do the filters see the same nine windows as before? Does a sum depend on the order
# of its terms?
#
# </details>


# %%
def move(distance):
    before, after = encode(np.stack([example, np.roll(example, distance, axis=2)]))
    change = np.linalg.norm(after - before) / np.linalg.norm(before)
    print(f"moved by {distance:2}: the features change by {change:.0%}")


# BEGIN SOLUTION
for distance in (1, 6, 12):
    move(distance)
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** The move of 12 pixels is the largest, but it changes nothing. The filters see the same nine windows in
# another order, and a sum does not depend on the order. A move of 1 or 6 pixels changes the contents of the windows, so
# it changes the features.
#
# A convolution with pooling ignores only the moves that are a multiple of its stride. With stride 1 it would ignore all
# moves, except for effects at the edges. But it would need 625 windows instead of 9.
#
# We can exchange any two cells without changing the features. So no model that gets only these features can say
# whether the cross is to the left of the circle. Pooling has removed that information.

# %% [markdown]
# ## Your own engine
#
# Write `conv2d` in `my_engine.py`, which is in the same folder as this notebook. This is the last piece of your engine.
# When the check below passes, run `!python milestones.py team` in a new cell. It trains a small
# version of the model of lesson 11 with your own code.

# %%
lessons.check_engine(10)
