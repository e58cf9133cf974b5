"""usage: large.py FOLDER. Judges a model of 2.4 GB, whose weights lie beyond what a FlatBuffer can address."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cases import Case, Run, normal
from judge import finish, report

TABLES, ROWS, WIDTH = 3, 200_000, 1000


def case(folder: Path) -> Case:
    """Sums rows of embedding tables, and applies a dense layer. The rows that are not read are holes in the file."""
    ids, dense = np.array([0, 77_777, ROWS - 1]), normal(0, WIDTH, 4)
    tables = np.memmap(folder / "weights.bin", np.float32, "w+", shape=(TABLES, ROWS, WIDTH))
    tables[:, ids] = normal(1, TABLES, len(ids), WIDTH)
    tables.flush()
    constants, nodes = [numpy_helper.from_array(dense, "dense")], []
    for index, table in enumerate(tables):
        constant = onnx.TensorProto(name=f"table{index}", data_type=onnx.TensorProto.FLOAT, dims=table.shape)
        for key, value in {"location": "weights.bin", "offset": index * table.nbytes, "length": table.nbytes}.items():
            constant.external_data.add(key=key, value=str(value))
        constants.append(constant)
        nodes.append(helper.make_node("Gather", [constant.name, "ids"], [f"rows{index}"]))
    nodes.append(helper.make_node("Sum", [node.output[0] for node in nodes], ["sum"]))
    nodes.append(helper.make_node("MatMul", ["sum", "dense"], ["y"]))
    source = helper.make_tensor_value_info("ids", onnx.TensorProto.INT64, ["n"])
    graph = helper.make_graph(nodes, "large", [source], [onnx.ValueInfoProto(name="y")], constants)
    (folder / "model.onnx").write_bytes(helper.make_model(graph).SerializeToString())
    return Case(folder / "model.onnx", [Run({"ids": ids}, {"y": tables[:, ids].sum(0) @ dense})])


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
        finish([report("large", case(Path(scratch))), (Path(scratch) / "gust.tflite").stat().st_size > 2**31])
