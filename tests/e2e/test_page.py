"""The status page, in Chromium. Screenshots are left in the test's directory."""

from fleet import wait_for
from fleet.browser import Browser

ODD_NAME = "<img/src=x/onerror=alert(1)><!channel>&amp;'\"é"


def test_the_page_follows_a_failover_and_stays_usable_with_many_groups(fleet, tmp_path):
    def shows(selector, *texts):
        wait_for(lambda: browser.texts(selector) == list(texts), f"{texts} in {selector}")

    def fits():
        return browser.session.execute_script("return document.documentElement.scrollWidth <= innerWidth")

    group, web = fleet.group(), fleet.web()
    zones = "sentinel zone-nodes <b>east 127.0.0.0/8"
    picket = fleet.supervisor(group, password="s3cret", config=[web.setting, zones])
    for _ in range(2):
        fleet.supervisor(group, password="s3cret")
    group.wait_until_settled()
    old = group.primary
    browser = Browser(fleet)
    browser.emulate(1280, 900)
    browser.session.get(web.url.replace("//", "//default:s3cret@"))
    shows("#verdict", "The group is healthy")
    shows(".primary .address", f"127.0.0.1:{old.port}")
    assert browser.texts(".zone h4") == ["Zone <b>east"] and len(browser.texts("#members li")) == 3

    old.kill()
    new = group.wait_for_failover()

    shows(".primary .address", f"127.0.0.1:{new.port}")
    shows(".replica.bad .address", f"127.0.0.1:{old.port}")
    shows("#verdict", "1 group needs attention")
    wait_for(lambda: any("New primary announced" in step for step in browser.texts(".timeline li")), "the timeline")
    assert browser.texts(".incident .pill")[0].startswith("Switched") and browser.texts(".incident summary .sentence")
    browser.screenshot(tmp_path / "light.png")
    light = browser.element("body").value_of_css_property("background-color")

    wire = fleet.wire(picket)
    wire.call("AUTH", "s3cret")
    for name in [ODD_NAME, *(f"cache-{number}" for number in range(150))]:
        wire.call("SENTINEL", "MONITOR", name, *old.address, 2)
    wire.call("SENTINEL", "SET", ODD_NAME, "down-after-milliseconds", 100)
    shows(".group:first-child h3", ODD_NAME)
    shows(".incident:first-child h3", ODD_NAME)
    wait_for(lambda: len(browser.texts("#fence i")) == 152, "a mark for every group")
    assert len(browser.texts(".group")) == 20
    browser.emulate(360, 800, "dark")
    assert fits() and browser.element("body").value_of_css_property("background-color") != light
    browser.screenshot(tmp_path / "phone-dark.png")
    browser.element("#filter").send_keys("main")
    shows(".group h3", "main")
    shows(".incident h3", "main")
    assert browser.texts("main img") == [] and browser.errors() == []

    picket.stop()
    shows("#link", "No contact")
    picket.start()
    shows("#link", "Live")
