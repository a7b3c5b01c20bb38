paths:
  /v1/repair:
    post:
      operationId: startRepair
      summary: Have every node compare its records with the other replicas now
      parameters:
        - {name: scrub, in: query, schema: {type: boolean}, description: First reread every record from the disks.}
      responses:
        "202": {description: "It has begun, or was under way.", content: {application/json: {schema: {$ref: "#/components/schemas/RepairRun"}}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: followRepair
      summary: The last repair that was started through this node
      parameters:
        - {name: wait, in: query, schema: {type: string}, description: "How long to wait for its end, such as 5s."}
      responses:
        "200": {description: The repair, content: {application/json: {schema: {$ref: "#/components/schemas/RepairRun"}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  schemas:
    RepairTask: {enum: [indexing, scrubbing, comparing]}
    RepairRun:
      type: object
      properties:
        id: {type: string}
        scrub: {type: boolean}
        done: {type: boolean}
        task: {$ref: "#/components/schemas/RepairTask"}
        progress: {type: number, description: "Of the slowest node's task, from 0 to 1."}
        seconds: {type: number, description: Once it is done.}
        nodes:
          type: array
          description: Once it is done.
          items:
            type: object
            properties:
              name: {type: string}
              damaged: {type: integer}
              mended: {type: integer}
              bytes: {type: integer, description: Sent and received.}
              error: {type: string, description: Why the node could not finish.}
    Repair:
      type: object
      description: The counts are since the node started.
      properties:
        verified: {type: string, format: date-time, description: When it last finished reading all its records back.}
        compared: {type: string, format: date-time, description: It has every write that another replica had by then.}
        task: {$ref: "#/components/schemas/RepairTask"}
        progress: {type: number}
        damaged: {type: integer, description: "Records found unreadable, missing or reverted."}
        mended: {type: integer, description: "Records fetched from other nodes, by repair or a move."}
        bytes_received: {type: integer}
        bytes_sent: {type: integer}
