"""JAX built for ROCm, whose compiler makes its kernels while the program runs."""

import numpy as np

SHAPES = {"images": (32, 100), "w1": (100, 48), "b1": (48,), "w2": (48, 10), "b2": (10,)}
RATE = 0.5


def train(images, labels, w1, b1, w2, b2):
    """The loss, and each parameter's gradient."""
    hidden = np.tanh(images @ w1 + b1)
    odds = np.exp(hidden @ w2 + b2)
    chances, truth = odds / odds.sum(axis=1, keepdims=True), np.eye(10)[labels]
    outer = (chances - truth) / len(images)
    inner = outer @ w2.T * (1 - hidden**2)
    gradients = {"w1": images.T @ inner, "b1": inner.sum(0), "w2": hidden.T @ outer}
    return -np.log((chances * truth).sum(axis=1)).mean(), gradients | {"b2": outer.sum(0)}


def test_a_training_step(run_python, tmp_path):
    random = np.random.default_rng(6)
    inputs = {name: np.float32(random.normal(0, 0.3, shape)) for name, shape in SHAPES.items()}
    labels = random.integers(10, size=32)
    np.savez(tmp_path / "inputs.npz", labels=labels, rate=RATE, **inputs)

    run_python("jax_step", tmp_path)

    results = np.load(tmp_path / "results.npz")
    loss, gradients = train(labels=labels, **{name: np.float64(x) for name, x in inputs.items()})
    np.testing.assert_allclose(results["loss"], loss, rtol=1e-6)
    for name, gradient in gradients.items():
        expected = inputs[name] - RATE * gradient
        np.testing.assert_allclose(results[name], expected, rtol=0, atol=1e-6, err_msg=name)
