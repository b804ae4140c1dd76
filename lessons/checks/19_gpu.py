from collections import Counter
from collections.abc import Callable
from math import ceil

import numpy as np

from lessons import Exercise
from lessons.examples.simulator import KernelError, jit, simulate
from nn.backend import Array

THREADS, TILE = 8, 4  # as in the lesson


def run(
    kernel: Callable,
    blocks: tuple,
    threads: tuple,
    inputs: list,
    shapes: dict,
    most_reads: int = 0,
    fewest_writers: int = 0,
) -> list:
    """The outputs, whose `shapes` are given by name. No thread may read more than `most_reads` input elements."""
    outputs = {name: np.full(shape, np.nan) for name, shape in shapes.items()}
    visits = simulate(kernel, blocks, threads, *inputs, *outputs.values())
    for name, output in outputs.items():
        if np.isnan(output).any():
            raise KernelError(
                f"{name}{np.argwhere(np.isnan(output))[0].tolist()} has no value at the end. One thread must write"
                f" it, with `{name}[…] = …`. It starts with no value, so `+=` does not work. `{name} = …` and `return`"
                " write nothing into the array."
            )
    if len({(v.block, v.thread) for v in visits if v.action == "writes"}) < fewest_writers:
        raise KernelError("one thread writes several elements. Each thread must compute only its own, with no loop.")
    reads = Counter((v.block, v.thread) for v in visits if v.action == "reads" and v.array not in outputs)
    if most_reads and max(reads.values(), default=0) > most_reads:
        raise KernelError(
            "a thread reads more of the global memory than the task allows."
            " Let each thread read only its own part, and pass the numbers on in shared memory."
        )
    return list(outputs.values())


def four_vectors(rng: np.random.Generator, length: int, threads: int) -> tuple:
    return rng.uniform(0.1, 0.9, length), *rng.standard_normal((3, length)), threads


def gradients(kernel: Callable, z: Array, h: Array, h_hat: Array, dy: Array, threads: int) -> list:
    shapes = dict.fromkeys(["dz", "dh", "dh_hat"], z.shape)
    return run(kernel, (ceil(len(z) / threads),), (threads,), [z, h, h_hat, dy], shapes, fewest_writers=len(z))


def own_element() -> int:
    return jit.blockIdx.x * jit.blockDim.x + jit.threadIdx.x


def mix_backward(
    formulas: Callable = lambda z, h, h_hat, dy: (dy * h_hat - dy * h, dy - dy * z, dy * z),
    element: Callable = own_element,
    in_range: Callable = lambda i, length: i < length,
) -> Callable:
    def kernel(z: Array, h: Array, h_hat: Array, dy: Array, dz: Array, dh: Array, dh_hat: Array) -> None:
        if in_range(i := element(), len(z)):
            dz[i], dh[i], dh_hat[i] = formulas(z[i], h[i], h_hat[i], dy[i])

    return kernel


def one_thread_for_all(z: Array, h: Array, h_hat: Array, dy: Array, dz: Array, dh: Array, dh_hat: Array) -> None:
    for i in range(len(z) if own_element() == 0 else 0):
        dz[i], dh[i], dh_hat[i] = dy[i] * (h_hat[i] - h[i]), dy[i] * (1 - z[i]), dy[i] * z[i]


def row_sums(kernel: Callable, x: Array) -> Array:
    return run(kernel, (len(x),), (THREADS,), [x], {"out": len(x)}, ceil(x.shape[1] / THREADS))[0]


def row_sum(slip: str = "") -> Callable:
    def kernel(x: Array, out: Array) -> None:
        row, t, shared = jit.blockIdx.x, jit.threadIdx.x, jit.shared_memory(np.float32, THREADS)
        columns = range(t, x.shape[1], THREADS)
        shared[t] = sum(x[row, column] for column in (columns[:1] if slip == "one column" else columns))
        jit.syncthreads()
        for half in (4, 2) if slip == "last round" else (4, 2, 1):
            if t < half:
                shared[t] += shared[t + half]
            if slip != "no barrier" and (slip != "barrier in if" or t < half):
                jit.syncthreads()
        if t == 0 or slip == "all write":
            out[row] = shared[0]

    return kernel


def one_thread_for_a_row(x: Array, out: Array) -> None:
    if jit.threadIdx.x == 0:
        out[jit.blockIdx.x] = sum(x[jit.blockIdx.x, column] for column in range(x.shape[1]))


def matrices(rng: np.random.Generator, rows: int, inner: int, columns: int) -> tuple[Array, Array]:
    return rng.standard_normal((rows, inner)), rng.standard_normal((inner, columns))


def product(kernel: Callable, A: Array, B: Array) -> Array:
    (rows, inner), columns = A.shape, B.shape[1]
    blocks = ceil(columns / TILE), ceil(rows / TILE)
    return run(kernel, blocks, (TILE, TILE), [A, B], {"C": (rows, columns)}, 2 * ceil(inner / TILE))[0]


