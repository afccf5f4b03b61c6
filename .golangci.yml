version: "2"

run:
  build-tags: [interop]
  allow-parallel-runners: true

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [lakeward]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    misspell:
      ignore-rules: [mosquitto]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports run protocol -> broker -> wal <- lakewriter.
      rules:
        protocol:
          files: ["**/protocol/**", "!$test"]
          deny:
            - { pkg: lakeward/wal, desc: a door reaches the WAL through the broker }
            - { pkg: lakeward/lakewriter, desc: a door knows nothing of tables }
            - { pkg: lakeward/internal/delta, desc: a door knows nothing of tables }
        broker:
          files: ["**/broker/**", "!$test"]
          deny:
            - { pkg: lakeward/protocol, desc: doors import the broker }
            - { pkg: lakeward/lakewriter, desc: an acknowledgement never waits for the lake }
            - { pkg: lakeward/internal/delta, desc: an acknowledgement never waits for the lake }
        wal:
          files: ["**/wal/**", "!**/waltest/**", "!$test"]
          list-mode: lax
          allow: [lakeward/wal/internal]
          deny:
            - { pkg: lakeward/, desc: the WAL knows only bytes and offsets }
            - { pkg: github.com/twmb/franz-go, desc: the WAL knows nothing of Kafka }
        lakewriter:
          files: ["**/lakewriter/**", "!$test"]
          deny:
            - { pkg: lakeward/protocol, desc: the table path reads only the WAL }
            - { pkg: lakeward/broker, desc: the table path reads only the WAL }

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
