// Package gcs speaks to a bucket of Google Cloud Storage, with the application
// default credentials, or to the emulator that STORAGE_EMULATOR_HOST names.
// It makes the six calls of the JSON API itself, as Google's clients link gRPC.
package gcs
