# yaml-language-server: $schema=rules.schema.json
table: product
match: [code]
element: Product
fields:
  Code: code
  Name: name
