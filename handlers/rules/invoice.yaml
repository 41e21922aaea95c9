# yaml-language-server: $schema=rules.schema.json
table: invoice
match: [number]
element: Invoice
namespace: urn:shop:invoice
fields:
  Number: number
  Date: {column: issued_on, format: "%d.%m.%Y"}
  Customer: customer
  Lines:
    rows: invoice_line
    by: invoice_id
    fields:
      Product: {include: product.yaml, column: product_id, missing: wait}
      Quantity: quantity
      Price: price
groups:
  head: [Number, Date, Customer]
