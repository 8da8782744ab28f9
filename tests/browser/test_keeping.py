"""The user's choices outlive the server, and a deletion can be undone."""

import os
import shutil
import subprocess
import sys

import psutil
from playwright.sync_api import expect

import lacim_core as lacim
import made_up
from benchmarks.browser import choose, free_port, served, settle, visit
from support import wait_until


def point_at(page, folder):
    page.get_by_text("On this machine").click()
    page.get_by_role("textbox", name="The full path of").fill(str(folder))
    page.get_by_role("button", name="Use it").click()
    settle(page)


def type_in(page, label, value):
    page.get_by_label(label, exact=True).fill(value)
    page.get_by_label(label, exact=True).press("Enter")
    settle(page)


def test_an_unclear_folder_is_corrected_and_every_choice_outlives_a_restart(tab, tmp_path):
    for number in range(40):
        person = "ann bob cyd dee eve fay gus hal ian joy".split()[number // 4]
        made_up.animal(
            tmp_path / f"set/{('benign', 'malignant')[number // 20]}/{person}/{number}.png",
            number // 20,
            "snow",
            number,
            32,
        )
    home, port = tmp_path / "served", free_port()
    with served(home, port=port) as address:
        tab.goto(f"{address}/data?dataset=images")
        point_at(tab, tmp_path / "set")
        expect(tab.get_by_text("Which is meant?")).to_be_visible()
        tab.get_by_role("button", name="are classes and ann, bob, cyd… are subjects").click()
        expect(tab.get_by_text("Ready:")).to_be_visible()
        settle(tab)
        tab.get_by_text("Switch, rename or remove").click()
        type_in(tab, "Its name", "Skin")
        tab.get_by_text("Every image").click()
        choose(tab, "Excluded files", "benign/ann/1.png", typed="ann/1.")
        expect(tab.get_by_text("excluded by you: 1")).to_be_visible()
        tab.keyboard.press("Escape")
        tab.get_by_role("button", name="Train on these").click()
        tab.get_by_text("Options", exact=True).click()
        choose(tab, "Network", "compact")
        settle(tab)
        type_in(tab, "Steps", "3")
        tab.get_by_role("button", name="Start training").click()
        wait_until(lambda: len(list(home.glob("runs/*/model.json"))) == 2)
    with served(home, port=port):
        tab.goto(f"{address}/data?dataset=mri")
        tab.get_by_text("Change the dataset or models").click()
        choose(tab, "Dataset", "Your images")
        settle(tab)
        tab.get_by_text("How the files are read").click()
        tab.get_by_text("Switch, rename or remove").click()
        expect(tab.get_by_text("excluded by you: 1")).to_be_visible()
        expect(tab.get_by_text("Read as class/subject")).to_be_visible()
        expect(tab.get_by_label("Its name")).to_have_value("Skin")
        (tmp_path / "set").rename(tmp_path / "moved")
        tab.reload()
        tab.get_by_label("Where it is now").fill(str(tmp_path / "moved"))
        tab.get_by_role("button", name="Point at it").click()
        expect(tab.get_by_text("excluded by you: 1")).to_be_visible()
        visit(tab, "Saliency")
        expect(tab.get_by_test_id("stAlert")).to_have_count(0)
    options = lacim.load(next(home.glob("runs/*"))).recipe.options
    assert options["layout"] == "class/subject" and len(options["exclude"]) == 8


def test_a_double_click_deletes_one_thing_and_undo_brings_it_back(blank, server, pictures, tmp_path):
    blank.goto(f"{server[0]}/data?dataset=images")
    point_at(blank, pictures)
    blank.get_by_text("Add other data").click()
    point_at(blank, shutil.copytree(pictures, tmp_path / "copy"))
    for name in ("zz-first", "zz-second"):
        lacim.train(lacim.Recipe("simulation", "erm", options={"steps": 1}), server[1] / "runs" / name)
    for title, opener, button, things in (
        ("Data", "Remove", "Remove this data", "uploads/*/*-images-????????"),
        ("Train", "Delete", "Delete this run", "runs/*"),
    ):
        visit(blank, title)
        if title == "Data":
            blank.get_by_text("Switch, rename or remove").click()
            settle(blank)
        before = set(server[1].glob(things))
        blank.get_by_test_id("stPopoverButton").filter(has_text=opener).last.click()
        box = blank.get_by_role("button", name=button).bounding_box()
        blank.get_by_role("button", name=button).dblclick(delay=60)
        expect(blank.get_by_text("was moved to the bin")).to_be_visible()
        settle(blank)
        blank.mouse.click(box["x"] + 5, box["y"] + 5)  # a slow second click
        settle(blank)
        expect(blank.get_by_role("button", name=button)).to_be_hidden()
        assert len(before - set(server[1].glob(things))) == 1
        blank.keyboard.press("Escape")
        blank.get_by_role("button", name="Undo").click()
        expect(blank.get_by_text("was moved to the bin")).to_be_hidden()
        assert set(server[1].glob(things)) == before
    for run in server[1].glob("runs/zz-*"):
        shutil.rmtree(run)


def test_started_from_any_folder_it_keeps_to_loopback(installed, tmp_path):
    script = installed / "lacim_core/_bundled/app/main.py"
    # The settings are read first, so that a server with wrong ones is never started.
    program = (
        "import sys; from streamlit import config; config._main_script_path = sys.argv[1];"
        "print(*map(config.get_option, ['server.address', 'browser.gatherUsageStats', 'server.allowedHosts']))"
    )
    said = subprocess.run([sys.executable, "-c", program, script], cwd=tmp_path, capture_output=True, text=True).stdout
    assert said.startswith("127.0.0.1 False ['localhost'")
    command = [
        sys.executable,
        "-m",
        "streamlit",
        "run",
        script,
        f"--server.port={free_port()}",
        "--server.headless=true",
    ]
    server = psutil.Popen(command, cwd=tmp_path, env=os.environ, stdout=subprocess.DEVNULL)
    try:
        wait_until(server.net_connections)
        assert {link.laddr.ip for link in server.net_connections() if link.status == "LISTEN"} == {"127.0.0.1"}
    finally:
        server.kill()
        server.wait()
