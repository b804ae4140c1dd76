# %% [markdown]
# # 2. The graph
#
# **You need:** lesson 1, and Python classes. **Time:** about 75 minutes.
#
# Measuring a gradient costs two runs of the whole program for every weight. Deriving one formula for a whole network is
# no better: it would fill pages, and change with every change to the network.
#
# **Can a program find all its own derivatives, exactly, for about the price of running it once more?**
#
# It can, and by the end of this lesson you will have built the machine that does it, in about thirty lines. It works on
# single numbers; lesson 3 moves to arrays.

# %%
import itertools
import math

import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw

# %% [markdown]
# ## A calculation is a graph
#
# However long a calculation is, it is made of small steps, which we call *ops*. Here is one neuron,
# $L = \tanh(w x + b)$, as three ops:
#
# $$
# p = w\,x, \qquad s = p + b, \qquad L = \tanh s.
# $$
#
# Draw a box, or *node*, for each number, and an arrow from each input of an op to its output. On the arrow write the
# *local slope*: the derivative of that one op with respect to that one input.

# %%
draw.graph(
    {"w": "$w$", "x": "$x$", "p": "$p = w x$", "b": "$b$", "s": "$s = p + b$", "L": r"$L = \tanh s$"},
    [("w", "p", "$x$"), ("x", "p", "$w$"), ("p", "s", "1"), ("b", "s", "1"), ("s", "L", "$1 - L^2$")],
    title="One neuron, with the local slope on each arrow",
)
plt.show()

# %% [markdown]
# The chain rule says: multiply the slopes along the path. From $w$ to $L$,
#
# $$
# \frac{\partial L}{\partial w}
# = \frac{\partial L}{\partial s} \, \frac{\partial s}{\partial p} \, \frac{\partial p}{\partial w}
# = (1 - L^2) \cdot 1 \cdot x.
# $$
#
# The paths from $w$, $x$ and $b$ all end with the arrow from $s$ to $L$, so all three products have the factor
# $1 - L^2$. If we start at that end and work from right to left, what they share is computed only once. As in lesson 1,
# `ds` means $\partial L / \partial s$.
#
# | Op | Is given | Hands back |
# |---|---|---|
# | (the start) | | `dL = 1`, since $\partial L / \partial L = 1$ |
# | $L = \tanh s$ | `dL` | `ds = dL * (1 - L * L)` |
# | $s = p + b$ | `ds` | `dp = ds` and `db = ds` |
# | $p = w x$ | `dp` | `dw = dp * x` and `dx = dp * w` |
#
# Each row is a backward function, and knows only its own op. Computing the values from left to right is the *forward
# pass*. Going down this table is the *backward pass*, or *backpropagation*.
#
# ## Numbers that remember how they were made
#
# To do this automatically, the forward pass must leave a record. So we wrap each number in a `Node`, which also keeps
# the nodes that it was made from, and the backward function of the op that made it. A *leaf*, such as $w$, was made
# from nothing, and has neither.

# %%
clock = itertools.count()  # next(clock) gives 0, then 1, then 2, ...


class Node:
    def __init__(self, value, inputs=(), backward=None):
        self.value = value
        self.inputs = inputs
        self.backward = backward  # turns this node's gradient into a tuple, with one gradient for each input
        self.born = next(clock)  # we shall need to know which of two nodes is the newer

    def __add__(self, other):  # Python calls this for self + other
        return Node(self.value + other.value, (self, other), lambda dy: (dy, dy))

    def __mul__(self, other):  # and this for self * other
        a, b = self.value, other.value
        return Node(a * b, (self, other), lambda dy: (dy * b, dy * a))


def tanh(x):
    y = math.tanh(x.value)
    return Node(y, (x,), lambda dy: (dy * (1 - y * y),))


# %% [markdown]
# The three `lambda`s are the three ops of the table. None of them runs yet. A Python function remembers the variables
# around it, so the one in `__mul__` will still know its own `a` and `b` when it is called, much later. Try one:

# %%
product = Node(2.0) * Node(5.0)
print("value:", product.value)
print("given dy = 10, it hands back:", product.backward(10.0))

# %% [markdown]
# ## When a number is used twice, its gradients add
#
# In the neuron each number was used once. Networks are not like that: one weight serves every example, and every word
# of a sentence. Here is a small graph in which $a$, $b$, $c$ and $d$ are each used twice.

# %%
a, b = Node(2), Node(3)
c = a + b
d = a * b
e = c + d
f = c * d
L = e + f
names = {a: "a", b: "b", c: "c", d: "d", e: "e", f: "f", L: "L"}
formulas = {c: "a + b = ", d: "ab = ", e: "c + d = ", f: "cd = ", L: "e + f = "}

