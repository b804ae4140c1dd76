# %% [markdown]
# # 3. Tensors
#
# **You need:** lessons 1 and 2, and the product of two matrices. **Time:** about two hours.
#
# The engine of lesson 2 makes one node for each number. That is too slow for a real network. To multiply two matrices
# of size 1,000 × 1,000, it would make two billion nodes, while NumPy needs only one call. So we want one node for a
# whole array.
#
# *Deep learning* is the study of neural networks. In this field, an array is called a *tensor*. It can have any number
# of *axes* (the plural of *axis*): a vector has one axis, and a matrix has two. In a matrix, axis 0 counts the rows and
# axis 1 counts the columns.
#
# **What is the backward function of an op that takes arrays and returns an array?**
#
# One method always finds it. We use that method three times in this lesson, and again in almost every later lesson.

# %%
import itertools

import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## The Jacobian: all the local derivatives of an op
#
# Suppose that an op turns $n$ input numbers $x_j$ into $m$ output numbers $y_i$. Each output can depend on each input,
# so the op has $m \times n$ local derivatives. We can write them in a table, with a row for each output and a column
# for each input. This table is the *Jacobian*, $J$.
#
# We can measure a Jacobian with central differences, as in lesson 1. We change one input a little, and see how all the
# outputs change. That gives one column. Here are the Jacobians of three ops.


# %%
def jacobian(f, x, eps=1e-6):
    steps = eps * np.eye(len(x))  # each row changes one input, and no other
    columns = [(f(x + step) - f(x - step)) / (2 * eps) for step in steps]
    return np.stack(columns, axis=1)


x = np.array([0.3, -1.0, 0.6, 1.5])
W = np.array([[0.3, -0.5, -0.9, -1.0], [0.6, 0.8, 0.2, 0.5], [0.1, 0.9, 0.6, -1.0]])
ops = {
    "np.tanh(x)": np.tanh,
    "x[[0, 0, 2]]": lambda x: x[[0, 0, 2]],  # the elements x[0], x[0] and x[2]
    "W @ x": lambda x: W @ x,  # @ is the matrix product
}

# %% tags=["figure"]
fig, axes = plt.subplots(1, 3, figsize=(8.5, 2.9))
for ax, (title, op) in zip(axes, ops.items()):
    draw.heatmap(jacobian(op, x), ax, numbers=".2g", limit=1, title=title)
    ax.set(xlabel="input $j$", ylabel="output $i$")
draw.show(
    "Three Jacobians as coloured tables. For tanh, only the diagonal is not 0. For "
    "indexing, each row has a single 1. For W @ x, the table is W itself."
)

# %% [markdown]
# Blue squares are positive, orange squares are negative, and white squares are 0.
#
# - In $\tanh$, each output depends only on its own input. So only the *diagonal*, where $i = j$, is not 0.
# - Indexing copies one input to each output. So each row has a single 1.
# - The Jacobian of $W x$ is $W$ itself. Compare it with `W` in the code.
#
# We write $J_{ij}$ for the element in row $i$ and column $j$, which is `J[i, j]` in code. So the definition is
#
# $$
# J_{ij} = \frac{\partial y_i}{\partial x_j}
# $$
#
# ## The vector-Jacobian product
#
# The input $x_j$ can change the loss through every output $y_i$. Each output is one path, and lesson 2 showed that
# paths add. From now on our formulas use the same short names as the code: $dx$ means $\partial L / \partial x$, and
# $dy$ means $\partial L / \partial y$.
#
# $$
# \begin{aligned}
# dx_j &= \sum_i dy_i \, \frac{\partial y_i}{\partial x_j} \\
# &= \sum_i dy_i \, J_{ij}
# \end{aligned}
# $$
#
# This is the vector $dy$ times the matrix $J$, so it is called the *vector-Jacobian product*. Every backward function
# computes one. We compare it with our backward function for $\tanh$ from lesson 1.

