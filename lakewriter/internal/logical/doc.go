// Package logical knows what Avro's, Kafka Connect's and Debezium's logical types
// mean: the column that each needs, and the JSON text that fits that column. Text
// for a value which the column cannot hold is exact, and fits no unit by accident.
// It knows nothing of how records are encoded.
package logical
