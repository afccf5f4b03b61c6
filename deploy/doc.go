// Package deploy has no code. Its tests check the Helm chart and the HAProxy
// example beside it against the real programs.
package deploy