# %%
dy = rng.standard_normal(4)
print("dy @ J:        ", dy @ jacobian(np.tanh, x))
print("dy * (1 - y²): ", dy * (1 - np.tanh(x) ** 2))

# %% [markdown]
# The results are equal, but the second line never builds $J$. That is important. For an array of a million elements,
# $J$ has $10^{12}$ elements and needs 4 terabytes of memory, and almost all of it is zeros. So we want to compute the
# product without building the matrix.
#
# **The method has four steps.**
#
# 1. Write the formula for **one element of the output**, with indices.
# 2. Choose **one element of the input**. Which outputs does it appear in, and what is each local derivative?
# 3. For each of those outputs, multiply its upstream gradient by the local derivative. Add the products.
# 4. Write this sum as an operation on whole arrays. The result must have the shape of the input.
#
# We will test every result. Here is the gradient check of lesson 1 again, now for an op with several inputs. It also
# checks the shape of each gradient.


# %%
def gradient_check(forward, backward, *inputs, eps=1e-6):
    u = rng.standard_normal(forward(*inputs).shape)
    for number, (x, claimed) in enumerate(zip(inputs, backward(*inputs, u))):
        measured = np.zeros(x.shape)
        for i in np.ndindex(x.shape):
            original = x[i]
            x[i] = original + eps
            above = np.sum(u * forward(*inputs))
            x[i] = original - eps
            below = np.sum(u * forward(*inputs))
            x[i] = original
            measured[i] = (above - below) / (2 * eps)

        if claimed.shape != x.shape:
            result = f"FAILED: the shape is {claimed.shape}, but should be {x.shape}"
        elif not np.allclose(claimed, measured, rtol=1e-5, atol=1e-7):
            result = "FAILED: the values are wrong"
        else:
            result = "passed"
        print(f"{backward.__name__}, input {number}: {result}")


# %% [markdown]
# ## Broadcasting
#
# Let `X` have the shape (3, 4), and let `b` have the shape (4,). In `X + b`, NumPy adds `b` to every row of `X`, as if
# it had made three copies of `b`. This is called *broadcasting*. Networks use it to add the same biases to many
# examples.
#
# Each element of `b` is used three times, so it receives three gradients, and they add. The picture shows both
# directions.

# %% tags=["figure"]
row = np.array([4, -1, 2, 3])
upstream = np.array([[1, 0, -2, 3], [2, -1, 0, 1], [0, -2, 1, 1]])
panels = {
    "forward: $b$ ...": row,
    "backward: $db$ is ...": upstream.sum(axis=0),
    "... is copied to every row": np.tile(row, (3, 1)),
    "... the sum of the rows of $dY$": upstream,
}

fig, axes = plt.subplots(2, 2, figsize=(6.4, 3.6), height_ratios=[1, 3])
for ax, (title, values) in zip(axes.flat, panels.items()):
    draw.heatmap(values, ax, numbers=".0f", limit=5, title=title)
for top, bottom in axes.T:
    top.set(xticks=[], yticks=[])
    bottom.set(xlabel="column $j$", ylabel="row $i$")
draw.show(
    "On the left, a vector b of four numbers is copied to three rows. On the right, "
    "the three rows of dY are added, to give the four numbers of db."
)

# %% [markdown]
# The method gives the same result for $Y = X + b$.
#
# 1. One output is $Y_{ij} = X_{ij} + b_j$.
# 2. $X_{ij}$ appears only in $Y_{ij}$. But $b_j$ appears in $Y_{ij}$ for **every** row $i$. All these local derivatives
#    are 1.
# 3. So $dX_{ij} = dY_{ij}$, and $db_j = \sum_i dY_{ij}$.
# 4. In NumPy, `dX` is `dY`, and `db` is `dY.sum(axis=0)`.
#
# We check this backward function, and two wrong ones. Input 0 is `X`, and input 1 is `b`.


# %%
def add_backward(X, b, dY):
    return dY, dY.sum(axis=0)


