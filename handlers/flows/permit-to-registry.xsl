<?xml version="1.0" encoding="UTF-8"?>
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output encoding="UTF-8" omit-xml-declaration="yes"/>
  <xsl:template match="/Permit">
    <Entry kind="permit" number="{@number}" date="{IssuedOn}"><xsl:value-of select="Holder"/></Entry>
  </xsl:template>
</xsl:stylesheet>
