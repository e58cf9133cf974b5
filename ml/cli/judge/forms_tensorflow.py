"""One small model for each form in which TensorFlow and Keras users write an operation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from cases import Array, Case, Run, normal
from zoo_tensorflow import export, record

v1 = tf.compat.v1
BOXES = np.array([[0.1, 0.2, 0.8, 0.9], [0.6, -0.2, 0.1, 1.1], [0.0, 0.0, 1.0, 1.0]], np.float32)
WORDS = ["ant", "bee", "cat", "dog"]


def ids(x: Any, count: int = 4) -> Any:
    """Integers below `count`, one for each row of each image."""
    return tf.argmax(x[:, :, :count, 0], -1, tf.int32)


def wide(x: Any, dtype: Any = tf.int64) -> Any:
    """Integers that need more than 32 bits."""
    return tf.cast(tf.cast(x * 1000, tf.int64) * 1_234_567_891_011, dtype)


def boxes(x: Any) -> Any:
    corners = tf.reshape(tf.sigmoid(x), (tf.shape(x)[0], 48, 4))
    return tf.concat([corners[..., :2] * 0.5, corners[..., 2:] * 0.5 + 0.5], -1)


def scores(x: Any) -> Any:
    return tf.reshape(tf.sigmoid(x), (tf.shape(x)[0], 48, 4))[..., ::-1]


def waves(x: Any) -> Any:
    return tf.reshape(x, (-1, 192))


def warped(x: Any, interpolation: str, fill_mode: str) -> Any:
    transforms = [[1.9, 0.43, -9.2, -0.61, 2.3, 0.37, 0.011, 0.023]]
    options = {"interpolation": interpolation, "fill_mode": fill_mode, "fill_value": 0.5}
    return tf.raw_ops.ImageProjectiveTransformV3(images=x, transforms=transforms, output_shape=[9, 13], **options)


def growing_array(x: Any) -> Any:
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for index in tf.range(tf.shape(x)[0] + 2):
        if index % 2 == 0:
            rows = rows.write(rows.size(), x[0] * tf.cast(index, tf.float32))
    return rows.stack(), rows.concat()


def array_in_branch(x: Any) -> Any:
    rows = tf.TensorArray(tf.float32, 2)
    rows = rows.write(0, x) if x[0, 0, 0, 0] > 0 else rows
    return rows.write(1, -x).stack()


# Each takes a batch of 6 x 8 images of 4 channels.
FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "adjust_contrast": lambda x: tf.image.adjust_contrast(x, 1.5),
    "array_in_branch": array_in_branch,
    "array_scatter": lambda x: tf.TensorArray(tf.float32, 3).scatter([2, 0, 1], x[0, :3]).gather([1, 2]),
    "asserts": lambda x: tf.debugging.assert_all_finite(tf.ensure_shape(x, (None, 6, 8, 4)), "x") + 1,
    "bincount": lambda x: tf.math.bincount(ids(x)[0], minlength=5),
    "bucketize": lambda x: tf.raw_ops.Bucketize(input=x, boundaries=[-1.0, 0.0, 0.5]),
    "central_crop": lambda x: tf.image.resize_with_crop_or_pad(tf.image.central_crop(x, 0.7), 8, 4),
    "combined_nms": lambda x: tuple(tf.image.combined_non_max_suppression(boxes(x)[:, :, None], scores(x), 5, 12, 0.4, 0.6)),
    "complex": lambda x: (tf.math.angle(tf.complex(x, x * x)), tf.math.conj(tf.complex(x, 1 - x)) * tf.complex(x, x) + 1),
    "conv3d_transpose": lambda x: tf.nn.conv3d_transpose(x[..., None], normal(0, 2, 3, 3, 2, 1), (tf.shape(x)[0], 12, 16, 8, 2), 2),
    "crop_and_resize": lambda x: [tf.image.crop_and_resize(x, BOXES, [0, 0, 0], (3, 5), mode, 2.0) for mode in ("bilinear", "nearest")],
    "constant_branches": lambda x: tf.cond(x[0, 0, 0, 0] > 0, lambda: tf.constant([1, 2]), lambda: tf.constant([3, 4])),
    "cumprod": lambda x: (tf.math.cumprod(x, 1), tf.math.cumprod(x, 0, True, True)),
    "diagonals": lambda x: (tf.linalg.diag(x[:, 0]), tf.linalg.diag_part(x), tf.linalg.set_diag(x, x[:, :, 0]), tf.eye(tf.shape(x)[0]), tf.linalg.trace(x)),
    "dilated_dynamic": lambda x: tf.nn.atrous_conv2d(tf.transpose(x, (1, 0, 2, 3)), normal(0, 3, 3, 4, 2), 2, "SAME"),
    "dilation": lambda x: tf.nn.dilation2d(x, normal(0, 2, 3, 4), [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1]),
    "dynamic_partition": lambda x: tf.dynamic_stitch(tf.dynamic_partition(tf.range(6), ids(x, 2)[0], 2), tf.dynamic_partition(x[0] * 2, ids(x, 2)[0], 2)),
    "embedding_lookup": lambda x: tf.nn.embedding_lookup(normal(0, 4, 5), ids(x), max_norm=1.0),
    "empty_slice": lambda x: tf.pad(x[:, :0], [[0, 0], [1, 0], [0, 0], [0, 0]]),
    "extract_patches": lambda x: tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 2, 1], [1, 1, 2, 1], "SAME"),
    "fft": lambda x: tf.abs(tf.signal.ifft(tf.signal.fft(tf.complex(x, -x * x)) * 2)),
    "fft2d": lambda x: tf.signal.ifft2d(tf.signal.fft2d(tf.complex(x, -x)) / tf.exp(tf.complex(0.0, x)))[..., :3] - tf.signal.rfft2d(x),
    
    "grayscale": lambda x: tf.image.rgb_to_grayscale(tf.image.convert_image_dtype(tf.sigmoid(x[..., :3]), tf.uint8, True)),
    "growing_array": growing_array,
    "guarded_reshape": lambda x: tf.cond(tf.shape(x)[0] % 3 == 0, lambda: tf.reshape(x, (-1, 9)) + 1, lambda: tf.reshape(x, (-1, 8))),
    "growing_result": lambda x: tf.while_loop(lambda y: tf.shape(y)[0] < 3, lambda y: [tf.concat([y, x[0, :1, 0]], 0)], [tf.zeros((0, 4))], [tf.TensorShape((None, 4))]),
    "half": lambda x: tf.cast(tf.nn.relu(tf.cast(x, tf.float16) * 2 + 1), tf.float32),
    "in_top_k": lambda x: tf.math.in_top_k(ids(x)[0], x[0, :, 1], 2),
    "inverse_stft": lambda x: tf.signal.inverse_stft(tf.signal.stft(waves(x), 32, 16) * 0.5, 32, 16),
    "invert_permutation": lambda x: tf.math.invert_permutation(tf.argsort(x[0, 0, :, 0])),
    "l2_loss": lambda x: (tf.nn.l2_loss(x), tf.norm(x, axis=1), tf.math.reduce_euclidean_norm(x, 3), tf.math.reduce_std(x, 2), tf.reduce_logsumexp(x, 1)),
    "linspace": lambda x: tf.meshgrid(tf.linspace(0.0, x[0, 0, 0, 0], 5), tf.linspace(1.0, 2.0, tf.shape(x)[0] + 1)),
    "losses": lambda x: (tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(-x), x), tf.nn.sparse_softmax_cross_entropy_with_logits(ids(x), x[:, :, 0])),
    "max_pool_with_argmax": lambda x: tuple(tf.nn.max_pool_with_argmax(x, 3, 2, "SAME")),
    "mfcc": lambda x: tf.signal.mfccs_from_log_mel_spectrograms(tf.abs(tf.signal.stft(waves(x), 50, 20, 50, pad_end=True))),
    "nms_padded": lambda x: tf.image.non_max_suppression_padded(boxes(x), scores(x)[..., 0], 6, 0.4, 0.5, True),
    "nms_with_scores": lambda x: tf.image.non_max_suppression_with_scores(boxes(x)[0], scores(x)[0, :, 0], 6, 0.4, 0.5),
    "projective": lambda x: [warped(x, how, fill) for how in ("NEAREST", "BILINEAR") for fill in ("CONSTANT", "NEAREST", "REFLECT")],
    "rank_6": lambda x: tf.pad(tf.reshape(x, (-1, 2, 3, 2, 4, 4))[:, 1:, :, :, ::2], [[0, 1]] * 6) @ tf.constant(normal(0, 4, 1, 5, 2)),
    "repeat": lambda x: (tf.repeat(x, 2, 1), tf.repeat(x[0], ids(x)[0], 0), tf.roll(x, [1, -3], [0, 2]), tf.sequence_mask(ids(x))),
    "resize_antialias": lambda x: [tf.image.resize(x, (4, 11), mode, antialias=True) for mode in ("bilinear", "lanczos3")],
    "resize_area": lambda x: [tf.image.resize(x, size, "area") for size in ((4, 3), (7, 19))],
    "resize_with_pad": lambda x: (tf.image.resize_with_pad(x, 10, 10), tf.image.per_image_standardization(x), tf.image.rot90(x)),
    "scatter_extremes": lambda x: [scatter(x[0], ids(x)[0, :, None], -x[0]) for scatter in (tf.tensor_scatter_nd_max, tf.tensor_scatter_nd_min, tf.tensor_scatter_nd_sub)],
    "searchsorted": lambda x: [tf.searchsorted(tf.sort(x), x[..., :2], side) for side in ("left", "right")],
    "segments": lambda x: (tf.math.unsorted_segment_mean(x[0], ids(x)[0], 5), tf.math.unsorted_segment_max(x[0], ids(x)[0] - 1, 3), tf.math.segment_sum(x[0], tf.sort(ids(x)[0]))),
    "slice_update": lambda x: tf.raw_ops.TensorStridedSliceUpdate(input=x, begin=[0, 5], end=[1, 1], strides=[1, -2], value=x[:1, :2] * 2),
    "sparse_to_dense": lambda x: tf.sparse.to_dense(tf.sparse.from_dense(tf.nn.relu(x)), 2.0),
    "strings": lambda x: (tf.gather(WORDS, ids(x)), tf.equal(tf.gather(WORDS, ids(x)), "bee"), tf.where(ids(x) > 1, "yes", "no"), tf.transpose(tf.gather(WORDS, ids(x)))),
    "unique": lambda x: tuple(tf.unique(tf.reshape(ids(x), [-1]))),
    "wide_bits": lambda x: (tf.bitwise.right_shift(wide(x), 35), tf.bitwise.right_shift(wide(x, tf.uint64), 7), tf.bitwise.left_shift(wide(x), 9)),
    "wide_division": lambda x: (wide(x) // 1_000_003, wide(x) % -77, tf.truncatediv(wide(x), 13), tf.pow(wide(x) % 5, 20), tf.cast(wide(x, tf.uint64), tf.float32)),
    "wide_extremes": lambda x: (tf.argmax(wide(x), 1), tf.argmin(wide(x, tf.uint64), 2), tf.math.unsorted_segment_max(wide(x[0]), ids(x)[0] - 1, 4), tf.math.unsorted_segment_min(wide(x[0]) % 2**33, ids(x)[0], 5)),
    "xlogy": lambda x: (tf.math.xlogy(tf.nn.relu(x), tf.abs(x)), tf.math.xdivy(tf.nn.relu(x), x), tf.math.log_sigmoid(x)),
}  # fmt: skip


def as_saved_model(function: Callable[[Any], Any], folder: Path) -> Case:
    module = tf.Module()
    traced = tf.function(function, autograph=function.__name__ != "<lambda>")
    module.call = tf.function(lambda x: traced(x), [tf.TensorSpec((None, 6, 8, 4), name="x")], autograph=False)
    tf.saved_model.save(module, str(folder / "model"), module.call)
    return record(folder / "model", [("serving_default", {"x": normal(batch, batch, 6, 8, 4)}) for batch in (1, 3)])


def custom_ops(folder: Path) -> Case:
    """LiteRT brings kernels for these two custom ops, which read their attributes from the file."""

    def features(x: Any) -> Any:
        spectrogram = tf.raw_ops.AudioSpectrogram(
            input=tf.reshape(x[0], (192, 1)), window_size=64, stride=16, magnitude_squared=True
        )
        options = {
            "lower_frequency_limit": 100.0,
            "upper_frequency_limit": 3000.0,
            "filterbank_channel_count": 8,
            "dct_coefficient_count": 5,
        }
        return spectrogram, tf.raw_ops.Mfcc(spectrogram=spectrogram, sample_rate=8000, **options) * 2

    return replace(as_saved_model(features, folder), options=["--allow-custom-ops"])


def first_generation_branches(x: Any) -> Any:
    def nested() -> Any:
        return v1.cond(tf.shape(x)[0] > 1, lambda: x * 2, lambda: tf.ones_like(x)), tf.constant(1.0)

    y, mark = v1.cond(x[0, 0, 0] > 0, nested, lambda: (tf.tanh(x), tf.constant(2.0)))
    is_training = v1.placeholder_with_default(False, (), "is_training")
    return v1.cond(is_training, lambda: tf.nn.dropout(y, 0.5), lambda: y) * mark


def first_generation_loops(x: Any) -> Any:
    def outer(count: Any, y: Any) -> tuple[Any, Any]:
        inner = v1.while_loop(lambda i, _: i < count, lambda i, z: (i + 1, z * 0.9 + x), (0, y))[1]
        return count + 1, v1.cond(tf.equal(count % 2, 0), lambda: inner, lambda: -inner)

    return v1.while_loop(lambda count, _: count < tf.shape(x)[0] + 2, outer, (0, x))[1]


def first_generation_arrays(x: Any) -> Any:
    kernel = v1.get_variable("kernel", initializer=normal(0, 4, 4))
    states = tf.scan(lambda state, row: tf.tanh(state @ kernel + row), tf.transpose(x, (1, 0, 2)))
    return tf.map_fn(tf.nn.softmax, tf.transpose(states, (1, 0, 2)))


def in_session(function: Callable[[Any], Any], frozen: bool, folder: Path) -> Case:
    """A graph with `Switch`, `Merge` and frames, as TensorFlow 1 wrote it."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, (None, 6, 4), "x")
        y = tf.identity(function(x), "y")
        session.run(v1.global_variables_initializer())
        samples = [sign * normal(batch, batch, 6, 4) for batch in (1, 3) for sign in (1, -1)]
        runs = [Run({"x": sample}, {"y": session.run(y, {x: sample})}) for sample in samples]
        if frozen:
            constant = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
            (folder / "model.pb").write_bytes(constant.SerializeToString())
        else:
            v1.saved_model.simple_save(session, str(folder / "model"), {"x": x}, {"y": y})
    v1.enable_control_flow_v2()
    return Case(folder / ("model.pb" if frozen else "model"), runs)


