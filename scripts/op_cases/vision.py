"""Convolution, pooling, upsampling and the norms by channel. tests/conformance/vision_test.cc has the counterparts."""

from functools import partial

import torch
import torch.nn.functional as F

from op_cases import Case, Maker, floats, integers

IMAGES = floats(2, 3, 7, 9)
SIGNALS = floats(2, 3, 11)
NO_IMAGES = floats(0, 3, 7, 9)
CHANNELS = floats(3)
VARIANCES = floats(3, low=0.1)
SPECIAL = torch.tensor([[[1, torch.nan, -torch.inf, -torch.inf, -3, -2, torch.inf]]])


def weights(*shape: int, dtype: torch.dtype = torch.float32) -> Maker:
    return floats(*shape, dtype=dtype, low=-0.5, high=0.5)


def half(*shape: int) -> Maker:
    return floats(*shape, dtype=torch.bfloat16)


nearest = partial(F.interpolate, mode="nearest")
bilinear = partial(F.interpolate, mode="bilinear")

CASES = [
    Case("conv1d", partial(F.conv1d, stride=2, padding=3, dilation=2), SIGNALS, weights(5, 3, 4), floats(5)),
    Case("conv1d unbatched depthwise", partial(F.conv1d, padding=2, groups=3), floats(3, 11), weights(3, 1, 4)),
    Case("conv2d", partial(F.conv2d, padding=1), IMAGES, weights(5, 3, 3, 3), floats(5)),
    Case("conv2d pointwise", partial(F.conv2d, stride=2), IMAGES, weights(4, 3, 1, 1)),
    Case(
        "conv2d grouped",
        partial(F.conv2d, stride=(2, 1), padding=(0, 4), dilation=(1, 2), groups=3),
        floats(2, 6, 7, 5),
        weights(9, 2, 2, 3),
        floats(9),
    ),
    Case("conv2d unbatched", F.conv2d, floats(1, 5, 4), weights(3, 1, 5, 2)),
    Case(
        "conv2d depthwise",
        partial(F.conv2d, stride=(1, 2), padding=1, groups=3),
        IMAGES,
        weights(6, 1, 3, 3),
        floats(6),
    ),
    Case("conv2d depthwise bf16", partial(F.conv2d, padding=1, groups=3), half(2, 3, 5, 8), half(3, 1, 3, 3), half(3)),
    Case("conv2d i64", partial(F.conv2d, padding=1), integers(1, 2, 3, 4), integers(3, 2, 2, 2, low=-5)),
    Case("conv2d empty", F.conv2d, NO_IMAGES, weights(5, 3, 3, 3), floats(5)),
    Case(
        "conv_transpose1d",
        partial(F.conv_transpose1d, stride=3, padding=1, output_padding=2),
        SIGNALS,
        weights(3, 2, 4),
        floats(2),
    ),
    Case(
        "conv_transpose1d cropped",
        partial(F.conv_transpose1d, stride=2, padding=5, output_padding=1),
        floats(3, 11),
        weights(3, 2, 2),
    ),
    Case(
        "conv_transpose2d grouped",
        partial(F.conv_transpose2d, stride=(2, 1), padding=(1, 0), output_padding=1, dilation=(1, 2), groups=2),
        floats(2, 4, 3, 5),
        weights(4, 3, 3, 2),
        floats(6),
    ),
    Case(
        "conv_transpose2d depthwise",
        partial(F.conv_transpose2d, stride=2, padding=1, groups=3),
        floats(1, 3, 3, 5),
        weights(3, 2, 4, 4),
    ),
    Case("conv_transpose2d empty", partial(F.conv_transpose2d, stride=2), NO_IMAGES, weights(3, 2, 3, 3)),
    Case("conv_transpose1d halves", partial(F.conv_transpose1d, stride=4, padding=6), SIGNALS, weights(3, 2, 8)),
    Case(
        "conv_transpose2d phases",
        partial(F.conv_transpose2d, stride=(3, 2), padding=(3, 1), groups=2),
        floats(2, 4, 3, 5),
        weights(4, 3, 6, 4),
    ),
    Case("max_pool1d", lambda x: F.max_pool1d(x, 3, 2, 1, 2, ceil_mode=True), floats(3, 12)),
    Case("max_pool1d special", lambda x: F.max_pool2d(x, (1, 2))[0], SPECIAL),
    Case("max_pool2d", lambda x: F.max_pool2d(x, 3, 2, 1), floats(2, 3, 7, 9, high=0)),
    Case("max_pool2d ceil", lambda x: F.max_pool2d(x, 2, padding=(1, 0), ceil_mode=True), IMAGES),
    Case("max_pool2d i8", lambda x: F.max_pool2d(x, 2, 1, 1), integers(2, 3, 4, dtype=torch.int8, low=-128, high=0)),
    Case("max_pool2d empty", lambda x: F.max_pool2d(x, 2), NO_IMAGES),
    Case("avg_pool1d", lambda x: F.avg_pool1d(x, 4, 3, 1, ceil_mode=True), floats(2, 3, 12)),
    Case("avg_pool2d", lambda x: F.avg_pool2d(x, 3, 2, 1), IMAGES),
    Case("avg_pool2d ceil", lambda x: F.avg_pool2d(x, (2, 3), ceil_mode=True), floats(3, 7, 9)),
    Case("avg_pool2d inside", lambda x: F.avg_pool2d(x, (4, 3), 2, 1, True, count_include_pad=False), IMAGES),
    Case("avg_pool2d bf16", lambda x: F.avg_pool2d(x, 2), half(2, 3, 5, 8)),
    Case("avg_pool2d empty", lambda x: F.avg_pool2d(x, 2, ceil_mode=True), NO_IMAGES),
    Case("adaptive_avg_pool1d", lambda x: F.adaptive_avg_pool1d(x, 4), floats(3, 11)),
    Case("adaptive_avg_pool2d global", lambda x: F.adaptive_avg_pool2d(x, 1), IMAGES),
    Case("adaptive_avg_pool2d mixed", lambda x: F.adaptive_avg_pool2d(x, (5, 3)), IMAGES),
    Case("adaptive_avg_pool2d larger", lambda x: F.adaptive_avg_pool2d(x, (9, 6)), IMAGES),
    Case("adaptive_avg_pool2d empty", lambda x: F.adaptive_avg_pool2d(x, 2), NO_IMAGES),
    Case("nearest1d whole", partial(nearest, scale_factor=3), SIGNALS),
    Case("nearest1d scale", partial(nearest, scale_factor=1.7), SIGNALS),
    Case("nearest2d whole", partial(nearest, size=(14, 27)), floats(1, 2, 7, 9)),
    Case("nearest2d mixed", partial(nearest, size=(14, 4)), IMAGES),
    Case("nearest2d scale", partial(nearest, scale_factor=(0.6, 2.3)), IMAGES),
    Case("nearest2d same size", partial(nearest, scale_factor=1.1), floats(1, 2, 4, 5)),
    Case("nearest2d empty", partial(nearest, size=5), NO_IMAGES),
    Case("bilinear", partial(bilinear, size=(10, 4)), IMAGES),
    Case("bilinear scale", partial(bilinear, scale_factor=(0.6, 2.3)), IMAGES),
    Case("bilinear whole", partial(bilinear, scale_factor=(2, 3)), floats(1, 2, 4, 5)),
    Case("bilinear bf16", partial(bilinear, scale_factor=2), half(1, 2, 1, 8)),
    Case("bilinear corners", partial(bilinear, scale_factor=1.5, align_corners=True), IMAGES),
    Case("bilinear corners single", partial(bilinear, size=(1, 5), align_corners=True), IMAGES),
    Case("bilinear same size", partial(bilinear, scale_factor=1.1), floats(1, 2, 4, 5)),
    Case("bilinear empty", partial(bilinear, scale_factor=2), NO_IMAGES),
    Case("batch_norm", partial(F.batch_norm, eps=0.01), IMAGES, CHANNELS, VARIANCES, CHANNELS, CHANNELS),
    Case("batch_norm bf16", F.batch_norm, half(5, 3), CHANNELS, VARIANCES),
    Case(
        "batch_norm own",
        lambda x, weight, bias: F.batch_norm(x, None, None, weight, bias, training=True),
        IMAGES,
        CHANNELS,
        CHANNELS,
    ),
    Case("batch_norm empty", F.batch_norm, NO_IMAGES, CHANNELS, VARIANCES),
    Case("group_norm", lambda x, *rest: F.group_norm(x, 2, *rest), floats(2, 6, 3, 5), floats(6), floats(6)),
    Case("group_norm plain", lambda x: F.group_norm(x, 3, eps=0.1), SIGNALS),
    Case("group_norm empty", lambda x: F.group_norm(x, 1), NO_IMAGES),
]
