"""Stack traces in both of TensorFlow's forms. `real/test_keras_objects.py` reads those that TensorFlow writes."""

import pytest
from google.protobuf import text_format

import explorer
from explorer.formats.tensorflow import schema

GRAPH = """
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "net/act/Relu" op: "Relu" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
"""
FILES = 'files: ["/work/train.py", "/work/net.py", "/env/site-packages/tensorflow/python/framework/ops.py"]'
SAVE, CALL, RELU, OWN = (f"file_index: {file} line: {line}" for file, line in ((0, 90), (1, 20), (1, 7), (2, 3000)))
IN_FULL = f"""{FILES}
    traces {{ key: "x@" value {{ file_line_cols [{{ {OWN} }}, {{ {SAVE} }}] }} }}
    traces {{ key: "net/act/Relu@" value {{ file_line_cols [{{ {OWN} }}, {{ {RELU} }}, {{ {CALL} }}, {{ {SAVE} }}] }} }}
"""
NUMBERED = f"""{FILES}
    frames_by_id [{{ key: 1 value {{ {SAVE} }} }}, {{ key: 2 value {{ {CALL} }} }}, {{ key: 3 value {{ {RELU} }} }}]
    frames_by_id {{ key: 4 value {{ file_index: 9 line: 1 }} }}
    traces_by_id [{{ key: 5 value {{ frame_id: [1] }} }}, {{ key: 6 value {{ frame_id: [1, 2, 3, 4, 77] }} }}]
    name_to_trace_id [{{ key: "x@" value: 5 }}, {{ key: "net/act/Relu@" value: 6 }}, {{ key: "lost@" value: 8 }}]
"""


def saved_model(folder, debug_info):
    (folder / "saved_model.pbtxt").write_text(f"meta_graphs {{ graph_def {{ {GRAPH} }} }}")
    (folder / "debug").mkdir()
    (folder / "debug" / "saved_model_debug_info.pb").write_bytes(debug_info)
    return explorer.load(folder)


@pytest.mark.parametrize("info", [IN_FULL, NUMBERED], ids=["in full", "numbered"])
def test_a_node_has_its_innermost_line_but_not_that_which_saved_the_model(info, tmp_path):
    in_folder = saved_model(tmp_path, text_format.Parse(info, schema.new("DebugInfo")).SerializeToString())
    for model in in_folder, explorer.load(f"{GRAPH} debug_info {{ {info} }}".encode()):
        x, relu = model.nodes
        assert x.location is None and relu.location[:3] == ("/work/net.py", 7, "net/act")
        assert [line.line for line in relu.location.stack] == [20, 7]
        assert model.debug({"x": 1.0}).break_at(module="net").nodes == {relu}


def test_damaged_traces_leave_the_name_scope(tmp_path):
    assert saved_model(tmp_path, b"\xff" * 9).nodes[1].location[:3] == (None, None, "net/act")
