<?xml version="1.0" encoding="UTF-8"?>
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output encoding="UTF-8" omit-xml-declaration="yes"/>
  <xsl:template match="/Permit">
    <Visit permit="{@number}"><xsl:value-of select="Address"/></Visit>
  </xsl:template>
</xsl:stylesheet>
