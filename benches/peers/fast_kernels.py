"""The matmul and the attention of examples/kernels, as Triton is best at them.

They ask more of their sizes than ours do: the JIT has seen multiples of 16, and the matmul's K is a multiple of its step.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit
def matmul(
    a: tensor, b: tensor, c: tensor, m: tensor, n: tensor, k: tensor, BM: constexpr, BN: constexpr, BK: constexpr
) -> None:
    """Rows and columns beyond the edge wrap around, so that the loop has no mask."""
    rows = (tl.program_id(1) * BM + tl.arange(0, BM))[:, None]
    columns = (tl.program_id(0) * BN + tl.arange(0, BN))[None, :]
    along = tl.arange(0, BK)
    in_a = (tl.program_id(1) * BM + tl.arange(0, BM)) % m
    in_b = (tl.program_id(0) * BN + tl.arange(0, BN)) % n
    in_a, in_b = in_a[:, None] * k + along[None, :], along[:, None] * n + in_b[None, :]
    total = tl.zeros([BM, BN], tl.float32)
    for _ in range(0, k, BK):
        total = tl.dot(tl.load(a + in_a), tl.load(b + in_b), total)
        a += BK
        b += BK * n
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@triton.jit
def rows_of(matrix: tensor, start: tensor, n: tensor, BN: constexpr, D: constexpr, RAGGED: constexpr) -> tensor:
    keys = (start + tl.arange(0, BN))[:, None]
    if isinstance(matrix, tl.tensor_descriptor):
        return matrix.load([tl.program_id(1), start, 0]).reshape(BN, D)
    elif RAGGED:
        return tl.load(matrix + (keys * D + tl.arange(0, D)[None, :]), mask=keys < n, other=0.0)
    else:
        return tl.load(matrix + (keys * D + tl.arange(0, D)[None, :]))


@triton.jit
def attend(
    queries: tensor, k: tensor, v: tensor, high: tensor, weight: tensor, total: tensor, start: tensor, n: tensor,
    BN: constexpr, D: constexpr, RAGGED: constexpr,
) -> tuple[tensor, tensor, tensor]:
    scale: constexpr = 1.44269504 / D**0.5
    keys = start + tl.arange(0, BN)
    scores = tl.dot(queries, tl.trans(rows_of(k, start, n, BN, D, RAGGED)))
    if RAGGED:
        scores = tl.where(keys[None, :] < n, scores, -float("inf"))
    values = rows_of(v, start, n, BN, D, RAGGED)
    higher = tl.maximum(high, tl.max(scores, 1) * scale)
    weights, decay = tl.exp2(scores * scale - higher[:, None]), tl.exp2(high - higher)
    return higher, weight * decay + tl.sum(weights, 1), tl.dot(weights.to(tl.float16), values, total * decay[:, None])


@triton.jit
def attention(
    q: tensor, k: tensor, v: tensor, out: tensor, n: tensor, BM: constexpr, BN: constexpr, D: constexpr
) -> None:
    head = tl.program_id(1) * n * D
    attend_to_all(q, k + head, v + head, out, n, BM, BN, D)


@triton.jit
def attend_to_all(
    q: tensor, k: tensor, v: tensor, out: tensor, n: tensor, BM: constexpr, BN: constexpr, D: constexpr
) -> None:
    """The last keys have a step of their own, so that the loop has no mask."""
    head = tl.program_id(1) * n * D
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    at = head + rows * D + tl.arange(0, D)[None, :]
    queries = tl.load(q + at, mask=rows < n, other=0.0)
    high = tl.full([BM], -float("inf"), tl.float32)
    weight = tl.zeros([BM], tl.float32)
    total = tl.zeros([BM, D], tl.float32)
    whole = n // BN * BN
    for start in range(0, whole, BN):
        high, weight, total = attend(queries, k, v, high, weight, total, start, n, BN, D, False)
    if whole < n:
        high, weight, total = attend(queries, k, v, high, weight, total, whole, n, BN, D, True)
    tl.store(out + at, total / weight[:, None], mask=rows < n)
