import pytest
import torch
import triton
import triton.language as tl
from torch.nn import functional
from torch.testing import assert_close
from triton.testing import do_bench

from examples.ml.tune_matmul import CONFIGURATIONS, matmul, matmul_kernel


@triton.jit
def add_kernel(x, y, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


@triton.jit
def softmax_kernel(x, out, rows, length, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0)):
        values = tl.load(x + row * length + column, column < length, float("-inf"))
        raised = tl.exp(values - tl.max(values))
        tl.store(out + row * length + column, raised / tl.sum(raised), column < length)


@triton.jit
def layer_norm_kernel(x, weight, bias, out, length, eps, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at, live = tl.program_id(0) * length + column, column < length
    values = tl.load(x + at, live, 0)
    centred = tl.where(live, values - tl.sum(values) / length, 0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / length + eps)
    tl.store(out + at, scaled * tl.load(weight + column, live) + tl.load(bias + column, live), live)


@triton.jit
def attention_kernel(q, k, v, out, length, scale, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    head = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + head + rows * WIDTH)
    largest = tl.full((BLOCK, 1), float("-inf"), tl.float32)
    weight, total = tl.zeros((BLOCK, 1), tl.float32), tl.zeros((BLOCK, WIDTH), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BLOCK, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        scores = tl.dot(queries, tl.trans(tl.load(k + head + columns[:, None] * WIDTH))) * scale
        scores = tl.where(rows >= columns[None, :], scores, float("-inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 1, keep_dims=True))
        fading, raised = tl.exp(largest - new_largest), tl.exp(scores - new_largest)
        values = tl.load(v + head + columns[:, None] * WIDTH)
        total = total * fading + tl.dot(raised.to(tl.float16), values)
        weight, largest = weight * fading + tl.sum(raised, 1, keep_dims=True), new_largest
    tl.store(out + head + rows * WIDTH, total / weight)


@triton.jit
def arguments_kernel(out, nothing, one, flag, pair, wide, half: tl.float16, brain: tl.bfloat16):
    tl.static_assert(nothing is None)
    tl.store(out, one)
    tl.store(out + 1, flag)
    tl.store(out + 2, tl.load(pair[0]) * pair[1])
    tl.store(out + 3, wide)
    tl.store(out + 4, half)
    tl.store(out + 5, brain.to(tl.float32))


@triton.jit(debug=True)
def printing_kernel(x, least):
    values = tl.load(x + tl.program_id(0) * 64 + tl.arange(0, 64))
    tl.device_assert(values >= least, "too small")
    tl.device_print("value", values)


def add(x, y):
    out = torch.empty_like(x)
    add_kernel[(triton.cdiv(len(x), 1024),)](x, y, out, len(x), BLOCK=1024)
    return out


def test_vector_add():
    x, y = torch.randn(2, 98_432)
    assert torch.equal(add(x.cuda(), y.cuda()).cpu(), x + y)


def test_softmax():
    x, out = torch.randn(37, 781), torch.empty(37, 781, device="cuda")
    softmax_kernel[(8,)](x.cuda(), out, *x.shape, BLOCK=1024)
    assert_close(out.cpu(), x.softmax(1))


def test_layer_norm():
    x, (weight, bias) = torch.randn(19, 500), torch.randn(2, 500)
    out = torch.empty_like(x, device="cuda")
    layer_norm_kernel[(19,)](x.cuda(), weight.cuda(), bias.cuda(), out, 500, 1e-5, BLOCK=512)
    assert_close(out.cpu(), functional.layer_norm(x, [500], weight, bias))


def test_an_autotuned_product_launches_each_configuration_once():
    a, b = torch.randn(100, 200).half(), torch.randn(200, 72).half()
    launches = []
    triton.knobs.runtime.launch_enter_hook.add(launches.append)
    try:
        result = matmul(a.cuda(), b.cuda())
    finally:
        triton.knobs.runtime.launch_enter_hook.remove(launches.append)
    assert_close(result.cpu(), (a.float() @ b.float()).half())
    assert len(launches) == len(CONFIGURATIONS) + 1
    assert len({times[0] for times in matmul_kernel.configs_timings.values()}) == 3


def test_flash_attention():
    q, k, v = torch.randn(3, 2, 128, 32).half()
    out = torch.empty_like(q, device="cuda")
    attention_kernel[4, 2](q.cuda(), k.cuda(), v.cuda(), out, 128, 32**-0.5, WIDTH=32, BLOCK=32)
    wanted = functional.scaled_dot_product_attention(
        q.float(), k.float(), v.float(), is_causal=True
    )
    assert_close(out.cpu().float(), wanted, atol=2e-3, rtol=2e-3)


def test_every_kind_of_argument_arrives():
    out, three = torch.empty(6, dtype=torch.float64, device="cuda"), torch.tensor([3.0]).cuda()
    arguments_kernel[(1,)](out, None, 1, True, (three, 0.5), 1 << 40, 0.25, -2.5)
    assert out.tolist() == [1, 1, 1.5, 1 << 40, 0.25, -2.5]


def test_do_bench_calls_once_and_agrees_with_events():
    x, calls = torch.ones(4096).cuda(), []
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    milliseconds = do_bench(lambda: calls.append(add(x, x)))
    end.record()
    assert len(calls) == 1
    assert 0 < milliseconds == start.elapsed_time(end)
    assert len(do_bench(lambda: add(x, x), quantiles=[0.5, 0.2, 0.8])) == 3


def test_a_tensor_on_the_cpu_is_refused():
    with pytest.raises(ValueError, match=r"\(at 1\) cannot be accessed"):
        add(torch.ones(4096).cuda(), torch.ones(4096))


def test_a_wild_address_is_an_error_and_the_gpu_goes_on():
    x = torch.ones(4096).cuda()
    with pytest.raises(RuntimeError, match="fault"):
        add_kernel[(4096,)](x, x, torch.empty(1 << 20).cuda(), 1 << 22, BLOCK=1024)
    assert add(x, x).tolist() == [2] * 4096


@pytest.mark.parametrize("dtype", [torch.float32, pytest.param(torch.int64, marks=pytest.mark.ml)])
def test_kernels_assert_and_print(dtype, capsys):
    x = torch.arange(-100, 220).to(dtype)
    with pytest.raises(RuntimeError, match="fault"):
        printing_kernel[(1,)](x.cuda(), -99, num_warps=1)
    assert "device assertion failed: 'too small'" in capsys.readouterr().err
    printing_kernel[(5,)](x.cuda(), -100, num_warps=1)
    form = "f" if dtype.is_floating_point else "d"
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(
        f"pid ({at // 64}, 0, 0) idx ({at % 64:2}) value: {value:{form}}"
        for at, value in enumerate(x.tolist())
    )


@triton.jit
def narrow_scalars_kernel(out, brain: tl.bfloat16, half: tl.float16, byte: tl.int8):
    tl.store(out, brain.to(tl.float32))
    tl.store(out + 1, half.to(tl.float32))
    tl.store(out + 2, byte.to(tl.float32))


def test_scalars_are_narrowed_as_by_tritons_own_launcher():
    """That truncates to bf16, rounds a double to f16 in one step, and wraps integers."""
    out = torch.zeros(3, device="cuda")
    compiled = narrow_scalars_kernel[(1,)](out, 1 + 2**-7 - 2**-20, 1 + 2**-11 + 2**-40, 200)
    assert out.tolist() == [1, 1 + 2**-10, -56]
    assert (compiled.n_max_threads, compiled.n_spills) == (4 * 64, 0)
