from tests.console.scenes import open_shop, order, words

ADMIN, VIEWER = ("admin", "sesame"), ("viewer", "looking")


def test_an_administrator_erases_what_was_shown(shop, visit, accounts, monkeypatch):
    open_shop(shop)
    first, console = order(shop, "ann", "Elm Street"), visit(ADMIN)
    address = f"/incoming/{first}"
    assert "Erase" in console.text(address) and "Erase" not in visit(VIEWER).text(address)
    assert visit(VIEWER).get(f"/incoming/erase?id={first}").status_code == 403
    assert "No message is selected" in console.text("/incoming/erase?all=1", 400)

    question = console.page("/incoming/erase?all=1&key=ann")
    assert "Erase 1 incoming message?" in words(question)
    later = order(shop, "ann")
    assert "Erased 1 incoming message" in words(console.submit(question, "erase"))
    page = console.text(address)
    assert "It was erased by admin" in page and "Elm Street" not in page and "Requeue" not in page
    assert "customer" in console.text(f"/incoming/{later}")

    monkeypatch.setattr("ferryman.console.erasure.AT_ONCE", 0)
    assert "A job will erase 1 message" in words(console.submit(console.page(f"/incoming/erase?id={later}"), "erase"))
    shop.drain()
    assert "It was erased by admin" in console.text(f"/incoming/{later}")


def test_an_erasure_names_its_messages_and_is_asked_again_if_they_change(shop, visit):
    open_shop(shop)
    first, second = order(shop, "ann", "Elm Street"), order(shop, "bob", "Oak Street")
    console = visit()
    question = console.page("/incoming/erase?all=1&status=failed&since=1h")
    assert f"#{first}" in words(question) and f"#{second}" in words(question)
    assert question.xpath("//a[. = 'Go back']/@href") == ["/incoming?status=failed&since=1h"]
    console.submit(console.page(f"/incoming/discard?id={first}"))
    again = console.submit(question, "erase")
    assert "Erase 1 incoming message? Nothing was done, because 2 messages were shown" in words(again)
    assert "Erased 1 incoming message" in words(console.submit(again, "erase"))
    assert "Elm Street" in console.text(f"/incoming/{first}")


def test_delayed_messages_are_counted_apart(shop, visit):
    open_shop(shop)
    ((number,),) = shop.sql("select ferryman.enqueue('payments', 'k', '1', delay => '3 days 1 hour')")
    console = visit()
    assert "1 delayed" in console.text("/")
    assert "It is delayed, and falls due in 3 d" in console.text(f"/outgoing/{number}")
