#!/usr/bin/python3
"""Measures how soon headless Chromium draws the map of a simulated fleet of 8-GPU nodes.

The time runs from the start of the navigation to the first frame that holds every node. The
browser has nothing cached, uses no GPU, and shares the machine with a real collector.

Example:
  tests/bench/page.py --build build --nodes 15000 --light
"""

import statistics
import sys
import time

import rig

TARGET_SECONDS = 1
ANSWER_LIFE_SECONDS = 1  # Within this, the collector would repeat its last answer.

# Runs before the page's own scripts. A task that a frame's callback sets runs after its paint.
WATCH = """
window.drawn = new Promise((resolve) => {
  new MutationObserver(([{target}]) => requestAnimationFrame(() => setTimeout(() => {
    const marks = [...target.querySelectorAll("path")].map((path) => path.getAttribute("d"));
    resolve([performance.now(), marks.join("").match(/M[^Ma]*z|M[^M]*M[^M]*z/g).length]);
  }))).observe(document, {subtree: true, attributeFilter: ["data-nodes"]});
});
"""


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--nodes", type=int, default=4000)
    parser.add_argument("--trials", type=int, default=11)
    parser.add_argument("--light", action="store_true", help="give few nodes deep results")
    arguments = parser.parse_args()
    harness, collectors, browsers = (
        rig.harness(arguments.build, name)
        for name in ["harness", "collector_harness", "browser_harness"])
    print(f"The page, for {arguments.nodes} simulated nodes")
    with rig.scratch() as work, collectors.Collector(work / "collector") as collector:
        browsers.import_demo_fleet(collector.start(), harness.Agent(work / "node"),
                                   arguments.nodes, *["--light"] * arguments.light)
        collector.rows("outliers")  # Answered once the peers have been compared.
        times = []
        with browsers.chromium() as browser:
            browser.sign_in(collector.url, collector.token())
            driver = browser.driver
            driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCH})
            cpu_before = rig.cpu_seconds(collector.process.pid)
            for _ in range(arguments.trials):
                driver.get("about:blank")
                time.sleep(ANSWER_LIFE_SECONDS + 0.1)
                driver.get(collector.url)
                milliseconds, marks = driver.execute_script("return window.drawn")
                if marks != arguments.nodes:
                    sys.exit(f"the map has {marks} marks")
                times.append(milliseconds / 1000)
            cpu = (rig.cpu_seconds(collector.process.pid) - cpu_before) / arguments.trials
    print(f"  the collector: {1000 * cpu:.0f} ms of CPU a visit")
    return not rig.verdict(
        "the map drawn",
        f"median {statistics.median(times):.2f} s, worst {max(times):.2f} s of {len(times)}",
        f"{TARGET_SECONDS} s", max(times) <= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
