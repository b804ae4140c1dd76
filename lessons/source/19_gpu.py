# %% [markdown]
# # 19. The GPU
#
# **You need:** lessons 1 to 9, especially the matrix product (lesson 3) and the GRU's gates (lesson 8). You do not need
# a GPU. **Time:** about three hours.
#
# So far, all our code has run on the *CPU*, the main processor of a computer. Large networks are trained on a *GPU*
# (graphics processing unit). It has thousands of small processors, which all do the same calculation on different
# numbers. But a program does not become fast only because it runs there. A small model can even become slower.
#
# **What does a GPU spend its time on, and how do we write a program for it?**
#
# You will write three such programs, in Python. A simulator runs them on any computer, and the same code runs on a real
# GPU. Each cell that can use a GPU prints what it ran on. The outputs on the course's website were made without one, so
# none of them is a measurement of a GPU's speed.

# %%
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw
from lessons.diagrams import gpu as diagrams
from lessons.examples import simulator
from lessons.examples.launch import launch
from lessons.examples.simulator import KernelError, jit, simulate
from nn.backend import fused, to_device, to_host

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## One code for two devices
#
# The CPU and the GPU are called *devices*. The CPU with its memory is also called the *host*. Python always runs on the
# host. The GPU has its own memory, the *global memory*, and computes only with arrays that are there. We explain the
# other parts of this picture, launches and shared memory, below.

# %% tags=["figure"]
diagrams.two_devices()
draw.show(
    "On the left, the host: a CPU and its memory. On the right, the GPU: groups of"
    " processors, each with a small shared memory, and one large global memory. The CPU"
    " sends launches to the GPU, and arrays are copied between the two large memories."
)

# %% [markdown]
# *CuPy* is a library with the same functions as NumPy, but its arrays are on a GPU from the company NVIDIA. This is why
# the engine's ops call `xp.tanh` and not `np.tanh`. The name `xp` means NumPy after `nn.use("cpu")`, and CuPy after
# `nn.use("cuda")`. (*CUDA* is NVIDIA's system for programming its GPUs.) With `nn.use("auto")`, the engine takes a GPU
# if it finds one that works.
#
# A tensor stays on the device where it was made, so choose the device before you make a model. `to_device` copies an
# array to the chosen device, and `to_host` copies it back. (`@contextmanager` lets us use a function in a `with`
# statement. The body of the `with` runs at the `yield`.)


# %%
@contextmanager
def best_device():
    """Use a GPU inside a `with` block, if there is one. Then go back to the CPU."""
    try:
        yield nn.use("auto")
    finally:
        nn.use("cpu")


def gradient_of_a_gru():
    nn.manual_seed(0)  # NumPy draws the initial weights, for both devices
    gru = nn.GRU(4, 8)
    x = nn.Tensor(np.random.default_rng(0).standard_normal((2, 5, 4), np.float32))
    gru(x).sum().backward()
    return to_host(gru.w_h.grad)


on_the_cpu = gradient_of_a_gru()
with best_device() as device:
    if device == "cuda":
        assert np.allclose(gradient_of_a_gru(), on_the_cpu, atol=1e-4)
        print("It ran on the GPU, and the gradient is the same as on the CPU.")
    else:
        print("It ran only on the CPU, because this computer has no usable GPU.")

# %% [markdown]
# If you have no GPU and want to try one, open this lesson on Google Colab, and choose a GPU under "Change runtime
# type". On your own computer with an NVIDIA GPU, run `%pip install "cupy-cuda12x[ctk]"` in a new cell.
#
# ## Launches and memory traffic
#
# A *kernel* is a small program that runs on the GPU. (It is not Jupyter's kernel.) Each call such as `xp.tanh(x)` or
# `a * b` starts one kernel, and that is called a *launch*. The kernel reads its inputs from global memory, and writes
# its result there. The amount that it reads and writes is its *memory traffic*.
#
# Take the last equation of a GRU step, which mixes the old state with the candidate:
#
# $$
# h' = (1 - z) \circ h + z \circ \hat h.
# $$
#
# It is *element-wise*: each element of the result depends only on the same element of each input. We can count its
# launches and its traffic without a GPU. NumPy calls the method `__array_ufunc__` for each element-wise operation, so
# an array of our class `Counted` can print them all. `.view(Counted)` gives an array that class.


