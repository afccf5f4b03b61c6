// Package objects finds the JSON objects in a text: one, many after each other, or
// arrays of them. It checks only what decides where each begins and ends, and
// leaves the rest of JSON to the table path.
package objects
