"""Kernels whose compiled code judges the simulator. Matrices are row-major, and constants come last."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell, hopper
from triton.language import constexpr, tensor
from triton.language.extra import libdevice


@triton.jit
def softmax(x: tensor, out: tensor, n: tensor, BLOCK: constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + columns
    row = tl.load(x + at, mask=columns < n, other=-float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), mask=columns < n)


@triton.jit
def layer_norm(x: tensor, weight: tensor, bias: tensor, out: tensor, n: tensor, BLOCK: constexpr) -> None:
    x += tl.program_id(0) * n
    out += tl.program_id(0) * n
    sums = tl.zeros([BLOCK], tl.float32)
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        values = tl.load(x + columns, mask=columns < n, other=0.0).to(tl.float32)
        sums += values
        squares += values * values
    mean = tl.sum(sums, 0) / n
    scale = 1 / tl.sqrt(tl.sum(squares, 0) / n - mean * mean + 1e-5)
    for start in range(0, n, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        inside = columns < n
        normal = (tl.load(x + columns, mask=inside).to(tl.float32) - mean) * scale
        result = normal * tl.load(weight + columns, mask=inside) + tl.load(bias + columns, mask=inside)
        tl.store(out + columns, result, mask=inside)


@triton.jit
def gemm(
    a: tensor, b: tensor, c: tensor, m: tensor, n: tensor, k: tensor,
    BM: constexpr, BN: constexpr, BK: constexpr, TRANSPOSED: constexpr, PRECISION: constexpr,
) -> None:
    """`TRANSPOSED` has a bit for each factor that is stored transposed."""
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    columns = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    total = tl.zeros([BM, BN], c.dtype.element_ty)
    for step in range(tl.cdiv(k, BK)):
        along = step * BK + tl.arange(0, BK)
        across, down = along[None, :], along[:, None]
        left = a + (across * m + rows if TRANSPOSED & 1 else rows * k + across)
        right = b + (columns * k + down if TRANSPOSED & 2 else down * n + columns)
        x = tl.load(left, mask=(rows < m) & (across < k), other=0.0)
        y = tl.load(right, mask=(down < k) & (columns < n), other=0.0)
        total = tl.dot(x, y, total, input_precision=PRECISION, out_dtype=total.dtype)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@triton.jit
def tile(start: tensor, ROWS: constexpr, COLUMNS: constexpr) -> tensor:
    return start + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@triton.jit
def scaled_product(
    a: tensor, a_scales: tensor, b: tensor, b_scales: tensor, c: tensor,
    SIZE: constexpr, K: constexpr, LEFT: constexpr, RIGHT: constexpr, ALONG_K: constexpr, BLOCK: constexpr,
) -> None:
    """Two 4-bit elements share a byte: neighbours along K, or else along M or N."""
    A_PACKS: constexpr = 2 if LEFT == "e2m1" else 1
    B_PACKS: constexpr = 2 if RIGHT == "e2m1" else 1
    if ALONG_K:
        x, y = tl.load(tile(a, SIZE, K // A_PACKS)), tl.load(tile(b, K // B_PACKS, SIZE))
    else:
        x, y = tl.load(tile(a, SIZE // A_PACKS, K)), tl.load(tile(b, K, SIZE // B_PACKS))
    x_scales, y_scales = tl.load(tile(a_scales, SIZE, K // BLOCK)), tl.load(tile(b_scales, SIZE, K // BLOCK))
    product = tl.dot_scaled(
        x, x_scales, LEFT, y, y_scales, RIGHT,
        lhs_k_pack=ALONG_K or A_PACKS == 1, rhs_k_pack=ALONG_K or B_PACKS == 1,
    )
    tl.store(tile(c, SIZE, SIZE), product)


@triton.jit
def attention(
    q: tensor, k: tensor, v: tensor, out: tensor, n: tensor, scale: tensor,
    BM: constexpr, BN: constexpr, D: constexpr, CAUSAL: constexpr,
) -> None:
    first = tl.program_id(0) * BM
    queries = tl.load(tile(q + first * D, BM, D))
    most = tl.full([BM], -float("inf"), tl.float32)
    weight = tl.zeros([BM], tl.float32)
    total = tl.zeros([BM, D], tl.float32)
    for start in range(0, first + BM if CAUSAL else n, BN):
        scores = tl.dot(queries, tl.trans(tl.load(tile(k + start * D, BN, D)))) * (scale * 1.44269504)
        if CAUSAL:
            seen = (first + tl.arange(0, BM))[:, None] >= (start + tl.arange(0, BN))[None, :]
            scores = tl.where(seen, scores, -1e6)
        new_most = tl.maximum(most, tl.max(scores, 1))
        powers, decay = tl.exp2(scores - new_most[:, None]), tl.exp2(most - new_most)
        weight = weight * decay + tl.sum(powers, 1)
        total = tl.dot(powers.to(queries.dtype), tl.load(tile(v + start * D, BN, D)), total * decay[:, None])
        most = new_most
    tl.store(tile(out + first * D, BM, D), total / weight[:, None])


@triton.jit
def scan(x: tensor, out: tensor, ROWS: constexpr, COLUMNS: constexpr, AXIS: constexpr, REVERSE: constexpr) -> None:
    tl.store(tile(out, ROWS, COLUMNS), tl.cumsum(tl.load(tile(x, ROWS, COLUMNS)), AXIS, reverse=REVERSE))


@triton.jit
def histogram(x: tensor, by_element: tensor, by_block: tensor, n: tensor, BLOCK: constexpr, BINS: constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    bins = tl.load(x + at, mask=at < n, other=0)
    tl.atomic_add(by_element + bins, 1, mask=at < n)
    tl.atomic_add(by_block + tl.arange(0, BINS), tl.histogram(bins, BINS, mask=at < n), sem="relaxed")


@triton.jit
def transpose(x: tensor, out: tensor, ROWS: constexpr, COLUMNS: constexpr) -> None:
    tl.store(tile(out, COLUMNS, ROWS), tl.trans(tl.load(tile(x, ROWS, COLUMNS))))


@triton.jit
def argmax(x: tensor, values: tensor, places: tensor, ROWS: constexpr, COLUMNS: constexpr) -> None:
    value, place = tl.max(tl.load(tile(x, ROWS, COLUMNS)), 1, return_indices=True)
    tl.store(values + tl.arange(0, ROWS), value)
    tl.store(places + tl.arange(0, ROWS), place)


@triton.jit
def sort(x: tensor, out: tensor, ROWS: constexpr, COLUMNS: constexpr) -> None:
    tl.store(tile(out, ROWS, COLUMNS), tl.sort(tl.load(tile(x, ROWS, COLUMNS))))


@triton.jit
def gather(x: tensor, places: tensor, out: tensor, ROWS: constexpr, COLUMNS: constexpr) -> None:
    chosen = tl.gather(tl.load(tile(x, ROWS, COLUMNS)), tl.load(tile(places, ROWS, COLUMNS)), 1)
    tl.store(tile(out, ROWS, COLUMNS), chosen)


@triton.jit
def convert(x: tensor, out: tensor, BLOCK: constexpr) -> None:
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at).to(out.dtype.element_ty))


@triton.jit
def philox(out: tensor, seed: tensor, BLOCK: constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.randint(seed, at).to(tl.int32, bitcast=True))


@triton.jit
def math(x: tensor, out: tensor, BLOCK: constexpr) -> None:
    at = tl.arange(0, BLOCK)
    value = tl.load(x + at)
    results = (
        tl.sin(value), tl.cos(value), tl.log(value), tl.erf(value), tl.rsqrt(value), libdevice.tanh(value),
        libdevice.atan(value), libdevice.log1p(value), libdevice.expm1(value), libdevice.pow(value, value),
    )
    for index in tl.static_range(len(results)):
        tl.store(out + index * BLOCK + at, results[index])


@triton.jit
def column_sums(x: tensor, sums: tensor, BLOCK: constexpr) -> None:
    at = tl.arange(0, BLOCK)
    tl.atomic_add(sums + at, tl.load(x + tl.program_id(0) * BLOCK + at))


@triton.jit
def column_extremes(x: tensor, least: tensor, most: tensor, BLOCK: constexpr) -> None:
    at = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * BLOCK + at)
    tl.atomic_min(least + at, row)
    tl.atomic_max(most + at, row)


@triton.jit
def locked_sums(x: tensor, sums: tensor, turn: tensor, BLOCK: constexpr) -> None:
    """The workgroups take turns from the last to the first, so each must wait for those after it."""
    at, own = tl.arange(0, BLOCK), tl.num_programs(0) - 1 - tl.program_id(0)
    while tl.atomic_cas(turn, own, -1) != own:
        pass
    tl.store(sums + at, 2 * tl.load(sums + at, volatile=True) + tl.load(x + tl.program_id(0) * BLOCK + at))
    tl.debug_barrier()
    tl.atomic_xchg(turn, own + 1)


@triton.jit
def printing(x: tensor, BLOCK: constexpr) -> None:
    tl.device_print("seen", tl.load(x + tl.arange(0, BLOCK)))


@triton.jit
def asserting(x: tensor, BLOCK: constexpr) -> None:
    tl.device_assert(tl.load(x + tl.arange(0, BLOCK)) >= 0, "no element is negative")


@triton.jit
def descriptor_gemm(
    a: tl.tensor_descriptor, b: tl.tensor_descriptor, c: tl.tensor_descriptor, k: tensor,
    BM: constexpr, BN: constexpr, BK: constexpr, TRANSPOSED: constexpr, PRECISION: constexpr, ROLES: constexpr,
) -> None:
    """The same through tensor descriptors. With `ROLES`, some warps copy and others multiply."""
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros([BM, BN], c.dtype)
    for step in tl.range(tl.cdiv(k, BK), warp_specialize=ROLES):
        x = a.load([step * BK, row]).T if TRANSPOSED & 1 else a.load([row, step * BK])
        y = b.load([column, step * BK]).T if TRANSPOSED & 2 else b.load([step * BK, column])
        total = tl.dot(x, y, total, input_precision=PRECISION, out_dtype=total.dtype)
    c.store([row, column], total)


@triton.jit
def gemm_that_makes_its_descriptors(
    a: tensor, b: tensor, c: tensor, m: tensor, n: tensor, k: tensor,
    BM: constexpr, BN: constexpr, BK: constexpr, TRANSPOSED: constexpr, PRECISION: constexpr, ROLES: constexpr,
) -> None:
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [BM, BK])
    right = tl.make_tensor_descriptor(b, [k, n], [n, 1], [BK, BN])
    descriptor_gemm(left, right, tl.make_tensor_descriptor(c, [m, n], [n, 1], [BM, BN]), k, BM, BN, BK, 0, PRECISION, ROLES)


@triton.jit
def moved_box(x: tl.tensor_descriptor, out: tl.tensor_descriptor, FROM: constexpr, TO: constexpr) -> None:
    """Each constant is the box's first place in every dimension."""
    RANK: constexpr = len(x.block_shape)
    out.store((TO, TO, TO, TO, TO)[:RANK], x.load((FROM, FROM, FROM, FROM, FROM)[:RANK]))


