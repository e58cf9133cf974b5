"""usage: random_programs.py FOLDER [COUNT [FIRST]]. Judges seeded ONNX programs against ONNX Runtime.

They mix ranks, element types, computed shapes, branches and loops, and one interpreter runs each at several
sizes. Every number is small and whole, so that the results must be equal.
"""

from __future__ import annotations

import random
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cases import Array, Case, Run
from judge import Refused, convert, finish, gust_ml, worst_difference
from random_onnx import evaluated

TYPES = [onnx.TensorProto.FLOAT] * 3 + [onnx.TensorProto.INT32, onnx.TensorProto.INT64, onnx.TensorProto.BOOL]
STEPS = 8
# So many of the choices of a step have no axis, and so also suit a scalar.
ANY_RANK = 7


class Program:
    """A growing program. `values` has each step's result for each sample, as ONNX Runtime computes it."""

    def __init__(self, seed: int) -> None:
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.declared = [self.random.choice([f"axis{i}", self.random.randint(1, 4)]) for i in range(seed % 4 + 1)]
        shapes = [[self.random.randint(1, 5) if isinstance(n, str) else n for n in self.declared] for _ in range(3)]
        self.values = {"x": [self.noise(shape, np.float32) for shape in shapes]}
        self.nodes: list[Any] = []
        self.names = (f"v{serial}" for serial in range(10**9))

    def noise(self, shape: Any, dtype: Any) -> Array:
        return np.asarray(self.numbers.integers(-3, 4, shape)).astype(dtype)

    def add(self, op: str, *inputs: Any, results: int = 1, **attributes: Any) -> str:
        """Adds a node, and names one of its results. An input is a name, or the value of a constant."""
        names = [
            x if isinstance(x, str) else self.add("Constant", value=numpy_helper.from_array(np.asarray(x)))
            for x in inputs
        ]
        outputs = [next(self.names) for _ in range(results)]
        self.nodes.append(helper.make_node(op, names, outputs, **attributes))
        return self.random.choice(outputs)

    def size(self, x: str, axis: int) -> str:
        return self.add("Gather", self.add("Shape", x), [axis])

    def bound(self, other: str) -> Any:
        """A vector of one small number: constant, or computed from a shape or from data."""
        add, offset = self.add, [self.random.randint(-3, 3)]
        match self.random.randrange(4):
            case 0:
                return add("Add", add(self.random.choice(["Div", "Mod", "Mul"]), self.size(other, -1), [2]), offset)
            case 1:
                return add("Mod", add("Reshape", self.total(other), [1]), [4])
        return offset

    def total(self, x: str) -> str:
        return self.add("ReduceSum", self.add("Cast", x, to=onnx.TensorProto.INT64), keepdims=0)

    def step(self, x: str, sample: Array) -> str:
        """Adds a few nodes that use `x`, which is like `sample`. They need not be valid."""
        add, pick, between = self.add, self.random.choice, self.random.randint
        rank, dtype = max(sample.ndim, 1), sample.dtype
        axis, other, flag = between(-rank, rank - 1), pick([x, *self.values]), between(0, 1)

        def operand() -> Any:
            if between(0, 1):
                return add("CastLike", other, x)
            shape = [pick([1, 1, n]) for n in sample.shape[between(0, rank) :]]
            return pick([self.noise(shape, dtype), np.full(shape, between(0, 1), dtype)])

        def count() -> str:
            return add("Abs", self.bound(other))

        def indices() -> str:
            return add("Mod", add("Cast", pick([x, other]), to=onnx.TensorProto.INT64), self.size(x, axis))

        def pads() -> str:
            return add("Concat", count(), pick([[0], [1], [-1]]), axis=0)

        def pieces() -> str:
            if between(0, 3):
                sizes: Any = pick([[], [2], [[1, 2]]])
                return add("SplitToSequence", x, *sizes, axis=axis, keepdims=between(len(sizes), 1))
            return add("SequenceInsert", add("SequenceConstruct", x, x), add("Add", x, x), *pick([[], [-1]]))

        choices = [
            lambda: add(pick(["Neg", "Abs", "Relu", "Sign", "Not"]), x),
            lambda: add(pick(["Add", "Sub", "Mul", "Max", "Min", "Less", "Equal", "Or"]), *self.random.sample([x, operand()], 2)),
            lambda: add(pick(["Add", "Sub", "Mul", "Max", "PRelu"]), x, operand()),
            lambda: add("Where", add("Cast", other, to=onnx.TensorProto.BOOL), *self.random.sample([x, operand()], 2)),
            lambda: add("Cast", x, to=pick(TYPES)),
            lambda: add("Transpose", x, perm=self.random.sample(range(rank), rank)),
            lambda: add("Reshape", x, pick([[-1], [0, -1], [-1, 1, 2], [1, 0, -1]])),
            lambda: add("Reshape", x, add("Concat", self.size(other, 0), [-1], self.size(x, axis), axis=0)),
            lambda: add(pick(["Unsqueeze", "Squeeze"]), x, [axis]),
            lambda: add("Flatten", x, axis=axis),
            lambda: add("Expand", x, pick([add("Shape", other), [2, 1]])),
            lambda: add("Tile", x, add("Concat", [1] * (rank - 1) + [2], count(), axis=0) if flag else [between(1, 2) for _ in range(rank)]),
            lambda: add("Concat", *self.random.sample([x, x, operand()], 2), axis=axis),
            lambda: add("Split", x, axis=axis, num_outputs=2, results=2),
            lambda: add("Slice", x, self.bound(other), pick([self.bound(other), [99], [-99]]), [axis], [pick([1, 1, 2, -1, -2])]),
            lambda: add("Pad", x, pads(), "", [axis], mode=pick(["constant", "constant", "edge"])),
            lambda: add("Gather", x, pick([0, -1, [0, -1], indices()]), axis=axis),
            lambda: add("GatherElements", x, indices(), axis=axis),
            lambda: add("ScatterElements", x, indices(), x, axis=axis, reduction=pick(["add", "max"])),
            lambda: add(pick(["ReduceSum", "ReduceMax", "ReduceMin"]), x, pick([[axis], [0, -1]]), keepdims=flag),
            lambda: add(pick(["ArgMax", "ArgMin"]), x, axis=axis, keepdims=flag, select_last_index=between(0, 1)),
            lambda: add("CumSum", x, axis, exclusive=flag, reverse=between(0, 1)),
            lambda: add("TopK", x, pick([[1], self.size(x, axis)]), axis=axis, largest=flag, results=2),
            lambda: add("MatMul", x, pick([operand(), add("Transpose", x), self.noise([*sample.shape[-1:], 3], dtype)])),
            lambda: add("Trilu", x, between(-1, 1), upper=flag),
            lambda: add("NonZero", add("Unsqueeze", x, [0])),
            lambda: add("SequenceAt", pieces(), pick([0, -1, add("Reshape", count(), np.zeros(0, int))])),
            lambda: add("ConcatFromSequence", pieces(), axis=between(-rank, rank - 1), new_axis=flag),
            lambda: add("SequenceLength", pieces()),
            lambda: add("Shape", x),
            lambda: add("Range", 0, add("Size", x), 2),
            lambda: add("MaxPool", x, kernel_shape=[2] * max(rank - 2, 1), pads=[flag] * 2 * max(rank - 2, 1)),
            lambda: add("Conv", x, self.noise([2, *sample.shape[1:2], *[2] * (rank - 2)], dtype), auto_pad="SAME_UPPER"),
        ]  # fmt: skip
        return pick(choices if sample.ndim else choices[:ANY_RANK])()

    def subgraph(self, inputs: list[str], build: Any) -> Any:
        outer, self.nodes = self.nodes, []
        outputs = [self.add("Identity", name) for name in build()]
        inner, self.nodes = self.nodes, outer
        infos = [[onnx.ValueInfoProto(name=name) for name in names] for names in (inputs, outputs)]
        for info, dtype in zip(infos[0], (onnx.TensorProto.INT64, onnx.TensorProto.BOOL), strict=False):
            info.CopyFrom(helper.make_tensor_value_info(info.name, dtype, []))
        return helper.make_graph(inner, "inner", infos[0], infos[1])

    def statement(self, x: str, sample: Array, depth: int = 0) -> str:
        """A step, or a branch or a loop around some."""
        add, kind, other = self.add, self.random.randrange(6 + 6 * depth), self.random.choice(list(self.values))
        if kind == 0:
            branches = [self.subgraph([], lambda: [self.statement(x, sample, depth + 1)]) for _ in range(2)]
            return add(
                "If", add("Less", self.total(other), "threshold"), then_branch=branches[0], else_branch=branches[1]
            )
        if kind == 1:
            names = [next(self.names) for _ in range(3)]
            body = self.subgraph(
                names,
                lambda: [
                    names[1],
                    self.statement(names[2], sample, depth + 1),
                    self.random.choice([names[2], self.total(names[2])]),
                ],
            )
            return add("Loop", add("Add", add("Mod", self.total(other), 3), 1), "", x, body=body, results=2)
        return self.step(x, sample)

    def model(self, outputs: list[str], threshold: int = 0) -> Any:
        source = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.declared)
        graph = helper.make_graph(self.nodes, "random", [source], [onnx.ValueInfoProto(name=name) for name in outputs])
        graph.initializer.append(numpy_helper.from_array(np.array(threshold), "threshold"))
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)

    def grow(self) -> None:
        before, x = len(self.nodes), self.random.choice(list(self.values)[-2:])
        name = self.statement(x, self.values[x][0])
        found = evaluated(self.model([name]), self.values["x"])
        # Each branch has to suit some sample, and to give the same rank.
        forced = [evaluated(self.model([name], threshold), self.values["x"][:1])[0] for threshold in (-(10**9), 10**9)]
        is_modest = all(0 < y.size < 2000 and y.ndim < 6 and np.abs(y).max() < 200 for y in found + forced)
        if is_modest and len({y.ndim for y in found + forced}) == 1:
            self.values[name] = found
        else:
            del self.nodes[before:]


