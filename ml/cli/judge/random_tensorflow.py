"""usage: random_tensorflow.py FOLDER [COUNT]. Judges seeded random frozen graphs against TensorFlow."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from cases import Case, Run, normal
from judge import TOLERANCE, Refused, convert, finish, worst_difference


def step(choice: random.Random, x: Any) -> Any:
    """Applies one layer to an NHWC tensor whose channels are known. No layer leaves it empty."""
    channels, size, stride, axis = x.shape[3], choice.randint(1, 3), choice.randint(1, 2), choice.randint(1, 3)

    def noise(*shape: int) -> Any:
        return 0.5 * normal(choice.randrange(1000), *shape)

    def padded(mode: str) -> Any:
        return tf.pad(x, [[0, 0], [1, 1], [size // 2, 1], [0, 0]], mode)

    layers: list[Callable[[], Any]] = [
        lambda: choice.choice([tf.nn.relu6, tf.nn.gelu, tf.nn.silu, tf.nn.leaky_relu, tf.tanh])(x + 0.5),
        lambda: (x - noise(channels)) * noise(channels) + noise(1, 1, 1, 1),
        lambda: x * tf.nn.relu6(x + 3) / 6 + tf.zeros_like(x),
        lambda: tf.nn.conv2d(x, noise(size, size, channels, 4), stride, "SAME") + noise(4),
        lambda: tf.nn.conv2d(padded("CONSTANT"), noise(size, 2, channels, 3), stride, "VALID"),
        lambda: tf.nn.atrous_conv2d(x, noise(size, size, channels, 4), 2, "SAME"),
        lambda: tf.nn.depthwise_conv2d(x, noise(size, size, channels, 2), [1, stride, stride, 1], "SAME"),
        lambda: tf.nn.conv2d_transpose(x, noise(size, size, channels, channels), tf.shape(x) * [1, 2, 2, 1], 2, "SAME"),
        lambda: choice.choice([tf.nn.max_pool2d, tf.nn.avg_pool2d])(x, size, stride, "SAME"),
        lambda: tf.concat([x, -x], axis)[:, ::-stride, ::size],
        lambda: x - tf.reduce_mean(x, axis, keepdims=True) / 2,
        lambda: tf.transpose(padded("SYMMETRIC"), [0, 2, 1, 3]),
        lambda: tf.reshape(x, [tf.shape(x)[0], 1, -1, channels]),
        lambda: tf.einsum("bhwc,cd->bhwd", x, noise(channels, 5)),
        lambda: tf.image.resize(x, (size + 2, 5), choice.choice(["bilinear", "nearest"])),
    ]
    y = choice.choice(layers)()
    return y if y.shape[3] else tf.ensure_shape(y, [None, None, None, channels])


def passes(root: Path, seed: int) -> bool:
    choice = random.Random(seed)
    sample = normal(seed, 2, choice.randint(3, 9), choice.randint(3, 9), 3)
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        shape = [*(choice.choice([size, None]) for size in sample.shape[:3]), 3]
        y = x = tf.compat.v1.placeholder(tf.float32, shape, "x")
        for _ in range(6):
            y = step(choice, y)
        expected = session.run(tf.identity(y, "y"), {x: sample})
    case = Case(root / "model.pb", [Run({"x": sample}, {"y": expected})], ["--output-tensor", "y"])
    case.model.write_bytes(graph.as_graph_def().SerializeToString())
    try:
        worst = worst_difference(case, convert(case))
        assert worst <= TOLERANCE, f"differs by {worst}"
    except (Refused, AssertionError, RuntimeError, ValueError) as error:
        print(f"FAIL seed {seed}: {error}", flush=True)
        return False
    return True


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    finish([passes(Path(sys.argv[1]), seed) for seed in range(int([*sys.argv, "1000"][2]))])
