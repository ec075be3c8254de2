"""What the course says of TensorFlow, in a session with TensorFlow's default optimisations."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from explorer import examples
from explorer.course import check
from explorer.course.checking import course_exercises
from tests.course.lessons import graphs
from tests.formats.tensorflow.real.graphs import fetch, new_graph, session, v1


def imported(text):
    with new_graph() as graph:
        tf.import_graph_def(text_format.Parse(text, v1.GraphDef()), name="")
    return graph


def test_two_dtypes_are_refused():
    with pytest.raises(ValueError, match="incompatible"):
        imported(graphs()["in_tensorflow"])


def test_selecting_and_dividing():
    rows = np.array([[1, 2], [3, 4]])
    assert tf.raw_ops.Select(condition=[True, False], x=rows, y=0 * rows).numpy().tolist() == [[1, 2], [0, 0]]
    assert check("where-rows", tf.raw_ops.SelectV2(condition=[True, False], t=rows, e=0 * rows).numpy())
    assert (tf.raw_ops.TruncateDiv(x=-7, y=2), tf.raw_ops.FloorDiv(x=-7, y=2)) == (-3, -4)


def test_the_frame_doubles():
    running = v1.Session(graph=imported(examples.text("doubling_tensorflow")))
    assert [running.run("y:0", {"x:0": x, "limit:0": 5}) for x in (1, 7)] == [8, 7]


def test_the_merge_runs_once_more_than_the_body():
    trace, running = v1.RunMetadata(), session(imported(examples.text("doubling_tensorflow")))
    running.run("y:0", {"x:0": 1, "limit:0": 5}, v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE), trace)
    (device,) = (each for each in trace.step_stats.dev_stats if each.device.endswith("device:CPU:0"))
    assert check("formats-merge", [node.node_name for node in device.node_stats].count("merge"))


def test_a_merge_makes_the_absolute_value():
    for text, expected in ((graphs()["absolute"], [3, None]), (course_exercises()["formats-if"].answer, [3, 2])):
        results = (fetch(v1.Session(graph=imported(text)), ["y:0"], {"x:0": x}) for x in (-3, 2))
        assert [result and result["y:0"] for result in results] == expected


def test_a_variable_is_written_only_when_something_waits_for_it():
    running = v1.Session(graph=imported(examples.text("tally_tensorflow")))
    assert fetch(running, ["y:0"], {"x:0": 1}) is None
    running.run("init")
    assert check("state-variables", [running.run(name, {"x:0": 5}) for name in ("y:0", "peek:0", "y:0")])
