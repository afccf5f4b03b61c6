// Package deploy has no code. Its tests check the Helm chart, the HAProxy
// example and the alert rules beside it against the real programs.
package deploy
