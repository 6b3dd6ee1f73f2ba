"""JupyterLab in a real browser. Screenshots are left in the test's temporary folder."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from skelgcn.files import shipped

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = "gpu quic background-networking component-update sync"
OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # else cells out of sight are not in the page
}
PATIENCE = 300  # seconds: a limit for a hang, not a measure of speed
# Training waits after its first epoch, so that however slow the browser is, there is something to interrupt.
HOLD = f"""
import time
from skelgcn.training.progress import Progress
def held(self, metrics, show=Progress.epoch):
    show(self, metrics)
    time.sleep({PATIENCE} * (metrics["epoch"] == 1))
Progress.epoch = held
"""

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]


@pytest.fixture
def lab(tmp_path, home):
    """The address of a notebook, for a server on loopback that has copies of two of them without their outputs."""
    root, token = tmp_path / "notebooks", secrets.token_hex()
    root.mkdir()
    for name in ("01_explore_data.ipynb", "04_train_flagcn.ipynb"):
        notebook = nbformat.read(shipped("notebooks") / name, 4)
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.update(outputs=[], execution_count=None)
        next(cell for cell in notebook.cells if "parameters(globals()" in cell.source).source += HOLD
        nbformat.write(notebook, root / name)
    for name, values in SETTINGS.items():
        path = tmp_path / "config" / "lab" / "user-settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    folders = {f"JUPYTER_{name.upper()}_DIR": str(tmp_path / name) for name in ("config", "data", "runtime")}
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--KernelManager.transport=ipc",  # as in skelgcn.reproduce.PrivateSockets
        f"--KernelManager.ip={tmp_path}/k",
        *OFFLINE,
    ]
    with subprocess.Popen(command, cwd=root, env=os.environ | folders | {"JUPYTER_TOKEN": token}) as server:
        try:
            for _ in range(10 * PATIENCE):
                if server.poll() is not None or list(tmp_path.glob("runtime/jpserver-*-open.html")):
                    break
                time.sleep(0.1)
            (about,) = tmp_path.glob("runtime/jpserver-*.json")
            port = json.loads(about.read_text())["port"]
            yield lambda name: f"http://127.0.0.1:{port}/lab/tree/{name}.ipynb?reset&token={token}"
        finally:
            server.terminate()


@pytest.fixture
def page(lab):
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{flag}" for flag in FLAGS.split())]
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=flags).new_page()
        page.set_viewport_size({"width": 1300, "height": 1000})
        page.set_default_timeout(1000 * PATIENCE)
        expect.set_options(timeout=1000 * PATIENCE)
        yield page


def choose(page, menu, item):
    page.locator(".lm-MenuBar-itemLabel").get_by_text(menu, exact=True).click()
    page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()


def run_all(page):
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
    choose(page, "Run", "Run All Cells")


def finished(page):
    """Wait until the last code cell has run or a cell has failed; it must be the former."""
    errors = page.locator("[data-mime-type='application/vnd.jupyter.stderr']", has_text="Traceback")
    last = page.locator(".jp-CodeCell .jp-InputPrompt").last.filter(has_text=re.compile(r"\d"))
    expect(last.or_(errors).first).to_be_attached()
    assert errors.all_inner_texts() == []


def test_play_a_clip_then_train_interrupt_and_resume(page, lab, home, tmp_path):
    def photograph(part, name):
        part.evaluate("part => part.scrollIntoView({block: 'center'})")
        page.screenshot(path=tmp_path / f"{name}.png")

    page.goto(lab("01_explore_data"))
    run_all(page)
    finished(page)
    player = page.locator(".jp-OutputArea-output", has=page.get_by_label("Frame"))
    player.get_by_role("button", name="Pause").click()
    pictures = set()
    for frame in (0, 11):
        player.get_by_label("Frame").fill(str(frame))
        expect(player).to_contain_text(f"{frame + 1} / ")
        pictures.add(player.locator("img").screenshot())
    assert len(pictures) == 2
    photograph(player, "player")

    page.goto(lab("04_train_flagcn"))
    equation = page.locator("mjx-container[display=true]").first
    expect(equation).to_be_visible()
    assert page.locator("mjx-merror").count() == 0
    photograph(equation, "equations")

    run_all(page)
    bar = page.locator(".jupyter-widgets.widget-hbox", has=page.locator(".progress"))
    expect(bar).to_contain_text(re.compile(r"epoch\s\d+/"))
    choose(page, "Kernel", "Interrupt Kernel")
    training = page.locator(".jp-CodeCell", has=bar)
    expect(training).to_contain_text("KeyboardInterrupt")
    assert not list(home.glob("runs/*/run.json"))
    photograph(bar, "interrupted")

    run_all(page)
    expect(training).to_contain_text("resuming after epoch")
    finished(page)
    expect(bar).to_contain_text("100%")
    assert len(list(home.glob("runs/*/run.json"))) == 1
    photograph(bar, "resumed")
