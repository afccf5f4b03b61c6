openapi: 3.1.0
info:
  title: Lakeward
  summary: Appends JSON records to Delta tables, and shows records as they arrive.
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
        - name: Lakeward-After
          in: header
          description: |
            The moment of an earlier answer from a pool. This request's records then sort
            after that one's, whichever nodes take them.
          schema:
            type: string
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
  /v1/tables/{table}/tail:
    get:
      operationId: tailRecords
      summary: Follow a table's records as they arrive
      description: |
        Server-sent events. An event without a name has a TailRecord as its data. The others are
        start (the first), position (the id has moved), end (until is reached), and stop, whose
        data is an Error. Only what is durable, and of transactions only what is committed, is sent.
      parameters:
        - name: table
          in: path
          required: true
          schema:
            type: string
            pattern: "^[A-Za-z0-9._-]{1,240}$"
          example: events
        - name: from
          in: query
          description: |
            now, start, an offset, -10 for the last ten offsets, an age like 10m, a date or time
            (in UTC unless it names a zone), or an event's id. The default is now, or with until, start.
          schema:
            type: string
            maxLength: 100
          example: 10m
        - name: until
          in: query
          description: The offset before which the tail ends, or end for where the table ends now.
          schema:
            type: string
            pattern: "^(end|[0-9]+)$"
        - name: Last-Event-ID
          in: header
          description: The id of the last event that the client has had. It takes the place of from.
          schema:
            type: string
      responses:
        "200":
          description: The events. A client that accepts text/event-stream also gets a stop event in place of a 503.
          content:
            text/event-stream:
              schema:
                type: string
        "400":
          description: A parameter or the id is not understood, or the offset lies beyond the table's end.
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
          description: The user may not read the table, or a web page from another origin sent the request.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [forbidden] }
        "404":
          description: There is no such table.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [unknown_table] }
        "410":
          description: Retention has passed the offset or the id, or the id is from another topic or data directory.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [expired, replaced] }
        "500":
          description: The log cannot be read.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [unreadable] }
        "501":
          description: The server is one of a pool's nodes.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [not_in_pool] }
        "503":
          description: The server is starting or stopping, or has as many tails as it may.
          headers:
            Retry-After:
              $ref: "#/components/headers/RetryAfter"
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Error"
                properties:
                  code: { enum: [unavailable] }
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
        moment:
          type: string
          description: Only from a pool. It is for the next request's Lakeward-After.
    TailRecord:
      type: object
      required: [offset, partition, ingested_at, timestamp, headers]
      additionalProperties: false
      properties:
        offset: { type: integer, format: int64, minimum: 0 }
        partition: { type: integer, minimum: 0 }
        ingested_at: { type: string, format: date-time }
        timestamp:
          type: [string, integer, "null"]
          description: The producer's. Outside the years 1 to 9999 it is milliseconds since 1970.
        key:
          description: Decoded if it has a schema, and otherwise its text or null.
        key_base64: { type: string, description: In place of a key that is not text. }
        headers:
          type: array
          items:
            type: object
            additionalProperties: false
            properties:
              key: { type: string }
              key_base64: { type: string }
              value: { type: [string, "null"] }
              value_base64: { type: string }
        value:
          type: [object, string, "null"]
        value_base64: { type: string, description: In place of a value that is bytes or cannot be decoded. }
        tombstone: { const: true }
        dropped: { const: true, description: The topic's settings keep some or all of the value from being shown. }
        error: { type: string, description: Why the value cannot be decoded. }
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