def forgets_the_sum(X, b, dY):
    return dY, dY


def takes_the_mean(X, b, dY):
    return dY, dY.mean(axis=0)


X, b = rng.standard_normal((3, 4)), rng.standard_normal(4)
for backward in (add_backward, forgets_the_sum, takes_the_mean):
    gradient_check(np.add, backward, X, b)

# %% [markdown]
# The first mistake gives a wrong shape, so it is easy to notice. The second mistake gives the right shape, and only a
# check of the values finds it.
#
# The same rule is true for every op: **sum the gradient over each axis along which the input was copied.** NumPy copies
# in two ways:
#
# - It adds missing axes at the front. For example, the shape (4,) becomes (3, 4).
# - It repeats an axis of length 1. For example, the shape (3, 1) becomes (3, 4).
#
# The function `unbroadcast` reverses both. With `keepdims=True`, a sum keeps the summed axis, with length 1.


# %%
def unbroadcast(dx, shape):
    while dx.ndim > len(shape):  # an axis that was added at the front
        dx = dx.sum(axis=0)
    for axis, size in enumerate(shape):
        if size == 1:  # an axis that may have been repeated
            dx = dx.sum(axis=axis, keepdims=True)
    return dx


def multiply_backward(A, B, dY):
    return unbroadcast(dY * B, A.shape), unbroadcast(dY * A, B.shape)


# The shapes (2, 1) and (3,) are both broadcast to (2, 3).
gradient_check(
    np.multiply, multiply_backward, rng.standard_normal((2, 1)), rng.standard_normal(3)
)

# %% [markdown]
# So a copy in the forward pass becomes a sum in the backward pass. The opposite is also true. In the sum
# $y = \sum_j x_j$, every local derivative is 1, so $dx_j = dy$ for every $j$. A sum in the forward pass becomes a copy
# in the backward pass.
#
# ## The matrix product
#
# A matrix product computes many weighted sums at once, so networks spend most of their time on it. Let $Y = A B$, which
# is `A @ B` in code. $A$ has the shape $(n, p)$ and $B$ has the shape $(p, m)$, so $Y$ has the shape $(n, m)$.
#
# **Step 1.** One output is row $i$ of $A$ times column $j$ of $B$:
#
# $$
# Y_{ij} = \sum_k A_{ik} \, B_{kj}
# $$
#
# **Step 2.** Which outputs does one element of $A$ appear in? We can find out by experiment: add 1 to `A[1, 0]`, and
# see which elements of $Y$ change.

# %% tags=["figure"]
change = np.zeros((3, 2))
change[1, 0] = 1
factor = np.array([[1.0, -2, 4, 2], [3, 1, -1, -3]])

fig, axes = plt.subplots(1, 3, figsize=(8.5, 2.5), width_ratios=[2, 4, 4])
style = {"numbers": ".0f", "limit": 4}
draw.heatmap(change, axes[0], title="change in $A$", **style)
draw.heatmap(factor, axes[1], title="$B$", **style)
draw.heatmap(change @ factor, axes[2], title="change in $Y$", **style)
for ax, (down, across) in zip(axes, ["ik", "kj", "ij"]):
    ax.set(ylabel=f"row ${down}$", xlabel=f"column ${across}$")
draw.show(
    "Three matrices. A changes by 1 in row 1, column 0. Only row 1 of Y changes, and "
    "its change is equal to row 0 of B."
)

