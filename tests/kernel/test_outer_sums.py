"""Sums of outer products that are taken out of their loop, against XLA."""

import jax
import jax.numpy as jnp
import pytest
from kernel.agreement import assert_agrees, assert_same, normal

from beliefdrive.kernel import build
from beliefdrive.kernel.cpu import CpuKernel
from beliefdrive.kernel.lowering import lower
from beliefdrive.kernel.schedule import Schedule
from beliefdrive.kernel.signature import Signature
from beliefdrive.kernel.target import host
from beliefdrive.kernel.tracing import trace


def loop_variables(function, shared, samples):
    output = lower(trace(function, Signature(shared, samples)), host()).output
    return sum(node.op == "carry" for node in Schedule(output).users)


def recurrent_gradient(layers, inputs):
    def loss(layers):
        (first, bias), second = layers

        def step(hidden, row):
            hidden = jnp.tanh(first @ jnp.concatenate([row, hidden]) + bias)
            return hidden, jnp.sin(second @ hidden)

        return jax.lax.scan(step, jnp.zeros(len(bias)), inputs)[1].sum()

    return jax.grad(loss)(layers)


@pytest.mark.parametrize("accumulators", [12, 24])
def test_a_recurrent_networks_gradient_needs_few_loop_variables(accumulators):
    # Neither layer's sides are multiples of a tile's.
    layers, inputs = ((0.3 * normal(13, 17), normal(13)), 0.3 * normal(7, 13, seed=1)), normal(19, 6, 4)
    expected = build(recurrent_gradient, layers, inputs, "xla")(layers, inputs)
    kernel = CpuKernel(recurrent_gradient, layers, inputs, host()._replace(accumulators=accumulators), 1)
    assert_same(kernel(layers, inputs), expected, rtol=1e-4, atol=1e-5)
    assert loop_variables(recurrent_gradient, layers, inputs) < 100 < 13 * 17


@pytest.mark.parametrize("reader", ["none", "output", "factor", "inner loop"])
def test_a_sum_that_the_loop_reads_stays_in_it(reader):
    def function(start, rows):
        def step(total, row):
            left, output = jnp.sin(row[:9]), total[2, 3] * (reader == "output")
            if reader == "factor":
                left += 0.1 * total[1, 1]
            if reader == "inner loop":
                output = jax.lax.scan(lambda sum_, x: (sum_ + x * total[4, 0], None), 0.0, row)[0]
            return total + jnp.outer(left, jnp.cos(row[9:])), output

        return jax.lax.scan(step, start, rows)

    assert_agrees(function, normal(9, 8), normal(5, 4, 17), rtol=1e-5, atol=1e-5)
    assert loop_variables(function, normal(9, 8), normal(5, 4, 17)) < 9 * 8
