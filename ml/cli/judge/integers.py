"""usage: integers.py FOLDER. Judges arithmetic on every integer type, at its extremes, against Python's own."""

from __future__ import annotations

import operator
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from cases import Array, Case, Run
from judge import finish, report


def truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


# Each op, its attributes, its second operand, and its value before wrapping around.
OPS: list[tuple[str, dict[str, Any], str, Callable[[int, int], int]]] = [
    ("Add", {}, "b", operator.add),
    ("Sub", {}, "b", operator.sub),
    ("Mul", {}, "b", operator.mul),
    ("Div", {}, "b", truncated),
    ("Mod", {}, "b", operator.mod),
    ("Mod", {"fmod": 1}, "b", lambda a, b: a - truncated(a, b) * b),
    ("Max", {}, "b", max),
    ("Min", {}, "b", min),
    ("Less", {}, "b", operator.lt),
    ("GreaterOrEqual", {}, "b", operator.ge),
    ("BitwiseAnd", {}, "b", operator.and_),
    ("BitwiseOr", {}, "b", operator.or_),
    ("BitShift", {"direction": "LEFT"}, "count", operator.lshift),
    ("BitShift", {"direction": "RIGHT"}, "count", operator.rshift),
    ("Pow", {}, "count", pow),
]


def wrapped(values: list[int], dtype: Any) -> Array:
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


def operands(dtype: Any) -> dict[str, list[int]]:
    """Every pair of some extreme numbers and some of seeded lengths, but for divisions that have no result."""
    limits, seeded = np.iinfo(dtype), random.Random(0)
    numbers = [limits.min, limits.min + 1, limits.max, limits.max - 1, limits.max // 2 + 1, 0, 1, 2, 3, -1, -2]
    numbers += [seeded.choice([-1, 1]) * seeded.getrandbits(seeded.randint(1, limits.bits)) for _ in range(60)]
    numbers = wrapped(numbers, dtype).tolist()
    pairs = [(a, b) for a in numbers for b in numbers if b != 0 and (a, b) != (limits.min, -1)]
    return {"a": [a for a, _ in pairs], "b": [b for _, b in pairs], "count": [n % 67 for n in range(len(pairs))]}


def case(root: Path, dtype: Any) -> Case:
    given = operands(dtype)
    nodes = [helper.make_node("Cast", ["a"], ["float"], to=onnx.TensorProto.FLOAT)]
    inputs = {name: wrapped(values, dtype) for name, values in given.items()}
    outputs = {"float": inputs["a"].astype(np.float32)}
    for index, (op, attributes, second, function) in enumerate(OPS):
        nodes.append(helper.make_node(op, ["a", second], [f"{op}{index}"], **attributes))
        values = list(map(function, given["a"], given[second]))
        outputs[f"{op}{index}"] = wrapped(values, bool if isinstance(values[0], bool) else dtype)
    declared = [
        [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), ["n"]) for name, x in xs.items()]
        for xs in (inputs, outputs)
    ]
    onnx.save(helper.make_model(helper.make_graph(nodes, "integers", declared[0], declared[1])), root / "model.onnx")
    return Case(root / "model.onnx", [Run(inputs, outputs)])


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    names = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    finish([report(name, case(Path(sys.argv[1]), np.dtype(name))) for name in names])