# %% [markdown]
# Only row 1 of $Y$ changed, and its change is row 0 of $B$. In general:
#
# - $A_{ik}$ appears in $Y_{ij}$ for every column $j$, and the local derivative is $B_{kj}$.
# - $B_{kj}$ appears in $Y_{ij}$ for every row $i$, and the local derivative is $A_{ik}$.
#
# **Step 3.** Multiply by the upstream gradients, and add:
#
# $$
# \begin{aligned}
# dA_{ik} &= \sum_j dY_{ij} \, B_{kj} \\
# dB_{kj} &= \sum_i dY_{ij} \, A_{ik}
# \end{aligned}
# $$
#
# **Step 4.** These sums look like matrix products. But look at step 1: in a matrix product, the index of the sum is the
# **last** index of the left factor and the **first** index of the right factor. To get that order we use the
# *transpose*, which exchanges the rows and the columns of a matrix. It is written $B^\top$, or `B.T` in code, and
# $(B^\top)_{jk} = B_{kj}$.
#
# $$
# \begin{aligned}
# dA_{ik} &= \sum_j dY_{ij} \, (B^\top)_{jk} \\
# dB_{kj} &= \sum_i (A^\top)_{ki} \, dY_{ij}
# \end{aligned}
# $$
#
# Now both sums are matrix products:
#
# $$
# \begin{aligned}
# dA &= dY \, B^\top \\
# dB &= A^\top \, dY
# \end{aligned}
# $$
#
# Check the shapes. $(n, m)$ times $(m, p)$ gives $(n, p)$, the shape of $A$. And $(p, n)$ times $(n, m)$ gives
# $(p, m)$, the shape of $B$. Notice also the cost: the forward pass needs one product, and the backward pass needs two.


# %%
def matmul_backward(A, B, dY):
    return dY @ B.T, A.T @ dY


def swaps_the_factors(A, B, dY):
    return dY @ B.T, dY.T @ A


A, B = rng.standard_normal((3, 2)), rng.standard_normal((2, 4))
gradient_check(np.matmul, matmul_backward, A, B)
gradient_check(np.matmul, swaps_the_factors, A, B)

# %% [markdown]
# ## Indexing
#
# A network that reads text gives each word a number, its *id*. It keeps a table with one row for each word, and selects
# the rows for a sentence with `table[ids]`. A word can appear twice in a sentence, so an id can appear twice in `ids`.
# Here is the graph of `y = x[ids]` for `ids = [0, 0, 2]`.

# %% tags=["figure"]
draw.graph(
    {name: f"${name}$" for name in ["x_0", "x_1", "x_2", "x_3", "y_0", "y_1", "y_2"]},
    [("x_0", "y_0", "1"), ("x_0", "y_1", "1"), ("x_2", "y_2", "1")],
    plt.subplots(figsize=(3.6, 2.6))[1],
    title="y = x[[0, 0, 2]]",
)
draw.show(
    "Four inputs and three outputs. Two arrows leave x0, to y0 and y1. One arrow goes "
    "from x2 to y2. No arrow leaves x1 or x3."
)

# %% [markdown]
# 1. One output is $y_i = x_j$, where $j$ is `ids[i]`.
# 2. $x_j$ appears in every output $y_i$ for which `ids[i]` is $j$, and the local derivative is 1. There can be one such
#    output, several, or none.
# 3. So $dx_j$ is the sum of those $dy_i$. In the picture, $dx_0 = dy_0 + dy_1$, and $dx_1 = 0$.
# 4. Start from zeros, and add each `dy[i]` at the position `ids[i]`. The NumPy function for this is `np.add.at`.
#
# The second function below uses `dx[ids] += dy` in place of `np.add.at`.
#
# **Predict, then run:** what does each function return for `dy = [1, 10, 100]`?

# %% tags=["predict"]
ids = [0, 0, 2]


def index_backward(x, dy):
    dx = np.zeros(x.shape)
    np.add.at(dx, ids, dy)
    return (dx,)


def plus_equals(x, dy):
    dx = np.zeros(x.shape)
    dx[ids] += dy
    return (dx,)


for backward in (index_backward, plus_equals):
    print(backward.__name__, "returns", *backward(x, np.array([1, 10, 100])))
    gradient_check(lambda x: x[ids], backward, x)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# `np.add.at` gives $dx_0 = 11$, which is right. `dx[ids] += dy` gives $dx_0 = 10$. It first reads all three positions,
