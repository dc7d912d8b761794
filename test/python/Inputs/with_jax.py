"""The saved operators under JAX, on a GPU."""

import unittest
from typing import Any

import clad_gpu.jax
import jax
import jax.numpy as jnp
import jax.test_util
import numpy as np
from operators import saved

jax.config.update("jax_enable_x64", True)
generator = np.random.default_rng(0)


def load(key: str) -> clad_gpu.jax.Function:
    return clad_gpu.jax.function(*saved(key))


def random(*shape: int, dtype: str = "float64") -> Any:
    return jnp.asarray(0.5 + generator.random(shape), dtype)


def reference(x: Any, w: Any, epsilon: float) -> tuple[Any, Any]:
    scale = jax.lax.rsqrt(jnp.square(x).mean(1) + epsilon)
    return x * scale[:, None] * w, scale


def gradient_of(norm: Any) -> Any:
    return jax.jit(jax.grad(lambda x, w: jnp.sin(norm(x, w, 1e-3)[0].astype(float)).sum(), (0, 1)))


class Functions(unittest.TestCase):
    def test_two_orders(self) -> None:
        norm, deposit, program = map(load, ("float64", "deposit", "program"))
        cell = jnp.asarray(generator.integers(4, size=40), "int32")
        for function, arguments in [
            (lambda x, w: norm(x, w, 1e-3), (random(3, 37), random(37))),
            (lambda mass, power: deposit(mass, cell, power), (random(40), random())),
            (lambda start, rate: program(start, rate, 7), (random(5), random() / 10)),
        ]:
            jax.test_util.check_grads(jax.jit(function), arguments, order=2, modes=["rev"])

    def test_types(self) -> None:
        for key in ("float32", "float16", "bfloat16"):
            x, w = random(300, 1000, dtype=key), random(1000, dtype=key)
            wanted = gradient_of(reference)(x.astype(float), w.astype(float))
            for got, exact in zip(gradient_of(load(key))(x, w), wanted, strict=True):
                self.assertLess(abs(got - exact).max() / abs(exact).max(), 8 * jnp.finfo(key).eps)

    def test_batches(self) -> None:
        x, w = random(2, 3, 37), random(2, 37)
        got, wanted = (jax.vmap(gradient_of(each))(x, w) for each in (load("float64"), reference))
        np.testing.assert_allclose(got[0], wanted[0], atol=1e-12)

    def test_mistakes(self) -> None:
        norm, x, w = load("float64"), random(4, 4), random(4)
        with self.assertRaisesRegex(TypeError, "'x' must be float64, but is float32"):
            norm(x.astype("float32"), w, 0.0)
        with self.assertRaisesRegex(TypeError, "'epsilon' must be a static number"):
            jax.jit(norm)(x, w, 0.0)
        with self.assertRaisesRegex(ValueError, "'w' must be on a GPU"):
            norm(x, jax.device_put(w, jax.devices("cpu")[0]), 0.0)


unittest.main(argv=["with_jax"])
