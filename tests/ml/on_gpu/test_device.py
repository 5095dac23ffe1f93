import copy
import io
import threading

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

import wavetank.torch

GPU = torch.device("cuda", 0)


def test_every_way_to_ask_for_a_gpu_finds_it():
    assert torch.cuda.is_available()
    assert torch.cuda.device_count() == torch.accelerator.device_count() == 1
    accelerator, x = torch.accelerator.current_accelerator(), torch.ones(3)
    with torch.device("cuda"):
        by_default = torch.ones(3)
    in_thread = []
    thread = threading.Thread(target=lambda: in_thread.append(torch.ones(3, device="cuda")))
    thread.start()
    thread.join()
    for tensor in (
        *(x.cuda(), x.to("cuda:0"), x.to(device=torch.device("cuda")), x.to(accelerator), x.to(0)),
        *(torch.tensor([1.0] * 3, device="cuda"), torch.ones_like(x, device="cuda"), by_default),
        *(x.pin_memory().to("cuda", non_blocking=True), torch.as_tensor(x, device="cuda")),
        *in_thread,
    ):
        assert tensor.device == GPU
        assert tensor.is_cuda
        assert tensor.to("cuda") is tensor.cuda() is tensor.to(accelerator) is tensor
        assert tensor.to("cpu", non_blocking=True).tolist() == [1, 1, 1]
    torch.cuda.synchronize()
    torch.accelerator.synchronize()


