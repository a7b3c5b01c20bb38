paths:
  /v1/tables:
    get:
      operationId: listTables
      summary: List the tables, those of CQL too
      responses:
        "200":
          description: The tables, by name
          content:
            application/json:
              schema: {type: object, properties: {tables: {type: array, items: {$ref: "#/components/schemas/Table"}}}}
        default: &error {$ref: "#/components/responses/Error"}
  /v1/tables/{table}:
    get:
      operationId: describeTable
      summary: A table's definition
      parameters: [&table {$ref: "#/components/parameters/table"}]
      responses:
        "200": &definition {description: The table, content: {application/json: {schema: {$ref: "#/components/schemas/Table"}}}}
        default: *error
    put:
      operationId: createTable
      summary: Create a table; 200 if it exists just so, 409 if it exists otherwise
      parameters: [*table]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TableDefinition"}}}}
      responses: {"200": *definition, "201": *definition, default: *error}
    patch:
      operationId: alterTable
      summary: Change the settings that are given, and add, change or drop families
      parameters: [*table]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [$ref: "#/components/schemas/TableSettings"]
              properties:
                drop_families: {type: array, items: {type: string}, description: Their cells are lost.}
      responses: {"200": *definition, default: *error}
    delete:
      operationId: dropTable
      summary: Drop a table and its rows
      parameters: [*table]
      responses: {"204": {description: Dropped.}, default: *error}
  /v1/tables/{table}/truncate:
    post:
      operationId: truncateTable
      summary: Remove all rows, and keep the definition
      parameters: [*table]
      responses: {"204": {description: Emptied.}, default: *error}
  /v1/tables/{table}/tablets:
    get:
      operationId: listTablets
      summary: An ordered table's tablets
      parameters: [*table]
      responses:
        "200":
          description: The tablets, in the order of their rows
          content:
            application/json:
              schema: {type: object, properties: {tablets: {type: array, items: {$ref: "#/components/schemas/Tablet"}}}}
        default: *error
  /v1/tables/{table}/timestamp:
    get:
      operationId: timestamp
      summary: The server's time, for writes that must be safe to repeat
      parameters: [*table]
      responses:
        "200":
          description: Microseconds
          content: {application/json: {schema: {type: object, properties: {timestamp: {type: integer, format: int64}}}}}
        default: *error
  /v1/tables/{table}/rows:
    get:
      operationId: scan
      summary: Read a page of rows
      parameters:
        - *table
        - {name: start, in: query, description: "The lowest row key, included, in either direction.", schema: {type: string}}
        - {name: end, in: query, description: "The highest row key, not included.", schema: {type: string}}
        - {name: prefix, in: query, schema: {type: string}}
        - {name: reverse, in: query, description: Rows descend; their columns still ascend., schema: {type: boolean}}
        - {name: limit, in: query, description: Rows in a page., schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
        - &columns
          name: column
          in: query
          description: FAMILY or FAMILY:QUALIFIER. By default all.
          schema: {type: array, items: {type: string}}
        - &columnStart {name: column_start, in: query, description: "The lowest qualifier, included.", schema: {type: string}}
        - &columnEnd {name: column_end, in: query, description: "The highest qualifier, not included.", schema: {type: string}}
        - &versions {name: versions, in: query, description: "Of each column: a number, or all.", schema: {type: string, default: "1"}}
        - &at {name: at, in: query, description: Only cells at or before this time., schema: {$ref: "#/components/schemas/TimeParameter"}}
        - &since {name: since, in: query, description: Only cells at or after this time., schema: {$ref: "#/components/schemas/TimeParameter"}}
        - &cells {name: cells, in: query, description: Cells in a page., schema: {type: integer, minimum: 1}}
        - &cursor {name: cursor, in: query, description: From the page before., schema: {type: string}}
        - &r {$ref: "#/components/parameters/r"}
      responses:
        "200":
          description: A page. It may be short or empty, and its last row may go on in the next; only the last has no cursor.
          content:
            application/json:
              schema:
                type: object
                properties:
                  rows: {type: array, items: {$ref: "#/components/schemas/Row"}}
                  cursor: {type: string}
        default: *error
    post:
      operationId: changeRows
      summary: Change many rows, each as a unit. One bad change refuses them all
      parameters:
        - *table
        - &timestamp
          name: timestamp
          in: query
          description: Of the steps that have none. By default the server's time.
          schema: {$ref: "#/components/schemas/TimeParameter"}
        - &w {$ref: "#/components/parameters/w"}
      requestBody:
        required: true
        description: Up to 32 MiB and 10,000 sets and deletes, with no row twice.
        content:
          application/json:
            schema:
              type: object
              required: [rows]
              properties:
                rows: {type: array, items: {allOf: [$ref: "#/components/schemas/RowKey", $ref: "#/components/schemas/Change"]}}
      responses: &written
        "204": {description: Done., headers: {X-Dynring-Timestamp: {$ref: "#/components/headers/Timestamp"}}}
        default: *error
  /v1/tables/{table}/rows/{row}:
    get:
      operationId: readRow
      summary: Read a page of a row's cells; 404 if there are none
      parameters: [*table, &row {$ref: "#/components/parameters/row"}, *columns, *columnStart, *columnEnd, *versions, *at, *since, *cells, *cursor, *r]
      responses:
        "200":
          description: A page. It may be short or empty; only the last has no cursor.
          content:
            application/json:
              schema: {allOf: [$ref: "#/components/schemas/Row"], properties: {cursor: {type: string}}}
        default: *error
    post:
      operationId: changeRow
      summary: Change a row as a unit, deletes before sets
      parameters: [*table, *row, *timestamp, *w]
      requestBody:
        required: true
        description: Up to 32 MiB and 10,000 sets and deletes.
        content: {application/json: {schema: {$ref: "#/components/schemas/Change"}}}
      responses: *written
    delete:
      operationId: deleteRow
      summary: Delete a row, or the chosen columns of it
      parameters: [*table, *row, *columns, *columnStart, *columnEnd, *timestamp, *w]
      responses: *written
  /v1/tables/{table}/rows/{row}/{column}:
    get:
      operationId: getCell
      summary: Read a column's newest version
      parameters: [*table, *row, &column {$ref: "#/components/parameters/column"}, *at, *r]
      responses:
        "200":
          description: The value
          headers:
            X-Dynring-Timestamp: {$ref: "#/components/headers/Timestamp"}
            X-Dynring-Expires: {schema: {type: string, format: date-time}}
          content: {application/octet-stream: {}}
        default: *error
    put:
      operationId: putCell
      summary: Write a cell
      parameters:
        - *table
        - *row
        - *column
        - *timestamp
        - {name: ttl, in: query, description: "A duration, or none. By default the family's.", schema: {type: string}}
        - *w
      requestBody: {description: Up to 16 MiB., content: {"*/*": {}}}
      responses: *written
    delete:
      operationId: deleteCell
      summary: Delete a column's versions at or before the timestamp
      parameters: [*table, *row, *column, *timestamp, *w]
      responses: *written
components:
  parameters:
    table: {name: table, in: path, required: true, schema: {type: string, maxLength: 128, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.-]*$"}}
    row: {name: row, in: path, required: true, description: "Any bytes; with a qualifier, up to 64,000.", schema: {type: string}}
    column: {name: column, in: path, required: true, description: "FAMILY:QUALIFIER, where the qualifier is any bytes or none.", schema: {type: string}}
  headers:
    Timestamp: {description: Microseconds., schema: {type: integer, format: int64}}
  schemas:
    TimeParameter: {type: string, description: "Microseconds since 1970, or a time in RFC 3339."}
    TableSettings:
      type: object
      properties:
        "n": {type: integer, minimum: 1, maximum: 15, description: Copies of each row. A change moves data in the background.}
        grace: {type: string, default: 1h, description: For how long a delete is sure to hide writes that arrive after it.}
        families:
          type: object
          maxProperties: 64
          additionalProperties:
            type: object
            properties:
              max_versions: {type: integer, minimum: 1, maximum: 1000000, default: 1}
              ttl: {type: string, default: none, examples: [none, 7d]}
    TableDefinition:
      allOf: [$ref: "#/components/schemas/TableSettings"]
      required: [families]
      properties:
        ordered: {type: boolean, default: true, description: Otherwise rows are placed by the hash of their key.}
    Table:
      allOf: [$ref: "#/components/schemas/TableDefinition"]
      properties:
        name: {type: string}
        cql: {type: boolean, description: Only CQL reads and changes it.}
        columns:
          type: array
          description: Of a CQL table. Lists leave them out.
          items:
            type: object
            properties: {name: {type: string}, type: {type: string}, kind: {enum: [partition_key, clustering, static, regular]}}
    Bounds:
      type: object
      description: start is included and end is not. An empty one is no bound.
      properties:
        start: {type: string}
        start_base64: {$ref: "#/components/schemas/Base64"}
        end: {type: string}
        end_base64: {$ref: "#/components/schemas/Base64"}
    Tablet:
      allOf: [$ref: "#/components/schemas/Bounds"]
      properties:
        bytes: {type: integer}
        nodes: {type: array, items: {type: string}}
    RowKey:
      type: object
      properties:
        row: {type: string}
        row_base64: {$ref: "#/components/schemas/Base64"}
    Column:
      type: object
      properties:
        column: {type: string}
        column_base64: {$ref: "#/components/schemas/Base64"}
        timestamp: {type: integer, format: int64, description: Microseconds.}
    Cell:
      allOf: [$ref: "#/components/schemas/Column"]
      properties:
        value: {type: string}
        value_base64: {$ref: "#/components/schemas/Base64"}
        expires: {type: string, format: date-time}
    Row:
      allOf: [$ref: "#/components/schemas/RowKey"]
      properties:
        cells: {type: array, description: "By column, newest first.", items: {$ref: "#/components/schemas/Cell"}}
    Change:
      type: object
      description: A delete without a timestamp takes place just before the earliest of the sets that it covers.
      properties:
        delete_row: {type: boolean}
        delete:
          type: array
          description: A column without a colon is a family, whose qualifiers may be bounded.
          items: {allOf: [$ref: "#/components/schemas/Column", $ref: "#/components/schemas/Bounds"]}
        set:
          type: array
          items: {allOf: [$ref: "#/components/schemas/Cell"], properties: {ttl: {type: string, description: "A duration, or none."}}}
