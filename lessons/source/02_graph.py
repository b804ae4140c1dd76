# %% [markdown]
# # 2. The graph
#
# **You need:** lesson 1, and Python classes. **Time:** about 90 minutes.
#
# To train a network, we need the derivative of the loss with respect to every weight. In lesson 1 we measured such
# derivatives, but that needs two runs of the whole network for each weight. We could derive one formula for the whole
# network instead. But it would be many pages long, and we would need a new one after every change to the network.
#
# **Can a program find all its own derivatives, exactly, in about the time of one more run?**
#
# Yes. The method is called *automatic differentiation*, and in this lesson we build it in about thirty lines. It works
# on single numbers here. Lesson 3 extends it to arrays.

# %%
import itertools
import math

import numpy as np

import lessons
import nn
from lessons import draw
from lessons.diagrams import network

# %% [markdown]
# ## A neuron
#
# We need a small calculation to practise on. We take the basic part of a neural network, which is called a *neuron*.

# %% tags=["figure"]
network.neuron()
draw.show(
    "A neuron, from left to right: three inputs are multiplied by three weights and "
    "added together with a bias. The sum goes through an S-shaped activation function."
)

# %% [markdown]
# A neuron computes one number, in three steps:
#
# 1. It multiplies each input by its own weight, and adds the products. The result is a *weighted sum*.
# 2. It adds one more weight, $b$, which is called the *bias*.
# 3. It applies a function that is not a straight line, such as $\tanh$. This is the *activation function*.
#
# Lesson 5 joins many neurons into a network. Here we use one neuron with only one input, so its output is
# $\tanh(w x + b)$. To keep the example small, we treat this output as the loss $L$.
#
# ## A calculation is a graph
#
# Every calculation is made of small operations, such as one addition or one multiplication. The usual short name for an
# operation is *op*. Our neuron has three ops:
#
# $$
# \begin{aligned}
# p &= w\,x \\
# z &= p + b \\
# L &= \tanh z
# \end{aligned}
# $$
#
# Draw a box for each number. Such a box is called a *node*. Then draw an arrow from each input of an op to its output.
# The result is a *computation graph*. (Here "graph" means boxes and arrows, and not the plot of a function.) On each
# arrow, write the local derivative: the derivative of that one op with respect to that one input.

# %% tags=["figure"]
draw.graph(
    {
        "w": "$w$",
        "x": "$x$",
        "p": "$p = w x$",
        "b": "$b$",
        "z": "$z = p + b$",
        "L": r"$L = \tanh z$",
    },
    [
        ("w", "p", "$x$"),
        ("x", "p", "$w$"),
        ("p", "z", "1"),
        ("b", "z", "1"),
        ("z", "L", "$1 - L^2$"),
    ],
    title="One neuron, with the local derivative on each arrow",
)
draw.show(
    "The graph of a neuron. Arrows go from w and x to p, from p and b to z, and from z "
    "to L. Every path to L ends with the same arrow, from z."
)

# %% [markdown]
# A *path* is a sequence of arrows that you can follow from one node to another. The chain rule says: multiply the local
# derivatives along the path. For the path from $w$ to $L$,
#
# $$
# \begin{aligned}
# \frac{\partial L}{\partial w}
# &= \frac{\partial L}{\partial z} \, \frac{\partial z}{\partial p} \, \frac{\partial p}{\partial w} \\
# &= (1 - L^2) \cdot 1 \cdot x
# \end{aligned}
# $$
#
# The paths from $w$, $x$ and $b$ all end with the arrow from $z$ to $L$. So all three derivatives have the factor
# $1 - L^2$. If we start at $L$ and work from right to left, we compute this common factor only once. The table shows
# the steps. As in lesson 1, `dz` means $\partial L / \partial z$. We start from `dL = 1`, because
# $\partial L / \partial L = 1$.
#
# | Op | Receives | Returns |
# |---|---|---|
# | $L = \tanh z$ | `dL` | `dz = dL * (1 - L * L)` |
# | $z = p + b$ | `dz` | `dp = dz` and `db = dz` |
# | $p = w x$ | `dp` | `dw = dp * x` and `dx = dp * w` |
#
# Each row is the backward function of one op, and it needs to know nothing about the other ops.
#
# Computing the values, from left to right, is the *forward pass*. Computing the gradients, from right to left, is the
# *backward pass*. It is also called *backpropagation*.
#
# ## Recording the graph
#
# A program can do the backward pass only if the forward pass records the graph. So we put each number into an object of
# the class `Node`. A node also keeps the nodes that it was made from, and the backward function of the op that made it.
#
# Some nodes, such as $w$, $x$ and $b$, were not made by any op. Such a node is called a *leaf* (plural: *leaves*). It
# has no inputs and no backward function.