labels = {node: f"{name} = {formulas.get(node, '')}{node.value}" for node, name in names.items()}
# Given dy = 1, a backward function hands back its local slopes.
arrows = [(x, y, str(slope)) for y in formulas for x, slope in zip(y.inputs, y.backward(1))]
draw.graph(labels, arrows, title="Values in the boxes, local slopes on the arrows")
plt.show()

# %% [markdown]
# What is $\partial L / \partial c$? Nudge $c$ by a tiny $\varepsilon$ and follow the arrows. It moves $e$ by
# $1 \cdot \varepsilon$, and it moves $f$ by $6\,\varepsilon$. Both happen at once, and both reach $L$, which therefore
# moves by $7\,\varepsilon$. In general, a node gets one term from each op that uses it:
#
# $$
# \frac{\partial L}{\partial x}
# = \sum_{y \text{ that use } x} \frac{\partial L}{\partial y} \, \frac{\partial y}{\partial x}.
# $$
#
# **Along a path, multiply. Where paths meet, add.** That is the whole of backpropagation. For our graph, from right to
# left, starting with `de = df = 1`:
#
# | Gradient | Through its first user | Through its second user | Sum |
# |---|---|---|---|
# | `dc` | `de * 1` = 1 | `df * 6` = 6 | 7 |
# | `dd` | `de * 1` = 1 | `df * 5` = 5 | 6 |
# | `da` | `dc * 1` = 7 | `dd * 3` = 18 | 25 |
# | `db` | `dc * 1` = 7 | `dd * 2` = 12 | 19 |
#
# ## The order matters
#
# We could not fill in the row of `da` until the sums `dc` and `dd` were complete. A node's *turn* is the moment when it
# hands its gradient back to its inputs, and it must come **after the turn of every node that uses it**. Such an order
# is called a *reverse topological order*, and there is an easy way to get one. An op cannot use a number that does not
# exist yet, so every user of a node is newer than that node. Take the nodes from the newest to the oldest, which is
# what `born` is for.
#
# In the code, the *root* is the node that we differentiate, our $L$. The dict `grads` has the nodes themselves as its
# keys, and holds each one's sum so far.


# %%
def nodes_under(root):
    """The root and all that it was made from, each once, in the order in which a search comes upon them."""
    found, unvisited = {}, [root]  # a dict is a set that keeps its order
    while unvisited:
        node = unvisited.pop()
        if node not in found:
            found[node] = True
            unvisited.extend(node.inputs)
    return list(found)


def newest_first(root):
    return sorted(nodes_under(root), key=lambda node: -node.born)


def gradients(root, order=newest_first):
    """A dict that gives ∂root/∂node for every node under the root."""
    grads = {root: 1}
    for node in order(root):
        if node.inputs:
            for x, dx in zip(node.inputs, node.backward(grads[node])):
                grads[x] = grads.get(x, 0) + dx  # paths add
    return grads


grads = gradients(L)
print("turns:", *[names[node] for node in newest_first(L)])
labels = {node: f"{name} = {node.value}\nd{name} = {grads[node]}" for node, name in names.items()}
draw.graph(labels, arrows, title="After the backward pass")
plt.show()

# %% [markdown]
# These are the numbers of our table. The machine is finished: `Node`, three ops, and a loop that calls each backward
# function exactly once. That is why all the derivatives together cost about as much as the forward pass.
#
# ## Check it
#
# Now the gradient check of lesson 1, at a random point, on a function that uses all three ops and uses several nodes
# twice. The measured side runs only the forward pass, so it owes nothing to our backward functions. Each `h` is a row
# of `eps * np.eye(...)`, which nudges one input and leaves the others alone.


# %%
def tangle(a, b):
    c, d = tanh(a + b), a * b
    return (c + d) + c * d


def gradient_check(function, point, gradients, eps=1e-6):
    def value_at(point):
        return function(*map(Node, point)).value

    leaves = [Node(number) for number in point]
    grads = gradients(function(*leaves))
    claimed = np.array([grads[leaf] for leaf in leaves])
    measured = np.array([(value_at(point + h) - value_at(point - h)) / (2 * eps) for h in eps * np.eye(len(point))])
    agree = np.allclose(claimed, measured, rtol=1e-5, atol=1e-7)
    print("passed" if agree else "FAILED", "  claimed", claimed.round(4), "  measured", measured.round(4))


point = np.random.default_rng(0).uniform(-1, 1, 2)
gradient_check(tangle, point, gradients)

# %% [markdown]
# ## Two ways to get it wrong
#
# **Assigning in place of adding.** Each user of a node then wipes out what the one before it handed back.