# %%
def mix(z, h, h_hat):
    return (1 - z) * h + z * h_hat


class Counted(np.ndarray):
    def __array_ufunc__(self, operation, method, *inputs):
        reads = sum(isinstance(x, np.ndarray) for x in inputs)
        print(f"launch {operation.__name__:8}  arrays read: {reads}, written: 1")
        return operation(*map(np.asarray, inputs)).view(Counted)


z, h, h_hat = np.random.default_rng(0).random((3, 10), np.float32)
_ = mix(z.view(Counted), h.view(Counted), h_hat.view(Counted))

# %% [markdown]
# One line of Python makes 4 launches, and moves 11 arrays. How long does that take? There are two costs.
#
# - Each launch takes some time $t$ on the host, for any size of array. Python and CuPy must check the arguments, find
#   memory for the result, and send the request.
# - The memory can move only $b$ bytes in a second. This number is its *bandwidth*. One float32 number is 4 bytes.
#
# The arithmetic of an element-wise kernel takes much less time than its traffic, so we leave it out. The host can
# launch the next kernel while the GPU works, so the time is the larger of the two costs. For $k$ launches that move $m$
# arrays of $n$ elements:
#
# $$
# \text{time} \approx \max\left(k \, t, \; \frac{4 \, m \, n}{b}\right).
# $$
#
# To draw this, we *assume* two round numbers: $t$ is 10 microseconds, and $b$ is 300 gigabytes in a second. (A
# microsecond is $10^{-6}$ seconds, and a gigabyte is $10^9$ bytes.) Your GPU will have other values.


# %%
def estimated_seconds(launches, arrays, n, t=10e-6, b=300e9):
    return np.maximum(launches * t, 4 * arrays * n / b)


for n in (100, 64 * 100, 100_000_000):
    print(f"{n:11,} elements: {1e6 * estimated_seconds(4, 11, n):6,.0f} microseconds")

# %% [markdown]
# A batch of 64 states of width 100 takes as long as one state. We say that such a step is *bound by launches*: the GPU
# mostly waits for Python, and a faster GPU would not help. A GRU has this
# problem, because it needs several launches for each token, one after another. Attention handles all the tokens in each
# launch. That is one reason why it suits a GPU better.
#
# With 100 million elements, the launches do not matter. That step is *bound by traffic*.
#
# ### Fusing
#
# To *fuse* operations is to do them all in one kernel. It reads $z$, $h$ and $\hat h$ once, keeps the intermediate
# results inside the processor, and writes $h'$. That is 1 launch in place of 4, and 4 arrays in place of 11.

# %% tags=["figure"]
sizes = np.logspace(2, 8, 200)
plt.loglog(sizes, 1e6 * estimated_seconds(4, 11, sizes), label="four kernels")
plt.loglog(sizes, 1e6 * estimated_seconds(1, 4, sizes), "--", label="one fused kernel")
plt.text(3e3, 60, "bound by launches")
plt.text(1.2e6, 5e3, "bound by traffic")
plt.title("an estimate from two assumed numbers, not a measurement")
plt.gca().set(xlabel="elements in each array", ylabel="microseconds")
plt.legend()
draw.show(
    "The estimated time is constant up to about 200,000 elements, and then grows with"
    " the size. The fused kernel's line is lower at every size."
)

# %% [markdown]
# So fusing helps at every size. In the engine, we get it by writing `@fused` above a function of arrays. With NumPy,
# the function runs as it is written. With CuPy, it becomes one kernel. The engine's GRU computes its gates in this way.


# %%
@fused
def fused_mix(z, h, h_hat):
    return (1 - z) * h + z * h_hat


with best_device() as device:
    result = to_host(fused_mix(to_device(z), to_device(h), to_device(h_hat)))
    is_right = np.allclose(result, mix(z, h, h_hat))
    print(f"On the device {device!r}, it is right:", is_right)

# %% [markdown]
# ## Timing work that has not finished
#
# A launch only puts a kernel into a queue. Python continues at once, and the GPU does the work later. Such work is
# called *asynchronous*.

# %% tags=["figure"]
diagrams.queue()
draw.show(
    "Two time lines. With small arrays, each kernel ends long before the next launch."
    " With large arrays, the host ends its four launches while the GPU is still at"
    " the second kernel."
)

