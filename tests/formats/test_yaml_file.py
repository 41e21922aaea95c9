from decimal import Decimal

import pytest

from ferryman.formats.yaml_file import MAX_BYTES, Mistakes, YamlFile

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


def test_words_that_older_yaml_would_convert_stay_text():
    text = "%YAML 1.1\n---\nNo: no\non: 12:30\n1: 007\nday: 2024-01-31\nnull: [1.10, true, ~, '1', -3]"
    assert YamlFile("f", text).data == {
        "No": "no",
        "on": "12:30",
        "1": "007",
        "day": "2024-01-31",
        "null": [Decimal("1.10"), True, None, "1", -3],
    }


def test_merged_keys_yield_to_those_written_out():
    assert YamlFile("f", "a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}").data["b"] == {"x": 1, "y": 3}


def test_a_value_knows_its_line_in_a_file_from_windows(write):
    file = YamlFile(write("f.yaml", b"\xef\xbb\xbfa:\r\n  b:\r\n    - 1\r\n    - 2\r\n"))
    assert file.location(("a", "b", 1)).endswith("f.yaml:4")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", ':3: "a" is given twice, first on line 1'),
        ("a:\n\tb: 1", ":2: .*indent with spaces"),
        ("a: 1\nformat: %d.%m", ":2: .*quote a value"),
        ("a: 1\n---\nb: 2", ":3: a second document"),
        ("a:\xa0b\nc: d", "no-break space on line 1"),
        ("# nothing", "empty"),
        ("a: &a [*a]", "no alias stands within its own anchor"),
        ("a: !!python/name:len x", "tag .* is not supported"),
        ("[" * 500, "nested more than 64 deep"),
        (BOMB, "with aliases expanded"),
        ("#" * (MAX_BYTES + 1), "larger than"),
        ("a: 1\nb: é".encode("latin-1"), ":2: the text is not UTF-8"),
    ],
    ids=range(12),
)
def test_a_bad_file_names_line_and_cause(write, text, message):
    with pytest.raises(Mistakes, match=message):
        YamlFile(write("f.yaml", text))
