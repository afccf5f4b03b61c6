package config

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// CatalogKind is a catalog's API.
type CatalogKind uint8

// The kinds of catalog.
const (
	NoCatalog CatalogKind = iota
	Hive
	Unity
	Glue
)

// Catalogs says where the node's catalog is.
type Catalogs struct {
	Kind CatalogKind
	// Addresses are the HOST:PORT of each Hive Metastore, in order of preference.
	Addresses []string
	// URL is Unity Catalog's, without the path of its API.
	URL string
	// Account is the AWS account of a Glue catalog, or empty for the caller's.
	Account     string
	TLS         bool
	Credentials Credentials
}

// CatalogMode is what a topic has to do with the catalog.
type CatalogMode uint8

// The modes.
const (
	CatalogRegister CatalogMode = iota
	CatalogLookUp
	CatalogOff
)

// TopicCatalog is a topic's settings for the catalog.
type TopicCatalog struct {
	Mode CatalogMode
	// Catalog, Schema and Table name the entry. Each is empty for its default.
	Catalog, Schema, Table string
	// Location is where a look-up found the table. It and Deleted come from the
	// topic's definition, and from no setting.
	Location string
	Deleted  bool
}

const (
	unityPath       = "/api/2.1/unity-catalog"
	hivePort        = "9083"
	catalogWithheld = "clients cannot choose what the server does in the catalog; set it for the topic in the server's file"
)

var catalogSettings = []setting{
	{
		name: "catalog", usage: "the catalog's `URL`: thrift://HOST:PORT (Hive Metastore), https://HOST (Unity Catalog) or glue://",
		node: func(c *Config, v string) error { return c.Catalogs.parse(v) },
	},
	{name: "catalog-token", node: func(c *Config, v string) error { c.Catalogs.Credentials.Token = v; return nil }},
	catalogFile("catalog-token-file", "log in to Unity Catalog with the token in this `FILE`; LAKEWARD_CATALOG_TOKEN can hold one instead", func(c *Credentials) *string { return &c.TokenFile }),
	catalogFile("catalog-ca", "for the catalog, trust the authorities in this PEM `FILE` instead of the system's", func(c *Credentials) *string { return &c.CAFile }),
	catalogFile("catalog-cert", "log in to the catalog with the client certificate in this PEM `FILE`", func(c *Credentials) *string { return &c.CertificateFile }),
	catalogFile("catalog-key", "the PEM `FILE` with the key of --catalog-cert", func(c *Credentials) *string { return &c.KeyFile }),
	{
		name: "catalog-mode", fallback: "register", usage: "the `MODE` of the catalog's use: register each table, lookup each topic's table, or off",
		topic: func(t *Topic, v string) (err error) {
			t.Catalog.Mode, err = parseChoice(v, map[string]CatalogMode{"register": CatalogRegister, "lookup": CatalogLookUp, "off": CatalogOff})
			return err
		},
		withheld: catalogWithheld,
	},
	{
		name: "catalog-schema", usage: "register tables in this `SCHEMA`, which for Unity Catalog is CATALOG.SCHEMA (default: default)",
		topic: func(t *Topic, v string) error {
			parts := schemaName.FindStringSubmatch(v)
			if parts == nil {
				return errors.New("not a schema; write one like raw or main.raw, with up to 128 letters, digits, '_' and '-' in each part")
			}
			t.Catalog.Catalog, t.Catalog.Schema = parts[1], parts[2]
			return nil
		},
		withheld: catalogWithheld,
	},
	{
		name: "catalog-table", usage: "register a topic's table under this `NAME` (default: the topic's, in lower case, with _ for . and -)",
		topic: func(t *Topic, v string) error {
			if t.Catalog.Table = strings.ToLower(v); !tableName.MatchString(v) {
				return errors.New("not a table's name; use up to 255 letters, digits and '_', and give the schema in catalog_schema")
			}
			return nil
		},
		withheld: catalogWithheld,
	},
}

var (
	schemaName = regexp.MustCompile(`^(?:([\w-]{1,128})\.)?([\w-]{1,128})$`)
	tableName  = regexp.MustCompile(`^\w{1,255}$`)
	glueURL    = regexp.MustCompile(`^(?i:glue)(?:://(\d{12})?/?)?$`)
)