# %% [markdown]
# To see what this does to a clock, we imitate a GPU. A worker takes jobs from a queue, and each job
# takes 0.05 seconds. We give it 10 jobs. **Predict** both times.

# %% tags=["predict"]
with ThreadPoolExecutor(max_workers=1) as worker:
    start = time.perf_counter()
    jobs = [worker.submit(time.sleep, 0.05) for _ in range(10)]
    print(f"after the last launch:  {time.perf_counter() - start:.1f} seconds")
    jobs[-1].result()  # wait for the last job
    print(f"after the last result:  {time.perf_counter() - start:.1f} seconds")

# %% [markdown]
# <details><summary>The answer</summary>
#
# About 0 and 0.5 seconds. The first time measures only how long it took to fill the queue.
#
# </details>
#
# Waiting until the queue is empty is called *synchronising*. Anything that brings a value to the host must wait for it:
# `to_host`, `.numpy()`, `.item()`, `print`, and an `if` that tests an element. This gives three rules for timing.
#
# 1. Run the work once before you measure. The first call also has to *compile* its kernels, which means to translate
#    them into the GPU's own instructions.
# 2. Synchronise before you start the clock, so that you do not measure earlier work.
# 3. Synchronise before you stop the clock.


# %%
def seconds(work, synchronise=True, repeats=5):
    to_host(work())  # rules 1 and 2
    start = time.perf_counter()
    for _ in range(repeats):
        result = work()
    if synchronise:
        to_host(result)  # rule 3
    return (time.perf_counter() - start) / repeats


with best_device() as device:
    if device == "cuda":
        large = nn.xp.ones((2048, 2048), np.float32)
        for name, synchronise in [("wrong", False), ("right", True)]:
            taken = seconds(lambda: (large @ large)[0, 0], synchronise)
            print(f"On the GPU, the {name} way gives {1000 * taken:.2f} milliseconds.")
    else:
        print("Nothing was timed. With no GPU there is no queue to wait for.")

# %% [markdown]
# In training we want the opposite: we avoid synchronising, so that the queue is never empty. So do not call
# `loss.item()` at every step. Call it when you print.
#
# ## A first kernel
#
# A kernel is one function that runs many times at once. Each of these runs is a *thread*. All the threads have the same
# code and the same arguments. But each has its own index, and uses it to choose its own part of the work.
#
# The threads come in *blocks* of equal size. Each block runs on one group of processors in the first picture. A kernel
# learns where it is from an object called `jit`:
#
# - `jit.blockIdx.x` is the index of the block;
# - `jit.blockDim.x` says how many threads a block has;
# - `jit.threadIdx.x` is the index of the thread inside its block.

# %% tags=["figure"]
diagrams.blocks()
draw.show(
    "Three blocks of four threads above an array of ten elements. Each thread has an"
    " arrow to one element. The last two threads have no element."
)

# %% [markdown]
# Here is the fused `mix`, written by hand. It has no loop over the elements, because each thread computes one. A kernel
# returns nothing. It writes into an array that we give to it. `simulate` takes the kernel, the number of blocks, the
# number of threads in a block, and then the kernel's arguments. The two numbers are written as tuples, such as `(3,)`.


# %%
def mix_kernel(z, h, h_hat, out):
    i = jit.blockIdx.x * jit.blockDim.x + jit.threadIdx.x
    if i < out.shape[0]:
        out[i] = (1 - z[i]) * h[i] + z[i] * h_hat[i]


def empty(*shape):
    """New memory holds any values. We use nan, to see what a kernel has not written."""
    return np.full(shape, np.nan, np.float32)


def traffic(visits):
    reads = sum(visit.action == "reads" for visit in visits)
    return f"{reads} reads and {len(visits) - reads} writes of global memory"


mixed = empty(10)
visits = simulate(mix_kernel, (3,), (4,), z, h, h_hat, mixed)  # 3 blocks of 4 threads
print("right:", np.allclose(mixed, mix(z, h, h_hat)))
print(traffic(visits))

