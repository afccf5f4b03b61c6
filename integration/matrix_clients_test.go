//go:build interop

package integration

import (
	"os/exec"
	"testing"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/jvm"
	"lakeward/internal/readers"
)

// matrixClient says how to ask a client for each feature. What the client then does is observed.
type matrixClient struct {
	// id names the subtest.
	id, name string
	start    func(*testing.T, *matrixTap) matrixDriver

	// codecSetting takes the value that codecs has for each codec.
	codecSetting string
	codecs       map[string]any
	// codecNote accounts for the codecs that are not built in.
	codecNote string
	// safest is nil if the defaults are as safe as the client gets.
	safest matrixSettings
	// neverIdempotent is for a client that has no such setting.
	neverIdempotent bool
	// transactionSetting names the transactional id. It is empty if the client has no transactions.
	transactionSetting string
	// creating is what the client may need before it asks for a topic that is not there.
	creating matrixSettings
	// refusesNullHeaders is for a client that fails such a record before it sends it.
	refusesNullHeaders bool
	// repartitionsRetries is for a client that deals keyless records out anew when it retries.
	// A sequence number then stands for other records than before, which no broker can follow.
	repartitionsRetries bool
}

var matrixCodecsByName = map[string]any{"none": "none", "gzip": "gzip", "snappy": "snappy", "lz4": "lz4", "zstd": "zstd"}

var matrixPythonCodecs = map[string]any{"none": nil, "gzip": "gzip", "snappy": "snappy", "lz4": "lz4", "zstd": "zstd"}

const matrixCodecPackages = " cramjam==2.15.0 lz4==4.4.5 python-snappy==0.7.3 zstandard==0.26.0"

var matrixClients = []matrixClient{
	{
		id: "java-4", name: "Java kafka-clients", start: matrixJava(jvm.Kafka),
		codecSetting: "compression.type", codecs: matrixCodecsByName, transactionSetting: "transactional.id",
	},
	{
		id: "java-3", name: "Java kafka-clients", start: matrixJava("3.9.1"),
		codecSetting: "compression.type", codecs: matrixCodecsByName, transactionSetting: "transactional.id",
	},
	{
		id: "java-2", name: "Java kafka-clients", start: matrixJava("2.8.2"),
		codecSetting: "compression.type", codecs: matrixCodecsByName, transactionSetting: "transactional.id",
		safest: matrixSettings{"enable.idempotence": "true"},
	},
	{
		id: "confluent-kafka", name: "confluent-kafka",
		start: func(t *testing.T, tap *matrixTap) matrixDriver {
			return matrixProcess(t, exec.CommandContext(t.Context(), readers.Python(t), matrixDrivers+"drive_confluent_kafka.py", tap.address))
		},
		codecSetting: "compression.codec", codecs: matrixCodecsByName, transactionSetting: "transactional.id",
		safest: matrixSettings{"enable.idempotence": "true"},
	},
	{
		// Before 2.11.1, librdkafka stops compressing unless the server offers Produce version 0.
		id: "kcat", name: "kcat", start: matrixKcat,
		codecSetting: "compression.codec", codecs: matrixCodecsByName, transactionSetting: "transactional.id",
		// Without -E, kcat exits when it loses its only broker.
		safest: matrixSettings{"enable.idempotence": "true", "-E": nil},
	},
	{
		id: "franz-go", name: "franz-go", start: matrixLibrary("github.com/twmb/franz-go", matrixFranzGo),
		codecSetting: "ProducerBatchCompression", transactionSetting: "TransactionalID",
		codecs: map[string]any{
			"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
			"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
		},
		creating: matrixSettings{"AllowAutoTopicCreation": nil},
	},
	matrixSaramaClient,
	{
		id: "kafka-go", name: "segmentio/kafka-go", start: matrixLibrary("github.com/segmentio/kafka-go", matrixKafkaGo),
		codecSetting: "Compression",
		codecs: map[string]any{
			"none": kafkago.Compression(0), "gzip": kafkago.Gzip, "snappy": kafkago.Snappy, "lz4": kafkago.Lz4, "zstd": kafkago.Zstd,
		},
		safest: matrixSettings{"RequiredAcks": -1}, neverIdempotent: true,
		creating: matrixSettings{"AllowAutoTopicCreation": true},
	},
	{
		id: "kafka-python-3", name: "kafka-python", start: matrixPython("drive_kafka_python.py", "kafka-python==3.0.13"+matrixCodecPackages),
		codecSetting: "compression_type", codecs: matrixPythonCodecs, transactionSetting: "transactional_id",
		refusesNullHeaders: true,
	},
	{
		id: "kafka-python-2", name: "kafka-python", start: matrixPython("drive_kafka_python.py", "kafka-python==2.0.2"+matrixCodecPackages),
		codecSetting: "compression_type", codecs: matrixPythonCodecs,
		safest: matrixSettings{"retries": 1000}, neverIdempotent: true, refusesNullHeaders: true,
	},
	{
		id: "aiokafka", name: "aiokafka", start: matrixPython("drive_aiokafka.py", "aiokafka==0.15.0 cramjam==2.15.0 typing_extensions==4.16.0"),
		codecSetting: "compression_type", codecs: matrixPythonCodecs, transactionSetting: "transactional_id",
		safest: matrixSettings{"enable_idempotence": true},
	},
	{
		id: "kafkajs", name: "KafkaJS", start: matrixKafkaJS,
		codecSetting: "compression", codecs: map[string]any{"none": "None", "gzip": "GZIP", "snappy": "Snappy", "lz4": "LZ4"},
		codecNote: "the last two by plug-in; zstd not tested", transactionSetting: "transactionalId",
		safest: matrixSettings{"idempotent": true}, refusesNullHeaders: true, repartitionsRetries: true,
	},
}

var matrixSaramaClient = matrixClient{
	id: "sarama", name: "sarama", start: matrixLibrary("github.com/IBM/sarama", matrixSarama),
	codecSetting: "Producer.Compression", transactionSetting: "Producer.Transaction.ID",
	codecs: map[string]any{
		"none": sarama.CompressionNone, "gzip": sarama.CompressionGZIP, "snappy": sarama.CompressionSnappy,
		"lz4": sarama.CompressionLZ4, "zstd": sarama.CompressionZSTD,
	},
	// The default of three retries is used up in 300 ms.
	safest: matrixSettings{"Producer.Idempotent": true, "Producer.RequiredAcks": -1, "Net.MaxOpenRequests": 1, "Producer.Retry.Max": 1000},
}
