"""Compares a step of training with the CPU's."""

import copy

import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

CLOSE = {"atol": 1e-4, "rtol": 1e-4, "check_device": False}


def gradients(model):
    return {name: parameter.grad for name, parameter in model.named_parameters()}


def assert_same_step(model, *inputs, loss=lambda out: out.square().mean(), prepare=lambda it: it):
    """One step of SGD gives the CPU's loss, gradients, parameters and buffers."""
    outcomes = []
    for device in ("cpu", "cuda"):
        twin = copy.deepcopy(model).to(device)
        run = prepare(twin) if device == "cuda" else twin
        value = loss(run(*(each.to(device) for each in inputs)))
        value.backward()
        torch.optim.SGD(twin.parameters(), lr=0.1).step()
        outcomes.append((value, gradients(twin), twin.state_dict()))
    assert outcomes[1][0].is_cuda
    assert_close(outcomes[1], outcomes[0], **CLOSE)


def conv_net():
    first = nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
    second = nn.Conv2d(8, 16, 3, stride=2, groups=2), nn.ReLU(), nn.AvgPool2d(2)
    return nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(144, 10))


def against(labels):
    return lambda scores: functional.cross_entropy(scores, labels.to(scores.device))
