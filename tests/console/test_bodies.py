import pytest

from ferryman.console.bodies import TEXT_BYTES, shown


@pytest.mark.parametrize(
    ("body", "form", "text"),
    [
        (b'{"a":1.10,"a":9007199254740993}', "JSON", '{\n  "a": 1.10,\n  "a": 9007199254740993\n}'),
        (b'\xef\xbb\xbf["[[["]\r\n', "JSON", '[\n  "[[["\n]'),
        (b'{"a": ', "text", '{"a": '),
        (b'<a x=">"><b>&e;</b><c/></a>', "XML", '<a x=">">\n  <b>&e;</b>\n  <c/>\n</a>'),
        (b"<a><![CDATA[<b>]]></a>", "XML", "<a><![CDATA[<b>]]></a>"),
        (b"<a><b>", "text", "<a><b>"),
        (b"A\0\xff", "hex", f"00000000  {'41 00 ff':<47}  A.."),
    ],
)
def test_a_body_is_formatted_and_not_altered(body, form, text):
    assert (shown(body).form, shown(body).text) == (form, text)


@pytest.mark.parametrize("body", [b"[" * 50_000 + b"]" * 50_000, b"<a>" * 20_000 + b"</a>" * 20_000])
def test_deep_nesting_is_not_indented(body):
    assert shown(body).text == body.decode()


def test_a_long_body_is_cut_between_characters():
    result = shown(("a" + "я" * TEXT_BYTES).encode())
    assert (result.form, result.cut, len(result.text)) == ("text", True, TEXT_BYTES // 2)
