"""A check of the tool itself: ./run check.py"""

import cuda_on_cpu
import cupy as cp
import numpy as np


def same(found, expected):
    np.testing.assert_allclose(found.get(), expected, rtol=1e-5, atol=1e-5)


def fails(function, text):
    try:
        function()
    except Exception as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"expected {text}")


a = np.random.default_rng(0).standard_normal((4, 70, 64), np.float32)
x, ids = cp.array(a), np.array([3, 0, 3])
same(cp.arange(6).reshape(2, 3).sum(0), [3, 5, 7])
same(x @ x.mT, a @ a.mT)
same(x[0].T @ x[1], a[0].T @ a[1])
same(x[ids, :, ids], a[ids, :, ids])
same(x[x > 1], a[a > 1])
same(x.argsort(), a.argsort(kind="stable"))
same(x.cumsum(1), a.cumsum(1))
same(x.astype("f2").max(1), a.astype("f2").max(1))
totals = cp.zeros(4)
cp.add.at(totals, ids, 1)
same(totals, [1, 0, 0, 2])
same(cp.ElementwiseKernel("T x", "T y", "y = 1 / (1 + exp(-x))", "sigmoid")(x), 1 / (1 + np.exp(-a)))
same(
    cp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "norm2")(x, axis=2),
    np.linalg.norm(a, axis=2),
)
same(cp.fuse(kernel_name="fused")(lambda x: cp.sum(cp.tanh(x) * x, axis=1))(x), (np.tanh(a) * a).sum(1))
centred = cp.fuse(kernel_name="centred")(lambda x: x - cp.max(x, axis=0))
same(centred(x), a - a.max(0))
assert abs(cp.random.Generator(cp.random.Philox4x3210(1)).random(10**5, dtype="f4").mean() - 0.5) < 0.01

row_sums = cp.RawKernel(
    """extern "C" __global__ void row_sums(const float* x, float* out) {
        __shared__ float warps[2];
        extern __shared__ float reversed[];
        reversed[63 - threadIdx.x] = x[blockIdx.x * 64 + threadIdx.x];
        __syncthreads();
        float sum = reversed[threadIdx.x];
        for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
        if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = sum;
        __syncthreads();
        if (threadIdx.x == 0) out[blockIdx.x] = warps[0] + warps[1];
    }""",
    "row_sums",
)
sums = cp.empty((4, 70), "f4")
row_sums((280,), (64,), (x, sums), shared_mem=256)
same(sums, a.sum(2))
fails(lambda: row_sums((1,), (2048,), (x, sums)), "InvalidValue")
fails(cp.RawKernel('extern "C" __global__ void f(float* x) { *x = std::exp(1.f); }', "f").compile, "error")

with cuda_on_cpu.counting() as counts:
    float((cp.array(a[0]) @ x[0].T).sum())
assert [counts[name] for name in ("launches", "blas", "uploads", "downloads", "syncs")] == [1, 1, 1, 1, 1], counts

with cp.cuda.Stream() as stream:
    stream.begin_capture()
    totals += 1
    graph = stream.end_capture()
    same(totals, [1, 0, 0, 2])
    graph.launch(), graph.launch()
    same(totals, [3, 2, 2, 4])
    stream.begin_capture()
    fails(totals.get, "aptur")
    fails(stream.synchronize, "StreamCaptureUnsupported")
    fails(stream.end_capture, "StreamCaptureInvalidated")
print("ok")