def test_the_gpu_can_be_hidden(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not torch.cuda.is_available()
    assert not torch.accelerator.is_available()


def test_older_ways_to_ask():
    x = torch.ones(3).type(torch.cuda.LongTensor)
    assert (x.device, x.type()) == (GPU, "torch.cuda.LongTensor")
    assert isinstance(x, torch.cuda.LongTensor)
    assert not isinstance(x.cpu(), torch.cuda.LongTensor)
    assert (torch.cuda.FloatTensor([1, 2, 3]) + x).type(x.type()).tolist() == [2, 3, 4]


def test_wrappers_of_modules():
    x, lazy = torch.randn(2, 3), nn.LazyLinear(4).cuda()
    assert_close(nn.DataParallel(lazy)(x).cpu(), lazy.cpu()(x))


def test_streams_and_pinned_memory():
    stream, x = torch.cuda.Stream(), torch.zeros(3, pin_memory=True)
    with torch.cuda.stream(stream):
        y = torch.ones(3).pin_memory().cuda(non_blocking=True)
    torch.cuda.current_stream().wait_stream(stream)
    y.record_stream(stream)
    assert x.copy_(y, non_blocking=True).tolist() == [1, 1, 1]


@pytest.mark.parametrize("name", ["CUDAGraph", "utilization", "current_blas_handle"])
def test_what_is_missing_says_so(name):
    with pytest.raises(NotImplementedError, match=f"does not offer torch.cuda.{name}"):
        getattr(torch.cuda, name)()


def test_a_loader_with_workers_and_pinned_memory():
    before = torch.ones(3).cuda()
    loader = DataLoader(torch.arange(12.0), 3, num_workers=1, pin_memory=True)
    assert sum(batch.cuda() for batch in loader).tolist() == [18, 22, 26]
    assert before.tolist() == [1, 1, 1]


@pytest.mark.parametrize("as_zip", [True, False])
def test_save_and_load_keep_values_and_sharing(as_zip):
    x, file = torch.arange(6.0).cuda(), io.BytesIO()
    torch.save({"whole": x, "part": x[2:]}, file, _use_new_zipfile_serialization=as_zip)
    for where, device in ((None, GPU), ("cuda", GPU), ("cpu", torch.device("cpu"))):
        loaded = torch.load(io.BytesIO(file.getvalue()), map_location=where)
        loaded["part"].zero_()
        assert (loaded["whole"].device, loaded["whole"].tolist()) == (device, [0, 1, 0, 0, 0, 0])


def test_copies_and_moves_keep_parameters_tied():
    model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
    weight = model[1].weight = model[0].weight
    loss = model.cuda()(torch.ones(2, 3).cuda()).sum()
    loss.backward()
    twin = copy.deepcopy(model)
    assert twin[0].weight is twin[1].weight
    assert twin[0].weight.data_ptr() != weight.data_ptr()
    assert model.cpu()[1].weight is weight
    assert torch.equal(twin[0].weight.cpu(), weight)
    assert torch.equal(copy.deepcopy(loss.detach()).cpu(), loss.cpu())


def test_memory_is_counted_reused_and_limited():
    before = torch.cuda.memory_allocated()
    x = torch.empty(1 << 20, device="cuda")
    address, view = x.data_ptr(), x[5:]
    del x
    assert torch.cuda.memory_allocated() == before + (4 << 20)
    del view
    assert torch.cuda.memory_allocated() == before
    assert torch.empty(1 << 20, device="cuda").data_ptr() == address
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(torch.cuda.get_device_properties(0).total_memory, device="cuda")


def test_a_copy_larger_than_the_staging_buffer():
    x = torch.randn(3_000_001)
    assert torch.equal(x.cuda().cpu(), x)


def test_overlapping_operands_are_read_before_they_are_written():
    x = torch.arange(4096.0).view(64, 64)
    on_gpu = x.cuda()
    assert torch.equal(on_gpu.add_(on_gpu.T).cpu(), x + x.T)


BAD_CALLS = {
    "same device": lambda x: x + torch.ones(4),
    "out of bounds": lambda x: x[torch.tensor([4])],
    "cannot be multiplied": lambda x: x.view(2, 2) @ x.view(4, 1),
    "must match the size": lambda x: x + x[:3],
    "can't be cast": lambda x: x.view(torch.int32).add_(0.5),
    "invalid device ordinal": lambda x: x.to("cuda:1"),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_calls_raise_and_change_nothing(message):
    x = torch.ones(4).cuda()
    with pytest.raises((RuntimeError, IndexError), match=message):
        BAD_CALLS[message](x)
    assert x.tolist() == [1] * 4


@pytest.mark.falls_back
def test_an_operator_with_no_kernel_is_counted():
    x, before = torch.randn(8), wavetank.torch.cpu_fallbacks().get("aten::_fft_r2c", 0)
    result = torch.fft.rfft(x.cuda())
    assert result.device == GPU
    assert_close(result.cpu(), torch.fft.rfft(x))
    assert wavetank.torch.cpu_fallbacks()["aten::_fft_r2c"] == before + 1


@pytest.mark.falls_back
def test_a_fallback_sees_the_strides():
    """A determinant factorises the transpose of a contiguous matrix, and its gradient knows."""
    x = torch.randn(5, 10)
    pairs = [each[:, ::2].requires_grad_() for each in (x.cuda(), x)]
    assert_close(*(torch.autograd.grad(each.det(), each)[0].cpu() for each in pairs))


def test_seeds_repeat_and_leave_the_cpus_sequence_alone():
    def draws(seed):
        torch.manual_seed(seed)
        return [torch.rand(5, device="cuda").tolist() for _ in range(2)]

    assert draws(1) == draws(1) != draws(2)
    assert draws(1)[0] != draws(1)[1]
    after_draws = torch.rand(3)
    torch.manual_seed(1)
    assert torch.equal(after_draws, torch.rand(3))
    generators = [torch.Generator(device="cuda").manual_seed(7) for _ in range(2)]
    assert torch.equal(*(torch.rand(5, device="cuda", generator=it).cpu() for it in generators))


@pytest.mark.ml
def test_a_checkpointed_dropout_repeats_its_mask():
    x = torch.ones(1000, device="cuda", requires_grad=True)
    out = checkpoint(nn.Dropout(0.5), x, use_reentrant=False)
    out.sum().backward()
    assert torch.equal(x.grad, out.detach())


_COUNT = 20_000
_WEIGHTS = [0.1, 0, 0.6, 0.3]
DISTRIBUTIONS = {
    "uniform": lambda x: x.uniform_(-2, 3),
    "normal": lambda x: x.normal_(1, 2),
    "normal doubles": lambda x: torch.randn_like(x, dtype=torch.float64),
    "normal of tensors": lambda x: torch.normal(x + 1, x + 2),
    "truncated normal": lambda x: nn.init.trunc_normal_(x),
    "log normal": lambda x: x.log_normal_(0, 0.5),
    "exponential": lambda x: x.exponential_(2),
    "geometric": lambda x: x.geometric_(0.3),
    "cauchy": lambda x: x.cauchy_(1, 2),
    "bernoulli": lambda x: torch.bernoulli(x + 0.3),
    "dropout": lambda x: nn.functional.dropout(x + 1, 0.2),
    "integers": lambda x: torch.randint(-3, 9, x.shape, device=x.device),
    "with replacement": lambda x: x.new_tensor(_WEIGHTS).multinomial(_COUNT, True),
    "one each": lambda x: x.new_tensor(_WEIGHTS).expand(_COUNT, 4).multinomial(1)[:, 0],
    "second of two": lambda x: x.new_tensor(_WEIGHTS).expand(_COUNT, 4).multinomial(2)[:, 1],
    "permutation": lambda x: torch.randperm(_COUNT, device=x.device).diff(),
}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name == "normal" else pytest.mark.ml)
        for name in DISTRIBUTIONS
    ],
)
def test_distributions_are_the_cpus(name):
    """By the test of Kolmogorov and Smirnov, whose limit here is passed once in a million."""
    ours, theirs = (
        DISTRIBUTIONS[name](torch.zeros(_COUNT, device=device)).cpu().sort().values
        for device in ("cuda", "cpu")
    )
    points = torch.cat((ours, theirs))
    below = [torch.searchsorted(each, points, right=True) / len(each) for each in (ours, theirs)]
    assert (below[0] - below[1]).abs().max() < 0.027


LARGE = {
    "wide accesses": lambda x: x[:, :4096].contiguous().tanh(),
    "long rows": lambda x: (x.softmax(1), x.mean(), x.argmax(1), x.cumsum(1) / 100),
    "folds in parts": lambda x: [
        fold(x[:, :4096].contiguous())
        for fold in (torch.mean, torch.norm, torch.amax, lambda it: (it > 0).sum((0, 1), True))
    ],
    "aligned products": lambda x: [
        left @ right
        for a, b in [x.flatten()[: 2 * 80 * 80].view(2, 80, 80)]
        for left in (a, a.T, a[:3])
        for right in (b, b.T, b.repeat(1, 4))
    ],
    "columns": lambda x: (x.sum(0), x.var(0)),
    "merged runs": lambda x: (x[:3].round().sort(stable=True, descending=True), x[0].topk(50)),
    "thin product": lambda x: x[:5, :300] @ x[:, :300].repeat(20, 1).T,
    "mask": lambda x: x[x > 1],
}


@pytest.mark.ml
@pytest.mark.parametrize("name", LARGE)
def test_sizes_beyond_pytorchs_samples(name):
    x = torch.randn(17, 5003)
    assert_close(LARGE[name](x.cuda()), LARGE[name](x), atol=1e-4, rtol=1e-4, check_device=False)
