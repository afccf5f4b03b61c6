// Package terminal keeps users' text from steering the terminal that shows it.
package terminal
