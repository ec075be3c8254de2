"""The declared shape of an output may be that of only one of the branches that make it."""

import pytest

import explorer
from tests.support import decoders
from tests.support.models import from_text

TEXT = """g (float[n, 2] x, bool flag) => (float[n, %d] y) { %s
    z = If(%s) <then_branch = a () => (o) { o = Constant<value = float[1, 3] {1, 2, 3}>() },
                else_branch = b () => (u) { u = Neg(x) }>
    y = Identity(z) }"""


@pytest.mark.parametrize("flag", [0, 1])
def test_a_merged_decoder_is_sound_in_either_branch(flag):
    facts = explorer.load(decoders.merged_decoder()).infer(assume=f"use_cache_branch == {flag}")
    assert facts.ok and not any("source == 1" in str(each) for each in facts.requirements)
    assert (facts["present.0.encoder.key"].shape[0] == 0) == bool(flag)


def test_only_a_shape_that_another_possible_branch_gives_is_ignored():
    facts = from_text(TEXT % (2, "", "flag")).infer(assume="flag")
    assert facts.ok and not facts.requirements and str(facts["y"]).startswith("float32[1, 3]")
    assert [list(note.names) for note in facts.notes if note.kind == "declaration_ignored"] == [["y"]]
    assert not from_text(TEXT % (4, "", "flag")).infer(assume="flag").ok
    assert not from_text(TEXT % (2, "always = Constant<value = bool {1}>()", "always")).infer(assume="flag").ok
