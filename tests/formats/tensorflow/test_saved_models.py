"""Checkpoints, assets and field orders, on the models that real/model_cases.py recorded."""

import shutil
from pathlib import Path

import cramjam
import pytest

import explorer
from explorer.formats.tensorflow.checkpoint_index import checksum, read_index
from explorer.io import protobuf
from tests.formats.tensorflow.verdicts import assert_saved_run_agrees
from tests.formats.tensorflow.writing import text_of

MODELS = [
    "lowered_switch_case",
    "mutable_tables",
    "partitioned_variables",
    "sharded_checkpoint",
    "sparse_features",
    "text_vectorisation",
    "vocabulary_asset",
    "vocabulary_asset_v1",
]


@pytest.fixture
def models(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("recorded_models.zip"), tmp_path)
    return tmp_path


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def nested(number, contents):
    return varint(number << 3 | 2) + varint(len(contents)) + contents


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_gives_what_it_does_in_tensorflow(models, name):
    assert_saved_run_agrees(models / name)
    model = explorer.load(models / name)
    assert model.run(model.sample_inputs())
    assert not [note for note in model.infer().notes if note.kind == "table_never_initialised"]


def snappy_index(entries, damage=b""):
    def block(pairs):
        rows = b"".join(b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in pairs)
        data = bytes(cramjam.snappy.compress_raw(rows + bytes([0, 0, 0, 0, 1, 0, 0, 0]))) + damage
        return data + b"\1" + checksum(data, b"\1").to_bytes(4, "little"), varint(len(data))

    data, size = block((key.encode(errors="surrogateescape"), value) for key, value in entries.items())
    index, index_size = block([(b"\xff", b"\0" + size)])
    return (
        data + index + (b"\0\0" + varint(len(data)) + index_size).ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")
    )


def test_an_index_may_be_compressed_with_snappy(models):
    index = models / "partitioned_variables/variables/variables.index"
    entries = read_index(index.read_bytes())
    index.write_bytes(snappy_index(entries))
    assert_saved_run_agrees(models / "partitioned_variables")
    index.write_bytes(snappy_index(entries, damage=b"\xff"))
    with pytest.raises(explorer.ExplorerError, match="not valid Snappy data"):
        explorer.load(models / "partitioned_variables").session()


@pytest.mark.parametrize("padding", [0, 100_000])
@pytest.mark.parametrize("first", [2, 3, 5, 7])
def test_the_fields_of_a_model_may_come_in_any_order(models, first, padding):
    file = models / "sharded_checkpoint/saved_model.pb"
    data = file.read_bytes()
    (meta,) = (data[field.start : field.end] for field in protobuf.fields(data) if field.number == 2)
    fields = sorted(protobuf.fields(meta), key=lambda field: field.number != first)
    meta = b"".join(nested(field.number, meta[field.start : field.end]) for field in fields) + nested(
        99, bytes(padding)
    )
    for reordered in (b"\x08\x01" + nested(2, meta), nested(2, meta) + b"\x08\x01"):
        file.write_bytes(reordered)
        assert_saved_run_agrees(file.parent)
    assert explorer.load(meta).outputs == ("y",)


@pytest.mark.parametrize(
    "packed",
    [
        "[type.googleapis.com/tensorflow.AssetFileDef] { tensor_info { name: 'path:0' } filename: 'words.txt' }",
        r"type_url: 'type.googleapis.com/tensorflow.AssetFileDef' value: '\n\010\n\006path:0\022\011words.txt'",
    ],
)
def test_a_text_model_may_list_its_assets_in_either_form(tmp_path, packed):
    nodes = text_of("path = Placeholder() f[] dtype=DT_STRING \n y = Identity(path)")
    assets = f"collection_def {{ key: 'saved_model_assets' value {{ any_list {{ value {{ {packed} }} }} }} }}"
    other = "collection_def { key: 'more' value { any_list { value { [type.googleapis.com/my.Thing] { size: 1 } } } } }"
    (tmp_path / "saved_model.pbtxt").write_text(f"meta_graphs {{ {assets} {other} graph_def {{ {nodes} }} }}")
    assert explorer.load(tmp_path).run({}, ["y:0"])["y:0"] == "assets/words.txt"


def test_a_missing_asset_is_named(models):
    (models / "vocabulary_asset/assets/colours.txt").unlink()
    with pytest.raises(explorer.ExplorerError, match=r"'assets/colours\.txt', which is not among the model's assets"):
        explorer.load(models / "vocabulary_asset").session()


def test_a_bad_line_of_a_vocabulary_is_named(models):
    (models / "vocabulary_asset_v1/assets/colours.txt").write_text("red,1\ngreen,many\n")
    with pytest.raises(explorer.ExplorerError, match=r"line 2 of .*'many' is not a number"):
        explorer.load(models / "vocabulary_asset_v1").session()


def test_going_back_restores_a_mutable_table(models):
    session = explorer.load(models / "mutable_tables").session()
    (key,) = (key for key, table in session.state.items() if "green" in table)
    debugger = session.debug({"x": ["green", "mauve"]})
    debugger.resume()
    assert set(debugger.state[key]) == {"red", "mauve"}
    debugger.seek(0)
    assert set(debugger.state[key]) == {"red", "green"}


def test_a_changed_vocabulary_is_a_difference(models):
    model = explorer.load(models / "vocabulary_asset_v1")
    assert "No difference" in str(explorer.diff(model, models / "vocabulary_asset_v1"))
    (models / "vocabulary_asset_v1/assets/colours.txt").write_text("red,1\n")
    assert "No difference" not in str(explorer.diff(model, models / "vocabulary_asset_v1"))


def test_only_the_branch_that_an_index_names_is_live(models):
    model = explorer.load(models / "lowered_switch_case")
    debugger = model.debug({"x": [2] * 5})
    debugger.resume()
    dead = {model.network.node(name).op_type for name in debugger.dead}
    assert "AddV2" in dead and "Neg" not in dead
    assert model.cost() and model.draw().svg


def test_a_custom_resource_does_not_stop_the_restore_function(models):
    file = models / "mutable_tables" / "saved_model.pb"
    renamed = file.read_bytes().replace(b"LookupTableImportV2", b"ImportOfACustomKind")
    file.write_bytes(renamed.replace(b"MutableDenseHashTableV2", b"TableOfSomeCustomKindV2"))
    with pytest.warns(UserWarning, match="ImportOfACustomKind .* cannot run"):
        assert not explorer.load(file.parent).session().state
