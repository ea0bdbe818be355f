"""A generated name says what the code does, or else where it stands."""

import re

import pytest
from golden.rewriting import rewrite

PROGRAM = """\
from collections import defaultdict
from multiprocessing import Pool

import numpy as np


def prepare(permutation, size):
    png_transform = [{}]
    with Pool(2) as pool:
        pool.map(print, png_transform)
"""


@pytest.mark.parametrize(
    ("lambdas", "names"),
    [
        ('lambda img: img.convert("RGB")', ["_convert_rgb"]),
        ("lambda img, box: (T.ToTensor()(img), box)", ["_to_tensor"]),
        ("lambda img: T.Compose([T.ToTensor(), T.Normalize(0, 1)])(img)", ["_to_tensor_and_normalize"]),
        ("lambda words: len(words) >= size", ["_LengthIsAtLeastSize"]),
        ("lambda row: row[0] > size", ["_ItemIsAboveSize"]),
        ("lambda n: 0 <= n < size", ["_IsBetween"]),
        ("lambda: permutation(size)", ["_CallPermutation"]),
        ("lambda nd: nd / 255", ["_divide_by_255"]),
        ("lambda nd: nd / (255 + 3.77)", ["_divide_by_constant"]),
        ("lambda nd, boxes: (nd / 255, boxes)", ["_divide_by_255"]),
        ("lambda nd: nd + 3.77", ["_add_constant"]),
        ("lambda x: x - 0.5, lambda x: x - 0.25", ["_subtract_constant_0p5", "_subtract_constant_0p25"]),
        ("lambda x: x.view(1, size * size).t()", ["_ViewAndTranspose"]),
        ('lambda x: np.normalize(x, scale="l1")', ["_normalize_l1"]),
        ('lambda x: np.augs()(image=x)["image"]', ["_apply_augs"]),
        ("lambda x: (x + np.noise_like(x).mul(0.1)).clamp(0, 1)", ["_add_noise_like_and_clamp"]),
        ("lambda x: x[permutation]", ["_IndexByPermutation"]),
        ("lambda img: np.array(img)[np.newaxis, ...]", ["_add_axis"]),
        ("lambda x: np.rot(x, 90), lambda x: np.rot(x, 180)", ["_rot_90", "_rot_180"]),
        ("lambda x: np.resize(x, (size, size))", ["_Resize"]),
        ("lambda x: (x * 255).long()", ["_multiply_by_255_to_long"]),
        ("lambda x: x.view(1, x.size(0), 1)", ["_view"]),
        ("lambda x: x + 0.1 * np.noise_like(x)", ["_add_noise_like"]),
        ("abs, lambda x: x if x > 1 else -x", ["_png_transform_step2"]),
        ("defaultdict(lambda: 4)", ["_default_value"]),
        ("lambda nd: nd / 255, lambda nd: nd / 255", ["_divide_by_255"]),
    ],
)
@pytest.mark.parametrize("result", ["", " -> None"], ids=["untyped", "typed"])
def test_name(lambdas, names, result):
    program = PROGRAM.format(lambdas).replace("size):", f"size){result}:", 1)
    after = rewrite({"main.py": program.encode()}).files["main.py"].decode()
    assert re.findall(r"(?m)^(?:def|class) (_\w+)", after) == names


NAMESAKES = """\
from multiprocessing import Pool


def pipe_add(amount):
    def _step(x):
        return x + amount

    return _step


def pipe_scale(factor):
    def _step(x):
        return x * factor

    return _step


def main():
    Pool(2).map(print, [pipe_add(1), pipe_scale(2)])
"""


def test_defs_of_one_name_are_all_named_after_their_places():
    after = rewrite({"main.py": NAMESAKES.encode()}).files["main.py"].decode()
    assert re.findall(r"(?m)^def (_\w+)", after) == ["_step_add", "_step_scale"]
