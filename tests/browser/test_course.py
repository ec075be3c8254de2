"""A learner in real JupyterLab."""

from playwright.sync_api import expect


def test_taking_a_lesson(lab):
    lab.command("docmanager:open", path="tgx-notebooks/start.ipynb")
    lab.page.wait_for_function("jupyterapp.shell.currentWidget?.context?.path.endsWith('start.ipynb')")
    lab.notebook.get_by_role("link", name="3. Shapes as values").click()
    lab.page.wait_for_function("jupyterapp.shell.currentWidget?.context?.path.endsWith('3-shapes.ipynb')")
    widget = lab.run_all()
    lesson = lab.notebook
    expect(lesson.locator(".tgx-feedback")).to_have_count(6)
    expect(lesson.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

    expect(lesson).to_contain_text("is int64[4] = [batch, 3, H, W]")
    lesson.locator(".noUi-handle").first.press("ArrowRight")
    expect(lesson).to_contain_text("is int64[3] = [3, H, W]")

    widget.locator('.box[data-value="x"]').click()
    widget.locator(".tgx-inspector .dim").first.click()
    widget.get_by_text("Trace where this axis goes").click()
    expect(widget.locator(".tgx-inspector")).to_contain_text("It reaches axis 0 of 'y'")

    cell = lesson.locator(".jp-CodeCell").filter(has_text='check("shape-slice"')
    expect(cell).to_contain_text("Not answered yet.")
    for answer, feedback in (("[3, 5, 7]", "Not yet. end is left out"), ("[3, 5]", "Right.")):
        cell.locator(".cm-content").fill(f'check("shape-slice", {answer})')
        lab.page.keyboard.press("Control+Enter")
        expect(cell.locator(".tgx-feedback")).to_contain_text(feedback)
