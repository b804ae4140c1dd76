# %% [markdown]
# # 3. Tensors
#
# **You need:** lessons 1 and 2, and the product of two matrices. **Time:** about 90 minutes.
#
# The machine of lesson 2 can differentiate any network, one number at a time. But multiplying two matrices of
# 1,000 × 1,000 would take it two thousand million nodes, for what NumPy does in one call. We want one node for a whole
# array, which in this trade is called a *tensor*.
#
# **What is the backward function of an op that takes arrays and gives an array?**
#
# There is one method that always finds it. We shall use it three times here, and in nearly every lesson after this.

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
# ## The Jacobian: every slope of an op
#
# An op that turns $n$ numbers $x_j$ into $m$ numbers $y_i$ has $m \times n$ local slopes. The table of them is its
# *Jacobian*, with a row for each output and a column for each input:
#
# $$
# J_{ij} = \frac{\partial y_i}{\partial x_j}.
# $$
#
# We can measure it as in lesson 1. Nudging one input gives one column.


# %%
def jacobian(f, x, eps=1e-6):
    return np.stack([(f(x + h) - f(x - h)) / (2 * eps) for h in eps * np.eye(len(x))], axis=1)


x = np.array([0.3, -1.0, 0.6, 1.5])
W = rng.uniform(-1, 1, (3, 4)).round(1)
ops = {
    "np.tanh(x)": np.tanh,
    "x[[0, 0, 2]]": lambda x: x[[0, 0, 2]],
    "W @ x": lambda x: W @ x,
}

fig, axes = plt.subplots(1, 3, figsize=(8.5, 2.9))
for ax, (title, op) in zip(axes, ops.items()):
    draw.heatmap(jacobian(op, x), ax, numbers=".2g", limit=1, title=title, xlabel="input $j$", ylabel="output $i$")
plt.show()
print(W)

# %% [markdown]
# In $\tanh$ each output depends on its own input alone, so only the diagonal is filled. Indexing copies values, so each
# row holds a single 1. And the Jacobian of $W x$ is $W$ itself, which is printed under the picture.
#
# ## The vector-Jacobian product
#
# Input $x_j$ reaches the loss through every output $y_i$, and by lesson 2 those paths add. From here on we write $dx$
# for $\partial L / \partial x$ in formulas too, as the code does.
#
# $$
# dx_j = \sum_i dy_i \, \frac{\partial y_i}{\partial x_j} = \sum_i dy_i \, J_{ij}.
# $$
#
# This is the row vector $dy$ times the matrix $J$: a *vector-Jacobian product*. Every backward function computes one.
# Here it is for $\tanh$, beside our formula from lesson 1.

# %%
dy = rng.standard_normal(4)
print("dy @ J:        ", dy @ jacobian(np.tanh, x))
print("dy * (1 - y²): ", dy * (1 - np.tanh(x) ** 2))

# %% [markdown]
# They agree, but the second never builds $J$. That matters. For a million elements, $J$ has $10^{12}$ entries, which is
# 4 terabytes in float32, and all but one in a million of them are 0. The art is to get the product without the matrix.
#
# **The method.**
#
# 1. Write *one element* of the output, with indices.
# 2. Pick *one element* of the input. Which outputs does it appear in, and with what slope?
# 3. Add up, over those outputs, the upstream gradient times that slope.
# 4. Recognise the sum as an array operation. The result must have the shape of the input.
#
# We shall check every result, so here is lesson 1's check again, for an op with several inputs.


# %%
def gradient_check(forward, backward, *inputs, eps=1e-6):
    u = rng.standard_normal(forward(*inputs).shape)
    verdicts = []
    for x, claimed in zip(inputs, backward(*inputs, u)):
        measured = np.zeros(x.shape)
        for i in np.ndindex(x.shape):
            centre = x[i]
            x[i] = centre + eps
            above = np.sum(u * forward(*inputs))
            x[i] = centre - eps
            below = np.sum(u * forward(*inputs))
            x[i] = centre
            measured[i] = (above - below) / (2 * eps)
        if claimed.shape != x.shape:
            verdicts.append(f"FAILED (shape {claimed.shape}, should be {x.shape})")
        else:
            verdicts.append("passed" if np.allclose(claimed, measured, rtol=1e-5, atol=1e-7) else "FAILED (values)")
    print("   ".join(f"input {number}: {verdict}" for number, verdict in enumerate(verdicts)))


