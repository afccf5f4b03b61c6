// Package connect decodes the envelope of Kafka Connect's JSON converter, and any
// other JSON whose values are in Connect's encodings. It rewrites the values of logical
// types as text that fits their columns, and passes all else on as it was sent: whether
// a value fits is for the decoder to say.
package connect
