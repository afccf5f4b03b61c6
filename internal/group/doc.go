// Package group is the vocabulary of consumer groups that the Kafka door and the
// broker's coordinator share: calls, answers and errors. It has no rules.
package group
