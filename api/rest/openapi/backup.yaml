paths:
  /v1/backup:
    get:
      operationId: beginBackup
      summary: The plan of a new backup, and then the znodes
      description: The routes of backup and restore speak a binary, versioned format that is meant for dynctl. They need admin on all.
      responses:
        "200": {$ref: "#/components/responses/BackupPiece"}
        default: {$ref: "#/components/responses/Error"}
  /v1/backup/pages:
    post:
      operationId: readBackupPage
      summary: The next records of one part of a plan
      requestBody: {$ref: "#/components/requestBodies/BackupPiece"}
      responses:
        "200": {$ref: "#/components/responses/BackupPiece"}
        default: {$ref: "#/components/responses/Error"}
  /v1/backup/schema:
    get:
      operationId: readBackupSchema
      summary: The schema and the users, which end a backup
      responses:
        "200": {$ref: "#/components/responses/BackupPiece"}
        default: {$ref: "#/components/responses/Error"}
  /v1/restore/begin:
    post:
      operationId: beginRestore
      summary: Give an empty cluster the schema of a backup, or take up an unfinished restore of it
      requestBody: {$ref: "#/components/requestBodies/BackupPiece"}
      responses:
        "204": {description: The cluster takes the backup's znodes and records.}
        default: {$ref: "#/components/responses/Error"}
  /v1/restore/znodes/{backup}:
    post:
      operationId: restoreZnodes
      summary: Store the next znodes of the backup that is being restored
      parameters:
        - {name: backup, in: path, required: true, schema: {type: string}, description: "The backup's id, in hexadecimal."}
      requestBody: {$ref: "#/components/requestBodies/BackupPiece"}
      responses:
        "204": {description: Stored.}
        default: {$ref: "#/components/responses/Error"}
  /v1/restore/records/{backup}:
    post:
      operationId: restoreRecords
      summary: Store records of the backup that is being restored
      parameters:
        - {name: backup, in: path, required: true, schema: {type: string}, description: "The backup's id, in hexadecimal."}
      requestBody: {$ref: "#/components/requestBodies/BackupPiece"}
      responses:
        "204": {description: Stored.}
        default: {$ref: "#/components/responses/Error"}
  /v1/restore/end:
    post:
      operationId: endRestore
      summary: Let the backup's users in
      requestBody: {$ref: "#/components/requestBodies/BackupPiece"}
      responses:
        "204": {description: The restore is over.}
        default: {$ref: "#/components/responses/Error"}
components:
  requestBodies:
    BackupPiece: {required: true, content: {application/octet-stream: {}}}
  responses:
    BackupPiece: {description: A piece of a backup, content: {application/octet-stream: {}}}
