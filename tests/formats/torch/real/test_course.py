"""What the course says of PyTorch."""

import inspect

import nbformat
import numpy as np
import pytest
import torch

import explorer
from explorer.course import stored_export
from tests.course.lessons import NOTEBOOKS
from tests.formats.torch.real import course_modules
from tests.formats.torch.real.course_exports import exports


def test_the_stored_exports_are_those_of_the_modules_that_the_lesson_prints():
    lesson = "\n".join(cell.source for cell in nbformat.read(NOTEBOOKS / "12-from-pytorch.ipynb", 4).cells)
    for name, fresh in exports().items():
        assert inspect.getsource(getattr(course_modules, name.title())) in lesson
        assert [node.op_type for node in fresh.graph.node] == [node.op_type for node in stored_export(name).nodes]


def test_the_module_exposes_the_baked_branch_and_the_newer_exporter_refuses_it():
    assert not explorer.compare(stored_export("gate"), course_modules.Gate(), {"x": np.float32([-4, 1])}).agrees
    with pytest.raises(explorer.ExplorerError, match=r"if x\.sum\(\) > 0"):
        explorer.load(course_modules.Gate(), example=(torch.ones(3),))
