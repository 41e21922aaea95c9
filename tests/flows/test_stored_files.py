"""A flow's version holds the files that its stylesheets and schemas refer to, in any encoding."""

from ferryman import Event
from tests.rules.test_contracts import XSD, XSL, template

STEPS = """
    - {id: pause, use: wait, with: {event: on}}
    - {id: valid, use: validate, with: {document: "<a>1</a>", schema: main.xsd}}
    - {id: made, use: xslt, with: {document: "<a/>", stylesheet: main.xsl}}"""


def test_a_run_keeps_the_linked_files_that_it_started_with(flows, tmp_path):
    flows.write("main.xsl", XSL.format('<xsl:import href="part.xsl"/><xsl:output method="text"/>'))
    flows.write("part.xsl", template("""<xsl:value-of select="document('word.xml')"/>"""))
    flows.write("types.xsd", XSD.format('<xs:element name="a" type="xs:int"/>'))
    flows.write("main.xsd", "")
    next(tmp_path.rglob("main.xsd")).write_text(XSD.format('<xs:include schemaLocation="types.xsd"/>'), "utf-16")
    runs = []
    for word in ("old", "new"):
        flows.write("word.xml", f"<w>{word}</w>")
        flows.define(STEPS, events=[Event("on")])
        runs.append(flows.run().job.id)
    flows.emit("on")
    assert [flows.advance(run).history[-1].value for run in runs] == ["old", "new"]
