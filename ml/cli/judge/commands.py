"""usage: commands.py FOLDER. Checks the options, the other commands and the errors, on models of the zoo."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import traceback
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import zoo
from cases import Case, Run, images, normal
from judge import Refused, convert, finish, gust_ml, invoke, load, worst_difference

ROOT = Path(sys.argv[1])
SCRATCH = ROOT / "commands"


def refused(expected: list[str], *arguments: str | Path) -> None:
    try:
        gust_ml(*arguments)
    except Refused as error:
        assert all(text in str(error) for text in expected), str(error)
    else:
        raise AssertionError(f"{arguments} was accepted")


def not_converted(model: Path, *expected: str) -> None:
    refused(list(expected), "convert", model, "-o", SCRATCH / "out.tflite")
    assert not list(SCRATCH.glob("out.*")) + list(SCRATCH.glob(".tmp*"))


def small_onnx(nodes: list[Any], constants: list[Any], shape: tuple[int, ...] = (1, 3, 8, 8)) -> Path:
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in "xy")
    model = helper.make_model(helper.make_graph(nodes, "test", [x], [y], constants))
    (SCRATCH / "model.onnx").write_bytes(model.SerializeToString())
    return SCRATCH / "model.onnx"


def convolution(seed: int) -> Path:
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["features"], pads=[1] * 4),
        helper.make_node("Tanh", ["features"], ["y"]),
    ]
    return small_onnx(nodes, [numpy_helper.from_array(normal(seed, 3, 3, 3, 3), "w")])


def test_quantised_models_stay_close() -> None:
    np.savez_compressed(SCRATCH / "data.npz", image=images(5, 8, 64))
    modes: list[tuple[list[str | Path], float]] = [
        (["float16"], 0.005),
        (["dynamic"], 0.05),
        (["int8", "--calibration", SCRATCH / "data.npz"], 0.3),
    ]
    for name in ("unet", "atrous_segmenter"):
        case = zoo.case(ROOT, name)
        for options, bound in modes:
            assert worst_difference(case, convert(case, "--quantize", *options)) < bound, (name, options)
    for name in ("transformer", "lstm"):
        case = zoo.case(ROOT, name)
        np.savez(SCRATCH / "data.npz", *case.runs[1].inputs.values())
        for options, bound in modes:
            assert worst_difference(case, convert(case, "--quantize", *options)) < bound, (name, options)


def test_int8_leaves_computed_indices_exact() -> None:
    nodes = [
        helper.make_node("Tanh", ["x"], ["positions"]),
        helper.make_node("Reshape", ["positions", "shape"], ["grid"]),
        helper.make_node("GridSample", ["x", "grid"], ["y"]),
    ]
    case, x = (
        Case(small_onnx(nodes, [numpy_helper.from_array(np.array([1, 12, 8, 2]), "shape")]), []),
        normal(0, 1, 3, 8, 8),
    )
    case.runs = [Run({"x": x}, invoke(load(convert(case)), Run({"x": x}, {})))]
    np.savez(SCRATCH / "data.npz", x=x)
    assert worst_difference(case, convert(case, "--quantize", "int8", "--calibration", SCRATCH / "data.npz")) < 0.1


def test_ranges_in_the_graph_need_no_calibration() -> None:
    case = zoo.case(ROOT, "quantisation_aware")
    path = convert(case, "--quantize", "int8")
    assert worst_difference(case, path) < 0.02
    assert "3 ops" in gust_ml("inspect", path).stdout


def test_verify_accepts_conversions() -> None:
    for name in ("unet", "lstm", "transformer", "control_flow", "keyword_spotter", "detector", "frozen_graph"):
        case = zoo.case(ROOT, name)
        assert "agrees" in gust_ml("verify", case.model, convert(case)).stdout


def test_verify_names_the_first_difference() -> None:
    other = convert(Case(convolution(1), []))
    refused(["first tensor that differs is `features"], "verify", convolution(2), other)


def test_output_is_deterministic() -> None:
    case = zoo.case(ROOT, "sequence_to_sequence")
    assert convert(case).read_bytes() == convert(case).read_bytes()


def test_inputs_change_on_request() -> None:
    case, x = Case(convolution(1), []), normal(0, 2, 3, 8, 8)
    expected = invoke(load(convert(case, "--shape", "x=?x3x8x8")), Run({"x": x}, {}))
    case.runs = [Run({"x": np.ascontiguousarray(x.transpose(0, 2, 3, 1))}, expected)]
    assert worst_difference(case, convert(case, "--nhwc-inputs", "--shape", "x=2x8x8x3")) < 1e-6


def test_a_convolutional_network_is_transposed_only_at_its_input() -> None:
    steps = [("Conv", ["x", "w"]), ("Relu", ["a"]), ("Conv", ["b", "w"]), ("Add", ["c", "c"]), ("Tanh", ["d"])]
    steps += [("Conv", ["e", "w"]), ("GlobalAveragePool", ["f"])]
    nodes = [helper.make_node(op, inputs, [output]) for (op, inputs), output in zip(steps, "abcdefy", strict=True)]
    case = Case(small_onnx(nodes, [numpy_helper.from_array(normal(0, 3, 3, 2, 2), "w")]), [])
    assert " 1 TRANSPOSE" in gust_ml("inspect", convert(case)).stdout
    assert "TRANSPOSE" not in gust_ml("inspect", convert(case, "--nhwc-inputs")).stdout


def test_a_backward_slice_from_before_the_start_keeps_one_element() -> None:
    bounds = [numpy_helper.from_array(np.array([n]), name) for name, n in zip("abcd", (-9, -99, 2, -1), strict=True)]
    x = normal(0, 1, 3, 8, 8)
    case = Case(
        small_onnx([helper.make_node("Slice", ["x", *"abcd"], ["y"])], bounds), [Run({"x": x}, {"y": x[:, :, :1]})]
    )
    for options in ([], ["--shape", "x=1x3x?x8"]):
        assert worst_difference(case, convert(case, *options)) == 0


def test_a_squeeze_of_unknown_effect_is_warned_of() -> None:
    arguments: list[str | Path] = [
        "convert",
        small_onnx([helper.make_node("Squeeze", ["x"], ["y"])], []),
        "-o",
        SCRATCH / "out.tflite",
    ]
    assert not gust_ml(*arguments).stderr
    assert "warning: `x`, f32[?, 3, 8, 8], is squeezed" in gust_ml(*arguments, "--shape", "x=?x3x8x8").stderr


def test_inspect_shows_both_kinds_of_model() -> None:
    case = zoo.case(ROOT, "lstm")
    for model in (case.model, convert(case)):
        assert "sequence: f32[?, 10, 6]" in gust_ml("inspect", model).stdout
        assert "while" in gust_ml("inspect", model, "--format", "text").stdout.lower()
        assert "->" in gust_ml("inspect", model, "--format", "dot").stdout


def test_unknown_ops_are_listed_or_kept() -> None:
    model = small_onnx(
        [helper.make_node("Det", ["x"], ["a"], "first"), helper.make_node("Odd", ["a"], ["y"], "second")], []
    )
    not_converted(model, "Det, at node `first`", "Odd, at node `second`")
    model = small_onnx([helper.make_node("Odd", ["x"], ["y"], gain=2.0)], [])
    assert "CUSTOM Odd" in gust_ml("inspect", convert(Case(model, []), "--allow-custom-ops")).stdout


def test_malformed_graphs_are_refused() -> None:
    not_converted(small_onnx([helper.make_node("Add", ["x", "y"], ["y"], "loop")], []), "cycle through node `loop`")
    not_converted(small_onnx([helper.make_node("Relu", ["x"], ["y"])], [], (1 << 40, 1 << 40)), "elements")
    outside = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=[1])
    outside.external_data.add(key="location", value="../weights.bin")
    not_converted(small_onnx([helper.make_node("Add", ["x", "w"], ["y"])], [outside]), "leaves the model's folder")
    model = convolution(0)
    refused(["refusing to replace"], "convert", model, "-o", model)
    model.write_bytes(model.read_bytes()[:200])
    not_converted(model, "truncated")


def test_damaged_saved_models_are_refused() -> None:
    for name in ("saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"):
        copy = shutil.copytree(zoo.case(ROOT, "unet").model, SCRATCH / "copy", dirs_exist_ok=True)
        whole = (copy / name).read_bytes()
        (copy / name).write_bytes(whole[: len(whole) // 9])
        not_converted(copy, "truncated")
        if name.startswith("variables"):
            (copy / name).write_bytes(whole[:20] + bytes([whole[20] ^ 1]) + whole[21:])
            not_converted(copy, "checksum")


def test_changed_bytes_never_crash() -> None:
    graph_def, random = zoo.case(ROOT, "frozen_graph"), np.random.default_rng(0)
    for source in (graph_def.model, convolution(0), convert(graph_def)):
        whole, copy = source.read_bytes(), SCRATCH / f"changed{source.suffix}"
        command: list[str | Path] = ["convert", copy, "-o", SCRATCH / "out.tflite"]
        for _ in range(int(os.environ.get("CHANGES", "100"))):
            changed = bytearray(whole)
            changed[random.integers(len(whole))] = random.choice([0, 1, 2, 3, 5, 127, 255])
            copy.write_bytes(changed)
            with contextlib.suppress(Refused):
                gust_ml(*(["inspect", copy, "--format", "text"] if copy.suffix == ".tflite" else command))


def passes(test: Any) -> bool:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)
    try:
        test()
    except (Refused, AssertionError, RuntimeError, ValueError):
        print(f"FAIL {test.__name__}: {traceback.format_exc(-2)}")
        return False
    return True


if __name__ == "__main__":
    finish([passes(test) for name, test in list(globals().items()) if name.startswith("test_")])
