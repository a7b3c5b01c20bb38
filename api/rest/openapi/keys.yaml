paths:
  /v1/kv:
    get:
      operationId: listBuckets
      summary: List the buckets
      responses:
        "200":
          description: Their names
          content:
            application/json:
              schema:
                type: object
                properties:
                  buckets:
                    type: array
                    items:
                      type: object
                      properties:
                        bucket: {type: string}
                        bucket_base64: {$ref: "#/components/schemas/Base64"}
        default: {$ref: "#/components/responses/Error"}
  /v1/kv/{bucket}:
    get:
      operationId: listKeys
      summary: List a bucket's live keys, in ring order
      parameters:
        - $ref: "#/components/parameters/bucket"
        - {name: prefix, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
        - {name: cursor, in: query, description: From the page before., schema: {type: string}}
        - $ref: "#/components/parameters/r"
      responses:
        "200":
          description: A page. It may be short or empty; only the last has no cursor.
          content:
            application/json:
              schema:
                type: object
                properties:
                  keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
                  cursor: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/kv/{bucket}/{key}:
    get:
      operationId: get
      summary: Read a key
      parameters:
        - $ref: "#/components/parameters/bucket"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/r"
        - $ref: "#/components/parameters/sloppy"
      responses:
        "200":
          description: The value, with the Content-Type that it was stored with
          headers:
            X-Dynring-Context: {$ref: "#/components/headers/Context"}
            X-Dynring-Degraded: {$ref: "#/components/headers/Degraded"}
            X-Dynring-Expires: {schema: {type: string, format: date-time}}
          content: {"*/*": {}}
        "300":
          description: Siblings. Merge them, and PUT the result with the context.
          headers: &stamp
            X-Dynring-Context: {$ref: "#/components/headers/Context"}
            X-Dynring-Degraded: {$ref: "#/components/headers/Degraded"}
          content:
            application/json:
              schema:
                type: object
                properties:
                  context: {type: string}
                  siblings: {type: array, items: {$ref: "#/components/schemas/Content"}}
        "404": {description: No such key, headers: *stamp}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: put
      summary: Store a value
      parameters:
        - $ref: "#/components/parameters/bucket"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/w"
        - {name: ttl, in: query, description: "Such as 30s or 7d, or none.", schema: {type: string}}
        - $ref: "#/components/parameters/sloppy"
        - $ref: "#/components/parameters/context"
      requestBody: {description: Up to 16 MiB; may be empty., content: {"*/*": {}}}
      responses:
        "204": {description: Stored, headers: *stamp}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: delete
      summary: Delete a key or, with a context, only what that saw
      parameters:
        - $ref: "#/components/parameters/bucket"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/w"
        - $ref: "#/components/parameters/sloppy"
        - $ref: "#/components/parameters/context"
      responses:
        "204": {description: Deleted, headers: *stamp}
        default: {$ref: "#/components/responses/Error"}
  /v1/batch/{bucket}:
    post:
      operationId: batch
      summary: Run many gets, puts and deletes, each with its own result
      parameters:
        - $ref: "#/components/parameters/bucket"
        - $ref: "#/components/parameters/r"
        - $ref: "#/components/parameters/w"
        - $ref: "#/components/parameters/sloppy"
      requestBody:
        required: true
        description: Up to 32 MiB.
        content:
          application/json:
            schema:
              type: object
              required: [ops]
              properties:
                ops: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Op"}}
      responses:
        "200":
          description: A result for each operation, in their order
          content:
            application/json:
              schema:
                type: object
                properties:
                  results: {type: array, items: {$ref: "#/components/schemas/Result"}}
        default: {$ref: "#/components/responses/Error"}
components:
  parameters:
    bucket: {name: bucket, in: path, required: true, description: Up to 255 bytes., schema: {type: string}}
    key: {name: key, in: path, required: true, description: "The rest of the path: any bytes, up to 4 KiB.", schema: {type: string}}
    r: {name: r, in: query, description: "Owners that must answer: 1 to N, one, quorum or all.", schema: {type: string}}
    w: {name: w, in: query, description: "Owners that must sync: 1 to N, one, quorum or all.", schema: {type: string}}
    sloppy: {name: sloppy, in: query, description: Let other nodes stand in for owners out of reach., schema: {type: boolean}}
    context: {name: X-Dynring-Context, in: header, description: Replace only what this context saw., schema: {type: string, minLength: 1}}
  headers:
    Context: {description: Send it with the next write of this key., schema: {type: string}}
    Degraded: {description: A sloppy request reached fewer owners than it asked for., schema: {const: "true"}}
  schemas:
    Key:
      type: object
      properties:
        key: {type: string}
        key_base64: {$ref: "#/components/schemas/Base64"}
    Value:
      type: object
      properties:
        value: {type: string}
        value_base64: {$ref: "#/components/schemas/Base64"}
        content_type: {type: string}
    Content:
      allOf: [$ref: "#/components/schemas/Value"]
      properties:
        modified: {type: string, format: date-time}
        expires: {type: string, format: date-time}
    Op:
      allOf: [$ref: "#/components/schemas/Key", $ref: "#/components/schemas/Value"]
      required: [op]
      properties:
        op: {enum: [get, put, delete]}
        context: {type: string, minLength: 1}
        ttl: {type: string}
    Result:
      allOf: [$ref: "#/components/schemas/Content"]
      required: [status]
      properties:
        status: {type: integer, description: What the operation would have answered alone.}
        siblings: {type: array, items: {$ref: "#/components/schemas/Content"}}
        context: {type: string}
        degraded: {type: boolean}
        error: {$ref: "#/components/schemas/Error"}
