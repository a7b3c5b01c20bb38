openapi: 3.1.0
info:
  title: dynring
  version: "1"
  description: >-
    In JSON, bytes stand as text under their name when they are valid UTF-8, otherwise under that
    name plus _base64; requests may use either. Every GET also answers HEAD. A parameter or
    precondition that a route would ignore is refused with 400.
security:
  - basic: []
  - {}
paths:
  /v1/openapi.json:
    get:
      operationId: openAPI
      summary: This description
      responses:
        "200": {description: An OpenAPI document, content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: metrics
      summary: This node's metrics
      responses:
        "200": {description: Prometheus text format, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    basic: {type: http, scheme: basic, description: Demanded by a node that has a password.}
  responses:
    Error:
      description: >-
        400 bad input; 401 login needed; 403 forbidden; 404 not found; 409 conflict; 413 too large;
        429 overloaded; 503 unavailable, nothing written; 504 outcome unknown; 507 disk full.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {$ref: "#/components/schemas/Error"}
  schemas:
    Error:
      type: object
      required: [code, message]
      properties:
        code: {type: string, examples: [invalid, not_found, unavailable, unknown_outcome]}
        message: {type: string, description: The cause and the way out.}
    Base64: {type: string, contentEncoding: base64}