# %% [markdown]
# The simulator counts `z[i]` twice. A compiled kernel would usually read it once. Real blocks are also larger: 256
# threads is a common size, and 1,024 is the limit.
#
# We launched 12 threads for 10 elements, so the `if` is needed. Without it, a real GPU reports nothing in most cases.
# It reads or overwrites whatever comes next in its memory, which may be another array. The simulator stops.


# %%
def try_kernel(kernel, blocks, threads, *arrays):
    try:
        print(traffic(simulate(kernel, blocks, threads, *arrays)))
    except KernelError as error:
        print(textwrap.fill(f"KernelError: {error}", 80))


def mix_without_if(z, h, h_hat, out):
    i = jit.blockIdx.x * jit.blockDim.x + jit.threadIdx.x
    out[i] = (1 - z[i]) * h[i] + z[i] * h_hat[i]


try_kernel(mix_without_if, (3,), (4,), z, h, h_hat, empty(10))

# %% [markdown]
# The message gives each index as a pair (x, y), because threads and blocks can also be arranged in a table. We use
# that below.
#
# ## Shared memory and barriers
#
# Each block has a small and very fast memory, its *shared memory*. All the threads of that block can read and write it,
# and no other block can. It saves traffic when several threads need the same number.
#
# In the next kernel, each element of a row is added to its two neighbours. The row is treated as a circle, so its two
# ends are neighbours too. One block does one row. Each thread copies one element into shared memory, and then reads
# three elements from there.
#
# The threads do not run at the same speed, and their order is unknown. So a thread must not read its neighbour's
# element until the neighbour has written it. `jit.syncthreads()` is a *barrier*: each thread waits there until all the
# threads of its block have arrived.

# %%
THREADS = 8  # the size of a shared array must be a constant


def neighbours_kernel(x, out):
    row, t = jit.blockIdx.x, jit.threadIdx.x
    shared = jit.shared_memory(np.float32, THREADS)
    shared[t] = x[row, t]
    jit.syncthreads()
    left, right = (t + THREADS - 1) % THREADS, (t + 1) % THREADS
    out[row, t] = shared[left] + shared[t] + shared[right]


two_rows, sums = np.arange(16, dtype=np.float32).reshape(2, 8), empty(2, 8)
try_kernel(neighbours_kernel, (2,), (THREADS,), two_rows, sums)
print(sums)

# %% [markdown]
# Without shared memory, it would need 48 reads. Now we remove the barrier.


# %%
def neighbours_without_barrier(x, out):
    row, t = jit.blockIdx.x, jit.threadIdx.x
    shared = jit.shared_memory(np.float32, THREADS)
    shared[t] = x[row, t]
    left, right = (t + THREADS - 1) % THREADS, (t + 1) % THREADS
    out[row, t] = shared[left] + shared[t] + shared[right]


try_kernel(neighbours_without_barrier, (2,), (THREADS,), two_rows, empty(2, 8))

# %% [markdown]
# Thread 0 ran first, and read an element that thread 7 had not yet written. The simulator calls the shared arrays
# `shared_1`, `shared_2` and so on, in the order in which they were made.
#
# This mistake is a *race*: two threads use one element, at least one of them writes it, and no barrier is between them.
# The result then depends on which thread is first. On a real GPU, such a kernel can be right a thousand times and then
# be wrong once. There are three rules for barriers.
#
# 1. Put a barrier between a write and another thread's read.
# 2. Put a barrier between a read and another thread's next write. This one is easy to forget in a loop.
# 3. All the threads of a block must reach each barrier. So do not put it inside an `if` that only some of them enter.
#
# There is no barrier between blocks. So if one block writes an element, no other block may read it or write it.
#
# ### How the simulator works
#
# It runs one thread until that thread reaches a barrier, and then the next thread. When all have arrived, it starts
# again with the first. (A *greenlet* is a function call that can pause, and `switch` continues it.)

# %%
lessons.show(simulator.run_block)

# %% [markdown]
# Each array remembers who has visited each element, and after how many barriers. The definition of a race is then a few
# lines, so the simulator finds a race even when its own order of the threads gives the right numbers. The whole program
# is `lessons/examples/simulator.py`.

# %%
lessons.show(simulator.Visit.races_with)

