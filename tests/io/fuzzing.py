"""Damages good files in small ways, and takes each as far as it will go. Only our own errors may come of it."""

import contextlib
import re
import warnings

import onnx
from google.protobuf.descriptor import FieldDescriptor

import explorer
from explorer.formats.tensorflow import schema

NUMBERS = (0, 1, -1, 2, 3, 7, -5, 100, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63))
_WORDS = ("", "?", "-1", "a+b", "x:1", "^x", "1..", "..", "<é>", "\\", "nan", "1e999", "true", "a//0", "9" * 30)
_MAX_STEPS = 2000


def damage_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 5))):
        at = rng.randrange(min(len(data), rng.choice((16, 200, len(data), len(data)))) or 1)
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + rng.randrange(1, 9)]
            case 2:
                data[at:at] = data[at : at + rng.randrange(1, 40)]
            case _:
                data[at : at + 1] = [rng.choice((0, 1, 127, 255, rng.randrange(256)))]
    return bytes(data)


def damage_text(data, rng):
    """Puts another word or number in the place of one, or drops or repeats a line."""
    text = data.decode()
    for _ in range(rng.choice((1, 1, 2, 3))):
        spots = list(re.finditer(rng.choice((r"-?\d+", r'(?<==")[^"]*', r"[\w.]+", r".*\n")), text))
        if spots:
            spot = rng.choice(spots)
            new = rng.choice((str(rng.choice(NUMBERS)), rng.choice(spots)[0], rng.choice(spots)[0], rng.choice(_WORDS)))
            text = text[: spot.start()] + new + text[spot.end() :]
    return text.encode()


def damage_message(message, rng):
    """Changes fields in place, so that the file still parses and the damage reaches further."""
    for _ in range(rng.choice((1, 1, 2, 3))):
        fields = list(_fields(message))
        field = rng.choice(list(dict.fromkeys(field for _, field in fields)))
        owners = [owner for owner, own in fields if own is field]
        owner, other = rng.choice(owners), getattr(rng.choice(owners), field.name)
        with contextlib.suppress(ValueError, TypeError):
            _change(owner, field, other, rng)
    return message.SerializeToString()


def _fields(message):
    for field, value in message.ListFields():
        yield message, field
        if field.type == FieldDescriptor.TYPE_MESSAGE:
            for inner in value if field.is_repeated else [value]:
                yield from _fields(inner)


def _change(owner, field, other, rng):
    own = getattr(owner, field.name)
    if field.type == FieldDescriptor.TYPE_MESSAGE:
        if not field.is_repeated:
            owner.ClearField(field.name)
        elif rng.random() < 0.5:
            del own[rng.randrange(len(own))]
        else:
            own.add().MergeFromString(rng.choice(other).SerializeToString())
        return
    borrowed = rng.choice(other) if field.is_repeated else other
    words = [word.encode() for word in _WORDS] if field.type == FieldDescriptor.TYPE_BYTES else _WORDS
    new = rng.choice((borrowed, rng.choice(words if isinstance(borrowed, str | bytes) else NUMBERS)))
    if field.type == FieldDescriptor.TYPE_BYTES and rng.random() < 0.5:
        new = damage_bytes(borrowed, rng)
    if not field.is_repeated:
        setattr(owner, field.name, new)
    else:
        at = rng.randrange(len(own))
        own[at : at + 1] = rng.choice(([new], [new], [], [new, new]))


def damaged(path, rng):
    data = path.read_bytes()
    if rng.random() < 0.15:
        return damage_bytes(data, rng)
    if path.suffix in (".xml", ".pbtxt"):
        return damage_text(data, rng)
    kind = {".meta": "MetaGraph"}.get(path.suffix, "SavedModel" if path.stem == "saved_model" else "Graph")
    message = onnx.ModelProto() if path.suffix == ".onnx" else schema.new(kind)
    message.MergeFromString(data)
    return damage_message(message, rng)


def exercise(source, inputs):
    """The names of the stages that gave a result."""
    stages = {
        "infer": lambda: (repr(model.infer()), list(map(str, model.infer().conflicts))),
        "draw": lambda: model.draw().svg,
        "run": lambda: model.run(inputs, max_steps=_MAX_STEPS),
        "sample": lambda: model.sample_inputs(),
    }
    reached = []
    with contextlib.suppress(explorer.ExplorerError), warnings.catch_warnings(action="ignore"):
        model = explorer.load(source)
        reached.append("load")
        for name, stage in stages.items():
            with contextlib.suppress(explorer.ExplorerError):
                stage()
                reached.append(name)
    return reached
