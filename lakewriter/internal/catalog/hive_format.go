package catalog

import (
	"cmp"
	"strings"
)

// Hive Metastore and Glue describe a Delta table as Spark does, and Trino and Athena expect.
// No reader uses these classes. They make Hive itself fail, where it would read removed files.
const (
	inputFormat  = "org.apache.hadoop.mapred.SequenceFileInputFormat"
	outputFormat = "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat"
	serde        = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"

	externalType     = "EXTERNAL_TABLE"
	providerProperty = "spark.sql.sources.provider"
)

// hiveParameters are those of a new entry. Without EXTERNAL, dropping it would delete the table.
func hiveParameters(topic string) map[string]string {
	return map[string]string{providerProperty: "delta", "EXTERNAL": "TRUE", topicProperty: topic}
}

// hadoopLocation spells a store's location as Hadoop does, which has no s3 scheme unless s3 says so.
func hadoopLocation(location, s3 string) string {
	if rest, ok := strings.CutPrefix(location, "s3://"); ok {
		return s3 + "://" + rest
	}
	if strings.HasPrefix(location, "/") {
		return "file:" + location
	}
	return location
}

// hiveEntry judges an entry. A managed one is fit to write to, as these catalogs only hold
// its name: it is the table's own log that says if commits must go through a catalog.
func hiveEntry(kind, location string, parameters, serdeParameters map[string]string) entry {
	// Spark leaves a placeholder in the location, and reads the path.
	e := entry{location: cmp.Or(serdeParameters["path"], location), external: kind == externalType}
	says := func(key, value string) bool { return strings.EqualFold(parameters[key], value) }
	isDelta := says(providerProperty, "delta") || says("table_type", "delta") || says("classification", "delta") ||
		says("storage_handler", "io.delta.hive.DeltaStorageHandler")
	switch {
	case strings.HasSuffix(kind, "VIEW"):
		e.unfit = unfitf("it is a view; send to the table under it")
	case !isDelta:
		format := cmp.Or(parameters[providerProperty], parameters["table_type"], parameters["classification"], "Hive")
		e.unfit = unfitf("its format is %.100q, not Delta; convert it, or send to another table", format)
	case kind == "GOVERNED" || says("transactional", "true"):
		e.unfit = unfitf("the catalog manages its transactions, so it must not be written through its files; send to an external table")
	}
	return e
}