# then adds, and then writes all three results. So position 0 is written twice, and the 10 replaces the 1. This is the
# first mistake of lesson 2, assigning instead of adding, but here it is much harder to see.
#
# </details>
#
# ## Our small engine, with arrays
#
# Now we put these ops into the engine of lesson 2. The value of a node is now an array. The backward pass needs only
# one change: it calls `unbroadcast` on every gradient. So the ops themselves can ignore broadcasting.

# %%
clock = itertools.count()


class Node:
    def __init__(self, value, inputs=(), backward=None):
        self.value, self.inputs, self.backward = value, inputs, backward
        self.born = next(clock)

    def __add__(self, other):
        return Node(self.value + other.value, (self, other), lambda dy: (dy, dy))

    def __mul__(self, other):
        a, b = self.value, other.value
        return Node(a * b, (self, other), lambda dy: (dy * b, dy * a))

    def __matmul__(self, other):  # Python calls this for self @ other
        a, b = self.value, other.value
        return Node(a @ b, (self, other), lambda dy: (dy @ b.T, a.T @ dy))

    def __getitem__(self, ids):  # Python calls this for self[ids]
        def backward(dy):
            dx = np.zeros(self.value.shape)
            np.add.at(dx, ids, dy)
            return (dx,)

        return Node(self.value[ids], (self,), backward)

    def sum(self):
        shape = self.value.shape
        return Node(self.value.sum(), (self,), lambda dy: (np.full(shape, dy),))


def newest_first(root):
    found, waiting = set(), [root]
    while waiting:
        node = waiting.pop()
        if node not in found:
            found.add(node)
            waiting.extend(node.inputs)
    return sorted(found, key=lambda node: -node.born)


def gradients(root):
    grads = {root: 1.0}
    for node in newest_first(root):
        if node.inputs:
            for x, dx in zip(node.inputs, node.backward(grads[node])):
                dx = unbroadcast(dx, x.value.shape)  # the one change
                grads[x] = grads.get(x, 0) + dx
    return grads


# %% [markdown]
# Here is a small model that uses all five ops. It selects the rows of four words from a table of five words. It
# multiplies them by a matrix of weights, and adds biases. Its loss is the sum of the squares of the results.
#
# **Predict, then run:** which rows of the table get a gradient of 0?


# %%
def small_model(table, weights, biases):
    Y = table[[3, 0, 3, 1]] @ weights + biases  # (4 words, 2)
    return (Y * Y).sum()


def our_gradients(arrays):
    leaves = [Node(array) for array in arrays]
    grads = gradients(small_model(*leaves))
    return [grads[leaf] for leaf in leaves]


arrays = [rng.standard_normal(shape) for shape in [(5, 3), (3, 2), (2,)]]

# %% tags=["predict"]
print(our_gradients(arrays)[0])  # the gradient of the table

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# Rows 2 and 4 are 0. Those words were not selected, so they cannot change the loss.
#
# </details>
#
# ## The same thing in `nn`
#
# `nn.Tensor` works like our `Node`, with more ops and more checks. The same function `small_model` runs on it. It gives
# the same gradients as our engine, and it passes the gradient check.

# %%
tensors = [nn.Tensor(array, requires_grad=True) for array in arrays]
small_model(*tensors).backward()
for tensor, ours in zip(tensors, our_gradients(arrays)):
    assert np.allclose(tensor.grad, ours)
nn.gradcheck(small_model, *tensors)

# %% [markdown]
# Here is the matrix product of `nn`. In place of `.T`, it exchanges the last two axes with `swapaxes(-1, -2)`. So it
# also works for an array of shape (10, 3, 2), which NumPy treats as ten matrices of shape (3, 2).

# %%
lessons.show(nn.Tensor.__matmul__)

# %% [markdown]
# The engine's version of `unbroadcast` is called `_fit`. It sums over all the copied axes in one call. If broadcasting
# cannot explain the shape of a gradient, it raises an error that names the op.

