"""What users stored under each format version must open in every later release.

The samples are never regenerated: a new version adds a folder with what has changed. They were made
from `table(classes=2, messy=True)` under the `stable` split. pipeline.tar.gz holds the dvc.yaml and
stages/ that `init` then wrote.
"""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import testonce
from testonce.base import files, paths
from testonce.base.errors import UserError
from testonce.guard.receipt import Receipt
from tests.support import ROOT, Project

STORED = ROOT / "tests/stored"


def samples(pattern):
    found = sorted(STORED.glob(f"*/{pattern}"))
    return pytest.mark.parametrize("sample", found, ids=lambda each: str(each.relative_to(STORED)))


@pytest.fixture
def project(tmp_path):
    shutil.copytree(STORED / "1", tmp_path / "project")
    (tmp_path / "project" / paths.PIPELINE).touch()
    (tmp_path / "project/models").mkdir()
    return Project(tmp_path / "project")


@samples("*.safetensors")
def test_a_model_predicts_as_it_did(project, sample):
    shutil.copy(sample, project / paths.MODEL)
    found = testonce.load_model(project.path).predict_proba(pd.read_csv(project / "table.csv")[:5])
    expected = json.loads(sample.with_name("expected.json").read_text())[sample.stem]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@samples("metrics")
def test_its_table_has_the_same_test_hash_and_its_receipt_restores(project, sample):
    shutil.rmtree(project / "metrics")
    shutil.copytree(sample, project / "metrics")
    recorded = project.metrics("test")
    (project / paths.TEST_METRICS).unlink()
    project.run("git init -q")
    project.stages().stages("test_once")
    assert project.metrics("test") == pytest.approx(recorded)
    assert len(project.receipts()) == 1


@samples("pipeline.tar.gz")
def test_a_project_runs_with_the_pipeline_and_stages_that_it_was_made_with(ready, sample):
    ready.run(f"tar -xzf {sample}")
    assert "test RMSE" in ready.run("dvc repro")
    assert "already consumed" in ready.run("dvc repro -f -s test_once", ok=False)


def test_a_later_format_is_told_from_damage(project):
    later = project.receipts()[0].read_bytes().replace(b'"format": 1', b'"format": 99', 1)
    with pytest.raises(UserError, match="later release"):
        files.from_json(later, Receipt, "the receipt")