# %%
clock = itertools.count()  # next(clock) gives 0, then 1, then 2, ...


class Node:
    def __init__(self, value, inputs=(), backward=None):
        self.value = value
        self.inputs = inputs
        # backward(dy) returns a tuple, with one gradient for each input.
        self.backward = backward
        # A newer node has a larger number. We will need this below.
        self.born = next(clock)

    def __add__(self, other):  # Python calls this for self + other
        return Node(self.value + other.value, (self, other), lambda dy: (dy, dy))

    def __mul__(self, other):  # Python calls this for self * other
        a, b = self.value, other.value
        return Node(a * b, (self, other), lambda dy: (dy * b, dy * a))


def tanh(x):
    y = math.tanh(x.value)
    return Node(y, (x,), lambda dy: (dy * (1 - y * y),))


# %% [markdown]
# The three functions `lambda dy: ...` are the three backward functions of the table. They are only stored now, and are
# called later.
#
# A Python function remembers the variables of the place where it was made. So the lambda in `__mul__` still knows its
# own `a` and `b` when we call it.
#
# **Predict, then run:** which two numbers does the backward function of $2 \times 5$ return for `dy = 10`?

# %% tags=["predict"]
product = Node(2.0) * Node(5.0)
product.backward(10.0)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# It returns 50 and 20. The local derivative for each input of a product is the **other** input. So the gradient of the
# 2 is $10 \times 5$, and the gradient of the 5 is $10 \times 2$.
#
# </details>
#
# ## When a number is used twice, its gradients add
#
# In the neuron, each number was used once. In a real network, one weight is used many times: for example, once for each
# word of a sentence. Here is a small graph in which $a$, $b$, $s$ and $t$ are each used twice.

# %%
a, b = Node(2), Node(3)
s = a + b
t = a * b
u = s + t
v = s * t
L = u + v
names = {a: "a", b: "b", s: "s", t: "t", u: "u", v: "v", L: "L"}


# %% tags=["figure"]
def draw_example(label, title):
    # With dy = 1, a backward function returns its local derivatives.
    arrows = [
        (x, y, str(local))
        for y in (s, t, u, v, L)
        for x, local in zip(y.inputs, y.backward(1))
    ]
    draw.graph({node: label(node) for node in names}, arrows, title=title)


formulas = {s: "a + b = ", t: "ab = ", u: "s + t = ", v: "st = ", L: "u + v = "}
draw_example(
    lambda node: f"{names[node]} = {formulas.get(node, '')}{node.value}",
    "Values in the boxes, local derivatives on the arrows",
)
draw.show(
    "A graph in which a = 2 and b = 3 both go to s = 5 and t = 6. These both go to "
    "u = 11 and v = 30, which add to L = 41. Two arrows leave each of a, b, s and t."
)

