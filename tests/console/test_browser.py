import pytest
from playwright.sync_api import expect, sync_playwright

from ferryman.console import application
from ferryman.dev.programs import which
from ferryman.operations import controls
from ferryman.operations.backfill import start_backfill
from tests.console.scenes import open_shop, order

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=which("chromium-headless-shell") or pytest.fail("Chromium is missing")
        )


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


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_message_that_a_colleague_has_requeued_is_not_handled_again(shop, sign_in):
    mine, late, asked = (sign_in("admin", "sesame") for _ in range(3))
    (number,) = shop.sql("select id from ferryman.incoming where key = '1042'")[0]
    for page in (mine, late, asked):
        page.goto(f"{page.url}incoming/{number}")
    shop.sql("insert into customer values ('Northwind')")
    press(asked, "Requeue"), press(mine, "Requeue"), press(mine, "Requeue 1 message")
    expect(mine.get_by_role("status")).to_have_text("Requeued 1 message.")
    shop.drain()

    press(late, "Requeue"), press(asked, "Requeue 1 message"), mine.go_back()
    for page in (mine, late, asked):
        expect(page.locator("main")).to_contain_text(f"Message #{number} is already processed")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button")).to_have_count(0)
    assert shop.sql("select action, messages from ferryman.audit") == [("requeue", 1)]


def test_a_cause_or_one_of_its_variants_is_discarded_alone_and_going_back_keeps_the_filter(shop, sign_in):
    for key, customer in enumerate(("C10", "C10", "X99")):
        order(shop, str(key), customer)
    page = sign_in("admin", "sesame")
    page.goto(f"{page.url}incoming?status=failed&since=1 hour")
    page.get_by_role("link", name="Discard all that match").click()
    page.get_by_role("link", name="Go back").click()
    expect(page.get_by_label("Since")).to_have_value("1 hour")
    page.get_by_role("listitem").filter(has_text="C10").get_by_role("link", name="Discard").click()
    press(page, "Discard 2 messages")
    expect(page.get_by_label("Since")).to_have_value("1 hour")
    assert shop.statuses("incoming")[1:] == ["processing_failed", "discarded", "discarded", "processing_failed"]


def test_controls_warn_of_lost_changes_and_show_a_colleagues_pause(shop, sign_in):
    page = sign_in("admin", "sesame")
    page.get_by_role("link", name="Controls").click()
    payments = page.get_by_label('What to pause for producer "payments"')
    assert payments.locator("option").all_text_contents() == ["its messages", "serialize", "publish"]
    page.get_by_label("What to pause for everything").select_option("register")
    press(page, "Pause everything")
    expect(page.get_by_role("alert").last).to_contain_text("changes made during this pause are lost")
    page.get_by_role("link", name="Go back").click()
    assert controls.pauses() == []

    press(page, 'Pause producer "invoices"')
    expect(page.get_by_role("status")).to_have_text('Paused serialize, publish for producer "invoices".')
    page.get_by_label("Reason for pausing everything").fill("typed")
    page.locator("h1").click()
    controls.pause([], "producer:payments", by="a colleague")
    expect(page.locator("#pauses")).to_contain_text("a colleague")
    expect(page.get_by_label("Reason for pausing everything")).to_have_value("typed")
    press(page, 'Resume producer "invoices"')
    expect(page.get_by_role("status")).to_contain_text("Resumed")
    assert {it.target for it in controls.pauses()} == {"producer:payments"}


def test_the_rows_of_jobs_stay_fresh_and_keep_their_ticks(shop, sign_in):
    first = start_backfill(shop.settings, "invoices").id
    page = sign_in("admin", "sesame")
    page.goto(f"{page.url}upkeep")
    page.get_by_label(f"Select {first}", exact=True).check()
    second = start_backfill(shop.settings, "invoices", "copy").id
    expect(page.get_by_label(f"Select {second}", exact=True)).not_to_be_checked()
    expect(page.get_by_label(f"Select {first}", exact=True)).to_be_checked()


