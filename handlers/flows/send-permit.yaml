name: send-permit
description: Fetch an approved permit's form, check it, and send it to the registry and the inspectors.
trigger: permit.approved
pool: heavy
steps:
  - id: link
    use: sql
    with: {query: "select archive_url from permit where id = %(id)s", params: {id: "${event.id}"}}
  - id: download
    use: http
    with: {url: "${link.archive_url}", headers: {Authorization: "${vars.storage.token}"}}
    retry: {attempts: 5, delay: 2s, growth: 2, exhausted: give-up}
    next: {fail.404: wait}
  - {id: form, use: unzip, with: {archive: "${download.body}", member: "*.xml"}, next: {fail: give-up}}
  - {id: check, use: validate, with: {document: "${form}", schema: permit.xsd}, next: {fail: give-up}}
  - {id: entry, use: xslt, with: {document: "${form}", stylesheet: permit-to-registry.xsl}}
  - {id: visit, use: xslt, with: {document: "${form}", stylesheet: permit-to-inspection.xsl}}
  - id: register
    use: enqueue
    with: {producer: registry, key: "permit-${event.id}", body: "${entry}", content_type: application/xml}
  - id: inspect
    use: enqueue
    with: {producer: inspections, key: "permit-${event.id}", body: "${visit}", content_type: application/xml}
    next: {ok: end}
  # The archive has not been uploaded yet.
  - {id: wait, use: wait, with: {for: 10m}, next: {ok: link}}
  - {id: give-up, use: handlers.permits.report, next: {ok: failed}}
