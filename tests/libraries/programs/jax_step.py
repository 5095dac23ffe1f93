"""One training step of a two-layer classifier in JAX. Usage: jax_step.py FOLDER"""

import sys
from pathlib import Path

import jax
import numpy as np


def loss_of(parameters, images, labels):
    hidden = jax.numpy.tanh(images @ parameters["w1"] + parameters["b1"])
    scores = jax.nn.log_softmax(hidden @ parameters["w2"] + parameters["b2"])
    return -jax.numpy.take_along_axis(scores, labels[:, None], axis=1).mean()


@jax.jit
def step(parameters, images, labels, rate):
    loss, gradients = jax.value_and_grad(loss_of)(parameters, images, labels)
    return {"loss": loss} | jax.tree.map(lambda p, g: p - rate * g, parameters, gradients)


folder = Path(sys.argv[1])
arrays = dict(np.load(folder / "inputs.npz"))
batch = [arrays.pop(name) for name in ("images", "labels", "rate")]
# By default JAX may round the factors of a product to fewer bits.
with jax.default_matmul_precision("highest"):
    results = step(arrays, *batch)
assert {device.platform for device in results["loss"].devices()} == {"gpu"}
np.savez(folder / "results.npz", **results)
