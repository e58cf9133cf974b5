"""usage: random_onnx.py FOLDER [COUNT]. Judges seeded random ONNX graphs against ONNX Runtime."""

from __future__ import annotations

import random
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from cases import Array, Case, Run, normal
from judge import TOLERANCE, Refused, convert, finish, gust_ml, invoke, load, worst_difference


def evaluated(model: Any, samples: list[Array]) -> list[Array]:
    """The one output for each sample. They are empty if ONNX Runtime finds fault with the model."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return [session.run(None, {"x": x})[0] for x in samples]
    except (errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.NotImplemented, errors.RuntimeException):
        return [np.empty(0)] * len(samples)


class Graph:
    """A growing graph of NCHW tensors. ONNX Runtime says which nodes are valid, and what shapes they have."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.shape = [self.random.randint(1, 3), 4, self.random.randint(5, 12), self.random.randint(5, 12)]
        self.declared = [
            self.random.choice([size, f"axis{i}"]) if i != 1 else size for i, size in enumerate(self.shape)
        ]
        self.values = {"x": normal(seed, *self.shape)}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Array | list[int]) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def noise(self, *shape: int) -> str:
        return self.constant(normal(self.random.randrange(1000), *shape))

    def propose(self) -> tuple[str, list[str], dict[str, Any]]:
        pick, between = self.random.choice, self.random.randint
        x, other = pick(list(self.values)[-2:]), pick(list(self.values))
        shape, axis = self.values[x].shape, between(1, 3)
        channels, size = shape[1], between(1, 3)
        window = {"strides": [between(1, 2)] * 2, "pads": [between(0, size - 1) for _ in range(4)]}
        operand = pick(
            [self.noise(channels, 1, 1), self.noise(*shape[2:]), self.constant(np.full([1] * 4, pick([0, 1, 2]), "f"))]
        )
        start, step = between(-3, 2), pick([1, 1, 2, -1])
        sampling = {"mode": pick(["nearest", "linear"])}
        choices: list[tuple[str, list[str], dict[str, Any]]] = [
            (pick(["Relu", "Tanh", "Sigmoid", "HardSwish", "HardSigmoid", "Neg", "Erf", "Elu", "LeakyRelu"]), [x], {}),
            (pick(["Add", "Mul", "Sub", "Max"]), [x, pick([other, operand])], {}),
            (pick(["Add", "Mul", "Sub"]), [operand, x], {}),
            ("Conv", [x, self.noise(4, channels, size, size), self.noise(4)], window | {"dilations": [between(1, 2)] * 2}),
            ("Conv", [x, self.noise(channels * between(1, 2), 1, size, size)], window | {"group": channels}),
            ("ConvTranspose", [x, self.noise(channels, 3, size, size), self.noise(3)], window),
            (pick(["MaxPool", "AveragePool"]), [x], window | {"kernel_shape": [size, size], "ceil_mode": between(0, 1)}),
            ("Concat", [x, other], {"axis": axis}),
            ("Transpose", [x], {"perm": pick([[0, 1, 3, 2], [1, 0, 2, 3] if self.declared[0] != "axis0" else [0, 1, 2, 3]])}),
            ("Slice", [x, *(self.constant([n]) for n in (start, pick([-1, 4, 99 * step]), between(2, 3), step))], {}),
            ("Pad", [x, self.constant([0, 0, between(0, 2), 1, 0, 0, 0, between(0, 2)])], {}),
            (pick(["ReduceMean", "ReduceMax"]), [x], {"axes": [axis]}),
            ("Softmax", [x], {"axis": axis}),
            ("MatMul", [x, self.noise(shape[3], 6)], {}),
            ("Resize", [x, "", self.constant(np.array([1, 1, 2, between(1, 3)], "f"))], sampling),
        ]  # fmt: skip
        return pick(choices)

    def model(self, outputs: list[str]) -> Any:
        source = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.declared)
        results = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "random", [source], results, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def grow(self) -> None:
        op, inputs, attributes = self.propose()
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        (value,) = evaluated(self.model([name]), [self.values["x"]])
        # A window larger than its input has no agreed meaning, and a saturated tensor magnifies rounding.
        fits = (
            "kernel_shape" not in attributes or min(self.values[inputs[0]].shape[2:]) >= attributes["kernel_shape"][0]
        )
        if fits and 0 < value.size < 50_000 and 0.01 < np.abs(value).max() < 100:
            self.values[name] = value
        else:
            self.nodes.pop()


def passes(root: Path, seed: int) -> bool:
    graph = Graph(seed)
    while len(graph.nodes) < 10:
        graph.grow()
    outputs = ["v4", "v9"]
    case = Case(root / "model.onnx", [Run({"x": graph.values["x"]}, {name: graph.values[name] for name in outputs})])
    onnx.save(graph.model(outputs), case.model)
    np.savez(root / "inputs.npz", x=graph.values["x"])
    try:
        path = convert(case)
        worst = worst_difference(case, path)
        assert worst <= TOLERANCE, f"differs by {worst}"
        gust_ml("verify", case.model, path, "--inputs", root / "inputs.npz")
        invoke(load(convert(case, "--quantize", "int8", "--calibration", root / "inputs.npz")), case.runs[0])
    except (Refused, AssertionError, RuntimeError, ValueError) as error:
        print(f"FAIL seed {seed}: {error}", flush=True)
        onnx.save(graph.model(outputs), root / f"failed{seed}.onnx")
        return False
    return True


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    finish([passes(Path(sys.argv[1]), seed) for seed in range(int([*sys.argv, "1000"][2]))])
