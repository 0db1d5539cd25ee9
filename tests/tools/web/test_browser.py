"""The page from end to end, in headless Chromium. RANKEYE_SCREENSHOTS names a folder to keep pictures in."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from rankeye import Recognizer
from rankeye_tools.drawn import CAST, photos

KEPT = Path(__file__).parents[2] / "bundles" / "kept"
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
ODD = '<img src=x onerror="alert(1)">'
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


@pytest.fixture
def open_page(browser):
    """A test fails if the page throws, breaks its own security policy, or asks any other server."""
    pages, faults = [], []

    def call(url, **device):
        pages.append(page := browser.new_page(**device))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda asked: asked.url.startswith((url, "data:")) or faults.append(asked.url))
        page.goto(url)
        return page

    yield call
    for page in pages:
        page.close()
    assert not faults


def look(page, name):
    """Nothing may stick out sideways."""
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], name
    if folder := os.environ.get("RANKEYE_SCREENSHOTS"):
        page.wait_for_timeout(300)
        page.screenshot(path=f"{folder}/{name}.png")


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def test_a_new_user_gets_from_nothing_to_a_named_face_on_a_phone(serve, open_page):
    board = serve()
    page = open_page(board.url, **PHONE)
    expect(page.locator("#welcome")).to_be_visible()
    expect(page.locator("#pace")).to_contain_text("ms a frame")
    look(page, "phone-welcome")
    held = []
    page.route("**/api/visits?*", lambda request: held.append(request), times=1)
    go(page, "Visits")
    expect(page.locator("#visit-list")).to_have_text("Loading…")
    look(page, "phone-loading")
    board.until(lambda: page.evaluate("true") and held)  # Playwright runs handlers only within its own calls
    held[0].continue_()
    expect(page.get_by_text("No visits yet")).to_be_visible()
    look(page, "phone-no-visits")

    go(page, "Enrol")
    page.get_by_label("Name").fill("Ann")
    look(page, "phone-enrol")
    press(page, "Use the camera")
    expect(page.locator("#advice")).to_contain_text("No face")
    board.camera.show("beard")
    expect(page.locator("#shots img").nth(2)).to_be_visible()
    expect(page.locator("#shots img").first).not_to_have_js_property("naturalWidth", 0)
    assert page.locator("#shots img").first.evaluate("shot => shot.naturalWidth") < 240  # not the whole room
    look(page, "phone-enrolling")
    press(page, "Save")
    expect(page.locator("#enrol-result")).to_contain_text("Ann")
    go(page, "Live")
    expect(page.locator(".box.known")).to_have_text("Ann")
    look(page, "phone-live")

    board.camera.show(None)
    board.until(lambda: not board.session.visits.open)
    board.visit("stranger"), board.visit("stranger")
    go(page, "Visits")
    expect(page.locator(".visit").first).to_contain_text("Stranger")
    look(page, "phone-visits")
    page.get_by_role("combobox", name="Who").select_option(label="Strangers")
    expect(page.locator(".group").first).to_contain_text("2 visits")
    look(page, "phone-strangers")
    press(page, "Name them")
    page.get_by_label("Someone else").fill(ODD)
    look(page, "phone-naming")
    press(page, "Save name")
    expect(page.locator("#last-change")).to_contain_text(ODD)

    go(page, "People")
    page.locator("summary", has_text=ODD).click()
    look(page, "phone-people")
    press(page, "Remove person")
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.locator("summary")).to_have_count(1)
    page.locator("#toast").get_by_role("button", name="Undo").click()
    expect(page.locator("summary")).to_have_count(2)
    assert Recognizer.load(board.bundle).names == [ODD, "Ann"]


def test_aiming_with_a_finger_and_losing_the_camera_and_the_board(serve, open_page, cast_bundle):
    board = serve(cast_bundle)
    (photo,) = photos(CAST["fringe"], 1)  # it must move, or it would pass for a portrait
    board.camera.frames = [np.rot90(np.roll(photo, abs(shift), axis=0)) for shift in range(-12, 12)]
    page = open_page(board.url, **PHONE, color_scheme="dark")
    expect(page.locator("#hint")).to_contain_text("rotate", ignore_case=True)
    press(page, "Rotate")
    expect(page.locator(".box")).to_have_text("fringe")

    press(page, "Ignore an area")
    stage, finger = page.locator("#stage").bounding_box(), page.context.new_cdp_session(page)
    for kind, share in ("touchStart", 0.1), ("touchMove", 0.5), ("touchMove", 0.9), ("touchEnd", None):
        points = (
            [{"x": stage["x"] + share * stage["width"], "y": stage["y"] + share * stage["height"]}]
            if share
            else []
        )
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(page.locator("#in-view")).to_have_text("Nobody")
    assert board.session.settings.ignore_areas == [pytest.approx((32, 24, 256, 192), abs=2)]
    look(page, "phone-area-dark")
    press(page, "Remove area 1")
    expect(page.locator("#in-view")).to_have_text("fringe")

    board.camera.frames = [frame // 12 for frame in board.camera.frames]
    expect(page.locator("#hint")).to_contain_text("dark")
    board.camera.unplugged = True
    expect(page.locator("#curtain")).to_contain_text("unplugged")
    expect(page.locator("#in-view")).to_contain_text("No picture")
    look(page, "phone-camera-gone")
    board.camera.unplugged = False
    expect(page.locator("#status")).to_have_text("Live")
    board.stop()
    expect(page.locator("#curtain")).to_contain_text("No connection")
    go(page, "People")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    look(page, "phone-offline")


def test_a_desktop_works_by_keyboard_behind_a_password(serve, open_page, cast_bundle, save, tmp_path):
    def tab_to(name):
        """Only Tab moves the focus, so what cannot be reached by keyboard fails the test."""
        target = (
            page.get_by_role("link", name=name)
            .or_(page.get_by_role("button", name=name))
            .or_(page.get_by_role("radio", name=name))
            .first
        )
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        pytest.fail(f"{name} cannot be reached")

    board = serve(cast_bundle, password="open sesame")
    page = open_page(board.url, **DESKTOP)
    expect(page.get_by_label("Password")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_have_text("That is not the password.")
    look(page, "desktop-login")
    page.keyboard.press("Control+a")
    page.keyboard.type("open sesame\n")
    board.camera.show("glasses")
    expect(page.locator(".box")).to_have_text("glasses")
    tab_to("Ignore an area"), tab_to("type the numbers")
    for number in "0", "0", "60":
        page.keyboard.type(number), page.keyboard.press("Tab")
    page.keyboard.type("90\n")
    expect(page.locator("#area-list")).to_contain_text("60×90 at 0,0")
    look(page, "desktop-live")
    board.camera.show(None)

    tab_to("Visits"), tab_to("Say who this was")
    look(page, "desktop-correcting")
    tab_to("This was glasses")
    expect(page.locator("#visit-list")).to_contain_text("you said so")
    look(page, "desktop-visits")

    tab_to("Enrol")
    save(
        tmp_path / "up",
        [np.kron(photo, np.ones((5, 5), np.uint8)) for photo in photos(CAST["beard"], 3)],
        ".jpg",
    )
    (tmp_path / "up/notes.txt").write_text("a note")
    page.get_by_label("Name").fill("fringe")
    with page.expect_file_chooser() as chooser:
        tab_to("Upload photos")
    chooser.value.set_files(sorted((tmp_path / "up").iterdir()))
    expect(page.get_by_role("dialog")).to_contain_text("beard")  # it sees whose photos these are
    page.keyboard.press("Escape")
    expect(page.locator("#enrol-result")).to_contain_text("notes.txt")
    page.get_by_label("Name").fill("beard")
    page.locator("#files").set_input_files(sorted((tmp_path / "up").glob("*.jpg")))
    expect(page.locator("#enrol-result")).to_contain_text("3 views")
    assert {Image.open(path).size for path in (board.data / "photos/beard").iterdir()} == {(1280, 960)}
    look(page, "desktop-enrol")

    tab_to("People")
    page.get_by_role("radio", name="Standard").focus()
    page.keyboard.press("ArrowDown")
    tab_to("Apply")
    expect(page.locator("#last-change")).to_contain_text("1,000")
    page.locator("summary", has_text="beard").press("Enter")
    look(page, "desktop-people")
    tab_to("Rename")
    page.keyboard.press("Control+a")
    page.keyboard.type("Bob\n")
    expect(page.locator("summary").first).to_contain_text("Bob")
    tab_to("Log out")
    expect(page.get_by_label("Password")).to_be_visible()


def test_a_bundle_of_objects_shows_its_counts(serve, open_page):
    board, part = serve(KEPT / "searched.rkb"), np.asarray(Image.open(KEPT / "searched.png").convert("L"))
    name = Recognizer.load(board.bundle).identify(part)[0].name
    page = open_page(board.url, **PHONE)
    count = page.locator("#counts dt", has_text=name).locator("+ dd")
    expect(count).to_have_text("0")
    board.camera.frames = [part]
    expect(count).to_have_text("1")
    expect(page.get_by_role("navigation")).to_be_hidden()
    look(page, "phone-objects")
    assert board.request("/api/people/remove", {"name": name})[0] == 400


def test_the_demo_needs_no_camera(open_page, tmp_path):
    command = [sys.executable, "-m", "rankeye_tools", "demo", "-o", tmp_path, "--web", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as demo:
        try:
            url = next(found[0] for line in demo.stderr if (found := re.search(r"http://\S+", line)))
            page = open_page(url, **DESKTOP)
            expect(page.locator(".box.known")).to_have_text(re.compile("|".join(CAST)))
            go(page, "People")
            expect(page.locator("summary img")).to_have_count(3)
        finally:
            demo.terminate()
    assert demo.returncode == 0
