"""PersistentList against Python's own list."""

import random

import pytest

from explorer.graph import persistent_list
from explorer.graph.persistent_list import PersistentList, added_items, changed_part


@pytest.mark.parametrize("seed", range(8))
def test_every_version_reads_like_the_list_that_had_the_same_changes(seed, monkeypatch):
    monkeypatch.setattr(persistent_list, "_WIDTH", 3)  # for deep trees
    generator = random.Random(seed)
    plain = [object() for _ in range(generator.randrange(40))]
    versions = [(PersistentList(plain), plain)]
    for _ in range(200):
        old, plain = versions[-1]
        items = [object() for _ in range(generator.choice([0, 0, 0, 1, 1, 7]))]
        removed = generator.random() < 0.5 and bool(plain)
        at = len(plain) - removed
        at = generator.choice([at, generator.randint(0, at)])
        new = old.replaced(at, *items) if removed else old.inserted(at, *items)
        versions.append((new, plain[:at] + items + plain[at + removed :]))
        assert added_items(old, new) == items
        if items or removed:
            assert changed_part(old, new) == (slice(at, at + removed), slice(at, at + len(items)))
    for version, plain in versions:
        assert list(version) == plain
        assert [version[at] for at in range(-len(plain), len(version))] == plain * 2
        part = slice(generator.randint(-50, 50), generator.randint(-50, 50), generator.choice([1, 1, -1, 2]))
        assert version[part] == plain[part]
        other, other_plain = generator.choice(versions)
        assert added_items(other, version) == [item for item in plain if item not in other_plain]


def test_a_position_outside_is_an_index_error():
    with pytest.raises(IndexError):
        PersistentList("abc")[3]
