package config

// MQTT is the MQTT door's settings.
type MQTT struct {
	// Address is where it listens, or empty if it is off.
	Address string
}

var mqttSettings = []setting{
	{
		name: "mqtt", usage: "listen for MQTT publishers on `HOST:PORT` (default: off)",
		node: func(c *Config, v string) (err error) { c.MQTT.Address, err = parseOptionalListen(v); return err },
	},
}
