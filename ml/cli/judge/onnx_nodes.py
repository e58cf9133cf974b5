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
import onnxruntime
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.defs import get_schema

from cases import Array, Case, Run
from judge import Refused, convert, finish, gust_ml, invoke, load

# The name, the serialised model, the inputs, the outputs, and the relative and absolute tolerances.
Test = tuple[str, bytes, list[Any], list[Any], float, float]

# Its expected output counts what `ceil_mode` reaches beyond the padding as padding. ONNX Runtime and PyTorch
# do not, so it is judged by ONNX Runtime's output.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


NARROWING = "--f64-as-f32"
# Its input differs from -1 by less than `f32` can hold, so computing in `f32` gives minus infinity.
TOO_FINE = "test_log1p_near_negative_one_float64"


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


def as_model(test: Test) -> Any:
    """A test declares the opset in which its op last changed. An op that has not changed since is also in opset 11."""
    model = onnx.load_from_string(test[1])
    opset = model.opset_import[0]
    if opset.version < 11 and all(get_schema(n.op_type, 11).since_version <= opset.version for n in model.graph.node):
        opset.version = 11
    return model


def converted(root: Path, test: Test) -> Case:
    """The tests feed axes and the like at run time. Where that is refused, later inputs become constants."""
    model = as_model(test)
    if not all(info.type.HasField("tensor_type") for info in [*model.graph.input, *model.graph.output]):
        raise Refused("sequences and optionals are not tensors")
    inputs = {info.name: as_array(value) for info, value in zip(model.graph.input, test[2], strict=False)}
    outputs = {info.name: as_array(value) for info, value in zip(model.graph.output, test[3], strict=True)}
    if test[0] == DISPUTED:
        outputs = dict(zip(outputs, onnxruntime.InferenceSession(test[1]).run(None, inputs), strict=True))
    case = Case(root / "model.onnx", [Run(inputs, outputs)])
    while True:
        onnx.save(model, case.model)
        try:
            convert(case)
            return case
        except Refused as error:
            if NARROWING in str(error) and not case.options:
                case.options.append(NARROWING)
            elif len(inputs) > 1 and re.search("constant|static", str(error)):
                name, value = inputs.popitem()
                model.graph.initializer.append(numpy_helper.from_array(value, name))
            else:
                raise


def carried(x: Array) -> Array:
    """An array as the interpreter's Python interface has it: strings as bytes, and 4-bit integers in 8 bits."""
    if x.dtype.kind in "OU":
        return np.char.encode(x.astype(str))
    return x.astype({"int4": np.int8, "uint4": np.uint8}.get(x.dtype.name, x.dtype))


def check(root: Path, test: Test) -> Case:
    if test[0] == TOO_FINE:
        raise Refused("it needs the precision of f64")
    case = converted(root, test)
    run = case.runs[0]
    outputs = invoke(load(root / "gust.tflite"), Run({name: carried(x) for name, x in run.inputs.items()}, {}))
    for name, given in run.outputs.items():
        actual, expected = outputs[name], carried(given)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"{actual.dtype}{actual.shape}"
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(actual, expected)
        elif not test[0].startswith("test_random"):
            # As in ONNX's own runner, bfloat16 gets two units in its last place.
            relative = max(test[4], 2**-6 if expected.dtype.name == "bfloat16" else 0)
            np.testing.assert_allclose(actual.astype(complex), expected.astype(complex), relative, max(test[5], 1e-6))
    return case


def main(root: Path, arguments: list[str]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    supported = set(re.findall(r"`(\w+)`", gust_ml("ops").stdout.split("## ONNX")[1]))
    results, refused, narrowed = [], 0, 0
    for test in tests(root):
        ops = {node.op_type for node in onnx.load_from_string(test[1]).graph.node}
        if not ops <= supported or not all(text in test[0] for text in arguments if text != "-v"):
            continue
        try:
            narrowed += NARROWING in check(root, test).options
            results.append(True)
        except Refused as error:
            refused += 1
            if "-v" in arguments:
                print(f"skip {test[0]}: {str(error).rsplit(': ', 1)[-1]}")
        except (AssertionError, RuntimeError, ValueError) as error:
            results.append(False)
            print(f"FAIL {test[0]}: {' '.join(str(error).split())[:240]}", flush=True)
    print(f"{narrowed} of those that pass need {NARROWING}")
    finish(results, refused)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