def passes(root: Path, seed: int) -> bool | None:
    """Is `None` for a program beyond the limits: a rank or several sizes depend on the path, or a branch suits no input."""
    program = Program(seed)
    while len(program.values) <= STEPS:
        program.grow()
    outputs = list(program.values)[2::2]
    runs = [
        Run({"x": x}, {name: program.values[name][i] for name in outputs}) for i, x in enumerate(program.values["x"])
    ]
    case = Case(root / "model.onnx", runs)
    onnx.save(program.model(outputs), case.model)
    np.savez(root / "inputs.npz", x=program.values["x"][0])
    try:
        path = convert(case)
        assert worst_difference(case, path) == 0, "the outputs differ"
        gust_ml("verify", case.model, path, "--inputs", root / "inputs.npz")
    except (Refused, AssertionError, RuntimeError, ValueError) as error:
        if isinstance(error, Refused) and re.search(r"on one path|\(If\)|more than one of its sizes", str(error)):
            return None
        print(f"FAIL seed {seed}: {error}", flush=True)
        return False
    return True


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    count, first = (int(word) for word in [*sys.argv[2:], *["1000", "0"][len(sys.argv) - 2 :]])
    results = [passes(Path(sys.argv[1]), seed) for seed in range(first, first + count)]
    finish([result for result in results if result is not None], results.count(None))
