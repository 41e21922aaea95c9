from types import SimpleNamespace

import httpx
import pytest
from werkzeug.test import Client

from ferryman import FerrymanError
from ferryman.console import guessing
from ferryman.console.access import accounts_in_environment
from ferryman.dev.ports import free_port
from tests.console.scenes import open_shop, words
from tests.docs.pages import block
from tests.processes import Site
from tests.waiting import wait_until

ADMIN, VIEWER = ("admin", "sesame"), ("viewer", "looking")


def test_without_accounts_only_this_machine_is_served(shop, visit):
    open_shop(shop)
    console = visit()
    for host in ("localhost:8000", "127.0.0.1", "[::1]:8000"):
        assert console.get("/audit", headers={"Host": host}).status_code == 200
    for address in ("/audit", "/metrics", "/healthz"):
        assert console.get(address, environ_base={"REMOTE_ADDR": "192.0.2.1"}).status_code == 403
        for header in ({"Host": "shop.example"}, {"Host": "localhost.example"}, {"X-Forwarded-For": "192.0.2.1"}):
            assert console.get(address, headers=header).status_code == 403


def test_every_page_needs_an_account_and_every_change_an_administrator_and_a_token(shop, visit, accounts, monkeypatch):
    monkeypatch.setattr(guessing, "REPEAT_SECONDS", 0)
    open_shop(shop)
    console = visit(ADMIN)
    token = console.page("/controls").forms[0].fields["token"]
    values = {"direction": "incoming", "section": "flows", "action": "discard", "number": 1, "part": "body"}
    public = ("static", "probes.healthz", "sign_in.show", "sign_in.sign_in")
    rules = [it for it in console.client.application.url_map.iter_rules() if it.endpoint not in public]
    assert sum("POST" in rule.methods for rule in rules) >= 7
    for rule in rules:
        address = rule.build({name: values[name] for name in rule.arguments})[1]
        method = "POST" if "POST" in rule.methods else "GET"

        def status(auth, data=None, headers=None, address=address, method=method):
            return console.client.open(address, method=method, auth=auth, data=data, headers=headers).status_code

        assert {status(auth) for auth in (None, ("admin", "looking"), ("nobody", "sesame"), ("", ""))} == {401}
        if method == "POST":
            assert rule.endpoint == "sign_in.sign_out" or status(VIEWER, {"token": token}) == 403
            assert status(ADMIN) == status(ADMIN, {"token": "é"}) == 403
            assert status(ADMIN, {"token": token}, {"Origin": "http://localhost:9"}) == 403
            assert status(ADMIN, {"token": token}, {"Sec-Fetch-Site": "same-site"}) == 403
    assert shop.sql("select * from ferryman.audit") == []
    assert console.get("/audit", auth=("second", "pä:ss")).status_code == 200
    assert "script-src 'self'" in console.get("/audit").headers["Content-Security-Policy"]
    assert console.get("/healthz", auth=None).json == {"status": "failing"}


def test_wrong_passwords_are_slowed_down_and_those_who_know_theirs_are_not(shop, visit, accounts, monkeypatch):
    clock = SimpleNamespace(now=0.0, slept=[])
    monkeypatch.setattr(guessing, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=clock.slept.append))
    open_shop(shop)
    console = visit()

    def attempt(name, password, client="192.0.2.9"):
        response = console.get("/sign-out", auth=(name, password), headers={"X-Forwarded-For": client})
        return response.status_code, response.headers.get("Retry-After")

    assert {attempt("viewer", "an old password") for _ in range(8)} == {(401, None)} and len(clock.slept) == 3
    assert attempt(*VIEWER) == attempt(*ADMIN, client="192.0.2.1") == (200, None)
    for name in ("admin", "nobody"):
        assert [attempt(name, f"guess {n}", f"198.51.100.{n}")[0] for n in range(6)] == [401] * 5 + [429]
    assert attempt(*ADMIN) == (429, "1") and attempt(*ADMIN, client="192.0.2.1") == (200, None)
    assert "too many wrong" in words(console.submit(console.page("/sign-in"), name="admin", password="sesame"))
    clock.now += 1
    assert [attempt("admin", "another guess"), attempt(*ADMIN)] == [(401, None), (429, "2")]
    clock.now += 2
    assert attempt(*ADMIN) == (200, None)


def test_a_session_leads_back_only_into_the_console_and_ends_with_its_password(shop, visit, accounts, monkeypatch):
    open_shop(shop)
    console = visit()
    form = console.page("/audit?before=9", 401)
    assert "is wrong" in words(console.submit(form, name="admin", password="looking"))
    fields = dict(form.forms[0].form_values(), name="admin", password="sesame")
    assert console.client.post("/sign-in", data=fields | {"token": ""}).status_code == 403
    for then, address in ((fields["then"], "/audit?before=9"), ("//elsewhere.example", "/"), ("/\t/x.example", "/")):
        assert console.client.post("/sign-in", data=fields | {"then": then}).location == address
    session = console.client.get_cookie("ferryman_session").value
    for password, status in (("sesame", 200), ("changed", 401)):
        monkeypatch.setenv("FERRYMAN_ADMINISTRATORS", f"admin:{password}")
        restarted = visit()
        restarted.client.set_cookie("ferryman_session", session)
        assert restarted.get("/audit").status_code == status


@pytest.mark.parametrize("value", ["sesame", "admin:", ":sesame", "admin:sesame,admin:other"])
def test_a_malformed_account_is_refused_without_being_quoted(monkeypatch, value):
    monkeypatch.setenv("FERRYMAN_VIEWERS", value)
    with pytest.raises(FerrymanError, match="FERRYMAN_VIEWERS") as caught:
        accounts_in_environment()
    assert "sesame" not in str(caught.value)


def test_it_mounts_under_a_prefix_with_the_sites_own_sign_in(shop, visit, monkeypatch):
    open_shop(shop)
    monkeypatch.setattr("ferryman.console.app.load_settings", lambda: shop.settings)
    example = block("docs/console.md", "Inside an existing site").run(site=None)
    site, identify = Client(example["wsgi"]), example["identify"]
    assert site.get("/ferryman/").status_code == 403
    assert 'href="/ferryman/outgoing"' in site.get("/ferryman/", environ_base={"REMOTE_USER": "staff"}).text

    console = visit(identify=identify, prefix="/ops/")
    console.client.environ_base["REMOTE_USER"] = "oncall"
    page = console.submit(console.page("/ops/controls"), "/pause")
    assert all(link.startswith(("/ops/", "#")) for _, _, link, _ in page.iterlinks())
    assert shop.sql("select distinct paused_by from ferryman.pause") == [("oncall (console)",)]


def test_the_command_serves_on_port_and_will_not_go_public_without_an_account(tmp_path, shop):
    shop.configure()
    site = Site(tmp_path, shop.url, "")
    site.settings(
        "from ferryman.transports.memory import Memory\nFERRYMAN = Settings('shop', brokers={'main': Memory()})"
    )
    try:
        refused = site.ferryman("console", "--host", "0.0.0.0", "--port", 0, check=False)
        assert refused.returncode == 1 and "FERRYMAN_CONSOLE_PASSWORD" in refused.stderr
        port = free_port()
        env = {"PORT": str(port), "FERRYMAN_CONSOLE_PASSWORD": "sesame"}
        process = site.start("ferryman", "console", "--host", "127.0.0.1", env=env)
        wait_until(lambda: f"http://127.0.0.1:{port}/" in process.log_text)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False) as client:
            assert client.get("/").status_code == 401
            assert "Overview" in client.get("/", auth=ADMIN).text
    finally:
        site.close()
