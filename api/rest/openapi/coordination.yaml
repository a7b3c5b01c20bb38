paths:
  /v1/locks:
    get:
      operationId: listLocks
      summary: List the held locks
      parameters:
        - {name: prefix, in: query, schema: {type: string}}
        - &cursor {name: cursor, in: query, description: From the page before., schema: {type: string}}
      responses:
        "200":
          description: Up to 1,000 locks. Only the last page has no cursor.
          content:
            application/json:
              schema:
                type: object
                properties:
                  locks: {type: array, items: {$ref: "#/components/schemas/Lock"}}
                  cursor: {type: string}
        default: &error {$ref: "#/components/responses/Error"}
  /v1/locks/{name}:
    post:
      operationId: acquireLock
      summary: Take a lock, in turn with the others that wait
      parameters:
        - &name {name: name, in: path, required: true, description: Up to 255 bytes of text., schema: {type: string}}
        - {name: ttl, in: query, description: From 1s to 24h., schema: {type: string, default: 10s}}
        - &wait {name: wait, in: query, description: Up to 24h., schema: {type: string, default: 0s}}
        - {name: owner, in: query, description: Shown to others. Up to 255 bytes., schema: {type: string}}
      responses:
        "200": &grant
          description: The lock is yours for ttl
          content:
            application/json:
              schema:
                type: object
                required: [lease, token, ttl]
                properties:
                  lease: {type: string, description: A secret that renews and releases the lock.}
                  token: {type: integer, format: int64, description: Above that of every earlier grant.}
                  ttl: {type: string}
        "409": {$ref: "#/components/responses/Error", description: The lock is still held (lock_held).}
        default: *error
    put:
      operationId: renewLock
      summary: Renew a lease
      parameters:
        - *name
        - {name: lease, in: query, required: true, schema: {type: string}}
        - {name: ttl, in: query, description: Replaces the lease's own., schema: {type: string}}
      responses:
        "200": *grant
        "409": &lost {$ref: "#/components/responses/Error", description: The lease does not hold its lock (lease_lost).}
        default: *error
    delete:
      operationId: releaseLock
      summary: Release a lock, or break it
      parameters:
        - *name
        - {name: lease, in: query, schema: {type: string}}
        - {name: break, in: query, description: "The holder's token, in place of its lease.", schema: {type: integer, format: int64}}
      responses:
        "204": {description: "The lock is free, or its first waiter's"}
        "409": *lost
        default: *error
    get:
      operationId: getLock
      summary: Show who holds a lock
      parameters: [*name]
      responses:
        "200": {description: The holder, content: {application/json: {schema: {$ref: "#/components/schemas/Lock"}}}}
        "404": {$ref: "#/components/responses/Error", description: The lock is free.}
        default: *error
  /v1/config:
    get:
      operationId: listConfig
      summary: List configuration entries, or wait for one of them to change
      parameters:
        - {name: prefix, in: query, schema: {type: string}}
        - *cursor
        - *wait
        - &seen
          name: If-None-Match
          in: header
          description: The ETag of the last reply, or * for the present state. A wait needs it.
          schema: {type: string}
      responses:
        "200":
          description: Up to 1,000 entries or about 4 MiB, by path. The ETag stands for all pages together.
          headers: &etag
            ETag: {schema: {type: string}}
          content:
            application/json:
              schema:
                type: object
                properties:
                  entries:
                    type: array
                    items:
                      type: object
                      properties:
                        path: {type: string}
                        value: {type: string}
                        value_base64: {$ref: "#/components/schemas/Base64"}
                        etag: {type: string}
                  cursor: {type: string}
        "304": &unchanged {description: Nothing has changed, headers: *etag}
        default: *error
  /v1/config/{path}:
    get:
      operationId: getConfig
      summary: Read a configuration entry, or wait for it to change
      parameters:
        - &path {name: path, in: path, required: true, description: "Names joined by slashes, up to 1,024 bytes.", schema: {type: string}}
        - *wait
        - *seen
      responses:
        "200": {description: The value, headers: *etag, content: {application/octet-stream: {}}}
        "304": *unchanged
        "404": {description: No such entry. Its ETag waits for one to be created., headers: *etag}
        default: *error
    put:
      operationId: setConfig
      summary: Store a configuration entry
      parameters: &conditions
        - *path
        - {name: lease, in: query, description: Write only while this lease holds its lock., schema: {type: string}}
        - {name: If-Match, in: header, description: "Write only over this ETag, or with * over any entry.", schema: {type: string}}
        - {name: If-None-Match, in: header, description: Write only if there is no entry., schema: {const: "*"}}
      requestBody: {description: Up to 1 MiB; may be empty., content: {"*/*": {}}}
      responses:
        "204": {description: Stored, headers: *etag}
        "409": *lost
        "412": &failed {$ref: "#/components/responses/Error", description: The precondition failed.}
        default: *error
    delete:
      operationId: deleteConfig
      summary: Delete a configuration entry, and none below it
      parameters: *conditions
      responses:
        "204": {description: There is no such entry now}
        "409": *lost
        "412": *failed
        default: *error
components:
  schemas:
    Lock:
      type: object
      properties:
        name: {type: string}
        owner: {type: string}
        token: {type: integer, format: int64}
        ttl: {type: string}
        since: {type: string, format: date-time}
        waiters: {type: integer}
        queue: {type: array, items: {type: string}, description: The owners of the first 100 waiters. Not in lists.}