def tiled_product(slip: str = "") -> Callable:
    def kernel(A: Array, B: Array, C: Array) -> None:
        (x, y), (rows, inner), columns = jit.threadIdx, A.shape, B.shape[1]
        block_x, block_y = jit.blockIdx[::-1] if slip == "x for rows" else jit.blockIdx
        row, column, total = block_y * TILE + y, block_x * TILE + x, 0.0
        a = jit.shared_memory(np.float32, TILE * TILE)
        b = jit.shared_memory(np.float32, TILE * TILE)
        is_in_C = row < rows and column < columns
        copies = is_in_C or slip != "copies zeros"
        if slip == "leaves early" and not is_in_C:
            return
        for start in range(0, inner - inner % TILE if slip == "whole tiles" else inner, TILE):
            a[y * TILE + x] = A[row, start + x] if copies and row < rows and start + x < inner else 0
            b[y * TILE + x] = B[start + y, column] if copies and column < columns and start + y < inner else 0
            jit.syncthreads()
            total = 0.0 if slip == "last tile" else total
            for k in range(min(TILE, inner - start) if is_in_C else 0):
                total += a[y * TILE + k] * b[k * TILE + x]
            if slip != "one barrier":
                jit.syncthreads()
        if is_in_C:
            C[row, column] = total

    return kernel


def without_tiles(A: Array, B: Array, C: Array) -> None:
    row, column = jit.blockIdx.y * TILE + jit.threadIdx.y, jit.blockIdx.x * TILE + jit.threadIdx.x
    if row < C.shape[0] and column < C.shape[1]:
        C[row, column] = sum(A[row, k] * B[k, column] for k in range(A.shape[1]))


EXERCISES = [
    Exercise(
        "mix_backward_kernel",
        inputs=lambda rng: four_vectors(rng, int(rng.choice([7, 11])), int(rng.integers(3, 6))),
        edge_cases=lambda rng: [four_vectors(rng, *sizes) for sizes in [(1, 1), (3, 2), (8, 4), (2, 8)]],
        right=mix_backward(),
        use=gradients,
        results=["dz", "dh", "dh_hat"],
        slips={
            "the last block has more threads than elements. Those threads must do nothing.": (
                mix_backward(in_range=lambda i, length: True)
            ),
            "every block works on the first elements. The element also depends on jit.blockIdx.x.": (
                mix_backward(element=lambda: jit.threadIdx.x)
            ),
            "one thread does the work of several, so the others wait. Give each thread one element, with no loop.": (
                one_thread_for_all
            ),
            "dz has the wrong sign. A larger z gives more of h_hat, and less of h.": (
                mix_backward(lambda z, h, h_hat, dy: (dy * (h - h_hat), dy * (1 - z), dy * z))
            ),
            "z is in both terms, so dz also needs the derivative of (1 − z) h.": (
                mix_backward(lambda z, h, h_hat, dy: (dy * h_hat, dy * (1 - z), dy * z))
            ),
            "dh and dh_hat are exchanged. h is multiplied by 1 − z, and h_hat by z.": (
                mix_backward(lambda z, h, h_hat, dy: (dy * (h_hat - h), dy * z, dy * (1 - z)))
            ),
            "those are the local derivatives alone. The chain rule multiplies each by dy[i].": (
                mix_backward(lambda z, h, h_hat, dy: (h_hat - h, 1 - z, z))
            ),
        },
    ),
    Exercise(
        "row_sum_kernel",
        inputs=lambda rng: (rng.standard_normal((2, rng.integers(9, 20))),),
        edge_cases=lambda rng: [(rng.standard_normal(shape),) for shape in [(1, 1), (2, 3), (1, 8), (3, 16)]],
        right=row_sum(),
        use=row_sums,
        results=["out"],
        slips={
            "you add only the first 8 columns. In a longer row, each thread must add several.": row_sum("one column"),
            "one round is missing. The loop must also run when half is 1.": row_sum("last round"),
            "each round reads what the round before it wrote, so a barrier must be between them.": (
                row_sum("no barrier")
            ),
            "only some threads reach a barrier, but all must. Either it is inside an `if`, or some threads repeat the"
            " loop more often. The barrier, and the line that changes the loop's variable, go outside the `if`.": (
                row_sum("barrier in if")
            ),
            "all the threads write out[row], which is a race. Let only thread 0 write it.": row_sum("all write"),
            "a thread reads more than an eighth of its row. Give each thread every eighth column, and add their sums"
            " in shared memory.": one_thread_for_a_row,
        },
        rtol=1e-4,
        atol=1e-4,
    ),
    Exercise(
        "tiled_product_kernel",
        inputs=lambda rng: matrices(rng, int(rng.integers(2, 4)), int(rng.integers(5, 8)), int(rng.integers(2, 4))),
        edge_cases=lambda rng: [matrices(rng, *sizes) for sizes in [(1, 2, 1), (4, 4, 4), (5, 2, 3), (2, 9, 6)]],
        right=tiled_product(),
        use=product,
        results=["C"],
        slips={
            "a fast thread overwrites a tile that another thread still reads. Each step needs a second barrier, after"
            " the sum.": tiled_product("one barrier"),
            "only some threads reach a barrier. A thread that is outside C must still copy its elements, and wait at"
            " each barrier.": tiled_product("leaves early"),
            "a thread that is outside C copies zeros, but other threads need its elements. For A, test only the row and"
            " the place along k. For B, test only the place along k and the column.": tiled_product("copies zeros"),
            "the last tile is missing when TILE does not divide the width of A. Include it, and fill its empty places"
            " with 0.": tiled_product("whole tiles"),
            "a part of C is not written when C is not square. jit.blockIdx.x counts the columns, and jit.blockIdx.y"
            " counts the rows.": tiled_product("x for rows"),
            "only the last step counts. Set the total to 0 once, before the loop, and add to it in every step.": (
                tiled_product("last tile")
            ),
            "a thread reads too much of the global memory. In each step, copy one element of A and one of B into"
            " shared memory, and multiply from there.": without_tiles,
        },
        rtol=1e-4,
        atol=1e-4,
    ),
]
