package main

import (
	"net/http"
	"strings"

	"lakeward/internal/config"
	"lakeward/internal/credentials"
	"lakeward/internal/status"
)

// serverClient returns a client that presents the user's credentials to c.Server.
func serverClient(c *config.Config) (*http.Client, error) {
	own := c.Security.Client
	hasPassword, hasToken := own.Password != "" || own.PasswordFile != "", own.Token != "" || own.TokenFile != ""
	switch {
	case (own.User != "") != hasPassword:
		return nil, misusef("a user name and a password go together; give --server-user, and LAKEWARD_SERVER_PASSWORD or --server-password-file")
	case hasPassword && hasToken:
		return nil, misusef("both a password and a token are set; keep one")
	case strings.Contains(own.User, ":"):
		return nil, misusef("HTTP cannot carry a user name with a colon; log in as another user")
	case (own.CertificateFile == "") != (own.KeyFile == ""):
		return nil, misusef("--server-cert and --server-key go together; give both")
	case (own.CAFile != "" || own.CertificateFile != "") && !strings.HasPrefix(strings.ToLower(c.Server), "https://"):
		return nil, misusef("--server-ca and --server-cert need TLS; start --server with https://")
	}
	client, err := credentials.Client(own)
	return client, misuse(err)
}

func statusClient(c *config.Config) (status.Client, error) {
	client, err := serverClient(c)
	return status.Client{Server: c.Server, HTTP: client}, err
}
