"""Prints an example's table as CSV: `python examples/tables.py line`, or sine, or digits.

The line and the sine are from chapter 2 of Qiu's "Neural Networks and Deep Learning: Cases and
Practice", PyTorch edition. The digits are Alpaydin and Kaynak's, as scikit-learn bundles them.
"""

import sys
from collections.abc import Callable
from typing import Any

import pandas as pd


def _drawn(
    curve: Callable[[Any], Any], low: float, high: float, noise: float, sizes: dict[str, int]
) -> pd.DataFrame:
    import torch

    torch.manual_seed(0)
    parts = []
    for part, size in sizes.items():
        x = low + (high - low) * torch.rand(size)
        y = curve(x) + noise * torch.randn(size)
        parts.append(pd.DataFrame({"x": x.double().numpy(), "y": y.double().numpy(), "part": part}))
    return pd.concat(parts)


def line() -> pd.DataFrame:
    return _drawn(lambda x: 1.2 * x + 0.5, -10, 10, 2, {"train": 100, "test": 50})


def sine() -> pd.DataFrame:
    from math import pi

    return _drawn(
        lambda x: (2 * pi * x).sin(), 0, 1, 0.1, {"train": 15, "validation": 10, "test": 10}
    )


def digits() -> pd.DataFrame:
    from sklearn.datasets import load_digits

    return load_digits(as_frame=True).frame.rename(columns={"target": "digit"})


if __name__ == "__main__":
    {"line": line, "sine": sine, "digits": digits}[sys.argv[1]]().to_csv(sys.stdout, index=False)
