# A second type of document: this file and licence-to-registry.xsl are all of it. The trigger declares its event.
#   ferryman emit licence.issued --params '{"id": 7, "url": "http://localhost:8001/licence-7.zip"}'
name: send-licence
trigger: licence.issued
pool: heavy
steps:
  - id: download
    use: http
    with: {url: "${event.url}", headers: {Authorization: "${vars.storage.token}"}}
    retry: {attempts: 5, delay: 2s}
  - {id: form, use: unzip, with: {archive: "${download.body}", member: "*.xml"}}
  - {id: entry, use: xslt, with: {document: "${form}", stylesheet: licence-to-registry.xsl}}
  - id: register
    use: enqueue
    with: {producer: registry, key: "licence-${event.id}", body: "${entry}", content_type: application/xml}