# %% [markdown]
# What is $\partial L / \partial s$? Increase $s$ by a tiny amount $\varepsilon$, and follow the two arrows that leave
# it. Then $u$ increases by $1 \cdot \varepsilon$, and $v$ increases by $6\,\varepsilon$. Both changes reach $L$, so $L$
# increases by $7\,\varepsilon$. The derivative is $1 + 6 = 7$.
#
# In general, the gradient of a node $x$ has one term for each arrow that leaves it:
#
# $$
# \frac{\partial L}{\partial x}
# = \sum_{y \text{ that use } x} \frac{\partial L}{\partial y} \, \frac{\partial y}{\partial x}
# $$
#
# So backpropagation has only two rules: **multiply along a path, and add the results of different paths.** The table
# applies them to our graph, from right to left. It starts from `du = 1` and `dv = 1`.
#
# | Gradient | First arrow | Second arrow | Sum |
# |---|---|---|---|
# | `ds` | `du * 1` = 1 | `dv * 6` = 6 | 7 |
# | `dt` | `du * 1` = 1 | `dv * 5` = 5 | 6 |
# | `da` | `ds * 1` = 7 | `dt * 3` = 18 | 25 |
# | `db` | `ds * 1` = 7 | `dt * 2` = 12 | 19 |
#
# ## The order matters
#
# We could compute `da` only after the sums `ds` and `dt` were complete. We say that the backward pass *visits* a node
# when it calls that node's backward function. The rule is: **visit a node only after all the nodes that use it.** An
# order that follows this rule is called a *reverse topological order*.
#
# There is an easy way to get such an order. An op can use only numbers that already exist. So every node that uses $x$
# is newer than $x$. We can simply visit the nodes from the newest to the oldest. That is why each node has the number
# `born`.
#
# In the code, the *root* is the node where the backward pass starts, which is our $L$. The dict `grads` has the nodes
# as its keys. For each node, it holds the sum of the gradients that have arrived so far.


# %%
def all_nodes(root):
    """The root and every node that it depends on, in the order that we find them."""
    found, waiting = {}, [root]  # we use the dict as a set that keeps its order
    while waiting:
        node = waiting.pop()
        if node not in found:
            found[node] = True
            waiting.extend(node.inputs)
    return list(found)


def newest_first(root):
    return sorted(all_nodes(root), key=lambda node: -node.born)


def gradients(root, order=newest_first):
    """A dict that gives ∂root/∂node for every node of the graph."""
    grads = {root: 1}
    for node in order(root):
        if node.inputs:  # a leaf has no backward function
            for x, dx in zip(node.inputs, node.backward(grads[node])):
                grads[x] = grads.get(x, 0) + dx  # paths add
    return grads


print("order of the visits:", *[names[node] for node in newest_first(L)])

# %% tags=["figure"]
draw_example(
    lambda node: f"{names[node]} = {node.value}\nd{names[node]} = {gradients(L)[node]}",
    "The result of gradients(L)",
)
draw.show(
    "The same graph with a gradient in each box. From right to left: dL, du and dv are "
    "1, ds is 7, dt is 6, da is 25 and db is 19."
)

# %% [markdown]
# These are the numbers of our table. We now have a complete small engine: the class `Node`, three ops, and one loop.
# The loop calls each backward function exactly once. So all the derivatives together take about as much time as the
# forward pass.
#
# ## The gradient check
#
# We test the engine with the gradient check of lesson 1, at a random point. The test function uses all three ops, and
# it uses several nodes twice. The measurement runs only the forward pass, so a mistake in a backward function cannot
# affect it.


# %%
def reuses_nodes(a, b):
    s, t = tanh(a + b), a * b
    return (s + t) + s * t


def gradient_check(function, point, gradients, eps=1e-6):
    def value_at(point):
        return function(*[Node(number) for number in point]).value

    leaves = [Node(number) for number in point]
    grads = gradients(function(*leaves))
    claimed = np.array([grads[leaf] for leaf in leaves])

    steps = eps * np.eye(len(point))  # each row changes one input, and no other
    changes = [value_at(point + step) - value_at(point - step) for step in steps]
    measured = np.array(changes) / (2 * eps)

    agree = np.allclose(claimed, measured, rtol=1e-5, atol=1e-7)
    print("passed" if agree else "FAILED", end="   ")
    print("claimed", claimed.round(4), "  measured", measured.round(4))


