"""Headless Chromium, which reaches nothing but the collector that it is pointed at."""

import contextlib
import os
import shutil

from harness import ROOT, missing, run, wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-dev-shm-usage",
         "--window-size=1440,1000"]


def import_demo_fleet(collector, agent, nodes, *options):
    """Gives the collector the made-up fleet of scripts/demo."""
    reports = run(ROOT / "tests/rigs/demo_fleet.py", "--nodes", nodes, *options, timeout=600).stdout
    result = agent.run("import", "-", *collector.flags(), input=reports, timeout=600)
    assert result.returncode == 2, result.stderr


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        """Waits for an element."""
        return wait_for(lambda: self.driver.find_elements("css selector", selector))[0]

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def wait_for_text(self, selector, text):
        wait_for(lambda: any(text in shown for shown in self.texts(selector)))

    def press(self, *keys):
        from selenium.webdriver import ActionChains
        ActionChains(self.driver).send_keys(*keys).perform()

    def sign_in(self, url, token):
        self.driver.get(url)
        field = self.find("#token")
        self.driver.execute_script("arguments[0].value = arguments[1]", field, token)  # A paste.
        field.send_keys("\n")
        self.wait_for_text("#live", "Updated")

    def complaints(self):
        """Script errors and breaches of the content policy, since this was last asked."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]


@contextlib.contextmanager
def chromium():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    try:
        from selenium import webdriver
    except ImportError:
        missing("python3-selenium is not installed")
    if not program or not driver:
        missing("chromium or chromedriver is not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options=options,
                          service=webdriver.chrome.service.Service(driver)) as running:
        yield Browser(running)