func catalogFile(name, usage string, field func(*Credentials) *string) setting {
	return setting{name: name, usage: usage, node: func(c *Config, v string) error {
		path := func(*Security) *string { return field(&c.Catalogs.Credentials) }
		return securityFile(name, usage, path).node(c, v)
	}}
}

// parse takes a list of metastores as hive.metastore.uris has it.
func (c *Catalogs) parse(text string) error {
	if text == "" {
		return nil
	}
	if glue := glueURL.FindStringSubmatch(text); glue != nil {
		c.Kind, c.Account = Glue, glue[1]
		return nil
	}
	if strings.Contains(text, "@") {
		return errors.New("it holds credentials; give a token in LAKEWARD_CATALOG_TOKEN or --catalog-token-file")
	}
	parts := strings.Split(text, ",")
	for i, part := range parts {
		u, err := url.Parse(strings.TrimRight(strings.TrimSpace(part), "/"))
		switch valid := err == nil && u.Hostname() != "" && !strings.ContainsAny(part, "?#"); {
		case valid && (u.Scheme == "http" || u.Scheme == "https") && len(parts) == 1:
			c.Kind, c.TLS, c.URL = Unity, u.Scheme == "https", strings.TrimSuffix(u.String(), unityPath)
		case valid && (u.Scheme == "thrift" || u.Scheme == "thrift+tls") && u.Path == "":
			if i > 0 && c.TLS != (u.Scheme != "thrift") {
				return errors.New("it mixes thrift:// and thrift+tls://; use one for all metastores")
			}
			if u.Port() == "" {
				u.Host = strings.TrimSuffix(u.Host, ":") + ":" + hivePort
			}
			c.Kind, c.TLS, c.Addresses = Hive, u.Scheme != "thrift", append(c.Addresses, u.Host)
		default:
			return errors.New("not a catalog; write thrift://HOST:9083 for Hive Metastore, https://HOST for Unity Catalog, or glue:// or glue://ACCOUNT for Glue")
		}
	}
	return nil
}

// CheckCatalog holds the rules that span the catalog's settings. Only serve and check ask,
// so that other commands can share its file without its variables.
func (c *Config) CheckCatalog() error {
	topics := []Topic{c.Defaults}
	for _, r := range c.rules {
		topics = append(topics, r.topic)
	}
	some := func(holds func(TopicCatalog) bool) bool {
		return slices.ContainsFunc(topics, func(t Topic) bool { return holds(t.Catalog) })
	}
	switch kind, own := c.Catalogs.Kind, c.Catalogs.Credentials; {
	case kind == NoCatalog && (own != Credentials{} || some(func(t TopicCatalog) bool { return t.Mode == CatalogLookUp || t.Schema+t.Table != "" })):
		return errors.New("there are settings for a catalog, but not its URL; give --catalog, or remove them")
	case kind != Unity && own.Token+own.TokenFile != "":
		return errors.New("only Unity Catalog takes a token; remove it, or give --catalog an https:// URL")
	case (own.CertificateFile == "") != (own.KeyFile == ""):
		return errors.New("--catalog-cert and --catalog-key go together; give both")
	case own.CAFile+own.CertificateFile != "" && !c.Catalogs.TLS:
		return errors.New("--catalog-ca and --catalog-cert need TLS; start --catalog with https:// or thrift+tls://, and for Glue use AWS_CA_BUNDLE")
	case kind == Unity && some(func(t TopicCatalog) bool { return t.Mode == CatalogRegister && t.Catalog == "" }):
		return errors.New("tables are registered in Unity Catalog under a catalog and a schema; give both, like --catalog-schema main.raw, or set --catalog-mode to lookup or off")
	case kind != Unity && some(func(t TopicCatalog) bool { return t.Mode == CatalogRegister && t.Catalog != "" }):
		return errors.New("for Hive Metastore and Glue, --catalog-schema is only a database; leave out the part before the dot")
	case kind == Hive && some(func(t TopicCatalog) bool { return strings.Contains(t.Schema, "-") }):
		return errors.New("a database of Hive Metastore cannot have '-' in its name; give --catalog-schema one with '_'")
	}
	return nil
}