# %% [markdown]
# ## Broadcasting: a copy forward is a sum backward
#
# In `X + b`, with $X$ of shape (3, 4) and $b$ of shape (4,), NumPy adds $b$ to every row.
#
# 1. One output is $Y_{ij} = X_{ij} + b_j$.
# 2. $X_{ij}$ appears in $Y_{ij}$ alone. But $b_j$ appears in $Y_{ij}$ for *every* row $i$. All these slopes are 1.
# 3. So $dX_{ij} = dY_{ij}$, and $db_j = \sum_i dY_{ij}$.
# 4. That is `dY` itself, and `dY.sum(axis=0)`.

# %%
dY = np.array([[1, 0, -2, 3], [2, -1, 0, 1], [0, -2, 1, 1]])
fig, (top, bottom) = plt.subplots(2, 1, figsize=(4, 3.6), height_ratios=[3, 1])
draw.heatmap(dY, top, numbers=".0f", limit=5, title="$dY$", ylabel="row $i$")
draw.heatmap(dY.sum(axis=0), bottom, numbers=".0f", limit=5, rows=[""], title="$db$: each column's sum", xlabel="$j$")
plt.show()


# %%
def add_backward(X, b, dY):
    return dY, dY.sum(axis=0)


def forgets_the_sum(X, b, dY):
    return dY, dY


def takes_the_mean(X, b, dY):
    return dY, dY.mean(axis=0)


X, b = rng.standard_normal((3, 4)), rng.standard_normal(4)
for backward in (add_backward, forgets_the_sum, takes_the_mean):
    print(f"{backward.__name__:17}", end="")
    gradient_check(np.add, backward, X, b)

# %% [markdown]
# The shape gives away the first slip, but only the values give away the second.
#
# The rule holds for any op: **sum the gradient over every axis along which the input was copied.** NumPy copies in two
# ways. It puts missing axes in front, and it stretches axes of length 1. We undo both.


# %%
def unbroadcast(dx, shape):
    while dx.ndim > len(shape):  # an axis that was put in front
        dx = dx.sum(axis=0)
    for axis, size in enumerate(shape):
        if size == 1:  # an axis that may have been stretched
            dx = dx.sum(axis=axis, keepdims=True)
    return dx


def multiply_backward(A, B, dY):
    return unbroadcast(dY * B, A.shape), unbroadcast(dY * A, B.shape)


gradient_check(np.multiply, multiply_backward, rng.standard_normal((2, 1)), rng.standard_normal(3))

# %% [markdown]
# It works the other way round, too. In $y = \sum_j x_j$ every $x_j$ has slope 1, so $dx_j = dy$ for all $j$: a sum
# forward is a copy backward.
#
# ## The matrix product
#
# Let $Y = A B$, where $A$ is $n \times p$ and $B$ is $p \times m$.
#
# **Step 1.** One output is a row of $A$ times a column of $B$:
#
# $$
# Y_{ij} = \sum_k A_{ik} \, B_{kj}.
# $$
#
# **Step 2.** Where does one element $A_{ik}$ appear? Let us look, by adding 1 to it and seeing what moves.

# %%
A = rng.integers(1, 5, (3, 2)).astype(float)
B = np.array([[1.0, -2, 4, 2], [3, 1, -1, -3]])
nudge = np.zeros(A.shape)
nudge[1, 0] = 1

