"""What browsers differ in most: history, paste, touch and storage. Playwright drives only its own Firefox."""

import os
import subprocess

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput

from tests.drawing import blob, fitted, png
from tests.page.browsing import COPY_PNG, PAIR, RIGHT, SCREEN_MAP, program
from tests.processes import eventually


@pytest.fixture
def display():
    """A headless Firefox's clipboard holds no pictures."""
    command = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture
def firefox(display):
    """It looks up no name, so its own services reach no other host."""
    options = FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    options.set_preference("dom.w3c_touch_events.enabled", 1)
    variables = os.environ | {"DISPLAY": display, "GDK_BACKEND": "x11"}
    with Firefox(options, FirefoxService(program("geckodriver"), env=variables)) as driver:
        yield driver


def wait_for(firefox, selector):
    return eventually(lambda: firefox.find_elements("css selector", selector), f"the page has {selector}")[0]


def expect_hit(firefox, image_id):
    wait_for(firefox, f"#results[aria-busy=false] li:first-child [aria-label^='{image_id}, score']")


def touch(firefox, surface, points):
    screen_map = firefox.execute_script(f"return ({SCREEN_MAP})(arguments[0])", wait_for(firefox, surface))
    first, *rest = (np.asarray(points) * screen_map[0] + screen_map[4:]).tolist()
    actions = ActionBuilder(firefox, mouse=PointerInput("touch", "finger"), duration=0)
    actions.pointer_action.move_to_location(*first).pointer_down()
    for point in rest:
        actions.pointer_action.move_to_location(*point)
    actions.pointer_action.pointer_up()
    actions.perform()


def test_touch_paste_history_and_uploads(firefox, service, client, tmp_path):
    firefox.get(f"http://127.0.0.1:{service.http_port}")
    wait_for(firefox, "#results .tile")
    touch(firefox, "#sketch", fitted(blob(4), 360)[:-4:5])
    expect_hit(firefox, "blobs/4.png")
    wait_for(firefox, "#found").click()
    firefox.execute_script(f"return ({COPY_PNG})(arguments[0])", list(PAIR))
    ActionChains(firefox).key_down(Keys.CONTROL).send_keys("v").key_up(Keys.CONTROL).perform()
    wait_for(firefox, "#picture .handle")
    touch(firefox, "#picture", [RIGHT.mean(axis=0)])
    wait_for(firefox, "#picture .chosen")
    expect_hit(firefox, "blobs/7.png")
    firefox.back()
    firefox.back()
    expect_hit(firefox, "blobs/4.png")
    firefox.forward()
    firefox.forward()
    firefox.refresh()
    expect_hit(firefox, "blobs/7.png")

    client.create_collection()
    firefox.get(f"http://127.0.0.1:{service.http_port}/#browse?collection={client.collection}")
    for seed, outcome in enumerate(("#images .tile", ".clash")):
        (tmp_path / str(seed)).mkdir()
        (file := tmp_path / str(seed) / "logo.png").write_bytes(png(blob(seed)))
        wait_for(firefox, "#add-files").send_keys(str(file))
        wait_for(firefox, outcome)
    firefox.refresh()
    wait_for(firefox, ".clash button").click()
    wait_for(firefox, "[title='logo (2).png']")
    assert client.original("logo (2).png") == png(blob(1))
