import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from examples.ml import mnist, nanogpt
from tests.ml.on_gpu.steps import CLOSE, against, assert_same_step, conv_net, gradients


@pytest.fixture(scope="module")
def digits():
    return mnist.load_digits()[0][:64]


def test_mnist_batch(digits):
    assert_same_step(mnist.new_model(), digits[0], loss=against(digits[1]))


def test_conv_net(digits):
    assert_same_step(conv_net(), digits[0][:16], loss=against(digits[1][:16]))


def test_gpt_over_two_steps_and_eight_tokens():
    model, batches = nanogpt.Gpt(65, 32, 64, 2, 4), torch.randint(65, (2, 4, 33))
    outcomes = []
    for device in ("cpu", "cuda"):
        twin = copy.deepcopy(model).to(device)
        assert twin.head.weight is twin.tokens.weight
        # Adam turns the rounding noise in a gradient of exactly zero into whole steps, unless eps
        # is above it. The bias of attention's keys has such a gradient.
        optimizer = torch.optim.AdamW(twin.parameters(), lr=1e-3, eps=1e-6)
        losses = [nanogpt.train_step(twin, optimizer, batch.to(device)) for batch in batches]
        text = twin.generate(batches[0, :, :4].to(device), 8).tolist()
        outcomes.append((losses, gradients(twin), twin.state_dict(), text))
    assert_close(outcomes[1][:3], outcomes[0][:3], **CLOSE)
    assert outcomes[1][3] == outcomes[0][3]


@pytest.mark.parametrize(
    "dtype", [torch.float16, pytest.param(torch.bfloat16, marks=pytest.mark.ml)]
)
def test_autocast_with_a_gradient_scaler(dtype, digits):
    model, loss = nn.Linear(784, 10), against(digits[1])
    twin, images = copy.deepcopy(model).cuda(), digits[0].flatten(1)
    loss(model(images)).backward()
    optimizer, scaler = torch.optim.SGD(twin.parameters(), lr=0.1), torch.amp.GradScaler("cuda")
    with torch.autocast("cuda", dtype=dtype):
        scores = twin(images.cuda())
        value = loss(scores)
    scaler.scale(value).backward()
    scaler.step(optimizer)
    scaler.update()
    assert (scores.dtype, value.dtype, scaler.get_scale()) == (dtype, torch.float32, 65536)
    error = torch.finfo(dtype).eps
    assert_close(gradients(twin), gradients(model), atol=error, rtol=error, check_device=False)


class _First(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return self.inner(x)[0]


OTHERS = {
    "lstm": lambda: (_First(nn.LSTM(8, 12, 2, bidirectional=True)), (5, 3, 8)),
    "gru": lambda: (_First(nn.GRU(8, 12)), (5, 3, 8)),
    "encoder": lambda: (nn.TransformerEncoderLayer(16, 2, 32, 0, batch_first=True), (2, 7, 16)),
    "decoder of images": lambda: (
        nn.Sequential(
            nn.ConvTranspose2d(4, 6, 4, 2, 1),
            nn.GroupNorm(2, 6),
            nn.SiLU(),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.Conv2d(6, 6, 3, padding=1, padding_mode="reflect", groups=6),
            nn.Upsample(scale_factor=2),
            nn.AdaptiveAvgPool2d(3),
        ),
        (2, 4, 5, 5),
    ),
}


@pytest.mark.ml
@pytest.mark.parametrize("name", OTHERS)
def test_other_architectures(name):
    model, shape = OTHERS[name]()
    assert_same_step(model, torch.randn(shape))
    x = torch.randn(shape)
    with torch.inference_mode():
        wanted = model.eval()(x)
    model.cuda()
    with torch.inference_mode():
        assert_close(model(x.cuda()), wanted, **CLOSE)


OPTIMIZERS = {
    name: (getattr(torch.optim, name), {})
    for name in ("Adadelta", "Adagrad", "Adam", "Adamax", "NAdam", "RAdam", "RMSprop", "Rprop")
} | {
    "fused AdamW": (torch.optim.AdamW, {"fused": True, "amsgrad": True}),
    "fused Adam": (torch.optim.Adam, {"fused": True, "weight_decay": 0.1, "maximize": True}),
    "fused SGD": (torch.optim.SGD, {"fused": True, "momentum": 0.9, "nesterov": True}),
}


@pytest.mark.ml
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers(name):
    (kind, options), start, grads = OPTIMIZERS[name], torch.randn(7, 9), torch.randn(3, 7, 9)
    results = []
    for device in ("cpu", "cuda"):
        parameter = nn.Parameter(start.to(device, copy=True))
        optimizer = kind([parameter], lr=0.1, **options)
        for grad in grads:
            parameter.grad = grad.to(device, copy=True)
            nn.utils.clip_grad_norm_([parameter], 1)
            optimizer.step()
        results.append(parameter)
    assert_close(*results, **CLOSE)
