import socket

import pytest

from ferryman.errors import FerrymanError, Reject
from ferryman.formats import safe_xml
from ferryman.formats.contracts import Contract
from ferryman.formats.xslt import Stylesheet
from ferryman.rules.converter import Converter
from tests.rules.shop import BODY, INVOICE, body_of, take

XSD = '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">{}</xs:schema>'
XSL = '<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">{}</xsl:stylesheet>'


def template(content):
    return XSL.format(f'<xsl:template match="/">{content}</xsl:template>')


@pytest.mark.parametrize(
    ("format", "good", "bad", "message"),
    [
        ("json", ":2,", ":2.5,", r"\$\.Lines\[0\]\.Quantity: 2.5 is not of type .integer."),
        ("xml", ">2<", ">2.5<", r"/Invoice/Lines/Line\[1\]/Quantity: .*'2.5' is not a valid value"),
    ],
)
def test_a_body_that_breaks_the_contract_is_not_applied(db, rules_of, write, format, good, bad, message):
    text = INVOICE + "namespace: urn:shop"
    take(rules_of(text), BODY)
    converter = Converter(rules_of(text, format=format))
    (file,) = converter.syntax.schema(converter.compiled().plan, "invoice").items()
    rules = rules_of(text, format=format, contract=write(*file))
    with pytest.raises(Reject, match=message):
        take(rules, body_of(rules, "A1").replace("A1", "A2").replace(good, bad))
    assert db.value("select count(*) from invoice") == 1


def test_a_json_schema_counts_exactly_and_reads_files_beside_it(write):
    write("money.json", '{"multipleOf": 0.01, "maximum": 9007199254740992}')
    schema = '\ufeff{"$id": "urn:x/order.json", "items": {"$ref": "money.json"}}'
    contract = Contract(write("order.JSON", schema))
    contract.check("[0.07, 19.99]")
    contract.check(None)
    with pytest.raises(Reject, match=r"\$\[0\]: 0.075 is not a multiple of 0.01; \$\[1\]: 9007199254740993 is greater"):
        contract.check("[0.075, 9007199254740993]")


def test_an_xsd_includes_files_beside_it(write):
    write("types.xsd", XSD.format('<xs:element name="a" type="xs:int"/>'))
    contract = Contract(write("main.xsd", XSD.format('<xs:include schemaLocation="types.xsd"/>')))
    assert contract.breaches("<a>1</a>") == []
    assert "/a: " in contract.breaches("<a>x</a>")[0]