# %% [markdown]
# ## The matrix product
#
# Most of a network's arithmetic is in matrix products, $C_{ij} = \sum_k A_{ik} B_{kj}$. The simplest kernel gives each
# element of $C$ to one thread. We arrange the threads in a table: `x` is the index of the column, and `y` is the index
# of the row. Each block is a square of 4 by 4 threads. The square part of $C$ that it computes is called a *tile*.

# %%
TILE = 4


def product_kernel(A, B, C):
    row = jit.blockIdx.y * TILE + jit.threadIdx.y
    column = jit.blockIdx.x * TILE + jit.threadIdx.x
    if row < C.shape[0] and column < C.shape[1]:
        total = 0.0
        for k in range(A.shape[1]):
            total += A[row, k] * B[k, column]
        C[row, column] = total


def blocks_for(C):
    rows, columns = C.shape
    return (columns + TILE - 1) // TILE, (rows + TILE - 1) // TILE  # x, y; rounded up


A, B = np.random.default_rng(0).standard_normal((2, 8, 8), np.float32)
C = empty(8, 8)
try_kernel(product_kernel, blocks_for(C), (TILE, TILE), A, B, C)
print("right:", np.allclose(C, A @ B, atol=1e-5))

# %% [markdown]
# $A$ and $B$ have only 128 elements, so each was read 8 times. This kernel does one multiplication for every two reads.
# It is bound by traffic, although a GPU could multiply much faster.
#
# But the 4 threads in one row of a block all read the same row of $A$. They could share it. A *tiled* product moves
# along the $k$ axis in steps of 4. In each step, the block copies one tile of $A$ and one tile of $B$ into shared
# memory. Each thread copies one element of $A$ and one of $B$. Then each thread adds 4 terms to its total, from shared
# memory.

# %% tags=["figure"]
diagrams.tiles()
draw.show(
    "Three matrices, each of two by two tiles. The lower right tile of C needs the"
    " lower row of tiles of A, and the right column of tiles of B. The first tile of"
    " each is in a frame."
)

# %% [markdown]
# You find what this saves in exercise 1, and write it in exercise 4. For `A @ B`, CuPy calls NVIDIA's library cuBLAS,
# whose kernels use the same idea with many more details.
#
# ## The same kernels on a GPU
#
# CuPy can translate a Python function into a kernel, with `cupyx.jit.rawkernel`. (*JIT* means "just in time": it
# compiles the function at its first call.) Our `launch` takes the same arguments as `simulate`. It uses the GPU if the
# arrays are there.

# %%
lessons.show("lessons.examples.launch")


# %%
def result_of(kernel, blocks, threads, inputs, shape):
    out = to_device(empty(*shape))
    launch(kernel, blocks, threads, *(to_device(x, np.float32) for x in inputs), out)
    return to_host(out)


with best_device() as device:
    for kernel, blocks, threads, inputs, wanted in [
        (mix_kernel, (3,), (4,), [z, h, h_hat], mixed),
        (neighbours_kernel, (2,), (THREADS,), [two_rows], sums),
        (product_kernel, blocks_for(C), (TILE, TILE), [A, B], C),
    ]:
        got = result_of(kernel, blocks, threads, inputs, wanted.shape)
        assert np.allclose(got, wanted, atol=1e-5)
    print("All three ran", "on the GPU." if device == "cuda" else "in the simulator.")