point = np.random.default_rng(0).uniform(-1, 1, 2)
gradient_check(reuses_nodes, point, gradients)

# %% [markdown]
# ## Two common mistakes
#
# **The first mistake is to assign instead of adding.** Each new gradient of a node then replaces the gradient that
# arrived before it, and only one path is used.


# %%
def overwriting_gradients(root):
    grads = {root: 1}
    for node in newest_first(root):
        if node.inputs:
            for x, dx in zip(node.inputs, node.backward(grads[node])):
                grads[x] = dx  # the mistake
    return grads


gradient_check(reuses_nodes, point, overwriting_gradients)

# %% [markdown]
# **The second mistake is to visit the nodes in the order in which we found them,** without sorting. Each node is still
# visited once, and the gradients are still added. We try it on the graph in the picture, where the right answers are
# `da = 25` and `db = 19`.


# %%
def unsorted_gradients(root):
    return gradients(root, order=all_nodes)


print("order of the visits:", *[names[node] for node in all_nodes(L)])
for node in (s, t, a, b):
    print(f"d{names[node]} = {unsorted_gradients(L)[node]}")
gradient_check(reuses_nodes, point, unsorted_gradients)

# %% [markdown]
# Look at the order: $s$ and $t$ are visited before $u$, although $u$ uses both. At that time they have only the
# gradient from $v$, so they pass only that part to $a$ and $b$. Later $u$ adds its part, and `ds` and `dt` reach the
# right values 7 and 6. But $s$ and $t$ are not visited again, so `da` and `db` stay wrong.
#
# **Predict, then run:** does a gradient check on our neuron find these two mistakes?


# %% tags=["predict"]
def neuron(w, x, b):
    return tanh(w * x + b)


gradient_check(neuron, np.array([0.5, -1.2, 0.9]), overwriting_gradients)
gradient_check(neuron, np.array([0.5, -1.2, 0.9]), unsorted_gradients)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# No, both wrong versions pass. In the neuron each number is used once. So each node receives only one gradient: there
# is nothing to add, and nothing to wait for. Always test a backward pass on a graph that uses some nodes twice.
#
# </details>
#
# ## The same thing in `nn`
#
# In the engine `nn`, you add and multiply objects of the class `Tensor`, and the function `record` makes their nodes.
# Here is its multiplication. It is like our `__mul__`, with one difference: `other` can be a plain number, and then no
# gradient is computed for it.

# %%
lessons.show(nn.Tensor.__mul__)

# %% [markdown]
# A *listing* is a piece of source code that a lesson shows. The next listing is the engine's backward pass. You can
# skip it at first. If you read it, look for the three parts of our loop: `_newest_first`, the call of the node's
# `backward`, and the line with the comment "paths add". The function `_run` makes that call, and checks what it
# returns.
#
# An `edge` is an arrow to one input. `upstream` is the gradient of the root, which was 1 in our code. `kept` holds the
# gradients that the user asked for. The other lines free memory. Lesson 7 explains `dense`.

# %%
lessons.show(nn.graph.gradients, optional=True)

# %% [markdown]
# To ask for the gradient of a leaf, make it with `requires_grad=True`. Then call the method `backward()` of the root.
# It stores the gradient of each such leaf in the leaf's attribute `.grad`. Here is the graph of the picture again.


# %%
def example(a, b):
    s, t = a + b, a * b
    return (s + t) + s * t


A, B = nn.Tensor(2.0, requires_grad=True), nn.Tensor(3.0, requires_grad=True)
example(A, B).backward()
print("ours:", gradients(L)[a], gradients(L)[b])
print("nn's:", A.grad, B.grad)
assert (A.grad, B.grad) == (gradients(L)[a], gradients(L)[b])

