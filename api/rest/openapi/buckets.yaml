paths:
  /v1/buckets/{bucket}:
    get:
      operationId: bucketSettings
      summary: A bucket's settings; the defaults if it has none
      parameters: [{$ref: "#/components/parameters/bucket"}]
      responses:
        "200": {description: The settings, content: {application/json: {schema: {$ref: "#/components/schemas/BucketSettings"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: configureBucket
      summary: Change the settings that are given, and keep the others
      parameters: [{$ref: "#/components/parameters/bucket"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/BucketSettings"}}}}
      responses:
        "200": {description: The settings, content: {application/json: {schema: {$ref: "#/components/schemas/BucketSettings"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: dropBucket
      summary: Drop a bucket's keys and settings
      parameters: [{$ref: "#/components/parameters/bucket"}]
      responses:
        "204": {description: Dropped.}
        default: {$ref: "#/components/responses/Error"}
components:
  schemas:
    BucketSettings:
      type: object
      properties:
        "n": {type: integer, minimum: 1, maximum: 15, description: Copies of each key. A change moves data in the background.}
        r: {type: [string, integer], examples: [quorum, one, all, 2]}
        w: {type: [string, integer], examples: [quorum, one, all, 2]}
        ttl: {type: string, examples: [none, 7d]}
        sloppy: {type: boolean}
        require_context: {type: boolean}
        warning: {type: string, readOnly: true, description: What the settings give up.}
