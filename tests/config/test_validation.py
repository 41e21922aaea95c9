import pytest

from ferryman import Consumer, FerrymanError, Producer, Settings, Table
from ferryman.config.declaration import find
from ferryman.config.validation import faults


def test_every_fault_is_reported_at_once():
    settings = Settings(
        "shop",
        producers=[
            Producer("a", keep="newest"),
            Producer("b", broker="mian"),
            Producer("b"),
            Producer("c", source=Table("t", on_truncate="never")),
        ],
        consumers=[Consumer("d", topics="one", handler="x.y"), Consumer("e", topics=["t"], suppress=["z"], lanes=0)],
    )
    assert list(map(str, faults(settings))) == [
        'producer "b": is declared twice; rename one',
        """producer "a": keep= should be 'latest' or 'all'""",
        'producer "b": there is no broker "mian"; did you mean "main"?',
        """producer "c": on_truncate= should be 'tombstones', 'refuse' or 'ignore'""",
        'consumer "d": topics= should be a list',
        'consumer "e": lanes= should be greater than or equal to 1, not 0',
    ]


def test_stage_needs_at_least_one_worker():
    assert "workers= should be greater than 0, not 0" in str(faults(Settings("shop", workers={"publish": 0}))[0])


def test_misspelt_option_or_function_gets_a_suggestion():
    with pytest.raises(FerrymanError, match='no option "serialiser"; did you mean "serializer"'):
        Producer("a", serialiser="x.y")
    with pytest.raises(FerrymanError, match='json has no "laods"; did you mean "loads"'):
        find("json.laods")
