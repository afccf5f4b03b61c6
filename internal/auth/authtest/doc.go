// Package authtest makes users, certificates and an OIDC provider for tests.
package authtest
