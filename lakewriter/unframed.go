package lakewriter

import (
	"lakeward/internal/config"
	"lakeward/lakewriter/internal/typed"
)

// loadUnframed returns the message that a topic's settings name, or nil.
func loadUnframed(config.Topic) (typed.Message, error) { return nil, nil }
