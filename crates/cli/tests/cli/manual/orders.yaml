name: orders
tools:
  orders_search:
    description: Finds a customer's orders.
    inputSchema: {type: object, properties: {email: {type: string}, limit: {type: integer}}}
    annotations: {readOnlyHint: true}
    json: {results: [{item: tea}]}
  orders_get: &reading
    description: Fetches one order.
    inputSchema: {type: object, properties: {id: {type: integer}}}
    annotations: {readOnlyHint: true}
    text: tea
  orders_create:
    description: Places an order.
    inputSchema: {type: object, properties: {items: {type: array, items: {type: string}}}}
    text: Created
  search: {<<: *reading, inputSchema: {type: object, properties: {query: {type: string}}}}
  sleep: {<<: *reading, inputSchema: {type: object, properties: {ms: {type: integer}}}}
resources:
  orders://recent: {text: tea}
  orders://logo: {mimeType: image/png, blob: iVBORw0KGgo=}
prompts:
  review:
    arguments: [{name: topic, required: true}]
    text: Review it.
