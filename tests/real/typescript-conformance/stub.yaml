# The conformance suite's fixtures whose replies are fixed. The others are in server.mjs.
name: conformance
tools:
  test_simple_text: {description: A text., text: This is a simple text response for testing.}
  test_error_handling: {description: An error., error: This tool intentionally returns an error for testing}
  test_image_content:
    description: An image.
    content:
      - &image
        type: image
        mimeType: image/png
        data: &png iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==
  test_audio_content:
    description: A sound.
    content:
      - {type: audio, mimeType: audio/wav, data: UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQAAAAA=}
  test_embedded_resource:
    description: A resource.
    content:
      - &resource {type: resource, resource: {uri: "test://embedded-resource", mimeType: text/plain, text: Embedded.}}
  test_multiple_content_types:
    description: Three kinds of content.
    content: [{type: text, text: "Multiple content types test:"}, *image, *resource]
  greet: {description: Greets., text: "Hello, {{args.name}}!"}
  slow_compute: {description: Answers at once., text: Computed.}
  test_custom_headers:
    description: Has an argument that also travels in a header.
    inputSchema: {type: object, properties: {region: {type: string, x-mcp-header: Region}}}
    text: Routed.
  json_schema_2020_12_tool:
    description: Has the keywords of JSON Schema 2020-12.
    inputSchema:
      $schema: https://json-schema.org/draft/2020-12/schema
      type: object
      $defs:
        address: {$anchor: addressDef, type: object, properties: {street: {type: string}, city: {type: string}}}
      properties:
        name: {type: string}
        address: {$ref: "#/$defs/address"}
        contactMethod: {type: string, enum: [phone, email]}
        phone: {type: string}
        email: {type: string}
      allOf: [{anyOf: [{required: [phone]}, {required: [email]}]}]
      if: {properties: {contactMethod: {const: phone}}, required: [contactMethod]}
      then: {required: [phone]}
      else: {required: [email]}
      additionalProperties: false
    text: Done.
resources:
  test://static-text: {description: A text., mimeType: text/plain, text: This is the content of the static text resource.}
  test://static-binary: {description: An image., mimeType: image/png, blob: *png}
  test://watched-resource: {description: To subscribe to., text: Watched.}
  "test://template/{id}/data": {description: A template., json: {id: "{{args.id}}", templateTest: true}}
prompts:
  test_simple_prompt: {description: A text., text: This is a simple prompt for testing.}
  test_prompt_with_arguments:
    description: Repeats its arguments.
    arguments: [{name: arg1, required: true}, {name: arg2, required: true}]
    text: "Prompt with arguments: arg1='{{args.arg1}}', arg2='{{args.arg2}}'"
  test_prompt_with_embedded_resource:
    description: Embeds a resource.
    arguments: [{name: resourceUri, required: true}]
    messages:
      - role: user
        content: {type: resource, resource: {uri: "{{args.resourceUri}}", mimeType: text/plain, text: Embedded.}}
  test_prompt_with_image:
    description: Has an image.
    messages: [{role: user, content: *image}]
