import csv

import pytest

from tests.cli.test_commands import tgx  # noqa: F401 - a fixture
from tests.support.quantised import write_study_files

# ruff: noqa: F811

COMMAND = "sensitivity", "float.onnx", "quantised.onnx", "samples"


@pytest.fixture(autouse=True)
def files(tmp_path):
    write_study_files(tmp_path)


def test_the_ranking_and_the_list_as_json_and_csv(tgx, tmp_path):
    code, out, _ = tgx(*COMMAND, "--error", 0, "--json", "--csv", "ranking.csv")
    assert code == 0 and out["samples"] == 2 and out["exclusion"]["confirmed"]
    assert "make_dense_MatMul" in out["exclusion"]["names"] and "make_dense" in out["exclusion"]["nodes"]
    rows = csv.DictReader((tmp_path / "ranking.csv").read_text().splitlines())
    assert [row["node"] for row in rows] == [each["node"] for each in out["ranking"]]


def test_an_error_that_is_not_reached_fails(tgx):
    code, out, _ = tgx(*COMMAND, "--error", 0.001, "--count", 1)
    assert code == 1 and "Excluding 1 node takes" in out and "not 0.001" in out


@pytest.mark.parametrize("options", [("--csv", "quantised.onnx"), ("--named-copy", "quantised.onnx"), ("--count", -1)])
def test_bad_options_lose_nothing(tgx, tmp_path, options):
    before = (tmp_path / "quantised.onnx").read_bytes()
    assert tgx(*COMMAND, *options)[0] == 2 and (tmp_path / "quantised.onnx").read_bytes() == before