def adapted(layer: Any, data: Array) -> Any:
    layer.adapt(data)
    return layer


def masked(x: Any) -> Any:
    return layers.Masking()(layers.ZeroPadding1D((0, 2))(x))


def classes(x: Any) -> Any:
    return keras.ops.argmax(x, -1)


# Each takes a batch of the given shape, in which `None` is 6 and then 8.
LAYERS: dict[str, tuple[tuple[int | None, ...], Callable[[Any], Any]]] = {
    "additive_attention": ((None, 4), lambda x: layers.AdditiveAttention()([masked(x), masked(x)], use_causal_mask=True)),
    "preprocessing": ((None, None, 3), lambda x: keras.Sequential([ layers.Resizing(9, 9), layers.CenterCrop(6, 6), layers.Rescaling(0.5, 1)])(x)),
    "category_encoding": ((5, 4), lambda x: layers.CategoryEncoding(4, "count")(classes(x)) + layers.CategoryEncoding(4, "multi_hot")(classes(x))),
    "channels_first": ((3, 8, 8), lambda x: layers.GlobalMaxPooling2D("channels_first")(layers.Conv2D(4, 3, data_format="channels_first")(x))),
    "conv1d_family": ((None, 4), lambda x: keras.Sequential([layers.SeparableConv1D(4, 3, padding="same", dilation_rate=2), layers.Conv1DTranspose(4, 3, 2), layers.DepthwiseConv1D(2), layers.UpSampling1D(), layers.Cropping1D(), layers.AveragePooling1D(2)])(x)),
    "conv3d_family": ((4, 4, 4, 2), lambda x: keras.Sequential([layers.Conv3DTranspose(2, 3, 2, "same"), layers.MaxPooling3D(), layers.UpSampling3D(), layers.ZeroPadding3D()])(x)),
    "discretization": ((4,), lambda x: layers.Embedding(4, 3)(layers.Discretization([-1.0, 0.0, 1.0])(adapted(layers.Normalization(), normal(0, 9, 4))(x)))),
    "grouped_conv": ((None, None, 4), lambda x: layers.Conv2D(6, 3, groups=2, activation="mish")(x)),
    "grouped_query": ((None, 8), lambda x: layers.GroupQueryAttention(4, 4, 2)(masked(x), masked(x))),
    "integer_lookup": ((5, 4), lambda x: layers.IntegerLookup(vocabulary=[3, 1])(classes(x))),
    "masked_pooling": ((None, 4), lambda x: layers.GlobalAveragePooling1D()(layers.Bidirectional(layers.GRU(4, return_sequences=True, reset_after=False), "sum")(masked(x)))),
    "mel_spectrogram": ((600,), lambda x: layers.MelSpectrogram(100, 50, num_mel_bins=8)(x)),
    "normalizations": ((None, 8), lambda x: keras.Sequential([layers.GroupNormalization(2), layers.UnitNormalization(), layers.RMSNormalization(), layers.LayerNormalization([-1])])(x)),
    "stacked_cells": ((None, 4), lambda x: layers.RNN([layers.LSTMCell(4), layers.GRUCell(3)], go_backwards=True, return_sequences=True)(x)),
    "string_lookup": ((5, 4), lambda x: layers.StringLookup(vocabulary=WORDS[:2])(layers.StringLookup(vocabulary=WORDS[::-1], invert=True)(classes(x)))),
    "time_distributed": ((3, 6, 6, 2), lambda x: layers.LSTM(4, unroll=True)(layers.TimeDistributed(keras.Sequential([layers.Conv2D(2, 3), layers.Flatten()]))(x))),
    "upsampling_bicubic": ((4, 5, 2), lambda x: layers.UpSampling2D(interpolation="bicubic")(x)),
}  # fmt: skip


def as_keras_model(shape: tuple[int | None, ...], apply: Callable[[Any], Any], folder: Path) -> Case:
    source = keras.Input(shape, name="x")
    samples = [[normal(batch, batch, *(size or 5 + batch for size in shape))] for batch in (1, 3)]
    return export(folder, keras.Model(source, apply(source)), *samples)


SESSIONS = (first_generation_branches, first_generation_loops, first_generation_arrays)
MODELS: dict[str, Callable[[Path], Case]] = {
    **{f"tf_{name}": partial(as_saved_model, function) for name, function in FUNCTIONS.items()},
    **{f"tf_keras_{name}": partial(as_keras_model, *form) for name, form in LAYERS.items()},
    **{f"tf_{function.__name__}": partial(in_session, function, True) for function in SESSIONS},
    "tf_custom_ops": custom_ops,
    "tf_first_generation_saved_model": partial(in_session, first_generation_arrays, False),
}


def build(name: str, folder: Path) -> Case:
    keras.utils.set_random_seed(0)
    return MODELS[name](folder)
