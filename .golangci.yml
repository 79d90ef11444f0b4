version: "2"

run:
  build-tags: [kafka, browser]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    # The layers of docs/architecture.md. A name ending in $ is that package alone;
    # any other covers the packages below it too. Tests may reach across layers.
    depguard:
      rules:
        values:
          list-mode: strict
          files: ["${base-path}/record/*.go", "${base-path}/window/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/internal/
        serde:
          list-mode: strict
          files: ["${base-path}/serde/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/internal/
        partitioner:
          list-mode: strict
          files: ["${base-path}/partitioner/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/internal/
        affinity:
          list-mode: strict
          files: ["${base-path}/affinity/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/internal/
        processor:
          list-mode: strict
          files: ["${base-path}/processor/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/internal/
        options:
          list-mode: strict
          files: ["${base-path}/consumed/*.go", "${base-path}/produced/*.go", "${base-path}/materialized/*.go", "${base-path}/repartitioned/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/processor$
            - github.com/freshet-go/freshet/internal/
        stream:
          list-mode: strict
          files: ["${base-path}/stream/*.go", "${base-path}/stream/streamtest/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/processor$
            - github.com/freshet-go/freshet/consumed$
            - github.com/freshet-go/freshet/produced$
            - github.com/freshet-go/freshet/materialized$
            - github.com/freshet-go/freshet/repartitioned$
            - github.com/freshet-go/freshet/stream$
            - github.com/freshet-go/freshet/internal/
        topic:
          list-mode: strict
          files: ["${base-path}/topic/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/cluster$
            - github.com/freshet-go/freshet/internal/
        embedded:
          list-mode: strict
          files: ["${base-path}/embedded/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/twmb/franz-go/pkg/kfake$
            - github.com/twmb/franz-go/pkg/kmsg$
        cluster:
          list-mode: strict
          files: ["${base-path}/cluster/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
        no-io:
          list-mode: lax
          files:
            - "${base-path}/record/**"
            - "${base-path}/window/**"
            - "${base-path}/serde/**"
            - "${base-path}/partitioner/**"
            - "${base-path}/processor/**"
            - "${base-path}/consumed/**"
            - "${base-path}/produced/**"
            - "${base-path}/materialized/**"
            - "${base-path}/repartitioned/**"
            - "${base-path}/stream/**"
            - "!$test"
          deny:
            - pkg: github.com/freshet-go/freshet/internal/kafka
              desc: a topology knows no Kafka client
            - pkg: github.com/freshet-go/freshet/internal/storage/
              desc: a topology knows no disk
            - pkg: github.com/freshet-go/freshet/internal/runtime
              desc: a topology knows no engine
            - pkg: github.com/cockroachdb/pebble
              desc: a topology knows no disk
        internal:
          list-mode: lax
          files:
            - "${base-path}/internal/**"
            - "!$test"
          deny:
            - pkg: github.com/freshet-go/freshet/stream
              desc: internal packages lie below the DSL
            - pkg: github.com/freshet-go/freshet/engine
              desc: internal packages lie below the engine
        leaves:
          list-mode: strict
          files: ["${base-path}/internal/slot/*.go", "${base-path}/internal/wire/*.go", "${base-path}/internal/codec/*.go", "${base-path}/internal/timing/*.go", "${base-path}/internal/sealed/*.go", "${base-path}/internal/option/*.go", "${base-path}/internal/outage/*.go", "${base-path}/internal/jsonfit/*.go", "${base-path}/internal/stall/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/internal/slot$
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
            - github.com/freshet-go/freshet/internal/codec$
            - github.com/freshet-go/freshet/internal/timing$
            - github.com/freshet-go/freshet/internal/sealed$
            - github.com/freshet-go/freshet/internal/option$
            - github.com/freshet-go/freshet/internal/outage$
        schemas:
          list-mode: strict
          files: ["${base-path}/internal/schemas/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/serde
            - github.com/freshet-go/freshet/internal/outage$
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
            - github.com/twmb/franz-go/pkg/sr$
            - golang.org/x/sync
        storage:
          list-mode: strict
          files: ["${base-path}/internal/storage/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
            - github.com/freshet-go/freshet/internal/codec$
            - github.com/freshet-go/freshet/internal/timing$
            - github.com/freshet-go/freshet/internal/outage$
            - github.com/tidwall/btree$
        disk:
          list-mode: strict
          files: ["${base-path}/internal/storage/disk/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/internal/storage$
            - github.com/cockroachdb/pebble
        restore:
          list-mode: strict
          files: ["${base-path}/internal/storage/restore/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/cluster$
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
            - github.com/freshet-go/freshet/internal/storage$
            - github.com/freshet-go/freshet/internal/kafka$
            - golang.org/x/sync
        core:
          list-mode: strict
          files: ["${base-path}/internal/core/**", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/processor$
            - github.com/freshet-go/freshet/internal/slot$
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
            - github.com/freshet-go/freshet/internal/codec$
            - github.com/freshet-go/freshet/internal/timing$
            - github.com/freshet-go/freshet/internal/sealed$
            - github.com/freshet-go/freshet/internal/option$
            - github.com/freshet-go/freshet/internal/outage$
            - github.com/freshet-go/freshet/internal/storage$
            - github.com/freshet-go/freshet/internal/core/
            - github.com/tidwall/btree$
        core-does-no-io:
          list-mode: lax
          files: ["${base-path}/internal/core/**", "!$test"]
          deny:
            - pkg: os
              desc: the core returns what it needs, and is told
            - pkg: net
              desc: the core returns what it needs, and is told
        kafka:
          list-mode: strict
          files: ["${base-path}/internal/kafka/*.go", "${base-path}/internal/kafka/recordbatch/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/cluster$
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
            - github.com/freshet-go/freshet/internal/kafka/recordbatch$
            - github.com/IBM/sarama$
            - github.com/twmb/franz-go/pkg/
            - github.com/xdg-go/scram$
            - github.com/klauspost/compress
            - github.com/pierrec/lz4/v4$
            - github.com/rcrowley/go-metrics$
            - golang.org/x/
        admin:
          list-mode: strict
          files: ["${base-path}/internal/admin/**", "!${base-path}/internal/admin/upgrade/**", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/cluster$
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
            - github.com/freshet-go/freshet/internal/codec$
            - github.com/freshet-go/freshet/internal/kafka$
            - github.com/freshet-go/freshet/internal/core/graph$
            - github.com/freshet-go/freshet/internal/core/ledger$
            - github.com/freshet-go/freshet/internal/core/task$
            - github.com/freshet-go/freshet/internal/allocation/static$
            - github.com/freshet-go/freshet/internal/allocation/group$
            - github.com/freshet-go/freshet/internal/core/policy$
            - github.com/freshet-go/freshet/internal/timing$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/internal/admin/
            - golang.org/x/sync
        upgrade:
          list-mode: strict
          files: ["${base-path}/internal/admin/upgrade/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
            - github.com/freshet-go/freshet/internal/codec$
            - github.com/freshet-go/freshet/internal/timing$
            - github.com/freshet-go/freshet/internal/option$
            - github.com/freshet-go/freshet/internal/outage$
            - github.com/freshet-go/freshet/internal/core/
        allocation:
          list-mode: strict
          files: ["${base-path}/internal/allocation/**", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/cluster$
            - github.com/freshet-go/freshet/affinity$
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
            - github.com/freshet-go/freshet/internal/kafka$
            - github.com/freshet-go/freshet/internal/core/graph$
            - github.com/freshet-go/freshet/internal/storage$
            - github.com/freshet-go/freshet/internal/admin/manifest$
            - github.com/freshet-go/freshet/internal/allocation/
        runtime:
          list-mode: strict
          files: ["${base-path}/internal/runtime/**", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/cluster$
            - github.com/freshet-go/freshet/processor$
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
            - github.com/freshet-go/freshet/internal/outage$
            - github.com/freshet-go/freshet/internal/kafka$
            - github.com/freshet-go/freshet/internal/core/
            - github.com/freshet-go/freshet/internal/storage
            - github.com/freshet-go/freshet/internal/admin/
            - github.com/freshet-go/freshet/internal/allocation/
            - github.com/freshet-go/freshet/internal/runtime/
            - golang.org/x/sync
        # No public package has a consumer group or a reader that can seek. It may import no driver.
        sqlsink:
          list-mode: strict
          files: ["${base-path}/plugin/sqlsink/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/cluster$
            - github.com/freshet-go/freshet/processor$
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/topic$
            - github.com/freshet-go/freshet/internal/codec$
            - github.com/freshet-go/freshet/internal/core/policy$
            - github.com/freshet-go/freshet/internal/kafka$
            - github.com/freshet-go/freshet/internal/option$
            - github.com/freshet-go/freshet/internal/outage$
            - github.com/freshet-go/freshet/internal/sealed$
            - github.com/freshet-go/freshet/internal/wire$
            - github.com/freshet-go/freshet/internal/stall$
        # OpenTelemetry's SDK is the user's to link and set up.
        otel:
          list-mode: strict
          files: ["${base-path}/plugin/otel/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/processor$
            - github.com/freshet-go/freshet/record$
            - go.opentelemetry.io/otel/attribute$
            - go.opentelemetry.io/otel/codes$
            - go.opentelemetry.io/otel/propagation$
            - go.opentelemetry.io/otel/trace$
        opentelemetry:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/plugin/otel/**", "!${base-path}/examples/**"]
          deny:
            - pkg: go.opentelemetry.io
              desc: only plugin/otel links OpenTelemetry
        as-a-user:
          list-mode: lax
          files:
            - "${base-path}/examples/**"
            - "${base-path}/plugin/**"
            - "!${base-path}/plugin/sqlsink/**"
            - "!$test"
          deny:
            - pkg: github.com/freshet-go/freshet/internal
              desc: examples and plugins use the public packages only
        sarama:
          list-mode: lax
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/kafka/**"
            - "!${base-path}/plugin/goka/**"
            - "!${base-path}/test/**"
          deny:
            - pkg: github.com/IBM/sarama
              desc: only internal/kafka, the escape hatch in engine.Config and the goka plugin name sarama
        mocks:
          list-mode: lax
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/**"
          deny:
            - pkg: github.com/golang/mock
              desc: mocks belong in internal packages and tests

  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
