"""A DataFrame or a CSV file feeds one matrix, or one input for each column."""

import numpy as np
import pandas as pd
import pytest

import explorer
from explorer.errors import InputError
from explorer.inputs.datasets import Dataset
from tests.inputs.test_inputs import received
from tests.support.models import from_text

pytestmark = pytest.mark.filterwarnings("error")

MATRIX = [[30.5, 1], [-4, 0]]
PASSENGERS = from_text(
    """g (float[n, 1] age__years_, int64[n, 1] ticket, bool[n] alone, string[n, 1] deck) => (a, t, l, d) {
        a = Identity(age__years_)  t = Identity(ticket)  l = Identity(alone)  d = Identity(deck)
    }"""
)


@pytest.fixture
def csv(tmp_path):
    def csv(text, encoding="utf-8", name="rows.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return csv


def columns(inputs):
    return [each.ravel().tolist() for each in PASSENGERS.run(inputs).values()]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("age,member\n30.5,1\n-4,0\n", "utf-8"),
        ("30.5,1\n-4,0", "utf-8"),
        ("30.5,1\r\n-4,0\r\n", "utf-8-sig"),
        ('"âge";"member"\r"30.5";TRUE\r"-4";FALSE\r', "utf-8"),
        ("age\tmember\r\n3.05E+01\tTrue\r\n−4\tFalse\r\n", "utf-16"),
        ("age,member,,\n,,,\n30.5, 1,,\n\n-4, 0,,\n,,,\n", "utf-8"),
        ("sep=;\nage;member\n30.5;1\n-4;0\n", "utf-8"),
        ("sep=|\r\n30.5|1\r\n-4|0\r\n", "utf-8-sig"),
        ("3.05e+01 1.0e+00\n-4.0e+00 0.0e+00\n", "utf-8"),
        ("PK,P1 \n30.5,1\n-4,0\n", "utf-8"),
    ],
)
def test_a_csv_file_is_a_matrix_however_it_was_saved(text, encoding, csv):
    assert received("float[n, 2]", csv(text, encoding)).tolist() == MATRIX


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Members,\n,\nage,member\n30.5,1\n-4,0\n", "starts on line 3"),
        ("30.5,1\n,\n-4,0\n", "Line 2 of .* is empty"),
        ("30.5,,1\n-4,,0\n", "Column 2 of .* is empty"),
        ("age,member\n30.5,1\n,\n-4,0\n", "Line 3 of .* is empty"),
        (pd.DataFrame(MATRIX, columns=["age", "member"]).to_csv(), "taken as an index"),
        (pd.DataFrame(MATRIX).to_csv(), "an index|the header"),
        (pd.DataFrame(np.array(MATRIX)).to_csv(index=False), "taken as the header"),
        ("age,2024\n30.5,1\n-4,0\n", "taken as the header"),
    ],
)
def test_what_is_left_out_is_stated(text, words, csv):
    with pytest.warns(UserWarning, match=words):
        assert received("float[n, 2]", csv(text)).tolist() == MATRIX


@pytest.mark.parametrize(
    ("declared", "text", "words"),
    [
        ("float[n, 2]", "a;b\n1;2\n1,5;2\n", "column 'a' of .*, line 3, is '1,5'.*decimal comma"),
        ("float[n, 2]", "1,5;2\n3;4\n", "line 1, is '1,5'"),
        ("float[n, 2]", 'a,b\n"1,234",2\n', "thousands separator"),
        ("float[n, 2]", "a\n1,5\n2,5\n", "Line 2 .* has 2 cells, but line 1 has 1. Write decimals with a point"),
        ("float[n, 2]", "a,b\n1,2\n3\n", "Line 3 .* has 1 cell"),
        ("float[n, 2]", "a,b\n1,2\nTotal,2\n", "line 3, is 'Total', but the model takes numbers"),
        ("float[n, 2]", "a,b,label\n1,2,3\n", "3 columns: 'a', 'b' and 'label'"),
        ("float[n, 2]", 'a,b\n1,2\n3,"4\n', "not valid CSV from line 3"),
        ("float[n, 2]", "a,b\n", "no rows"),
        ("float[n, 2]", "a,b\n1,2\0\n", "NUL character in line 2"),
        ("float[n, 2]", "a,b\n1,1e60\n", "float32 cannot hold"),
        ("float[n, 2]", "é,b\n1,2\n", "not valid UTF-8 in line 1"),
        ("int64[n, 2]", "a,b\n1,\n", "column 'b' .* is missing"),
        ("int64[n, 2]", "a,b\n1,2.5\n", "is 2.5"),
        ("uint8[n, 2]", "a,b\n1,256\n", "is 256"),
    ],
)
def test_a_refusal_names_the_cell(declared, text, words, csv):
    with pytest.raises(InputError, match=words):
        received(declared, csv(text, "cp1252"))


