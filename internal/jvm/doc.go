// Package jvm runs Java libraries and tools from Maven Central for tests.
package jvm
