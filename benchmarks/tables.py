"""The tables that are timed. All but the public ones are made here from a seed."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from testonce.base import paths
from testonce.base.params import Task

ROOT = Path(__file__).resolve().parents[1]


class Table(NamedTuple):
    name: str
    path: Path
    target: str = "y"
    task: Task = "regression"


CALIFORNIA = Table("California", ROOT / paths.BUNDLED, "MedHouseVal")


def made(
    folder: Path, rows: int, numbers: int, categories: int = 0, classes: int = 0, gaps: float = 0
) -> Table:
    """Numbers have six decimals, and categories from 3 to 90 values."""
    name = f"{rows:,} × {numbers + categories:,}"
    name += (
        f", {categories} categorical" * bool(categories)
        + f", {classes} classes" * bool(classes)
        + ", gaps" * bool(gaps)
    )
    path = folder / f"{rows}-{numbers}-{categories}-{classes}-{gaps}.csv"
    table = Table(name, path, "y", "classification" if classes else "regression")
    if path.exists():
        return table
    random = np.random.default_rng(0)
    slopes = random.normal(size=(numbers, max(classes, 1))) / numbers**0.5
    effects = [
        random.normal(size=(size, max(classes, 1))) / 3
        for size in np.linspace(3, 90, categories, dtype=int)
    ]
    with path.open("wb") as file:
        for start in range(0, rows, 500_000):
            x = random.normal(size=(min(500_000, rows - start), numbers)).round(6)
            scores = x @ slopes + random.normal(size=(len(x), max(classes, 1)))
            x[random.random(x.shape) < gaps] = np.nan
            columns = {f"x{at}": pl.Series(each, nan_to_null=True) for at, each in enumerate(x.T)}
            for at, effect in enumerate(effects):
                codes = random.integers(len(effect), size=len(x))
                scores += effect[codes]
                columns[f"c{at}"] = "value " + pl.Series(codes).cast(pl.String)
            columns["y"] = (
                "class " + pl.Series(scores.argmax(axis=1)).cast(pl.String)
                if classes
                else pl.Series(scores[:, 0].round(6))
            )
            pl.DataFrame(columns).write_csv(file, include_header=start == 0)
    return table


def resaved(table: Table, form: Literal["Parquet", "quoted"]) -> Table:
    frame = pl.read_csv(table.path)
    if form == "Parquet":
        frame.write_parquet(path := table.path.with_suffix(".parquet"))
    else:
        frame.write_csv(path := table.path.with_suffix(".quoted.csv"), quote_style="always")
    return table._replace(name=f"{table.name}, {form}", path=path)


def adult(public: Path, folder: Path) -> Table:
    """UCI's Adult, tidied so that the peer can read it with no options."""
    frame = pd.read_csv(public / "adult.data", header=None, skipinitialspace=True).add_prefix("c")
    frame.to_csv(folder / "adult.csv", index=False)
    return Table("Adult", folder / "adult.csv", "c14", "classification")