@pytest.mark.parametrize(
    ("declared", "text", "shape"),
    [
        ("float[n]", "x\n1\n2\n3\n4", (4,)),
        ("float[4]", "1,2,3,4", (4,)),
        ("float[n, 1, 2, 2]", "1,2,3,4", (1, 1, 2, 2)),
        ("float[1, steps, 2]", "1,2\n3,4", (1, 2, 2)),
    ],
)
def test_a_table_takes_the_rank_of_the_input(declared, text, shape, csv):
    np.testing.assert_array_equal(received(declared, csv(text)), np.float32([1, 2, 3, 4]).reshape(shape), strict=True)


def test_columns_go_to_the_inputs_of_their_names(csv):
    file = csv(f'deck,survived,Alone,ticket,age (years)\n007,1,TRUE,{2**53 + 1},30.5\n"NA, ""aft""\n2",0,FALSE,3.0,\n')
    with pytest.warns(UserWarning, match="left out: 'survived'|NaN for 1 missing value in column 'age"):
        found = columns(file)
    np.testing.assert_equal(found, [[30.5, np.nan], [2**53 + 1, 3], [True, False], ["007", 'NA, "aft"\n2']])
    assert columns(csv('30.5, 7, true, "C"\n1,8,false,\n')) == [[30.5, 1], [7, 8], [True, False], ["C", ""]]
    with pytest.raises(InputError, match=r"no column for 'ticket'.*tickets"):
        columns(csv("deck,alone,tickets,age_years\nC,1,2,3\n"))


def test_a_dataframe_may_have_bool_nullable_and_text_columns():
    frame = pd.DataFrame({"age": [30, 40], "member": [True, False], "visits": pd.array([2, None], "Int64")})
    with pytest.warns(UserWarning, match="NaN for 1 missing value in column 'visits'"):
        np.testing.assert_array_equal(received("float[n, 3]", {"x": frame}), [[30, 1, 2], [40, 0, np.nan]])
    frame = pd.DataFrame(
        {
            "deck": pd.Categorical(["C", None]),
            "alone": pd.array([True, False], "boolean"),
            "ticket": pd.array([2**53 + 1, 3], "Int64"),
            "age__years_": [30, 40],
        }
    )
    expected = [[30, 40], [2**53 + 1, 3], [True, False], ["C", ""]]
    assert columns(frame) == columns(dict(frame.items())) == expected
    assert str(PASSENGERS.infer(frame)["d"]) == "string[2, 1]"
    assert explorer.InputSpec(frame).resolve(PASSENGERS).values["deck"].tolist() == [["C"], [""]]
    assert explorer.compare(PASSENGERS, "onnxruntime", frame).verdict == "agree"


def test_vectors_and_lone_values_are_columns():
    model = from_text("g (float[n, 1] a, string[n, 1] s) => (y, z) { y = Identity(a) z = Identity(s) }")
    assert model.run({"a": np.array([1, 2]), "s": ["x", "y"]})["z"].tolist() == [["x"], ["y"]]
    assert model.run({"a": 3, "s": "x"})["y"].tolist() == [[3]]


def test_each_row_of_a_table_is_a_sample_and_so_is_each_file_of_a_folder(csv, tmp_path):
    def samples(source, batch="n"):
        network = from_text(f"g (float[{batch}, 2] x) => (y) {{ y = Neg(x) }}").network
        return [sample.inputs["x"].tolist() for sample in Dataset(network, source)]

    file = csv("a,b\n30.5,1\n-4,0\n")
    assert samples(file) == samples(pd.DataFrame(MATRIX), 1) == [MATRIX[:1], MATRIX[1:]]
    assert samples(file, 2) == samples(tmp_path) == [MATRIX]
    np.save(tmp_path / "first.npy", np.float32([[5, 6]]))
    with pytest.warns(UserWarning, match="left out: 'rows.csv'"):
        assert samples(tmp_path) == [[[5, 6]]]


def test_a_workbook_is_refused_as_what_it_is(csv):
    with pytest.raises(InputError, match="spreadsheet workbook"):
        received("float[n, 2]", csv("PK\3\4", name="rows.xlsx"))


@pytest.mark.parametrize("written", ["9007199254740993.0", "9.007199254740993E+15"])
def test_a_large_id_keeps_its_digits_in_any_notation(written, csv):
    assert received("int64[n, 1]", csv(f"id\n{written}\n")).tolist() == [[2**53 + 1]]


@pytest.mark.parametrize("first", ["#DIV/0!,1", "about 2,0.5", "?,1"])
def test_a_bad_cell_does_not_turn_the_first_row_into_a_header(first, csv):
    with pytest.raises(InputError, match=r"column 1 of .*, line 1, is"):
        received("float[n, 2]", csv(f"{first}\n-4,0\n"))


def test_spaces_that_could_group_thousands_do_not_separate_columns(csv):
    with pytest.raises(InputError, match="depends on the number format"):
        received("float[n, k]", csv("1 234\n5 678\n"))
