openapi: 3.1.0
info:
  title: Lakeward
  summary: Appends JSON records to Delta tables.
  version: "1"
  license:
    name: Apache-2.0
    identifier: Apache-2.0
servers:
  - url: /
    description: The server that this file came from, by default http://127.0.0.1:8081.
security:
  - {} # A server without --users asks for nothing.
  - password: []
  - token: []
  - certificate: []
paths:
  /v1/tables/{table}:
    post:
      operationId: appendRecords
      summary: Append records to a table
      description: |
        Stores all of the body's records or none, and answers once they are durable.
        They reach the table with its next commit. The first records create it.

        A record whose beginning and end are clear but that is not valid JSON is
        acknowledged, and goes to the table's rejected table with the reason.
      parameters:
        - name: table
          in: path
          required: true
          schema:
            type: string
            pattern: "^[A-Za-z0-9._-]{1,240}$"
          example: events
        - name: Idempotency-Key
          in: header
          description: |
            Makes a retry safe for 24 hours, also across a crash of the server. A key belongs to
            one user and one table. A refused request leaves its key unused.
          schema:
            type: string
            pattern: "^[ -~]{1,255}$"
        - name: Content-Encoding
          in: header
          schema:
            type: string
            enum: [gzip, zstd, identity]
      requestBody:
        required: true
        description: |
          Any content type is taken; the body itself says which form it has. It may have
          1,000,000 records and 16 MiB: as sent, inflated, and with about 11 bytes added to each record.
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/Record"
                - type: array
                  maxItems: 1000000
                  items:
                    $ref: "#/components/schemas/Record"
            example: [{ id: 1, name: Ada }, { id: 2, name: Grace }]
          application/x-ndjson:
            schema:
              type: string
              description: One record a line.
            example: |
              {"id":1,"name":"Ada"}
              {"id":2,"name":"Grace"}
      responses:
        "200":
          description: The records are durable.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Stored"
        "400":
          description: The body is not JSON objects or does not inflate, or the table's name or the key is not allowed.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [invalid] }
        "401":
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [unauthenticated] }
        "403":
          description: The user may not write to the table, or a web page from another origin sent the request.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [forbidden] }
        "404":
          description: There is no such table, and the server does not create it.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [unknown_table] }
        "408":
          description: The body stalled or ended early. Nothing was stored; send it again.
          headers:
            Retry-After:
              $ref: "#/components/headers/RetryAfter"
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [timeout] }
        "413":
          description: The body is over a limit. Send smaller requests.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [too_large] }
        "415":
          description: The Content-Encoding is not one of those listed.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [unsupported_encoding] }
        "422":
          description: The key was used for other records, or the table refuses bad records and some are.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [key_reused, bad_records] }
        "429":
          description: The user is over its rate. Nothing was stored; send it again.
          headers:
            Retry-After:
              $ref: "#/components/headers/RetryAfter"
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [rate_limited] }
        "503":
          description: Send it again. With unavailable nothing was stored; with outcome_unknown it may have been.
          headers:
            Retry-After:
              $ref: "#/components/headers/RetryAfter"
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [unavailable, outcome_unknown] }
components:
  securitySchemes:
    password:
      type: http
      scheme: basic
    token:
      type: http
      scheme: bearer
    certificate:
      type: mutualTLS
  headers:
    RetryAfter:
      description: Seconds to wait before sending the request again.
      required: true
      schema:
        type: integer
        minimum: 1
  schemas:
    Record:
      type: object
      description: A row, whose fields are its columns.
      additionalProperties: true
    Stored:
      type: object
      required: [records, replayed]
      properties:
        records:
          type: integer
          minimum: 0
        offset:
          type: integer
          format: int64
          minimum: 0
          description: The first record's _meta.offset; the others follow it. An empty array has none.
        replayed:
          type: boolean
          description: An earlier request with this key stored the records, and this one stored nothing.
    Error:
      type: object
      required: [code, error]
      properties:
        code:
          type: string
          description: A fixed word, for programs.
        error:
          type: string
          description: The cause and the way out, for people.
        records:
          type: array
          description: With bad_records, the first of them.
          items:
            type: object
            required: [index, reason]
            properties:
              index:
                type: integer
                description: Its place in the request, from 0.
              reason:
                type: string
