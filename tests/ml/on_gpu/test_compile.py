import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from examples.ml import nanogpt
from tests.ml.on_gpu.steps import CLOSE, against, assert_same_step, conv_net
from tests.ml.on_gpu.test_triton import add


def test_one_graph_names_cuda_in_every_way():
    def function(x, weight):
        assert x.is_cuda and x.device.type == "cuda" and torch.cuda.is_available()
        ramp = torch.arange(10, device="cuda") + torch.ones(10).cuda() - torch.ones(1).to(x.device)
        return (functional.gelu(x @ weight.to("cuda")) * ramp).softmax(1)

    x, weight = torch.randn(64, 784), torch.randn(784, 10) / 28
    wanted = (functional.gelu(x @ weight) * torch.arange(10)).softmax(1)
    assert_close(torch.compile(function, fullgraph=True)(x.cuda(), weight), wanted, **CLOSE)


@pytest.mark.ml
def test_gpt():
    text = torch.randint(65, (4, 32))
    assert_same_step(nanogpt.Gpt(65, 32, 64, 1, 4), text, prepare=torch.compile)


@pytest.mark.ml
@pytest.mark.parametrize("mode", ["default", "reduce-overhead", "max-autotune"])
def test_conv_net(mode):
    images, loss = torch.rand(16, 1, 28, 28), against(torch.randint(10, (16,)))
    assert_same_step(conv_net(), images, loss=loss, prepare=torch.compile(mode=mode))


@pytest.mark.ml
def test_dynamic_shapes_autocast_and_dropout():
    model = nn.Sequential(nn.Linear(16, 256), nn.Dropout(0.25)).cuda()
    compiled = torch.compile(model, dynamic=True)
    for rows in (40, 75):
        x = torch.randn(rows, 16, device="cuda")
        with torch.autocast("cuda", dtype=torch.bfloat16):
            out, whole = compiled(x), model[0](x)
        kept = out != 0
        assert out.dtype is torch.bfloat16
        assert kept.float().mean().item() == pytest.approx(0.75, abs=0.03)
        assert_close(out[kept], whole[kept] / 0.75)


@pytest.mark.ml
def test_a_default_device():
    compiled = torch.compile(lambda x: x.to(x.device) + torch.ones(3), fullgraph=True)
    with torch.device("cuda"):
        assert compiled(torch.ones(3)).tolist() == [2, 2, 2]


@pytest.mark.ml
def test_a_scripts_own_triton_kernel_is_part_of_the_graph():
    x = torch.randn(3000)
    compiled = torch.compile(lambda x: add(x.sin(), x) * 2, fullgraph=True)
    assert_close(compiled(x.cuda()), (x.sin() + x) * 2, **CLOSE)


@pytest.mark.ml
def test_the_devices_own_python_is_not_compiled():
    """Dynamo leaves a recurrent layer to eager mode, but watches the calls that it makes."""
    graphs = []
    compiled = torch.compile(nn.GRU(4, 4).cuda(), backend=lambda graph, _: graphs.append(graph))
    assert compiled(torch.ones(2, 4).cuda())[0].shape == (2, 4)
    assert not graphs