# %%
lessons.show(nn.graph._fit, optional=True)

# %% [markdown]
# A Tensor is not a NumPy array. NumPy's functions record no graph, so the gradient would be lost inside them. The
# engine therefore does not let NumPy read a Tensor that needs a gradient. When you want only the numbers, for example
# for a plot, ask for them with `.numpy()`.

# %%
w = nn.Tensor([1.0, 2.0], requires_grad=True)
try:
    np.dot(w, w)
except (TypeError, RuntimeError) as error:
    print(error)
print((w @ w).numpy())

# %% [markdown]
# You can add an op of your own without changing the engine. Compute the value from the arrays in `.data`, and write the
# backward function. Then give the value, the inputs and the backward function to `nn.record`, as we gave them to
# `Node`. The later lessons make all their ops in this way.
#
# Our example is the *outer product* of two vectors, which is the matrix of all products of their elements. The method
# gives its gradients:
#
# $$
# \begin{aligned}
# Y_{ij} &= a_i \, b_j \\
# da_i &= \sum_j dY_{ij} \, b_j \\
# db_j &= \sum_i a_i \, dY_{ij}
# \end{aligned}
# $$


# %%
def outer(a, b):
    def backward(dY):
        return dY @ b.data, a.data @ dY

    # [:, None] adds an axis of length 1, so the shapes are (n, 1) and (m,).
    return nn.record(a.data[:, None] * b.data, (a, b), backward)


vectors = [nn.Tensor(rng.standard_normal(n), requires_grad=True) for n in (3, 4)]
nn.gradcheck(outer, *vectors)

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (derive): cumulative sums
#
# `np.cumsum` computes the *cumulative sum* $y_i = x_0 + x_1 + \dots + x_i$. For example, it turns (1, 2, 3) into
# (1, 3, 6).
#
# 1. Write its Jacobian for four elements.
# 2. Use the method to find $dx_j$.
# 3. How can NumPy compute all of $dx$ without the Jacobian?
#
# To test your result on an example, compare it with `dy @ jacobian(np.cumsum, x)`.
#
# <details><summary>Hint</summary>
#
# Step 2 of the method asks which outputs contain $x_j$. The last input appears in only one output. In how many outputs
# does the first input appear?
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** $x_j$ appears in every $y_i$ with $i \ge j$, and each local derivative is 1. So
#
# $$
# \begin{aligned}
# J &= \begin{pmatrix} 1 & 0 & 0 & 0 \\ 1 & 1 & 0 & 0 \\ 1 & 1 & 1 & 0 \\ 1 & 1 & 1 & 1 \end{pmatrix} \\
# dx_j &= \sum_{i \ge j} dy_i
# \end{aligned}
# $$
#
# This is a cumulative sum that starts from the other end: `np.cumsum(dy[::-1])[::-1]`. Values move from the first
# element to the last in the forward pass, and gradients move from the last to the first in the backward pass. You will
# see this again in lesson 8.

# %% [markdown]
# ### Exercise 2 (write): a product with scaled rows
#
# The forward function is `Y = s * (X @ W.T)`. It multiplies each row of a matrix product by its own number from `s`.
# That number can be 0.
#
# | Array | Shape |
# |---|---|
# | `X` | (n, p) |
# | `W` | (m, p) |
# | `s` | (n, 1) |
# | `Y` and `dY` | (n, m) |
#
# Write the backward function. Return `dX, dW, ds`, each with the shape of its input. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Split it into two ops, `Z = X @ W.T` and `Y = s * Z`. Start with the second op, and find `dZ` and `ds`. Along which
# axis was `s` copied? For the first op, $Z_{ij} = \sum_k X_{ik} W_{jk}$. Be careful with the order of $j$ and $k$.
#
# </details>