# %%
def overwriting_gradients(root):
    grads = {root: 1}
    for node in newest_first(root):
        if node.inputs:
            for x, dx in zip(node.inputs, node.backward(grads[node])):
                grads[x] = dx
    return grads


gradient_check(tangle, point, overwriting_gradients)

# %% [markdown]
# **Taking the nodes as the search finds them,** without sorting. Every node still gets exactly one turn, and the
# gradients are still added. Here it is on the graph that we drew, where the right answer is `da = 25` and `db = 19`.


# %%
def unsorted_gradients(root):
    return gradients(root, order=nodes_under)


wrong = unsorted_gradients(L)
print("turns:", *[names[node] for node in nodes_under(L)])
print("  ".join(f"d{names[node]} = {wrong[node]}" for node in (c, d, a, b)))
gradient_check(tangle, point, unsorted_gradients)

# %% [markdown]
# Look at the turns: $c$ and $d$ go before $e$, which uses them both. So they hand back only what has come from $f$.
# When $e$ adds its share, `dc` and `dd` do reach the right 7 and 6, but too late for $a$ and $b$ to hear of it.
#
# Both slips are easy to miss, because neither shows in a graph where each number is used once. The neuron passes:


# %%
def neuron(w, x, b):
    return tanh(w * x + b)


for slip in (overwriting_gradients, unsorted_gradients):
    gradient_check(neuron, np.array([0.5, -1.2, 0.9]), slip)

# %% [markdown]
# ## The same thing in `nn`
#
# In the engine, the thing that you add and multiply is a `Tensor`, and `record` gives it its node. Here is the product.
# It is our `__mul__`, except that it accepts a plain number as well, and spends no work on that number's gradient.

# %%
lessons.show(nn.Tensor.__mul__)

# %% [markdown]
# And here is the backward pass. Find our loop in it: `_newest_first`, the call `backward(dy)`, and the line marked
# "paths add". An `edge` leads to an input, and `upstream` is the root's own gradient, our 1. Only the gradients in
# `kept`, those of the leaves that asked for one, are returned. The rest frees memory as it goes, and checks what each
# backward function returns. `_fit` is for lesson 3, and `RowGradient` and `dense` for lesson 7.

# %%
lessons.show(nn.graph.gradients)

# %% [markdown]
# You call it as `L.backward()`, which leaves the gradient of each leaf in that leaf's `.grad`. A leaf asks for one with
# `requires_grad=True`.


# %%
def example(a, b):
    c, d = a + b, a * b
    return (c + d) + c * d


A, B = nn.Tensor(2.0, requires_grad=True), nn.Tensor(3.0, requires_grad=True)
example(A, B).backward()
print("ours:", grads[a], grads[b])
print("nn's:", A.grad, B.grad)
assert (A.grad, B.grad) == (grads[a], grads[b])

# %% [markdown]
# One difference will matter when you train a network. Our `gradients` starts afresh at each call, but `backward` *adds*
# to `.grad`, so that a loss can be handled in several parts. Between two steps of training you must clear it. (A
# backward pass uses its graph up, so we call `example` again each time to make a new one.)

# %%
example(A, B).backward()
print("after a second pass:    ", A.grad, B.grad)

A.grad = B.grad = None
example(A, B).backward()
print("cleared, then once more:", A.grad, B.grad)

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (derive): a new op, and a backward pass on paper
#
# Find the two local slopes of the op $y = a / b$.
#
# Then draw the graph of $L = a / (a + b)$, which has the two ops $s = a + b$ and $L = a / s$. For $a = 1$ and $b = 3$,
# write the values in the boxes and the local slopes on the arrows, and work from right to left to find `da` and `db`.
#
# <details><summary>Hint</summary>
#
# $a / b = a \cdot b^{-1}$. In the graph, two arrows leave $a$: one to $s$, and one straight to $L$. To test your
# result, nudge $a$ by $\varepsilon a$ and $b$ by $\varepsilon b$. That scales the top and the bottom of the fraction
# alike, so $L$ does not move, and `a * da + b * db` must be 0.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** The local slopes are $\partial y / \partial a = 1 / b$ and $\partial y / \partial b = -a / b^2$.
#
# Forward, $s = 4$ and $L = 1/4$. Backward, from `dL = 1`:
#
# 1. The division hands $1/s = 1/4$ to $a$, and $-a/s^2 = -1/16$ to $s$.
# 2. The sum hands its $-1/16$ to both $a$ and $b$.
#
# So `db` is $-1/16$, and `da` is the sum of two paths, $1/4 - 1/16 = 3/16$.

