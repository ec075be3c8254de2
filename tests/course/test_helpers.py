"""The broadcasting picture, the tokeniser and the download."""

import dataclasses
import hashlib
import http.server
import re
import threading

import numpy as np
import pytest

import explorer
from explorer.course import broadcasting, plot_attention
from explorer.course.hub import DownloadError, HubFile, HubUnreachableError
from explorer.course.minilm import Tokeniser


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


REVISION = "ab" * 20


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves one file as the Hugging Face hub does."""

    def do_HEAD(self):
        self.server.requests.append(self)
        is_known = self.path == f"/some/model/resolve/{REVISION}/vocab.txt"
        self.send_response(self.server.status if is_known else 404)
        if not is_known:
            self.send_header("X-Error-Code", "EntryNotFound")
        for name, value in {"X-Repo-Commit": REVISION, "ETag": '"1"', "Content-Length": "5"}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"words")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.status, server.requests = 200, []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def published(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}/")
    monkeypatch.setenv("HF_TOKEN", "made-up")
    monkeypatch.setenv("TGX_MODELS", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda seconds: None)  # between retries
    return HubFile("some/model", REVISION, "vocab.txt", hashlib.sha256(b"words").hexdigest(), "5 bytes", "kept.txt")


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


def test_a_file_that_is_gone_is_told_from_a_hub_that_is_down(published, hub):
    with pytest.raises(DownloadError, match="no longer has") as raised:
        dataclasses.replace(published, file="gone.txt").fetch()
    assert raised.type is DownloadError
    hub.status = 503
    with pytest.raises(HubUnreachableError):
        published.fetch()


def test_the_token_is_sent(published, hub):
    published.fetch()
    assert {request.headers["Authorization"] for request in hub.requests if "vocab" in request.path} == {
        "Bearer made-up"
    }


def test_offline_mode_makes_no_request(published, hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(HubUnreachableError, match="save it here as"):
        published.fetch()
    assert not hub.requests


def test_a_cache_that_cannot_be_written_is_named(published, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(DownloadError, match="TGX_MODELS"):
        published.fetch()
