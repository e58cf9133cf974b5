"""usage: onnx_nodes.py FOLDER [-v] [TEXT]. Runs ONNX's own node tests for the ops that gust-ml imports.

A test passes, or is refused with an error message. A wrong result, or a file that LiteRT cannot run, fails.
"""

from __future__ import annotations

import pickle
import re
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from cases import Case, Run
from judge import Refused, convert, finish, gust_ml, invoke, load

# The name, the serialised model, the inputs, the outputs, and the relative and absolute tolerances.
Test = tuple[str, bytes, list[Any], list[Any], float, float]

# Its expected output counts the overhang of `ceil_mode` as padding. ONNX Runtime does not give that output either.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def tests(root: Path) -> list[Test]:
    """The tests of single ops. Generating them is slow, so they are kept."""
    kept = root / f"onnx-{onnx.__version__}.pickle"
    if not kept.exists():
        with warnings.catch_warnings(action="ignore"):
            found: list[Any] = [test for test in collect_testcases() if "_expanded" not in test.name]
        rows = [(t.name, t.model.SerializeToString(), *t.data_sets[0], t.rtol, t.atol) for t in found]
        kept.write_bytes(pickle.dumps(rows))
    return list(pickle.loads(kept.read_bytes()))


def as_array(value: Any) -> Any:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def converted(root: Path, test: Test) -> Case:
    """The tests feed axes and the like at run time. Where that is refused, later inputs become constants."""
    model = onnx.load_from_string(test[1])
    if not all(info.type.HasField("tensor_type") for info in [*model.graph.input, *model.graph.output]):
        raise Refused("sequences and optionals are not tensors")
    inputs = {info.name: as_array(value) for info, value in zip(model.graph.input, test[2], strict=False)}
    outputs = {info.name: as_array(value) for info, value in zip(model.graph.output, test[3], strict=True)}
    case = Case(root / "model.onnx", [Run(inputs, outputs)])
    while True:
        onnx.save(model, case.model)
        try:
            convert(case)
            return case
        except Refused as error:
            if len(inputs) < 2 or not re.search("constant|static", str(error)):
                raise
            name, value = inputs.popitem()
            model.graph.initializer.append(numpy_helper.from_array(value, name))


def check(root: Path, test: Test) -> None:
    if test[0] == DISPUTED:
        raise Refused("its expected output is disputed")
    run = converted(root, test).runs[0]
    # LiteRT's Python interface can neither feed nor fetch NumPy's extension types.
    if any(x.dtype.kind in "VO" for x in [*run.inputs.values(), *run.outputs.values()]):
        raise Refused("converted, but the interpreter's Python interface cannot carry its element types")
    if any(x.size == 0 for x in run.outputs.values()):
        raise Refused("converted, but the interpreter's Python interface cannot fetch an empty constant")
    outputs = invoke(load(root / "gust.tflite"), run)
    for name, expected in run.outputs.items():
        actual = outputs[name]
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"{actual.dtype}{actual.shape}"
        if "random" not in test[0]:
            relative, absolute = (test[4], max(test[5], 1e-6)) if expected.dtype.kind == "f" else (0, 0)
            np.testing.assert_allclose(actual, expected, rtol=relative, atol=absolute)


def main(root: Path, arguments: list[str]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    supported = set(re.findall(r"`(\w+)`", gust_ml("ops").stdout.split("## ONNX")[1]))
    results, refused = [], 0
    for test in tests(root):
        ops = {node.op_type for node in onnx.load_from_string(test[1]).graph.node}
        if not ops <= supported or not all(text in test[0] for text in arguments if text != "-v"):
            continue
        try:
            check(root, test)
            results.append(True)
        except Refused as error:
            refused += 1
            if "-v" in arguments:
                print(f"skip {test[0]}: {str(error).rsplit(': ', 1)[-1]}")
        except (AssertionError, RuntimeError, ValueError) as error:
            results.append(False)
            print(f"FAIL {test[0]}: {' '.join(str(error).split())[:240]}", flush=True)
    finish(results, refused)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
