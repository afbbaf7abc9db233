"""Headless Chromium, through Selenium."""

import os
from pathlib import Path
from typing import Any

from selenium.webdriver import ChromeOptions, Remote
from selenium.webdriver.chromium.remote_connection import ChromiumRemoteConnection

from .fleet import Fleet
from .waiting import wait_for


class Browser:
    """The fleet owns Chromium and its driver, so neither outlives it. It can reach nothing but 127.0.0.1."""

    def __init__(self, fleet: Fleet) -> None:
        browser, driver = fleet.web(), fleet.web()
        fleet.process("chromium", [
            "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
            "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
            "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars",
            "--user-data-dir=profile", f"--remote-debugging-port={browser.address[1]}",
            *(["--no-sandbox"] if os.geteuid() == 0 else []), "about:blank"])
        fleet.process("chromedriver", ["chromedriver", f"--port={driver.address[1]}"])
        wait_for(lambda: browser.status("/json/version") == driver.status("/status") == 200, "Chromium to start")
        options = ChromeOptions()
        options.debugger_address = f"127.0.0.1:{browser.address[1]}"
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.session: Any = Remote(
            ChromiumRemoteConnection(driver.url.rstrip("/"), "goog", "chrome", ignore_proxy=True),
            options=options)

    def texts(self, selector: str) -> list[str]:
        """Read in one step, so that a page which redraws itself cannot come between."""
        return list(self.session.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector))

    def element(self, selector: str) -> Any:
        return self.session.find_element("css selector", selector)

    def errors(self) -> list[str]:
        """Those in the console since the last call."""
        return [entry["message"] for entry in self.session.get_log("browser") if entry["level"] == "SEVERE"]

    def emulate(self, width: int, height: int, scheme: str = "light") -> None:
        self._command("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                      mobile=False)
        self._command("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def screenshot(self, path: Path) -> None:
        path.write_bytes(self.session.get_screenshot_as_png())

    def _command(self, name: str, **parameters: object) -> None:
        self.session.execute("executeCdpCommand", {"cmd": name, "params": parameters})
