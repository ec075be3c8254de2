"""A decoder's calls and tokens, in real JupyterLab."""

from playwright.sync_api import expect

from tests.browser.gestures import tab
from tests.support import attending, decoders

SESSION = """import explorer
session = explorer.load({path!r}).session(feedback={{"present_key": "past_key"}})
for text in ("cat sat on", "<b>", "mat"):
    session.run(text)
view = explorer.explore(session)
view.select("softmax")
view"""


def test_attention_is_read_by_its_tokens_in_each_call(lab, tmp_path):
    widget = lab.show(SESSION.format(path=str(attending.write(tmp_path))))
    calls = widget.locator(".tgx-calls")
    expect(calls).to_contain_text("2 of 0–2")
    expect(widget.locator(".column-label")).to_have_text(["cat", "sat", "on", "<b>", "mat"])
    calls.get_by_role("slider").press("Home")
    expect(calls).to_contain_text("“cat sat on”")
    expect(widget.locator(".row-label")).to_have_text(["cat", "sat", "on"])
    calls.get_by_role("button", name="Next call").click()
    expect(widget.locator(".tgx-tensor")).to_contain_text("<b>")
    best = lab.python("view.select('head'); print(view.debugger.value('logits').argmax())")
    expect(widget.locator(".ranking b").first).to_have_text(attending.WORDS[int(best)])


def test_next_call_after_a_generation_is_its_next_token(lab):
    decoders.write_export(lab.folder / "export", model=decoders.grouped_query())
    widget = lab.explore(f"explorer.generate('export', {decoders.PROMPT!r}, tokens=1)")
    page = tab(widget, "Debug")
    for last in (1, 2):
        page.get_by_role("button", name="Next call").click()
        expect(widget.locator(".tgx-calls")).to_contain_text(f"{last} (next)")
    token = lab.python("print(view.debugger.inputs['input_ids'].item())")
    assert int(token) == decoders.reference_ids(decoders.PROMPT_IDS, 2)[-1]