# %%
def scaled_product_backward(X, W, s, dY):
    # BEGIN SOLUTION
    Z = X @ W.T  # (n, m)
    ds = (dY * Z).sum(axis=1, keepdims=True)  # s was copied along axis 1
    dZ = dY * s
    return dZ @ W, dZ.T @ X, ds
    # END SOLUTION


lessons.check("scaled_product_backward", scaled_product_backward)

# %% [markdown]
# ### Exercise 3 (write): an op that you have not seen before
#
# `A` has the shape (n, p), and `B` has the shape (m, p). Each row is a point with p coordinates. This op computes the
# squared distance from every point of `A` to every point of `B`, so `D` and `dD` have the shape (n, m):
#
# $$
# D_{ij} = \sum_k (A_{ik} - B_{jk})^2
# $$
#
# This formula is step 1 of the method. Do the other three steps, and return `dA, dB`. Use NumPy only. You may use loops
# at first. When that passes, try it without loops.
#
# <details><summary>Hint</summary>
#
# $A_{ik}$ appears in $D_{ij}$ for every $j$, in exactly one term of the sum.
#
# `None` in an index adds an axis of length 1. So `A[:, None, :] - B[None, :, :]` has the shape (n, m, p), and holds all
# the differences, with the indices $i$, $j$, $k$. You can multiply it by `dD[:, :, None]`. Which axis must you then sum
# over for `dA`, and which for `dB`?
#
# </details>


# %%
def squared_distances_backward(A, B, dD):
    # BEGIN SOLUTION
    # dA_ik = Σ_j dD_ij · 2 (A_ik − B_jk)
    # dB_jk = −Σ_i dD_ij · 2 (A_ik − B_jk)
    terms = 2 * dD[:, :, None] * (A[:, None, :] - B[None, :, :])  # (n, m, p)
    return terms.sum(axis=1), -terms.sum(axis=0)
    # END SOLUTION


lessons.check("squared_distances_backward", squared_distances_backward)

# %% [markdown]
# ### Exercise 4 (try and explain): when a test misses a wrong transpose
#
# The backward function below is wrong: both transposes are missing. Call `try_it` with three kinds of input:
#
# 1. Random matrices with the shapes (3, 2) and (2, 4).
# 2. Random matrices that both have the shape (3, 3).
# 3. Two matrices of the form `M + M.T`, each from its own random `M` of shape (3, 3).
#
# What happens each time, and why? What does this tell you about how to choose the inputs of a test?
#
# <details><summary>Hint</summary>
#
# A mistake can appear in the shapes or in the values. When does $B^\top$ have the same shape as $B$? When does it also
# have the same values?
#
# </details>


# %%
def no_transposes(A, B, dY):
    return dY @ B, A @ dY


def try_it(A, B):
    try:
        gradient_check(np.matmul, no_transposes, A, B)
    except ValueError:
        print("NumPy cannot multiply these shapes")


# BEGIN SOLUTION
try_it(rng.standard_normal((3, 2)), rng.standard_normal((2, 4)))
M, N = rng.standard_normal((2, 3, 3))
try_it(M, N)
try_it(M + M.T, N + N.T)
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.**
#
# 1. With three different sizes, the shapes do not fit, so the wrong function cannot run.
# 2. With square matrices, it runs without an error. Only the gradient check finds the mistake.
# 3. `M + M.T` is *symmetric*: it is equal to its own transpose. For such inputs the wrong function gives the right
#    result, so it passes the check.
#
# So test with random values, and give every axis a different length. Real networks have many square matrices, and with
# those this mistake causes no error message.

# %% [markdown]
# ## Your own engine
#
# Open `my_engine.py`, and write `unbroadcast` and the three ops `add`, `multiply` and `matmul`. Each op there calls
# `unbroadcast` itself. Try to derive each backward function with the four steps, before you look at this lesson again.
# The file's class `Tensor` builds `sum`, `mean`, `-x`, `x ** n` and division for you. Save the file, and run the next
# cell to check it.

# %%
lessons.check_engine(3)