# %% [markdown]
# ### Exercise 2 (write): teach the machine to divide
#
# Write the backward function of $y = a / b$. The arguments `a`, `b` and `dy` are plain numbers, not nodes. Return the
# pair `da, db`. The function `divide` below makes an op of it, and `gradients` needs no change. Once you have passed,
# `gradient_check(lambda a, b: divide(a, a + b), np.array([1.0, 3.0]), gradients)` will mark your exercise 1.
#
# <details><summary>Hint</summary>
#
# Each of the two is `dy` times one local slope from exercise 1. For positive numbers, a larger $b$ makes $y$ smaller.
#
# </details>


# %%
def divide_backward(a, b, dy):
    # BEGIN SOLUTION
    return dy / b, -dy * a / b**2
    # END SOLUTION


def divide(a, b):
    return Node(a.value / b.value, (a, b), lambda dy: divide_backward(a.value, b.value, dy))


lessons.check("divide_backward", divide_backward)

# %% [markdown]
# ### Exercise 3 (write): the other direction
#
# The backward pass finds the derivative of *one output* with respect to *every node*. Going from left to right instead
# finds the derivative of *every node* with respect to *one leaf* $x$. This is called *forward mode*. It starts from
# $\partial x / \partial x = 1$, and from 0 for every other leaf. For a node $y$ that is no leaf,
#
# $$
# \frac{\partial y}{\partial x}
# = \sum_{v \text{ among the inputs of } y} \frac{\partial y}{\partial v} \, \frac{\partial v}{\partial x}.
# $$
#
# Write it. `nodes` is a list of all the nodes of a graph, oldest first, and `x` is one of its leaves. Return a dict
# that gives $\partial y / \partial x$ for each node $y$. Do not call `gradients`. On the graph that we drew,
# `forward_mode(newest_first(L)[::-1], a)[L]` should be 25.
#
# Forward mode needs one pass for each leaf, which is why a network, with a million leaves and one loss, goes backward.
#
# <details><summary>Hint</summary>
#
# Loop over `nodes`, and fill in the dict as you go: a node's inputs are older, so they are in it already. A leaf has an
# empty `y.inputs`. For any other node, `zip(y.inputs, y.backward(1))` pairs each input with its local slope.
#
# </details>


# %%
def forward_mode(nodes, x):
    # BEGIN SOLUTION
    slopes = {}
    for y in nodes:
        if y.inputs:
            slopes[y] = sum(local * slopes[v] for v, local in zip(y.inputs, y.backward(1)))
        else:
            slopes[y] = 1 if y is x else 0
    return slopes
    # END SOLUTION


lessons.check("forward_mode", forward_mode)

# %% [markdown]
# ### Exercise 4 (try and explain): why not follow every path?
#
# Here is a backward pass that needs no order at all. Whenever a node is handed a gradient, it passes it on at once. Its
# answers are right. The cell tries it on a number that is doubled `depth` times, and counts the turns taken.
#
# Try a `depth` of 5, 10 and 20. How does the count grow, and why? How many turns does `gradients` take? At a million
# turns a second, how long would a depth of 50 take? (Work it out: do not run it. The networks of lesson 8 are deeper
# than that when they read one sentence.)
#
# <details><summary>Hint</summary>
#
# Draw the graph for a depth of 3. Two arrows join each node to the next. How many routes lead from one end to the
# other?
#
# </details>


# %%
def follow_every_path(node, dy, grads):
    """Add dy to the node's gradient, and pass it on. Returns the number of turns taken."""
    grads[node] = grads.get(node, 0) + dy
    if not node.inputs:
        return 1
    return 1 + sum(follow_every_path(x, dx, grads) for x, dx in zip(node.inputs, node.backward(dy)))


depth = 2
start = end = Node(1)
for _ in range(depth):
    end = end + end

found = {}
turns = follow_every_path(end, 1, found)
print(f"gradient {found[start]} (gradients says {gradients(end)[start]}), after {turns} turns")

# %% [markdown] tags=["solution"]
# **Solution.** The counts are 63, 2,047 and 2,097,151, which is $2^{n+1} - 1$ for a depth of $n$. Each node calls the
# one before it twice, so the number of paths doubles with every op, and this method walks each path separately.
#
# `gradients` takes $n + 1$ turns, one for each node. It waits until all of a node's gradients have arrived, and passes
# on their sum just once. That gives the same answer, because a backward function only multiplies by a slope:
# $k\,g_1 + k\,g_2 = k\,(g_1 + g_2)$.
#
# A depth of 50 needs $2^{51}$ turns, or about 70 years, against 51 turns. The order is what lets one turn for each
# node be enough.