# %% [markdown]
# CuPy understands only a part of Python, and the simulator does not check that. To run on a GPU, your kernels must
# follow these rules.
#
# - Use numbers, arithmetic, `if`, `while`, `for ... in range(...)`, `len`, `min`, `max`, and `return` with no value.
#   Use no lists and no NumPy functions.
# - Read and write one element at a time. A shared array has only one axis.
# - On a GPU, each variable has one fixed type, which comes from its first value. After `total = 0` it is an integer,
#   and adding a fraction is an error. So start a sum with `0.0`.
# - A thread's index has a smaller integer type than `8` has, so `t += 8` is an error too. Loop with `range(t, n, 8)`.
# - Write `0 <= i and i < n` in place of `0 <= i < n`.
#
# CuPy's `jit` has more functions than the simulator's, which has only those of this lesson.
#
# ## Summary
#
# - With small arrays, the number of launches decides the time. With large arrays, it is often the memory traffic.
# - Fusing reduces both. Shared memory reduces the traffic when threads need the same numbers.
# - The GPU works asynchronously. Synchronise when you measure a time, and avoid it when you train.
#
# ## Exercises
#
# The checks run your kernels in the simulator. To run one yourself, use `try_kernel`. You can call `print` in it there.
#
# ### Exercise 1 (derive): the traffic of a tiled product
#
# $A$, $B$ and $C$ are $n \times n$ matrices, and a tile is $T \times T$. Assume that $T$ divides $n$.
#
# 1. How many reads of global memory does `product_kernel` make? How many does the tiled product make? Test your first
#    formula with the count above.
# 2. Both do $2 n^3$ arithmetic operations: one multiplication and one addition for each term. Suppose that a GPU can do
#    $6 \cdot 10^{12}$ operations in a second, and read $300 \cdot 10^9$ bytes in a second. For which $T$ do the reads
#    take as long as the arithmetic?
#
# <details><summary>Hint</summary>
#
# Count the reads of one thread, and multiply by the number of threads. In the tiled product, how many steps are there,
# and how many elements does one thread copy in each? One element is 4 bytes.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** There are $n^2$ threads. In `product_kernel`, each reads $2 n$ elements, which gives $2 n^3$ reads. For
# $n = 8$ that is 1,024, as the simulator counted. In the tiled product, each thread copies 2 elements in each of the
# $n / T$ steps. That gives $2 n^3 / T$ reads, which is $T$ times fewer.
#
# The two times are equal when
#
# $$
# \frac{4 \cdot 2 n^3 / T}{300 \cdot 10^9} = \frac{2 n^3}{6 \cdot 10^{12}}.
# $$
#
# The size $n$ cancels, and $T = 80$. With smaller tiles, the kernel waits for memory. A block can have at most 1,024
# threads, which is 32 by 32. So in a fast kernel each thread computes several elements of a larger tile.

# %% [markdown]
# ### Exercise 2 (write): an element-wise kernel
#
# Write the backward pass of $h' = (1 - z) \circ h + z \circ \hat h$ as one kernel. All seven arguments are vectors of
# the same length. `dy` is the gradient of $h'$. Write the three gradients into `dz`, `dh` and `dh_hat`, which have no
# values yet. The check uses several sizes of block, and it can launch more threads than there are elements.
#
# <details><summary>Hint</summary>
#
# Find the thread's element as in `mix_kernel`. The gate $z$ appears in both terms of $h'$, so its derivative has two
# terms. Each gradient has the factor `dy[i]`.
#
# </details>


# %%
def mix_backward_kernel(z, h, h_hat, dy, dz, dh, dh_hat):
    # BEGIN SOLUTION
    i = jit.blockIdx.x * jit.blockDim.x + jit.threadIdx.x
    if i < z.shape[0]:
        dz[i] = dy[i] * (h_hat[i] - h[i])
        dh[i] = dy[i] * (1 - z[i])
        dh_hat[i] = dy[i] * z[i]
    # END SOLUTION


lessons.check("mix_backward_kernel", mix_backward_kernel)

# %% [markdown]
# ### Exercise 3 (write): the sum of each row
#
# The softmax and layer norm both need the sum of each row. Write a kernel that puts the sum of row `r` of the matrix
# `x` into `out[r]`. There is one block for each row, with `THREADS` threads, which is 8. A row can have any length,
# also less than 8.
#
# The threads must share the work: for a row of $n$ elements, each thread may read at most $n / 8$ of them, rounded up.
# That gives eight partial sums. Add them in shared memory. The check accepts any safe way to do that, but the fastest
# way is in the figure below. In each round, half of the remaining threads work.

# %% tags=["figure"]
diagrams.tree()
draw.show(
    "Eight numbers become four, then two, then one. In each round, the right half of"
    " the numbers is added to the left half."
)

# %% [markdown]
# <details><summary>Hint</summary>
#
# Thread `t` first adds the columns `range(t, x.shape[1], THREADS)`, and writes its sum into the shared array, even if
# that sum is 0. Then use a `while` loop, in which `half` is 4, 2 and 1. Only the threads with `t < half` add, but all
# must reach the barrier. At the end, only one thread writes `out`.
#
# </details>