def test_a_pause_that_was_not_on_the_screen_outlives_resume_all(shop, sign_in):
    controls.pause([], "producer:invoices", by="me")
    page = sign_in("admin", "sesame", java_script_enabled=False)
    page.get_by_role("link", name="Controls").click()
    expect(page.locator("#pauses")).to_contain_text("invoices")
    controls.pause([], "producer:payments", by="a colleague")
    press(page, "Resume all")
    expect(page.get_by_role("status")).to_contain_text('Still paused: serialize, publish for producer "payments"')
    assert {it.target for it in controls.pauses()} == {"producer:payments"}

    page.get_by_label("Only to this topic").fill("shop invoices copy")
    press(page, "Start a backfill")
    expect(page.locator("main")).to_contain_text("is not a topic that can be written")
    assert not shop.sql("select from ferryman.job")


def test_a_key_is_found_as_it_is_typed_and_its_messages_are_erased(shop, sign_in):
    newest = order(shop, "1042")
    page = sign_in("admin", "sesame")
    for typed, answer in ((f"#{newest}", "The message with this id"), ("1042 ", "1042: Its handler applied it")):
        page.get_by_role("searchbox").fill(typed)
        press(page, "Find")
        expect(page.locator("main")).to_contain_text(answer)
    page.get_by_role("link", name="Incoming").click()
    page.get_by_label("Key").fill("1042")
    page.get_by_label("Since").fill("last week")
    press(page, "Filter")
    expect(page.get_by_role("alert")).to_contain_text("is not a time")
    page.get_by_label("Since").fill("2020-01-01 10:00:27 UTC")
    press(page, "Filter")
    page.get_by_role("link", name="Erase all that match").click()
    press(page, "Erase 2 messages")
    expect(page.get_by_role("heading", level=1)).to_have_text("Erased 2 incoming messages")
    assert shop.sql("select key from ferryman.incoming where body is not null") == [("1041",)]


def test_an_operator_signs_out_and_in_as_another_although_the_browser_keeps_the_password(shop, sign_in):
    page = sign_in("viewer", "looking")
    overview = page.url
    page.get_by_role("link", name="Sign out").click()
    press(page, "Sign out")
    expect(page.get_by_label("Password")).to_be_visible()
    assert page.goto(f"{overview}audit").status == 401
    page.get_by_label("Name").fill("second")
    page.get_by_label("Password").fill("pä:ss")
    press(page, "Sign in")
    expect(page.get_by_role("banner")).to_contain_text("second · administrator")
    assert page.url == f"{overview}audit"


PERMIT = """
name: permit
trigger: approved
steps:
  - {id: download, use: sql, with: {query: "select count(*) as files from customer where name = 'mended'"}}
  - {id: check, use: branch, with: {value: "${download.files}"}, next: {ok.0: failed}}
  - {id: signed, use: wait, with: {for: 1d}}
"""


def test_a_run_goes_on_from_an_earlier_step_once_and_has_its_wait_ended(shop, sign_in, tmp_path):
    (tmp_path / "permit.yaml").write_text(PERMIT)
    shop.configure(flows=tmp_path)
    (((run,),),) = shop.sql("select ferryman.emit('approved')")
    shop.drain()
    shop.sql("insert into customer values ('mended')")
    mine, late = sign_in("admin", "sesame"), sign_in("second", "pä:ss")
    for page in (mine, late):
        page.goto(f"{page.url}jobs/{run}")
    press(late, "Start over")
    mine.get_by_label("Earlier step").select_option("download")
    press(mine, "Go on from this step"), press(mine, "Requeue 1 run")
    expect(mine.get_by_role("status")).to_contain_text("Requeued 1 run")
    shop.drain()
    press(late, "Restart 1 run")
    expect(late.get_by_role("alert")).to_contain_text('it is now waiting at step "signed" (requeued by admin')

    expect(mine.locator("#job")).to_contain_text("It is at a wait step")
    expect(mine.get_by_role("button", name="Requeue")).to_have_count(0)
    press(mine, "End the wait"), press(mine, "End the wait of 1 run")
    expect(mine.get_by_role("status")).to_contain_text("Ended the wait of 1 run")
    shop.drain()
    assert shop.sql("select status from ferryman.jobs where id = %s", run) == [("done",)]
