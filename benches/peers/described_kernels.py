"""Those of fast_kernels.py for Hopper and Blackwell, where they load through tensor descriptors."""

import triton
import triton.language as tl
from fast_kernels import attend_to_all
from triton.language import constexpr, tensor


@triton.jit
def matmul(
    _a: tensor, _b: tensor, c: tensor, a: tl.tensor_descriptor, b: tl.tensor_descriptor, m: tensor, n: tensor, k: tensor,
    BM: constexpr, BN: constexpr, BK: constexpr,
) -> None:
    row, column = tl.program_id(1) * BM, tl.program_id(0) * BN
    total = tl.zeros([BM, BN], tl.float32)
    for along in range(0, k, BK):
        total = tl.dot(a.load([row, along]), b.load([along, column]), total)
    rows, columns = (row + tl.arange(0, BM))[:, None], (column + tl.arange(0, BN))[None, :]
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@triton.jit
def attention(
    q: tensor, _k: tensor, _v: tensor, out: tensor, k: tl.tensor_descriptor, v: tl.tensor_descriptor, n: tensor,
    BM: constexpr, BN: constexpr, D: constexpr,
) -> None:
    attend_to_all(q, k, v, out, n, BM, BN, D)
