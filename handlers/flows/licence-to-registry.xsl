<?xml version="1.0" encoding="UTF-8"?>
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output encoding="UTF-8" omit-xml-declaration="yes"/>
  <xsl:template match="/Licence">
    <Entry kind="licence" number="{Number}" date="{ValidFrom}"><xsl:value-of select="Trader"/></Entry>
  </xsl:template>
  <xsl:template match="/*" priority="-1">
    <xsl:message terminate="yes">the form is not a licence</xsl:message>
  </xsl:template>
</xsl:stylesheet>
