package remote

import (
	"fmt"

	"lakeward/internal/config"
	"lakeward/internal/credentials"
)

// Connect checks the settings and reads their files. It sends nothing.
func Connect(c config.Registry) (*Client, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	client, err := credentials.Client(c.Credentials)
	if err != nil {
		return nil, fmt.Errorf("the registry's credentials: %w", err)
	}
	return &Client{URL: c.URL, HTTP: client}, nil
}
