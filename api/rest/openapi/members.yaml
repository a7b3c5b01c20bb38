paths:
  /v1/nodes/{name}/removal:
    get:
      operationId: planRemoval
      summary: What removing a node would do
      parameters: [{$ref: "#/components/parameters/node"}]
      responses:
        "200": {description: The plan, content: {application/json: {schema: {$ref: "#/components/schemas/Removal"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/nodes/{name}/can-stop:
    get:
      operationId: canStop
      summary: Whether every quorum holds without a node; needs none itself
      parameters: [{$ref: "#/components/parameters/node"}]
      responses:
        "200": {description: The answer, content: {application/json: {schema: {$ref: "#/components/schemas/Stop"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/nodes/{name}:
    delete:
      operationId: removeNode
      summary: Start to take a live or a dead node out
      parameters:
        - $ref: "#/components/parameters/node"
        - {name: plan, in: query, schema: {type: string}, description: Refuse with 409 unless this is still the plan.}
        - {name: force, in: query, schema: {type: boolean}, description: Go on even with fewer nodes than copies.}
      responses:
        "202": {description: The move has begun; status follows it., content: {application/json: {schema: {$ref: "#/components/schemas/Removal"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/nodes/{name}/cancel:
    post:
      operationId: cancelMove
      summary: Call off a node's join or removal
      parameters: [{$ref: "#/components/parameters/node"}]
      responses:
        "204": {description: Called off.}
        default: {$ref: "#/components/responses/Error"}
components:
  parameters:
    node: {name: name, in: path, required: true, schema: {type: string}}
  schemas:
    Stop:
      type: object
      properties:
        safe: {type: boolean}
        reasons: {type: array, items: {type: string}, description: Why it is not.}
        notes: {type: array, items: {type: string}, description: What else stopping the node would do.}
    Removal:
      type: object
      properties:
        plan: {type: string}
        down: {type: boolean, description: "The node does not answer, so its data is copied from other replicas."}
        bytes: {type: integer, description: "To be copied, roughly."}
        warnings: {type: array, items: {type: string}}
        needs_force: {type: string, description: Why the removal is refused unless forced.}
        nodes:
          type: array
          items:
            type: object
            properties: {name: {type: string}, before: {type: number}, after: {type: number}}