fig, axes = plt.subplots(1, 3, figsize=(8.5, 2.5), width_ratios=[2, 4, 4])
style = {"numbers": ".0f", "limit": 4}
draw.heatmap(nudge, axes[0], title="change in $A$", ylabel="$i$", xlabel="$k$", **style)
draw.heatmap(B, axes[1], title="$B$", ylabel="$k$", xlabel="$j$", **style)
draw.heatmap((A + nudge) @ B - A @ B, axes[2], title="change in $Y$", ylabel="$i$", xlabel="$j$", **style)
plt.show()

# %% [markdown]
# We changed $A_{1,0}$, and row 1 of $Y$ moved by row 0 of $B$. In general $A_{ik}$ appears in $Y_{ij}$ for every $j$,
# with slope $B_{kj}$, and in no other row. Likewise $B_{kj}$ appears in $Y_{ij}$ for every $i$, with slope $A_{ik}$.
#
# **Step 3.** Add up over those outputs:
#
# $$
# dA_{ik} = \sum_j dY_{ij} \, B_{kj}, \qquad\qquad dB_{kj} = \sum_i dY_{ij} \, A_{ik}.
# $$
#
# **Step 4.** In a matrix product, the summed index comes last in the left factor and first in the right one. A
# transpose swaps two indices, $B_{kj} = (B^\top)_{jk}$, and so puts them where they belong:
#
# $$
# \begin{aligned}
# dA_{ik} &= \sum_j dY_{ij} \, (B^\top)_{jk} & &\text{so} & dA &= dY \, B^\top, \\
# dB_{kj} &= \sum_i (A^\top)_{ki} \, dY_{ij} & &\text{so} & dB &= A^\top dY.
# \end{aligned}
# $$
#
# The shapes agree: $(n \times m)(m \times p)$ is the shape of $A$, and $(p \times n)(n \times m)$ that of $B$. Notice
# the price, too: one product forward, two products backward.


# %%
def matmul_backward(A, B, dY):
    return dY @ B.T, A.T @ dY


def wrong_way_round(A, B, dY):
    return dY @ B.T, dY.T @ A


A, B = rng.standard_normal((3, 2)), rng.standard_normal((2, 4))
gradient_check(np.matmul, matmul_backward, A, B)
gradient_check(np.matmul, wrong_way_round, A, B)

# %% [markdown]
# ## Indexing: each gradient goes back to where its value came from
#
# `x[ids]` is how a network looks up the vector of each word in a sentence, and words repeat.
#
# 1. One output is $y_i = x_{\mathrm{ids}_i}$.
# 2. $x_j$ appears in every $y_i$ for which $\mathrm{ids}_i = j$, with slope 1. There may be one such, several, or none.
# 3. So $dx_j$ is the sum of those $dy_i$. In the middle Jacobian above, column 0 has two 1s, and column 1 has none.
# 4. Start from zeros, and add each $dy_i$ at the place $\mathrm{ids}_i$. NumPy calls this `np.add.at`.
#
# The obvious `dx[ids] += dy` looks the same, and is not.

# %%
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
    print(f"{backward.__name__:15} dy = [1, 10, 100] gives {backward(x, [1, 10, 100])[0]!s:23}", end="")
    gradient_check(lambda x: x[ids], backward, x)

# %% [markdown]
# `dx[ids] += dy` reads all three places, adds, and then writes all three. Place 0 is written twice, and the 10 wipes
# out the 1. It is lesson 2's slip of assigning in place of adding, well disguised.
#
# ## The toy, with arrays
#
# Now put these ops into the machine of lesson 2. The backward pass needs just one change: it calls `unbroadcast` on
# every gradient, so that no op has to.

# %%
clock = itertools.count()


class Node:
    def __init__(self, value, inputs=(), backward=None):
        self.value, self.inputs, self.backward, self.born = value, inputs, backward, next(clock)

    def __add__(self, other):
        return Node(self.value + other.value, (self, other), lambda dy: (dy, dy))

    def __mul__(self, other):
        a, b = self.value, other.value
        return Node(a * b, (self, other), lambda dy: (dy * b, dy * a))

    def __matmul__(self, other):
        a, b = self.value, other.value
        return Node(a @ b, (self, other), lambda dy: (dy @ b.T, a.T @ dy))

    def __getitem__(self, ids):
        def backward(dy):
            dx = np.zeros(self.value.shape)
            np.add.at(dx, ids, dy)
            return (dx,)

        return Node(self.value[ids], (self,), backward)

    def sum(self):
        return Node(self.value.sum(), (self,), lambda dy: (np.full(self.value.shape, dy),))


