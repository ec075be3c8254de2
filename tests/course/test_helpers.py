"""The broadcasting picture, the tokeniser and the download."""

import dataclasses
import hashlib
import re
import urllib.error
import urllib.request

import numpy as np
import pytest

import explorer
from explorer.course import broadcasting, plot_attention
from explorer.course.hub import DownloadError, HubFile, HubUnreachableError
from explorer.course.wordpiece import Tokeniser


@pytest.mark.parametrize("shapes", [[(3, 1), (4,)], [(2, 1, 3), (2, 1)], [(), ()], [(2, 1), (3,), ()]])
def test_the_picture_pairs_the_elements_that_numpy_does(shapes):
    arrays = [100 * at + np.arange(np.prod(shape, dtype=int)).reshape(shape) for at, shape in enumerate(shapes)]
    stretched, _, met = (
        broadcasting(**dict(zip("abc", arrays, strict=False)))._repr_html_().partition("Which meets which")
    )
    assert (
        list(map(int, re.findall(r">(\d+)</span>", met))) == np.stack(np.broadcast_arrays(*arrays), -1).ravel().tolist()
    )
    assert stretched.count("solid") == sum(array.size for array in arrays)


def test_the_picture_names_the_axis_that_does_not_fit():
    picture = broadcasting(a=np.ones((2, 3)), b=np.ones(2))
    assert all("On axis -1, 2 meets 3" in shown for shown in (repr(picture), picture._repr_html_()))
    assert "1,000,000 elements" in broadcasting(a=np.ones((1000, 1)), b=np.ones(1000))._repr_html_()


def test_attention_of_a_whole_batch_is_refused():
    with pytest.raises(explorer.ExplorerError, match=r"weights\[0\]"):
        plot_attention(np.ones((1, 12, 2, 2)), ["a", "b"])


def test_words_are_cut_into_the_longest_pieces():
    tokeniser = Tokeniser(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "un", "una", "##ble", "##b", "cafe", "!", "中"])
    assert tokeniser.tokens("Unable\tCAFÉ!中 unx")[1:-1] == ["una", "##ble", "cafe", "!", "中", "[UNK]"]
    inputs = tokeniser.inputs("unable", "")
    assert inputs["input_ids"].tolist() == [[2, 5, 6, 3], [2, 3, 0, 0]]
    assert inputs["attention_mask"].tolist() == [[1, 1, 1, 1], [1, 1, 0, 0]]


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A file on a hub that is a folder."""
    source = tmp_path / "hub/some/model/resolve/main/vocab.txt"
    source.parent.mkdir(parents=True)
    source.write_bytes(b"words")
    monkeypatch.setenv("HF_ENDPOINT", (tmp_path / "hub").as_uri())
    monkeypatch.setenv("TGX_MODELS", str(tmp_path / "cache"))
    return HubFile("some/model", "vocab.txt", hashlib.sha256(b"words").hexdigest(), "5 bytes", "kept.txt")


def test_a_file_is_announced_and_fetched_once_unless_it_is_damaged(published, capsys):
    path = published.fetch()
    assert published.url in capsys.readouterr().out
    assert published.fetch() == path and not capsys.readouterr().out
    path.write_bytes(b"wor")
    assert published.fetch().read_bytes() == b"words"


def test_another_file_than_was_expected_is_not_kept(published, tmp_path):
    with pytest.raises(DownloadError, match="not the file"):
        dataclasses.replace(published, sha256="0").fetch()
    assert not list((tmp_path / "cache").iterdir())


@pytest.mark.parametrize(("status", "error"), [(404, DownloadError), (503, HubUnreachableError)])
def test_a_file_that_is_gone_is_told_from_a_hub_that_is_down(published, monkeypatch, status, error):
    def refuse(url, timeout):
        raise urllib.error.HTTPError(url, status, "refused", None, None)

    monkeypatch.setattr(urllib.request, "urlopen", refuse)
    with pytest.raises(DownloadError) as raised:
        published.fetch()
    assert raised.type is error


def test_a_cache_that_cannot_be_written_is_named(published, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(DownloadError, match="TGX_MODELS"):
        published.fetch()
