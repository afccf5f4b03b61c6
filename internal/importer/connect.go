package importer

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const jaasKey = "sasl.jaas.config"

// Connect returns how to reach a source, from a list of brokers and a client's
// properties file. Either may be empty. It opens no connection.
func Connect(brokers, file string, getenv func(string) string) ([]kgo.Opt, error) {
	p := properties{}
	if file != "" {
		text, err := readText(file)
		if err != nil {
			return nil, fmt.Errorf("--source-config: %w", err)
		}
		p = parseProperties(text)
	}
	options, err := p.security(getenv)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	seeds, err := parseBrokers(cmp.Or(brokers, p["bootstrap.servers"]))
	if err != nil {
		return nil, err
	}
	return append(options, kgo.SeedBrokers(seeds...)), nil
}

func parseBrokers(list string) (seeds []string, err error) {
	for i, seed := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		// Java allows a listener's name in front, and ignores it.
		if _, address, ok := strings.Cut(seed, "://"); ok {
			seed = address
		}
		host, port, _ := net.SplitHostPort(seed)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || strings.Contains(host, "@") {
			return nil, fmt.Errorf("the source's address number %d is not HOST:PORT; credentials go in --source-config", i+1)
		}
		seeds = append(seeds, seed)
	}
	if len(seeds) == 0 {
		return nil, errors.New("name the cluster to copy from with --source HOST:PORT, or with bootstrap.servers in --source-config")
	}
	return seeds, nil
}

func (p properties) security(getenv func(string) string) (options []kgo.Opt, err error) {
	for key, value := range p {
		used := key == "bootstrap.servers" || key == "security.protocol" || strings.HasPrefix(key, "ssl.") || strings.HasPrefix(key, "sasl.")
		if used && (key != jaasKey || variable.FindString(value) == value) {
			if p[key], err = expand(value, getenv); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	protocol := strings.ToUpper(p["security.protocol"])
	switch protocol {
	case "":
		for key := range p {
			if strings.HasPrefix(key, "ssl.") || strings.HasPrefix(key, "sasl.") {
				return nil, errors.New("it has ssl or sasl settings but no security.protocol; set that to SSL, SASL_SSL or SASL_PLAINTEXT")
			}
		}
	case "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL":
	default:
		return nil, errors.New("security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	if strings.HasSuffix(protocol, "SSL") {
		config, err := p.tls()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if strings.HasPrefix(protocol, "SASL") {
		mechanism, err := p.mechanism(getenv)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return options, nil
}

func (p properties) mechanism(getenv func(string) string) (sasl.Mechanism, error) {
	name := strings.ToUpper(cmp.Or(p["sasl.mechanism"], p["sasl.mechanisms"]))
	if name != "PLAIN" && name != "SCRAM-SHA-256" && name != "SCRAM-SHA-512" {
		return nil, errors.New("sasl.mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512; for a cluster with others, use a client certificate or add a SCRAM user")
	}
	// These two are librdkafka's.
	login := map[string]string{"username": p["sasl.username"], "password": p["sasl.password"]}
	if login["username"] == "" || login["password"] == "" {
		var err error
		if login, err = parseJAAS(p[jaasKey], getenv); err != nil {
			return nil, fmt.Errorf("%s: %w", jaasKey, err)
		}
	}
	credentials := scram.Auth{User: login["username"], Pass: login["password"], IsToken: strings.EqualFold(login["tokenauth"], "true")}
	switch name {
	case "PLAIN":
		return plain.Auth{User: credentials.User, Pass: credentials.Pass}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return credentials.AsSha256Mechanism(), nil
	}
	return credentials.AsSha512Mechanism(), nil
}
