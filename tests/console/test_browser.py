import pytest
from playwright.sync_api import expect, sync_playwright

from ferryman.console import application
from ferryman.dev.programs import which
from tests.console.scenes import open_shop, order

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=which("chromium") or pytest.fail("chromium is missing"))


@pytest.fixture
def sign_in(browser, shop, serve, accounts):
    open_shop(shop)
    order(shop, "1041"), order(shop, "1042", "Northwind")
    address, contexts, complaints = serve(application(shop.settings, prefix="/ops")), [], []

    def open_page(name, password, **options):
        contexts.append(browser.new_context(http_credentials={"username": name, "password": password}, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and complaints.append(line.text))
        page.on("request", lambda request: request.url.startswith(address) or complaints.append(request.url))
        page.goto(f"{address}/ops/")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("it => it === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail("the keyboard does not reach it")


def test_an_administrator_finds_a_failure_reads_why_and_requeues_it_by_keyboard(shop, sign_in):
    page = sign_in("admin", "sesame")
    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.type("1042\n")
    tab_to(page, page.get_by_role("link", name="Open the message"))
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text("there is no customer: 'Northwind'")

    shop.sql("insert into customer values ('Northwind')")
    for button in ("Requeue", "Requeue 1 message"):
        tab_to(page, page.get_by_role("button", name=button, exact=True))
        page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text("It is on its way")
    shop.drain()
    expect(page.locator("#verdict")).to_contain_text("Its handler applied it")
    expect(page.locator("main")).to_contain_text("requeued by admin (console)")


def test_a_viewer_reads_why_and_cannot_requeue(shop, sign_in):
    page = sign_in("viewer", "looking")
    page.get_by_role("link", name="See why").click()
    page.get_by_role("link", name="#").click()
    expect(page.locator("#verdict")).to_contain_text("there is no customer")
    expect(page.get_by_role("button")).to_have_count(0)
    register, _, number = page.url.rpartition("/")
    assert page.goto(f"{register}/requeue?id={number}").status == 403
    assert shop.statuses("incoming") == ["processed", "processing_failed"]


def test_on_a_phone_a_selection_is_discarded_and_no_page_is_too_wide(shop, sign_in):
    order(shop, "k" * 300, "c" * 300)
    page = sign_in("admin", "sesame", viewport={"width": 360, "height": 700}, color_scheme="dark")
    for section in ("Overview", "Outgoing", "Flows", "Controls", "Settings", "Audit", "Incoming"):
        page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, section
    page.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Discard selected").click()
    page.get_by_role("button", name="Discard 1 message").click()
    expect(page.locator("#verdict")).to_contain_text("It was discarded")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert shop.statuses("incoming") == ["processed", "processing_failed", "discarded"]
