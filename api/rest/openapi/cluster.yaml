paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the process lives
      security: []
      responses:
        "200": {description: It does.}
  /readyz:
    get:
      operationId: ready
      summary: Whether the node should get traffic
      security: []
      responses:
        "200": {description: The peers within reach use this node.}
        "503": {$ref: "#/components/responses/Error"}
  /v1/status:
    get:
      operationId: status
      summary: The cluster as this node sees it; needs no quorum
      responses:
        "200": {description: The cluster, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/traffic:
    get:
      operationId: traffic
      summary: What the nodes in reach have served since each started; needs no quorum
      responses:
        "200": {description: The counts, content: {application/json: {schema: {$ref: "#/components/schemas/Traffic"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/ring:
    get:
      operationId: ring
      summary: The ranges of tokens and their owners
      responses:
        "200": {description: The ring, content: {application/json: {schema: {$ref: "#/components/schemas/Ring"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/locate/{bucket}/{key}:
    get:
      operationId: locate
      summary: A key's owners and what each holds
      parameters:
        - $ref: "#/components/parameters/bucket"
        - $ref: "#/components/parameters/key"
      responses:
        "200": {description: The owners, content: {application/json: {schema: {$ref: "#/components/schemas/Location"}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  schemas:
    Token: {type: string, description: A signed 64-bit integer in decimal.}
    Status:
      type: object
      properties:
        cluster_id: {type: string, description: Empty while the cluster forms.}
        epoch: {type: integer}
        settled: {type: boolean, description: "All nodes are up and active, with no move or hint pending."}
        move:
          type: object
          description: The change of owners that is under way, if any.
          properties: {progress: {type: number, description: From 0 to 1.}, waits_for: {type: array, items: {type: string}}}
        health: {enum: [ok, warning, critical], description: Critical when some requests cannot be served.}
        advice: {type: array, items: {type: string}, description: What needs an operator.}
        tables: {type: array, items: {type: object, properties: {name: {type: string}, kind: {enum: [ordered, hashed, cql]}, "n": {type: integer}}}}
        nodes:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              id: {type: string}
              address: {type: string}
              zone: {type: string}
              state: {enum: [joining, active, rebuilding, leaving]}
              up: {type: boolean}
              ownership: {type: number, description: Its share of all copies.}
              role: {type: string, examples: [leader, follower, observer]}
              hints: {type: integer}
              disk_used: {type: integer}
              disk_free: {type: integer}
              disk_reserve: {type: integer, description: The free space below which it refuses writes.}
              largest_row: {$ref: "#/components/schemas/Standout"}
              hot_row: {$ref: "#/components/schemas/Standout"}
              hot_key: {$ref: "#/components/schemas/Standout"}
              repair: {$ref: "#/components/schemas/Repair"}
    Standout:
      type: object
      description: A row or key that stands out on a node. Bucket and key are left out for a user who may not read them.
      properties:
        table: {type: string}
        bucket: {type: string}
        key: {type: string, description: "Its start, in quotes and with Go's escapes."}
        bytes: {type: integer}
        oversized: {type: boolean}
        per_second: {type: integer}
    Traffic:
      type: object
      properties:
        nodes:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              uptime: {type: number, description: In seconds.}
              http: {$ref: "#/components/schemas/Served"}
              cql: {$ref: "#/components/schemas/Served"}
              zookeeper: {$ref: "#/components/schemas/Served"}
    Served:
      type: object
      properties:
        requests: {type: integer}
        failures: {type: integer, description: Those that were not the client's fault.}
        latency:
          type: [array, "null"]
          description: How many were answered within each time. The last entry has no time, and counts all that were timed.
          items: {type: object, properties: {seconds: {type: number}, count: {type: integer}}}
    Ring:
      type: object
      properties:
        epoch: {type: integer}
        "n": {type: integer}
        ranges:
          type: array
          items:
            type: object
            description: The tokens above start, up to and including end.
            properties:
              start: {$ref: "#/components/schemas/Token"}
              end: {$ref: "#/components/schemas/Token"}
              nodes: {type: array, items: {type: string}}
    Location:
      type: object
      properties:
        token: {$ref: "#/components/schemas/Token"}
        replicas:
          type: array
          items:
            type: object
            properties:
              node: {type: string}
              holds: {enum: [value, siblings, tombstone, expired, nothing, unknown]}
              digest: {type: string, description: Equal on replicas that agree.}
              values: {type: integer}
              bytes: {type: integer}
              error: {type: string}