@triton.jit
def transposed_product(a: tl.tensor_descriptor, b: tl.tensor_descriptor, c: tl.tensor_descriptor) -> None:
    c.store([0, 0], tl.dot(a.load([0, 0]), b.load([0, 0])).to(c.dtype).T)


@triton.jit
def descriptor_attention(
    q: tl.tensor_descriptor, k: tl.tensor_descriptor, v: tl.tensor_descriptor, out: tl.tensor_descriptor, n: tensor,
    scale: tensor, BM: constexpr, BN: constexpr, D: constexpr, CAUSAL: constexpr, ROLES: constexpr,
) -> None:
    tl.static_assert(not CAUSAL)
    queries = q.load([tl.program_id(0) * BM, 0])
    most = tl.full([BM], -float("inf"), tl.float32)
    weight = tl.zeros([BM], tl.float32)
    total = tl.zeros([BM, D], tl.float32)
    for start in tl.range(0, n, BN, warp_specialize=ROLES):
        scores = tl.dot(queries, k.load([start, 0]).T) * (scale * 1.44269504)
        new_most = tl.maximum(most, tl.max(scores, 1))
        powers, decay = tl.exp2(scores - new_most[:, None]), tl.exp2(most - new_most)
        weight = weight * decay + tl.sum(powers, 1)
        total = tl.dot(powers.to(queries.dtype), v.load([start, 0]), total * decay[:, None])
        most = new_most
    out.store([tl.program_id(0) * BM, 0], (total / weight[:, None]).to(out.dtype))


