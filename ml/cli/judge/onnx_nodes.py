"""usage: onnx_nodes.py FOLDER [-v] [TEXT]. Runs ONNX's own node tests for the ops that gust-ml imports.

A test passes, or is refused with an error message. A wrong result, or a file that LiteRT cannot run, fails.
Each test runs in several forms, which take different ways through the compiler.
"""

from __future__ import annotations

import pickle
import re
import sys
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.defs import get_schema
from onnx.reference import ReferenceEvaluator

from cases import Array, Case, Run, Tensors
from judge import Refused, convert, finish, gust_ml, invoke, load

NARROWING = "--f64-as-f32"
# `expanded` has an op's definition in its place, `dynamic` declares no sizes, and `folded` has only constants.
FORMS = ("given", "expanded", "dynamic", "folded")


@dataclass
class Test:
    name: str
    model: bytes
    inputs: list[Any]
    outputs: list[Any]
    relative: float
    absolute: float


def tests(root: Path) -> list[Test]:
    """Generating them is slow, so they are kept."""
    kept = root / f"tests-{onnx.__version__}.pickle"
    if not kept.exists():
        with warnings.catch_warnings(action="ignore"):
            found: list[Any] = collect_testcases()
        rows = [(t.name, t.model.SerializeToString(), *t.data_sets[0], t.rtol, t.atol) for t in found]
        kept.write_bytes(pickle.dumps(rows))
    return [Test(*row) for row in pickle.loads(kept.read_bytes())]


def named(infos: Any, values: list[Any]) -> Tensors:
    if not all(info.type.HasField("tensor_type") for info in infos):
        raise Refused("its inputs or outputs are sequences or optionals")
    arrays = (numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x) for x in values)
    return {info.name: x for info, x in zip(infos, arrays, strict=False)}


def as_model(test: Test, form: str) -> Any:
    """A test declares the opset in which its op last changed. An op that has not changed since is also in opset 11."""
    model = onnx.load_from_string(test.model)
    opset = model.opset_import[0]
    if opset.version < 11 and all(get_schema(n.op_type, 11).since_version <= opset.version for n in model.graph.node):
        opset.version = 11
    # The XNNPACK delegate takes on a product of dynamic sizes, and then cannot run it empty.
    is_dynamic = form == "dynamic" and all(x.size for x in named(model.graph.input, test.inputs).values())
    for info in model.graph.input if is_dynamic else []:
        # A vector after the first input is usually a list of sizes or axes, whose length decides a rank.
        if info == model.graph.input[0] or len(info.type.tensor_type.shape.dim) > 1:
            for dim in info.type.tensor_type.shape.dim:
                dim.Clear()
    return model


def converted(root: Path, model: Any, inputs: Tensors, form: str) -> Case:
    """The tests feed axes and the like at run time. Where that is refused, later inputs become constants."""
    case = Case(root / "model.onnx", [Run(dict(inputs), {})])
    fed = case.runs[0].inputs

    def fix_last() -> None:
        name, value = fed.popitem()
        model.graph.initializer.append(numpy_helper.from_array(value, name))

    while form == "folded" and fed:
        fix_last()
    while True:
        onnx.save(model, case.model)
        try:
            convert(case)
            return case
        except Refused as error:
            if NARROWING in str(error) and not case.options:
                case.options.append(NARROWING)
            elif len(fed) > 1 and re.search("constant|static", str(error)):
                fix_last()
            else:
                raise


def carried(x: Array) -> Array:
    """An array as the interpreter's Python interface has it: strings as bytes, and 4-bit integers in 8 bits."""
    if x.dtype.kind in "OU":
        return np.char.encode(x.astype(str))
    return x.astype({"int4": np.int8, "uint4": np.uint8}.get(x.dtype.name, x.dtype))


def compare(test: Test, actual: Array, expected: Array) -> None:
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"{actual.dtype}{actual.shape}"
    if expected.dtype.kind in "biuS":
        np.testing.assert_array_equal(actual, expected)
    elif b"Random" not in test.model:
        # As in ONNX's own runner, bfloat16 gets two units in its last place. So does float16 after many steps.
        floors = {"bfloat16": 2**-6, "float16": 2**-9 if "_expanded" in test.name else 0}
        relative = max(test.relative, floors.get(expected.dtype.name, 0))
        np.testing.assert_allclose(actual.astype(complex), expected.astype(complex), relative, max(test.absolute, 1e-6))


def check(root: Path, test: Test, form: str) -> str:
    """Says how the test came out, unless it is refused or fails."""
    model = as_model(test, form)
    inputs, expected = named(model.graph.input, test.inputs), named(model.graph.output, test.outputs)
    case = converted(root, model, inputs, form)
    outputs = invoke(load(root / "gust.tflite"), Run({name: carried(x) for name, x in case.runs[0].inputs.items()}, {}))
    try:
        for name, x in expected.items():
            compare(test, outputs[name], carried(x))
        return f"passed with {NARROWING}" if case.options else "passed"
    except AssertionError:
        # The stored output may need more precision than `f32`, or than an op's expansion has.
        if case.options:
            inputs = {name: x.astype("f").astype("d") if x.dtype == "d" else x for name, x in inputs.items()}
        with warnings.catch_warnings(action="ignore"):
            evaluated: Any = ReferenceEvaluator(test.model).run(None, inputs)
        for name, x in zip(expected, evaluated, strict=True):
            compare(test, outputs[name], carried(x))
        return "agreed only with ONNX's evaluator"


def outcome(root: Path, test: Test, form: str, verbose: bool) -> str:
    try:
        result, detail = check(root, test, form), ""
    except Refused as error:
        result, detail = "refused", str(error).rsplit(": ", 1)[-1]
    except (AssertionError, RuntimeError, ValueError) as error:
        result, detail = "failed", " ".join(str(error).split())[:240]
    if result == "failed" or (verbose and not result.startswith("passed")):
        print(f"{result} {test.name}, {form}: {detail}", flush=True)
    return result


def main(root: Path, arguments: list[str]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    supported = set(re.findall(r"`(\w+)`", gust_ml("ops").stdout.split("## ONNX")[1]))
    chosen = [
        test
        for test in tests(root)
        if all(node.op_type in supported for node in onnx.load_from_string(test.model).graph.node)
        and all(text in test.name for text in arguments if text != "-v")
    ]
    results = []
    for form in FORMS:
        members = [test for test in chosen if ("_expanded" in test.name) == (form == "expanded")]
        counts = Counter(outcome(root, test, form, "-v" in arguments) for test in members)
        print(f"{len(members)} {form}:", ", ".join(f"{count} {result}" for result, count in counts.most_common()))
        results.append(not counts["failed"])
    finish(results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
