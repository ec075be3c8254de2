"""Each kind of long work stops when its token is cancelled."""

import sys
import threading

import pytest

import explorer
from explorer.cancellation import Cancelled, CancelToken
from explorer.views.picture import graphviz_child, layout
from tests.support import loops
from tests.support.models import from_text


def test_a_cancelled_solve_can_be_made_again():
    model, token = from_text(loops.DOUBLING), CancelToken()
    token.cancel()
    with token.applied(), pytest.raises(Cancelled):
        model.infer()
    assert str(model.infer()["y"]) == "float32[k]"


def test_a_loop_stops_within_one_iteration_however_long_its_batch(monkeypatch):
    token, calls = CancelToken(), []
    model = from_text(loops.DOUBLING)
    op = type(model.network.node("keep").op)
    run = op.run

    def run_and_cancel(self, *operands):
        calls.append(self)
        if len(calls) == 1000:
            token.cancel()
        return run(self, *operands)

    monkeypatch.setattr(op, "run", run_and_cancel)
    with token.applied(), pytest.raises(Cancelled):
        model.run({"x": [0], "n": 10**6})
    assert 1000 <= len(calls) <= 1002


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for dot is a shell script")
def test_cancel_kills_an_installed_graphviz(monkeypatch, tmp_path):
    (dot := tmp_path / "dot").write_text("#!/bin/sh\nexec sleep 600\n")
    dot.chmod(0o700)
    monkeypatch.setattr(graphviz_child.shutil, "which", lambda name: str(dot))
    token = CancelToken()
    threading.Timer(0.05, token.cancel).start()
    with token.applied(), pytest.raises(explorer.ExplorerError, match="cancelled"):
        layout.lay_out("digraph { cancelled }", time_limit=600)