# %% [markdown]
# There is one important difference. Our `gradients` starts from zero at each call, but `backward` **adds** to `.grad`.
# This lets you compute a large loss in several parts. It also means that you must clear `.grad` between two steps of
# training.
#
# In `nn`, a graph can be used for only one backward pass. So the next cell calls `example` each time, to make a new
# graph.

# %%
A, B = nn.Tensor(2.0, requires_grad=True), nn.Tensor(3.0, requires_grad=True)
example(A, B).backward()
print("after one pass:             ", A.grad, B.grad)

example(A, B).backward()
print("after a second pass:        ", A.grad, B.grad)

A.grad = B.grad = None
example(A, B).backward()
print("after clearing and one pass:", A.grad, B.grad)

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (derive): a new op, and a backward pass on paper
#
# 1. Find the two local derivatives of the op $y = a / b$.
# 2. Draw the graph of $L = a / (a + b)$. It has two ops, $s = a + b$ and $L = a / s$.
# 3. For $a = 1$ and $b = 3$, write the values in the boxes and the local derivatives on the arrows.
# 4. Work from right to left to find `da` and `db`.
#
# <details><summary>Hint</summary>
#
# Write $a / b$ as $a \cdot b^{-1}$. In the graph, two arrows leave $a$: one goes to $s$, and one goes directly to $L$.
#
# You can test your result. If $a$ and $b$ both grow by 1%, the fraction $L$ does not change. So `a * da + b * db` must
# be 0.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** The local derivatives are $\partial y / \partial a = 1 / b$ and $\partial y / \partial b = -a / b^2$.
#
# The forward pass gives $s = 4$ and $L = 1/4$. The backward pass starts from `dL = 1`:
#
# 1. The division passes $1/s = 1/4$ to $a$, and $-a/s^2 = -1/16$ to $s$.
# 2. The addition passes that $-1/16$ to both $a$ and $b$.
#
# So `db` is $-1/16$. There are two paths from $a$, so `da` is the sum $1/4 - 1/16 = 3/16$.

# %% [markdown]
# ### Exercise 2 (write): add division to our engine
#
# Write the backward function of $y = a / b$. The arguments `a`, `b` and `dy` are plain numbers, not nodes, and `b` is
# never 0. Return the pair `da, db`.
#
# The function `divide` below uses your function to make a new op. `gradients` needs no change. When your answer passes,
# you can run this line to compare with your result in exercise 1:
#
# ```python
# gradient_check(lambda a, b: divide(a, a + b), np.array([1.0, 3.0]), gradients)
# ```
#
# <details><summary>Hint</summary>
#
# Each gradient is `dy` times one local derivative from exercise 1. Check the signs: for positive numbers, a larger $b$
# makes $y$ smaller.
#
# </details>


# %%
def divide_backward(a, b, dy):
    # BEGIN SOLUTION
    return dy / b, -dy * a / b**2
    # END SOLUTION


def divide(a, b):
    def backward(dy):
        return divide_backward(a.value, b.value, dy)

    return Node(a.value / b.value, (a, b), backward)


lessons.check("divide_backward", divide_backward)

# %% [markdown]
# ### Exercise 3 (write): the other direction
#
# The backward pass finds the derivative of **one output** with respect to **every node**. We can also go from left to
# right, and find the derivative of **every node** with respect to **one leaf** $x$. This is called *forward mode*.
#
# It starts at the leaves. The derivative is 1 for $x$ itself, and 0 for every other leaf. Any other node $y$ gets one
# term from each of its inputs $v$:
#
# $$
# \frac{\partial y}{\partial x}
# = \sum_{\text{inputs } v \text{ of } y} \frac{\partial y}{\partial v} \, \frac{\partial v}{\partial x}
# $$
#
# Write it. `nodes` is a list of all the nodes of a graph, with the oldest first, and `x` is one of its leaves. Return a
# dict that has every node $y$ as a key, with the value $\partial y / \partial x$. Do not call `gradients`. For the
# graph in the picture, `forward_mode(newest_first(L)[::-1], a)[L]` should be 25.
#
# Forward mode needs one pass for each leaf. A network has a million leaves and only one loss, so training uses the
# backward pass.
#
# <details><summary>Hint</summary>
#
# Loop over `nodes`, and add one entry to the dict for each node. The inputs of a node are older than the node, so they
# are already in the dict. For a leaf, `y.inputs` is empty, and `y is x` tells you whether it is the chosen leaf. For
# any other node, `zip(y.inputs, y.backward(1))` gives each input together with its local derivative.
#
# </details>


