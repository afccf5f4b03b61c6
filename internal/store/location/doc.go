// Package location reads the URLs of places in object stores, in the spellings
// that people and catalogs use, and writes each place in one of them. It does no
// I/O, and its errors never repeat the text, which may hold a secret.
package location
