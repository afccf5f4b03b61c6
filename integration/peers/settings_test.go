package peers

import (
	"runtime"
	"strconv"
	"strings"
)

// setting is given to a peer and shown on the page.
type setting struct{ name, value, why string }

// cores stands for their number in a setting's value.
const cores = "{cores}"

func valuesOf(lists ...[]setting) map[string]string {
	values := map[string]string{}
	for _, list := range lists {
		for _, s := range list {
			values[s.name] = strings.ReplaceAll(s.value, cores, strconv.Itoa(runtime.NumCPU()))
		}
	}
	return values
}

var kafkaJVM = setting{
	"JVM", "-Xms1g -Xmx1g -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35 -XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15",
	"as Kafka's own start script has it",
}

var kafkaBroker = []setting{
	{"num.network.threads", cores, ""},
	{"num.io.threads", "32", "a thread waits for each sync, and syncs that overlap share the file system's journal"},
	{"socket.receive.buffer.bytes", "-1", "the kernel sizes the buffers, as it does for Lakeward"},
	{"socket.send.buffer.bytes", "-1", ""},
	{"metadata.max.idle.interval.ms", "0", "an idle broker does not write"},
	{"log.segment.delete.delay.ms", "0", "a run's files go before the next run"},
	{"log.initial.task.delay.ms", "0", ""},
}

var kafkaSyncedTopic = []setting{{"flush.messages", "1", "only where the table says that Kafka syncs"}}

var sparkSession = []setting{
	{"spark.master", "local[" + cores + "]", "one JVM, and a task for each of the topic's partitions"},
	{"spark.driver.memory", "2g", ""},
	{"spark.driver.extraJavaOptions", "-XX:+UseParallelGC -XX:ReservedCodeCacheSize=512m -XX:-UseDynamicNumberOfCompilerThreads", "the collector with the best throughput; compiler threads stay, so that their time can be read"},
	{"spark.ui.enabled", "false", ""},
	{"spark.sql.codegen.wholeStage", "true", "the default"},
	{"spark.sql.adaptive.enabled", "false", "nothing is shuffled"},
	{"spark.sql.artifact.isolation.enabled", "false", "a new query reuses compiled code"},
	{"spark.sql.codegen.cache.maxEntries", "2000", "it keeps that of all the cases"},
	{"spark.sql.shuffle.partitions", cores, ""},
	{"spark.databricks.delta.snapshotPartitions", "1", "the log is small"},
	{"spark.databricks.delta.properties.defaults.checkpointInterval", "100", "as Lakeward's default, in place of 10"},
	{"spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS", ""},
	{"spark.sql.streaming.minBatchesToRetain", "10000", "no purging during a run"},
	{"spark.hadoop.fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem", "no `.crc` file beside each file"},
	{"spark.delta.logStore.file.impl", "io.delta.storage.LocalLogStore", "the default starts `readlink` processes at each rename"},
	{
		"spark.sql.streaming.checkpointFileManagerClass",
		"org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager", "likewise",
	},
}

var sparkSource = []setting{
	{"includeHeaders", "true", "`_meta` has them"},
	{"kafka.max.partition.fetch.bytes", "8388608", "fewer, larger fetches"},
	{"kafka.max.poll.records", "10000", ""},
	{"kafka.receive.buffer.bytes", "-1", ""},
	{"kafka.fetch.max.wait.ms", "5", "a fetch past the end does not hold up the next batch"},
}

var duckDBSession = []setting{
	{"threads", "1", ""},
}