@pytest.fixture
def address():
    """A port of our own, which must see no connection."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/x"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_contract_fetches_nothing(write, address):
    with pytest.raises(FerrymanError, match="never fetched"):
        Contract(write("c.json", f'{{"properties": {{"a": {{"$ref": "{address}"}}}}}}'))
    with pytest.raises(FerrymanError, match="never fetched"):
        Contract(write("c.xsd", XSD.format(f'<xs:import namespace="urn:x" schemaLocation="{address}"/>')))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.json", '{"type": "text"}', "not a valid JSON Schema"),
        ("c.json", '{"$ref": "#/$defs/a"}', "does not exist"),
        ("c.xsd", XSD.format("<xs:element/>"), "not a valid XSD"),
        ("c.txt", "", "must be an .xsd, a .json"),
    ],
)
def test_a_broken_contract_is_the_files_fault(write, name, text, message):
    with pytest.raises(FerrymanError, match=message):
        Contract(write(name, text))


def test_external_entities_are_off(write, address):
    for source in (write("private.txt", "private").as_uri(), address):
        with pytest.raises(Reject, match="external entities are off"):
            safe_xml.parse(f'<!DOCTYPE a [<!ENTITY e SYSTEM "{source}">]><a>&e;</a>')
    assert safe_xml.parse(f'<!DOCTYPE a SYSTEM "{address}"><a>1</a>').text == "1"
    with pytest.raises(Reject, match="external entities are off"):
        safe_xml.parse(f"""<!DOCTYPE a SYSTEM "{write("a.dtd", "<!ENTITY e 'private'>")}"><a>&e;</a>""")


def test_entities_cannot_multiply_without_limit():
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    with pytest.raises(Reject, match="amplification"):
        safe_xml.parse(f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e9;</a>')


def test_a_stylesheet_reaches_neither_files_nor_the_network(write, address, tmp_path):
    private, written = write("private.xml", "<a>private</a>"), tmp_path / "written"
    (tmp_path / "own").mkdir()
    (tmp_path / "own/link.xml").symlink_to(private)
    exslt = 'xmlns:e="http://exslt.org/common" extension-element-prefixes="e" version='
    for content in (
        f"<xsl:copy-of select=\"document('{private}')\"/>",
        f"<xsl:copy-of select=\"document('{address}')\"/>",
        "<xsl:copy-of select=\"document('../private.xml')\"/>",
        "<xsl:copy-of select=\"document('link.xml')\"/>",
        f'<e:document href="{written}">x</e:document>',
    ):
        with pytest.raises(Reject, match="denied"):
            Stylesheet(write("own/s.xsl", template(f"<r>{content}</r>").replace("version=", exslt)))("<a/>")
    assert not written.exists()
    with pytest.raises(FerrymanError, match="outside the stylesheet's folder"):
        Stylesheet(write("own/s.xsl", XSL.format(f'<xsl:include href="{private}"/>')))


def test_the_contract_is_of_the_body_on_the_wire_whichever_way_the_stylesheet_runs(rules_of, write):
    contract = write("bill.xsd", XSD.format('<xs:element name="Bill" type="xs:int"/>'))
    inward = write("in.xsl", template('<Invoice><Number><xsl:value-of select="Bill"/></Number></Invoice>'))
    outward = write("out.xsl", template('<Bill><xsl:value-of select="Invoice/Number"/></Bill>'))
    take(rules_of(INVOICE, xslt=inward, contract=contract), "<Bill>12</Bill>")
    take(rules_of(INVOICE), BODY)
    rules = rules_of(INVOICE, xslt=outward, contract=contract)
    assert body_of(rules, "12").endswith("<Bill>12</Bill>\n")
    with pytest.raises(Reject, match=r"/Bill: .*'A1' is not a valid value"):
        body_of(rules, "A1")


def test_a_large_body_with_a_fault_in_every_row_names_the_first(write):
    rows = '<xs:sequence><xs:element name="b" type="xs:int" maxOccurs="unbounded"/></xs:sequence>'
    contract = Contract(
        write("a.xsd", XSD.format(f'<xs:element name="a"><xs:complexType>{rows}</xs:complexType></xs:element>'))
    )
    good, bad = "<b>1</b>" * 10_000, "<b>x</b>" * 10_000
    assert contract.breaches(f"<a>{good}</a>") == []
    assert contract.breaches(f"<a>{good}<b/></a>")[0].startswith("/a/b[10001]: ")
    with pytest.raises(Reject, match=r"/a/b\[2\]: .*\(the first of 10000\)"):
        contract.check(f"<a><b>1</b>{bad}</a>")


def test_a_stylesheet_reads_its_own_folder_once(write, tmp_path):
    (tmp_path / "мои файлы/lib").mkdir(parents=True)
    codes = write("мои файлы/codes.xml", "<codes>file</codes>")
    named = """<xsl:template name="t"><xsl:value-of select="concat(document('../codes.xml'), document('')/*/*[1])"/>
        </xsl:template>"""
    write("мои файлы/lib/a b.xsl", XSL.format(f'<c:c xmlns:c="urn:c" a="{{x()}}">-lib</c:c>{named}'))
    write("мои файлы/output.xsl", XSL.format('<xsl:output method="text"/>').encode("utf-16"))
    main = """<xsl:import href="lib/a%20b.xsl"/><xsl:include href="output.xsl"/><c:c xmlns:c="urn:c">-own</c:c>
        <xsl:template match="/"><xsl:call-template name="t"/><xsl:value-of select="document('')/*/*[3]"/>
        </xsl:template>"""
    stylesheet = Stylesheet(write("мои файлы/main.xsl", XSL.format(main)))
    codes.unlink()
    assert (stylesheet("<a/>"), stylesheet.content_type, stylesheet.warnings) == (b"file-lib-own", "text/plain", [])
    assert [path.name for path in stylesheet.files] == ["main.xsl", "a b.xsl", "codes.xml", "output.xsl"]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_what_only_a_later_xslt_has_is_refused(write, version):
    for content, named in {
        '<xsl:for-each-group select="a" group-by="b"/>': "xsl:for-each-group",
        '<xsl:value-of select="a" separator=","/>': "separator=",
        '<r><xsl:attribute name="a" select="b"/></r>': "select= on xsl:attribute",
        '<r xmlns:xs="http://www.w3.org/2001/XMLSchema" a="{xs:date(b)}"/>': r"xs:date\(\)",
        '<r a="{upper-case(b)}"/>': r"upper-case\(\)",
    }.items():
        with pytest.raises(FerrymanError, match=f"s.xsl:1: {named} is not part of XSLT 1.0"):
            Stylesheet(write("s.xsl", template(content).replace("1.0", version)))
    plain = Stylesheet(write("s.xsl", template("""<r a="{concat('f(', 1)}"/>""").replace("1.0", version)))
    assert '<r a="f(1"/>' in plain.text("<a/>")
    assert len(plain.warnings) == (version == "2.0")


def test_each_file_of_a_json_schema_keeps_its_draft_and_exact_numbers(write):
    items = '[{"format": "time"}, {"multipleOf": 0.01}, {"pattern": "^\\\\p{L}+$"}, {"format": "uuid"}]'
    seven = write("seven.json", f'{{"$schema": "https://json-schema.org/draft-07/schema#", "items": {items}}}')
    outer = write("outer.json", '{"$id": "https://shop.example/outer.json", "anyOf": [false, {"$ref": "seven.json"}]}')
    good, bad = ['"10:00:00Z"', "19.99", '"Zoë"'], ['"25:00:00Z"', "19.990000000000000001", '"Z0"', '"x"']
    for contract in map(Contract, (seven, outer)):
        assert contract.breaches(f"[{','.join(good)}]") == []
        for index, value in enumerate(bad):
            (breach,) = contract.breaches(f"[{','.join([*good[:index], value])}]")
            assert breach.startswith(f"$[{index}]: {value} ")
    assert Contract(outer).files == [outer, seven]


def test_an_xsd_error_uses_the_prefixes_of_the_document(write):
    def holding(name, inner):
        return f'<xs:element name="{name}" maxOccurs="2"><xs:complexType><xs:sequence>{inner}</xs:sequence>' + end

    end = "</xs:complexType></xs:element>"
    root = holding("a", holding("b", '<xs:element name="c"/>')).replace(' maxOccurs="2"', "", 1)
    schema = XSD.format(root).replace(">", ' targetNamespace="urn:x" elementFormDefault="qualified">', 1)
    body = '<a xmlns="urn:x"><b><c/></b><p:b xmlns:p="urn:x"><p:d/></p:b></a>'
    assert Contract(write("a.xsd", schema)).breaches(body) == [
        "/a/p:b[2]/p:d: Element 'p:d': This element is not expected. Expected is ( p:c )"
    ]