# %%
def forward_mode(nodes, x):
    # BEGIN SOLUTION
    derivatives = {}
    for y in nodes:
        if y.inputs:
            arrows = zip(y.inputs, y.backward(1))
            derivatives[y] = sum(local * derivatives[v] for v, local in arrows)
        else:
            derivatives[y] = 1 if y is x else 0
    return derivatives
    # END SOLUTION


lessons.check("forward_mode", forward_mode)

# %% [markdown]
# ### Exercise 4 (try and explain): why not follow every path?
#
# The backward pass below does not sort the nodes. Whenever a node receives a gradient, it immediately passes that
# gradient to its inputs. Its results are right. The cell tries it on a number that is doubled `depth` times, and counts
# the visits.
#
# 1. Try a `depth` of 5, 10 and 20. How does the number of visits grow, and why?
# 2. How many visits does `gradients` need?
# 3. At a million visits a second, how long would a depth of 50 take? Calculate this, and do not run it. (The networks
#    of lesson 8 make deeper graphs than that for one sentence.)
#
# <details><summary>Hint</summary>
#
# Draw the graph for a depth of 3. Two arrows join each node to the next one. How many different paths go from the first
# node to the last?
#
# </details>


# %%
def follow_every_path(node, dy, grads):
    """Add dy to the node's gradient, and pass it on. Return the number of visits."""
    grads[node] = grads.get(node, 0) + dy
    visits = 1
    if node.inputs:
        for x, dx in zip(node.inputs, node.backward(dy)):
            visits += follow_every_path(x, dx, grads)
    return visits


def count_visits(depth):
    first = last = Node(1)
    for _ in range(depth):
        last = last + last
    grads = {}
    visits = follow_every_path(last, 1, grads)
    print(f"{visits} visits give the gradient {grads[first]}")
    print(f"gradients() gives {gradients(last)[first]}")


count_visits(depth=2)

# %% [markdown] tags=["solution"]
# **Solution.**
#
# 1. The numbers of visits are 63, 2,047 and 2,097,151. For a depth of $n$, that is $2^{n+1} - 1$. Each visit to a node
#    causes two visits to the node before it. So the number of paths doubles with every op, and this method follows each
#    path separately.
# 2. `gradients` needs $n + 1$ visits, one for each node. It waits until all the gradients of a node have arrived, and
#    passes on their sum once. The result is the same, because a backward function only multiplies by a local derivative
#    $k$, and $k\,g_1 + k\,g_2 = k\,(g_1 + g_2)$.
# 3. A depth of 50 needs about $2^{51}$ visits, which take about 70 years. With the right order, 51 visits are enough.

# %% [markdown]
# ## Your own engine
#
# In lessons 2 to 10 you build an engine of your own, one piece in each lesson. Open the file `my_engine.py`, which is
# in the same folder as this notebook, and write the function `backward`. It does the work of our `gradients`, for a
# class `Tensor` that is like our `Node`. Save the file, and run the next cell to check it.
#
# <details><summary>Hint</summary>
#
# Follow `all_nodes` and `gradients`. There are three differences. The gradient of the root is `upstream`, and not 1.
# A node's backward function is called `backward_fn`. And you return nothing: add each leaf's gradient to its `.grad`.
#
# </details>

# %%
lessons.check_engine(2)
