"""`tgx` exits with 1 only when the model is wrong, whatever happens to its streams."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import explorer
from explorer.cli import main
from explorer.errors import NodeError
from tests.support.corpus import case
from tests.support.models import proto_from_text

RUNNING = [["run"], ["forecast"], ["report", "-o", "out.html"], ["compare", "m.onnx"]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    proto = proto_from_text("g (float[n] x) => (y) { y = Neg(x) }")
    proto.graph.output[0].name = proto.graph.node[0].output[0] = "输出"
    onnx.save(proto, "m.onnx")
    yield
    explorer.limits.reset()


def shell(words, **environment):
    environment |= {"PYTHONPATH": str(Path(explorer.__file__).parents[1]), "PYTHONUNBUFFERED": ""}
    command = f'"{sys.executable}" -m explorer {words}'
    return subprocess.run(command, shell=True, capture_output=True, text=True, env=os.environ | environment)


def test_what_stdout_cannot_encode_is_escaped():
    done = shell("facts m.onnx", PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stderr) == (0, "") and r"\u8f93\u51fa" in done.stdout


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("facts m.onnx >/dev/full", 2, "No space left"),
        ("--help >/dev/full", 2, "No space left"),
        ("run absent.onnx --json >/dev/full", 2, "absent.onnx"),
        ("run m.onnx 2>/dev/full", 0, ""),
        ("run --no-such-flag 2>/dev/full", 2, ""),
        ("run m.onnx --save out.npz <&- >&- 2>&-", 0, ""),
    ],
)
def test_a_full_or_closed_stream(words, code, said):
    done = shell(words)
    assert done.returncode == code and said in done.stderr and "Traceback" not in done.stderr


def test_a_broken_pipe_is_quiet(monkeypatch, capsys):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(["facts", "m.onnx"]) == 141
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("error", "code"), [(KeyboardInterrupt, 130), (MemoryError, 2), (KeyError, 2), (OSError, 2)])
def test_an_interrupt_or_a_bug_is_no_verdict(monkeypatch, error, code):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(explorer, "load", fail)
    assert main(["check", "m.onnx"]) == code


@pytest.mark.parametrize("command", RUNNING, ids=lambda words: words[0])
@pytest.mark.parametrize("obstacle", ["unknown op", "limit", "missing weights"])
def test_a_sound_model_that_cannot_be_run_is_not_called_wrong(command, obstacle):
    node = "y = elsewhere.Op(x, w)" if obstacle == "unknown op" else "y = Mul(x, w)"
    proto = proto_from_text(f"g (float[1, 512] x) => (y) {{ {node} }}", elsewhere=1)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((512, 1), np.float32), "w"))
    onnx.save(proto, "m.onnx", save_as_external_data=True, location="m.data")
    if obstacle == "missing weights":
        os.remove("m.data")
    np.save("x.npy", np.ones((1, 512), np.float32))
    limit = ["--limit", "tensor_bytes=100kB"] * (obstacle == "limit")
    assert main(["check", "m.onnx", *limit]) == 0
    assert main([command[0], "m.onnx", *command[1:], "--inputs", "x.npy", *limit]) == 2


def test_a_run_that_is_stopped_does_not_blame_the_model():
    endless = case("endless_loop")
    with pytest.raises(NodeError) as stopped:
        explorer.load(endless.path).run(endless.inputs, max_steps=100)
    assert not stopped.value.is_model_fault


@pytest.mark.parametrize(("node", "code"), [("elsewhere.Op(x)", 2), ("Reshape(x, seven)", 1)])
@pytest.mark.parametrize("sides", [["other.onnx", "good.onnx"], ["good.onnx", "other.onnx"], ["other.onnx"] * 2])
def test_a_comparison_blames_a_side_that_stops_only_if_it_is_wrong(node, code, sides):
    text = "g (float[n] x) => (y) <int64[1] seven = {{7}}> {{ y = {} }}"
    onnx.save(proto_from_text(text.format("Neg(x)")), "good.onnx")
    onnx.save(proto_from_text(text.format(node), elsewhere=1), "other.onnx")
    assert main(["compare", *sides, "--inputs", "[1, 2]"]) == code


def test_a_short_write_to_an_unbuffered_stdout_is_noticed(monkeypatch):
    class NearlyFull(io.RawIOBase):
        room = 10

        def writable(self):
            return True

        def write(self, data):
            if not self.room:
                raise OSError(errno.ENOSPC, "No space left on device")
            taken = min(len(data), self.room)
            self.room -= taken
            return taken

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(NearlyFull(), "utf-8", write_through=True))
    assert main(["run", "m.onnx", "--json"]) == 2