def newest_first(root):
    found, unvisited = set(), [root]
    while unvisited:
        node = unvisited.pop()
        if node not in found:
            found.add(node)
            unvisited.extend(node.inputs)
    return sorted(found, key=lambda node: -node.born)


def gradients(root):
    grads = {root: 1.0}
    for node in newest_first(root):
        if node.inputs:
            for x, dx in zip(node.inputs, node.backward(grads[node])):
                grads[x] = grads.get(x, 0) + unbroadcast(dx, x.value.shape)  # the one change
    return grads


# %% [markdown]
# Here is a small piece of a network that uses every op. It looks up four words in a table of five, passes them through
# a layer, and sums the squares of the results.


# %%
def network(table, W, b):
    Y = table[[3, 0, 3, 1]] @ W + b  # (4 words, 2)
    return (Y * Y).sum()


arrays = rng.standard_normal((5, 3)), rng.standard_normal((3, 2)), rng.standard_normal(2)
leaves = [Node(array) for array in arrays]
grads = gradients(network(*leaves))
print(grads[leaves[0]])

# %% [markdown]
# That is the gradient of the table. Rows 2 and 4 are 0, since those words were not used.
#
# ## From the toy to `nn`
#
# `nn.Tensor` is this toy with more ops and more care. The very same `network` runs on it, passes the engine's gradient
# check, and gives the same gradients as ours.

# %%
tensors = [nn.Tensor(array, requires_grad=True) for array in arrays]
network(*tensors).backward()
for tensor, leaf in zip(tensors, leaves):
    assert np.allclose(tensor.grad, grads[leaf])
nn.gradcheck(network, *tensors)

# %% [markdown]
# Here is its matrix product. In place of `.T` it swaps the last two axes, so that it also serves for a whole stack of
# matrices at once.

# %%
lessons.show(nn.Tensor.__matmul__)

# %% [markdown]
# And this is its `unbroadcast`, which sums over all the copied axes in one call. It also refuses a gradient whose shape
# no broadcasting could explain, and names the op that made it.

# %%
lessons.show(nn.graph._fit)

# %% [markdown]
# You can add an op of your own without touching the engine. Compute the value from the arrays in `.data`, write the
# backward function, and hand both to `nn.record`, just as the toy hands them to `Node`. The ops of the lessons to come
# are all made in this way. This one is $Y_{ij} = a_i \, b_j$, for which the method gives $da_i = \sum_j dY_{ij} \, b_j$
# and $db_j = \sum_i a_i \, dY_{ij}$.


# %%
def outer(a, b):
    def backward(dY):
        return dY @ b.data, a.data @ dY

    return nn.record(a.data[:, None] * b.data, (a, b), backward)


nn.gradcheck(outer, *[nn.Tensor(rng.standard_normal(size), requires_grad=True) for size in (3, 4)])

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (derive): running sums
#
# `np.cumsum` gives $y_i = x_0 + x_1 + \dots + x_i$. Write out its Jacobian for four elements. Then use the method to
# find $dx_j$, and say how NumPy could compute all of $dx$ without the Jacobian. To test your result on an example,
# compare it with `dy @ jacobian(np.cumsum, x)`.
#
# <details><summary>Hint</summary>
#
# Step 2 asks which outputs contain $x_j$. The last input appears in just one. How many does the first appear in?
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** $x_j$ appears, with slope 1, in every $y_i$ with $i \ge j$. So
#
# $$
# J = \begin{pmatrix} 1 & 0 & 0 & 0 \\ 1 & 1 & 0 & 0 \\ 1 & 1 & 1 & 0 \\ 1 & 1 & 1 & 1 \end{pmatrix},
# \qquad dx_j = \sum_{i \ge j} dy_i.
# $$
#
# That is a running sum from the other end: `np.cumsum(dy[::-1])[::-1]`. What flows from left to right in the forward
# pass flows from right to left in the backward pass. You will meet this again in the recurrent networks of lesson 8.

