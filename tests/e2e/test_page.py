"""The page in a real Chromium, on a real collector with a simulated fleet."""

import re

import pytest

from browser_harness import chromium, import_demo_fleet
from collector_harness import Collector
from fake_gpus import FakeGpus
from harness import Agent, wait_for
from simulated_fleet import BAD_THRESHOLD, SimulatedFleet

pytestmark = pytest.mark.xdist_group("page")

ENTER, TAB, RIGHT = "\ue007", "\ue004", "\ue014"
MARKUP = "<img src=x onerror=alert(1)><b id=made>"

# Where a pointer must go, on the map, to be on the first mark of a path.
FIRST_MARK = """
const path = document.querySelector(arguments[0]);
const [x, y] = path.getAttribute("d").slice(1).split(/[ a-z]/, 2).map(Number);
const point = new DOMPoint(x + 4, y + 2).matrixTransform(path.getScreenCTM());
return [point.x, point.y];
"""


@pytest.fixture(scope="module")
def running_browser():
    with chromium() as running:
        yield running


@pytest.fixture
def browser(running_browser):
    running_browser.driver.execute_cdp_cmd("Network.clearBrowserCookies", {})
    yield running_browser
    running_browser.driver.get("about:blank")
    assert running_browser.complaints() == []


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    with Collector(folder / "collector") as collector:
        import_demo_fleet(collector.start(), Agent(folder / "node"), 4000, "--light")
        collector.rows("outliers")  # Answered once the peers have been compared.
        yield collector


def test_an_operator_finds_a_faulty_node_among_4000_and_opens_it(browser, fleet):
    nodes = fleet.nodes()
    browser.driver.get(fleet.url)
    browser.find("#token").send_keys("a guess", ENTER)
    browser.wait_for_text("[role=alert]", "not this collector's token")
    browser.sign_in(fleet.url, fleet.token())

    verdicts = [row["verdict"] for row in nodes.values()]
    assert browser.texts(".tile b") == ["4,000"] + [
        f"{verdicts.count(one):,}" for one in ("unhealthy", "unknown", "degraded", "healthy")]
    causes = re.findall(r"^(\w+)  (\S+)  (\d+ nodes?)  \S+$", fleet.vitals("nodes").stdout, re.M)
    causes = [cause for cause in causes if cause[0] != "incident"]
    assert len(causes) >= 5
    assert browser.texts("#causes .cause header") == ["".join(cause) for cause in causes]
    browser.wait_for_text(".incident", "gpu-hot began on 24 nodes")

    x, y = browser.driver.execute_script(FIRST_MARK, "#map path.unhealthy")
    for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
        browser.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
            "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1})
    first = next(row for row in nodes.values() if row["verdict"] == "unhealthy")
    browser.wait_for_text("#node h1", first["node"])
    browser.wait_for_text("#node .cause", first["findings"][0]["message"])
    assert len(browser.texts(".gpus tbody tr")) == 8


def test_the_keyboard_alone_reaches_a_faulty_node(browser, fleet):
    problems = [name for name, verdict in fleet.verdicts().items() if verdict != "healthy"]
    browser.sign_in(fleet.url, fleet.token())
    browser.press("/")
    browser.press("sim[0101-2000,4001]", ENTER)
    browser.wait_for_text(".tile b", "1,900")
    browser.wait_for_text("#choice", "Not in the fleet: sim4001")
    wait_for(lambda: browser.press(TAB) or browser.texts("#map:focus"))
    browser.press(RIGHT)
    assert browser.texts("#tip b") == ["sim0102"]
    browser.press("n", "n", ENTER)
    browser.wait_for_text("#node h1", [name for name in problems if name > "sim0102"][1])
    browser.press("/")
    browser.press("sim0007", ENTER)
    browser.wait_for_text("#node h1", "sim0007")


def test_a_shared_link_survives_the_sign_in_and_shows_the_whole_node(browser, fleet):
    name, finding = next((name, finding) for name, row in fleet.nodes().items()
                         for finding in row["findings"] if finding["code"] == "gpu-p2p-slow")
    link = f"{fleet.url}/?node={name}&since=6h"
    browser.sign_in(link, fleet.token())
    assert browser.driver.current_url == link
    assert browser.driver.execute_script("return document.cookie") == ""

    assert len(browser.texts(".matrix td[class]")) == 56
    assert len(browser.texts(".matrix .shade-5")) == 14
    assert browser.texts(".matrix tr:has(.shade-5 + .shade-5) th") == [finding["device"]]
    assert len(browser.texts(".benchmarks tbody tr")) == len(browser.texts(".spread")) == 7
    browser.wait_for_text(".benchmarks tr:has(.outlier)", "GPU to GPU")
    browser.find(".plot")
    assert browser.texts(".phases text") == [
        "load-data", "train", "checkpoint", "train", "evaluate"]
    assert len(browser.texts(".plot .mean")) == 5
    browser.wait_for_text("#node .events", "found gpu-p2p-slow")
    loaded = browser.driver.execute_script(
        "return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert loaded and all(url.startswith(fleet.url) for url in loaded)

    browser.find("[name=sign-out]").click()
    browser.find("#token")
    assert browser.driver.get_cookies() == []


def test_markup_in_a_finding_or_a_process_name_shows_as_text(browser, collector, agent, tmp_path):
    gpus = FakeGpus(tmp_path / "gpus", count=1)
    gpus.xid(0, 79, f"pid=7, name={MARKUP}\u202e, GPU has fallen off the bus.")
    agent.run("check", "--node", "n1", "--only", "gpu,kernel-log", *gpus.flags, *collector.flags())
    browser.sign_in(collector.url, collector.token())
    for query, places in [("", [".cases", ".events"]), ("?node=n1", [".cause", "#node .events"]),
                          (f"?nodes={MARKUP}", ["#alerts"]), (f"?code={MARKUP}", [".chip"])]:
        browser.driver.get(collector.url + query)
        for place in places:
            browser.wait_for_text(place, "<img")
        assert browser.texts("main img, #alerts img, #made") == []
        assert "\u202e" not in browser.texts("body")[0]


def test_it_updates_in_place_and_says_when_it_cannot(browser, collector, agent, tmp_path):
    report = agent.report("check", *FakeGpus(tmp_path / "gpus", count=1).flags)
    with SimulatedFleet(tmp_path, collector, "n[1-9]", report) as live:
        live.do("connect")
        browser.sign_in(collector.url, collector.token())
        tile = browser.find(".tile.healthy")
        browser.driver.execute_script("arguments[0].focus()", tile)
        live.configure(BAD_THRESHOLD, "n[1-3]")
        assert live.do("prolog", "n[1-3]")["drained"] == 3
    browser.wait_for_text("#alerts", "The brake is on")
    browser.wait_for_text("[aria-label='In Slurm']", "drained3 nodesn[1-3]")
    browser.find("#map path.unhealthy")
    assert browser.texts(".tile:focus b") == ["6"]

    browser.driver.get(collector.url + "/?node=n2")
    browser.wait_for_text("[aria-label=Draining]", "drained by prolog: vitals: memory-size")
    collector.kill()
    browser.wait_for_text("#alerts", "Not updated since")
    collector.start()
    wait_for(lambda: "Not updated" not in browser.texts("#alerts")[0])
