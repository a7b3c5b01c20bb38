paths:
  /ui:
    get:
      operationId: page
      summary: The status page
      responses:
        "200": {description: The page, content: {text/html: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui/:
    get:
      operationId: toPage
      summary: Leads to the status page
      responses:
        "302": {description: To /ui.}
        default: {$ref: "#/components/responses/Error"}
  /ui/{file}:
    get:
      operationId: pageFile
      summary: One of the status page's scripts, styles or images
      parameters: [{name: file, in: path, required: true, schema: {type: string}}]
      responses:
        "200": {description: The file}
        default: {$ref: "#/components/responses/Error"}
