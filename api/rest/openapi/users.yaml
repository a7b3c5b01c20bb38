paths:
  /v1/users:
    get:
      operationId: listUsers
      summary: Every user and its rights; for one who is no admin, only itself
      responses:
        "200":
          description: The users
          content: {application/json: {schema: {type: object, properties: {users: {type: array, items: {$ref: "#/components/schemas/User"}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/users/{user}:
    post:
      operationId: addUser
      summary: Make a user; 409 if it exists
      parameters: [{$ref: "#/components/parameters/user"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/UserChange"}}}}
      responses:
        "201": {description: The user, content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: changeUser
      summary: Change a user's password or rights, all at once
      parameters: [{$ref: "#/components/parameters/user"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/UserChange"}}}}
      responses:
        "200": {description: The user, content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeUser
      summary: Remove a user, and end its connections
      parameters: [{$ref: "#/components/parameters/user"}]
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Error"}
  /debug/pprof/{profile}:
    get:
      operationId: profile
      summary: A Go profile of this node
      parameters:
        - {name: profile, in: path, required: true, schema: {type: string, examples: [profile, heap, allocs, goroutine, trace]}}
        - {name: seconds, in: query, description: How long to sample., schema: {type: integer}}
        - {name: debug, in: query, description: 1 or 2 for text., schema: {type: integer}}
        - {name: gc, in: query, description: 1 collects garbage before a heap profile., schema: {type: integer}}
      responses:
        "200": {description: The profile, content: {application/octet-stream: {}, text/plain: {}}}
        default: {$ref: "#/components/responses/Error"}
components:
  parameters:
    user: {name: user, in: path, required: true, schema: {type: string, maxLength: 64}}
  schemas:
    Permit:
      type: object
      required: [right, "on"]
      properties:
        right: {enum: [read, write, admin]}
        "on": {type: string, examples: [all, cluster, "bucket:carts", "table:shop.*", "table:pages:anchor", "lock:jobs", "config:app", "znode:/app"]}
    User:
      type: object
      properties:
        name: {type: string}
        grants: {type: array, items: {$ref: "#/components/schemas/Permit"}}
        warning: {type: string}
    UserChange:
      type: object
      properties:
        password: {type: string, minLength: 8, writeOnly: true, description: Needed for a new user.}
        revoke: {type: array, items: {type: string}, description: Scopes of grants that the user has.}
        grant: {type: array, items: {$ref: "#/components/schemas/Permit"}}
