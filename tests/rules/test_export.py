import pytest

from ferryman.errors import FerrymanError, Reject
from ferryman.rules.export import export
from tests.rules.shop import BODY, INVOICE, take


@pytest.fixture
def path(rules_of):
    rules = rules_of(INVOICE + "groups: {head: [Number, Customer.Name], goods: Lines.Sku}")
    take(rules, BODY)
    return rules.path


def test_the_whole_tree_is_exported(path):
    assert export(path, "A1").decode() == export(path, ["A1"]).decode() == BODY


def test_fields_and_groups_add_up_in_the_order_of_the_rules(path):
    body = export(path, "A1", fields=["State"], groups=["goods", "head"]).decode()
    assert body == '{"Number":"A1","State":"P","Customer":{"Name":"Zoë & Co"},"Lines":[{"Sku":"b"},{"Sku":"a"}]}'
    assert export(path, "A1", format="xml", fields=["State"]).endswith(b"><State>P</State></Invoice>")


def test_a_wrong_key_or_choice_is_named(path):
    with pytest.raises(Reject, match=r'no row has \(number\) = A2 in table "invoice"'):
        export(path, "A2")
    with pytest.raises(FerrymanError, match='no group "hed"; did you mean "head"'):
        export(path, "A1", groups=["hed"])


def test_the_callers_transaction_keeps_its_settings(db, path):
    with db.atomic():
        db.run("set local timezone = 'Asia/Tokyo'")
        export(path, "A1")
        assert db.value("show timezone") == "Asia/Tokyo"