# %%
def row_sum_kernel(x, out):
    # BEGIN SOLUTION
    row, t = jit.blockIdx.x, jit.threadIdx.x
    partial = jit.shared_memory(np.float32, THREADS)
    total = 0.0
    for column in range(t, x.shape[1], THREADS):
        total += x[row, column]
    partial[t] = total
    half = THREADS // 2
    while half > 0:
        jit.syncthreads()
        if t < half:
            partial[t] += partial[t + half]
        half //= 2
    if t == 0:
        out[row] = partial[0]
    # END SOLUTION


lessons.check("row_sum_kernel", row_sum_kernel)

# %% [markdown]
# ### Exercise 4 (write): the tiled product
#
# Write the tiled kernel for $C = A B$. It is launched like `product_kernel`, with blocks of `TILE` by `TILE` threads.
# The matrices need not be square, and `TILE` need not divide their sizes. In each step along $k$, a thread may read at
# most one element of `A` and one of `B`.
#
# <details><summary>Hint</summary>
#
# Make two shared arrays of `TILE * TILE` elements, and keep element `(y, x)` of a tile at `y * TILE + x`. Loop with
# `for start in range(0, A.shape[1], TILE)`. Thread `(x, y)` copies `A[row, start + x]` and `B[start + y, column]`, or 0
# where that is outside the matrix. A thread that is outside `C` must still copy, and still reach the barriers. Each
# step needs two barriers.
#
# </details>


# %%
def tiled_product_kernel(A, B, C):
    # BEGIN SOLUTION
    x, y = jit.threadIdx.x, jit.threadIdx.y
    row, column = jit.blockIdx.y * TILE + y, jit.blockIdx.x * TILE + x
    tile_of_A = jit.shared_memory(np.float32, TILE * TILE)
    tile_of_B = jit.shared_memory(np.float32, TILE * TILE)
    total = 0.0
    for start in range(0, A.shape[1], TILE):
        in_A = row < A.shape[0] and start + x < A.shape[1]
        in_B = start + y < B.shape[0] and column < B.shape[1]
        tile_of_A[y * TILE + x] = A[row, start + x] if in_A else 0.0
        tile_of_B[y * TILE + x] = B[start + y, column] if in_B else 0.0
        jit.syncthreads()  # the tiles are complete
        for k in range(TILE):
            total += tile_of_A[y * TILE + k] * tile_of_B[k * TILE + x]
        jit.syncthreads()  # no thread needs these tiles any more
    if row < C.shape[0] and column < C.shape[1]:
        C[row, column] = total
    # END SOLUTION


lessons.check("tiled_product_kernel", tiled_product_kernel)

# %% [markdown]
# ### Exercise 5 (try and explain): the gradient of an embedding
#
# In lesson 7, the backward pass of an embedding added each token's gradient to that token's row of the table. The
# kernel below does that for a table of width 1, with one thread for each token.
#
# Predict what happens with the ids `[0, 1, 2, 3]`, and with `[0, 1, 1, 3]`. Then try both with `try_kernel`, the blocks
# `(1,)` and the threads `(4,)`. The arguments are `np.array(ids)`, `np.ones(4)` and `np.zeros(4)`. Which values could
# `dE[1]` get on a real GPU? Would one barrier help?
#
# <details><summary>Hint</summary>
#
# `+=` is three steps: read, add and write. Write down the steps of two threads in different orders.
#
# </details>


# %%
def embedding_backward_kernel(ids, dy, dE):
    i = jit.threadIdx.x
    dE[ids[i]] += dy[i]


# %%
# BEGIN SOLUTION
for ids in ([0, 1, 2, 3], [0, 1, 1, 3]):
    arrays = np.array(ids), np.ones(4), np.zeros(4)
    try_kernel(embedding_backward_kernel, (1,), (4,), *arrays)
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** With different ids, each thread has its own element, and the kernel is right. With a repeated id, two
# threads race. If one finishes before the other starts, `dE[1]` is 2, which is right. If both read the 0 before either
# writes, both write 1, and one gradient is lost. So a test with different ids would pass, and training would be wrong
# for the most common words.
#
# One barrier does not help, because both threads would still write between the same two barriers. A GPU has a special
# instruction for this, the *atomic* addition, which reads, adds and writes as one step. CuPy's `add.at` uses it. The
# order of the additions is still unknown, so the rounding errors can differ. That is why two runs on a GPU can give
# slightly different results with the same seed.
