import pytest

import explorer
from tests.formats.tensorflow.writing import graph, text_of

LOOKUP = """
    x = Placeholder() i[2]
    table = HashTableV2() key_dtype=DT_INT32 value_dtype=DT_FLOAT
    missing = Const() -1.0
    y = LookupTableFindV2(table, x, missing)
"""
FILLING = """
    keys = Const() [4,7]
    values = Const() [0.5,1.5]
    fill = InitializeTableV2(table, keys, values)
    init_all_tables = NoOp(^fill)
"""


def unfilled(model):
    return [note for note in model.infer().notes if note.kind == "table_never_initialised"]


def test_a_table_is_read_after_its_initialiser_has_run():
    model = graph(LOOKUP + FILLING)
    session = model.session()
    assert not unfilled(model) and list(session.initialisers) == ["init_all_tables"]
    with pytest.raises(explorer.ExplorerError, match="the table 'table' is not initialised"):
        session.run({"x:0": [7, 5]})
    session.run(outputs=[], targets=["init_all_tables"])
    assert session.run({"x:0": [7, 5]})["y:0"].tolist() == [1.5, -1]


def test_a_table_that_nothing_fills_is_reported_and_can_be_set():
    model = graph(LOOKUP)
    assert "'table' is never initialised" in unfilled(model)[0]
    session = model.session()
    session.state["table"] = {7: 2.5}
    assert session.run({"x:0": [7, 5]})["y:0"].tolist() == [2.5, -1]


def test_an_unknown_op_may_fill_a_table():
    assert not unfilled(graph(f"{LOOKUP} fill = Mystery(table)"))


def test_a_key_cannot_have_two_values():
    with pytest.raises(explorer.ExplorerError, match="the key 4 has two values"):
        graph(LOOKUP + FILLING.replace("[4,7]", "[4,4]")).session().run(outputs=[], targets=["fill"])


def test_a_vocabulary_is_only_read_from_the_folder_of_the_model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "words.txt").write_text("4\t0.5\n")
    path = f"attr {{ key: 'value' value {{ tensor {{ dtype: DT_STRING string_val: '{tmp_path.as_posix()}/words.txt' }} }} }}"
    nodes = text_of(f"{LOOKUP} fill = InitializeTableFromTextFileV2(table, path) key_index=0 value_index=1")
    file = tmp_path / "model/graph.pbtxt"
    file.write_text(f"{nodes} node {{ name: 'path' op: 'Const' {path} }}")
    with pytest.raises(explorer.ExplorerError, match="not among the model's assets"):
        explorer.load(file).session().run(outputs=[], targets=["fill"])
    (tmp_path / "words.txt").rename(tmp_path / "model/words.txt")
    session = explorer.load(file).session()
    session.run(outputs=[], targets=["fill"])
    assert session.run({"x:0": [4, 5]})["y:0"].tolist() == [0.5, -1]


def test_a_lookup_depends_on_its_own_key_and_on_what_was_inserted():
    insertion = "z = Placeholder() f[2] \n keys = Const() [4,7] \n put = LookupTableInsertV2(table, keys, z)"
    model = graph(
        f"{LOOKUP} {insertion}".replace("HashTable", "MutableHashTable").replace("missing)", "missing, ^put)")
    )
    debugger = model.debug({"x:0": [7, 5], "z:0": [1, 2]})
    debugger.resume()
    assert debugger.value("y:0").tolist() == [2, -1]
    assert debugger.receptive_field("y:0", (0,), "x:0").tolist() == [True, False]
    assert debugger.receptive_field("y:0", (0,), "z:0")[1]