# %% [markdown]
# ### Exercise 2 (write): a product with scaled rows
#
# The forward pass is `Y = s * (X @ W.T)`. `X` has shape (n, p), `W` has (m, p), and `s` has (n, 1), so it scales each
# row of the product by a number of its own. Return `dX, dW, ds`, each with the shape of its input. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Make two ops of it, `Z = X @ W.T` and `Y = s * Z`, and go back through the second one first, to get `dZ` and `ds`.
# Along which axis was `s` copied? For the first op, $Z_{ij} = \sum_k X_{ik} W_{jk}$: mind the order of $j$ and $k$.
#
# </details>


# %%
def scaled_product_backward(X, W, s, dY):
    # BEGIN SOLUTION
    Z = X @ W.T  # (n, m)
    ds = (dY * Z).sum(axis=1, keepdims=True)  # s was copied along each row
    dZ = dY * s
    return dZ @ W, dZ.T @ X, ds
    # END SOLUTION


lessons.check("scaled_product_backward", scaled_product_backward)

# %% [markdown]
# ### Exercise 3 (write): an op that you have never seen
#
# The rows of `A`, of shape (n, p), and of `B`, of shape (m, p), are points. This op gives the squared distance from
# every point of `A` to every point of `B`:
#
# $$
# D_{ij} = \sum_k (A_{ik} - B_{jk})^2.
# $$
#
# That was step 1. Do the other three, and return `dA, dB`. Use NumPy only. Loops will pass; then try without them.
#
# <details><summary>Hint</summary>
#
# $A_{ik}$ appears in $D_{ij}$ for every $j$, and in just one term of each. `A[:, None, :] - B[None, :, :]` holds all
# the differences, with the axes $i$, $j$, $k$, and `dD[:, :, None]` lines up with it. Which axis must go, for each
# input?
#
# </details>


# %%
def squared_distances_backward(A, B, dD):
    # BEGIN SOLUTION
    # dA_ik = Σ_j dD_ij · 2 (A_ik − B_jk), and dB_jk is minus the same terms, summed over i
    terms = 2 * dD[:, :, None] * (A[:, None, :] - B[None, :, :])  # (n, m, p)
    return terms.sum(axis=1), -terms.sum(axis=0)
    # END SOLUTION


lessons.check("squared_distances_backward", squared_distances_backward)

# %% [markdown]
# ### Exercise 4 (try and explain): where a missing transpose can hide
#
# The backward function below has lost both of its transposes. Check it on three kinds of input: random matrices of
# shapes (3, 2) and (2, 4); random matrices that are both (3, 3); and two matrices of the form `M + M.T`, for a random
# square `M`. What happens each time, and why? What does that tell you about choosing inputs for a test?
#
# <details><summary>Hint</summary>
#
# There are two lines of defence, the shapes and the values. When does $B^\top$ have the shape of $B$? When does it have
# its values as well?
#
# </details>


# %%
def no_transposes(A, B, dY):
    return dY @ B, A @ dY


def try_it(A, B):
    try:
        gradient_check(np.matmul, no_transposes, A, B)
    except ValueError:
        print("NumPy refused to multiply these shapes")


# BEGIN SOLUTION
try_it(rng.standard_normal((3, 2)), rng.standard_normal((2, 4)))
M, N = rng.standard_normal((2, 3, 3))
try_it(M, N)
try_it(M + M.T, N + N.T)
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** With three different sizes, the slip cannot even run: the shapes do not fit. With square matrices it
# runs without complaint, and only the gradient check catches it. With symmetric matrices, which equal their own
# transposes, it passes the check as well, because on those inputs it is right.
#
# So test with random values, and give every axis a different length. Real networks are full of square matrices, where
# this slip would raise no error at all.