@gluon.jit
def chosen_layouts(
    a: tensor, b: tensor, c: tensor, M: constexpr, N: constexpr, K: constexpr,
    SWIZZLE: constexpr, TRANSPOSED: constexpr, PATTERN: constexpr,
) -> None:
    """`C += A * B` in Gluon, where the swizzle is ours to choose, and on Blackwell the pattern of tensor memory's accesses."""
    plain: constexpr = gl.BlockedLayout([1, 1], [1, 32], [4, 1], [1, 0])
    x = gl.allocate_shared_memory(gl.float16, [M, K], gl.NVMMASharedLayout(SWIZZLE, 16, 2, TRANSPOSED & 1 == 1))
    y = gl.allocate_shared_memory(gl.float16, [K, N], gl.NVMMASharedLayout(SWIZZLE, 16, 2, TRANSPOSED & 2 == 2))
    x.store(gl.load(spread(a, M, K, plain)))
    y.store(gl.load(spread(b, K, N, plain)))
    hopper.fence_async_shared()
    if PATTERN is None:
        at = spread(c, M, N, gl.NVMMADistributedLayout([3, 0], [4, 1], [16, N, 16]))
        gl.store(at, hopper.warpgroup_mma(x, y, gl.load(at)))
    else:
        cells: constexpr = blackwell.TensorMemoryLayout([M, N], 1)
        held: constexpr = blackwell.get_tmem_reg_layout(gl.float32, (M, N), cells, 4, PATTERN)
        at = spread(c, M, N, held)
        sums = blackwell.allocate_tensor_memory(gl.float32, [M, N], cells, gl.load(at))
        done = gl.allocate_shared_memory(gl.int64, [1], hopper.mbarrier.MBarrierLayout())
        hopper.mbarrier.init(done, 1)
        blackwell.tcgen05_mma(x, y, sums, mbarriers=[done])
        hopper.mbarrier.wait(done, 0)
        gl.store(at, sums.load(held))


@gluon.jit
def spread(start: tensor, ROWS: constexpr, COLUMNS: constexpr, LAYOUT: constexpr) -> tensor:
    rows, columns = gl.arange(0, ROWS, gl.SliceLayout(1, LAYOUT)), gl.arange(0, COLUMNS, gl.SliceLayout(0, LAYOUT))
    return start + rows[:, None] * COLUMNS + columns[None, :]
