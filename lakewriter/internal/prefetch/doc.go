// Package prefetch asks the processor's cache for memory that will soon be needed.
// That reads nothing and cannot fault, wherever it points. Where Go has no way to
// ask, it does nothing.
package prefetch
