package catalog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakeward/internal/config"
)

// Name names an entry. Catalog is empty for the default one of Hive Metastore or Glue.
type Name struct{ Catalog, Schema, Table string }

func (n Name) String() string {
	return strings.TrimPrefix(n.Catalog+"."+n.Schema+"."+n.Table, ".")
}

var (
	separators = strings.NewReplacer(".", "_", "-", "_")
	account    = regexp.MustCompile(`^\d{12}$`)
	// defaultCatalogs are what Hive, Databricks, Spark and Athena call the only catalog that most have.
	defaultCatalogs = []string{"hive", "hive_metastore", "spark_catalog", "awsdatacatalog"}
)

// RegisteredName is the name under which a topic's table is registered.
func (c *Client) RegisteredName(topic string, settings config.TopicCatalog) Name {
	table := cmp.Or(settings.Table, strings.ToLower(separators.Replace(topic)))
	return c.fold(Name{settings.Catalog, cmp.Or(settings.Schema, "default"), table})
}

// SoughtName is the name that a topic spells out. The error matches ErrMissing if it can be no entry's.
func (c *Client) SoughtName(topic string, settings config.TopicCatalog) (Name, error) {
	parts := strings.Split(topic, ".")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return Name{}, nameError("name the topic schema.table or catalog.schema.table")
	}
	if len(parts) == 2 {
		parts = slices.Insert(parts, 0, settings.Catalog)
	}
	name := c.fold(Name{parts[0], parts[1], parts[2]})
	switch {
	case c.kind == config.Unity && name.Catalog == "":
		return Name{}, nameError("name the topic catalog.schema.table, or set catalog_schema on the server")
	case c.kind == config.Glue && name.Catalog != "" && !account.MatchString(name.Catalog):
		return Name{}, nameError(fmt.Sprintf("Glue has no catalog %q; name the topic schema.table, or put an account's number first", name.Catalog))
	}
	return name, nil
}

// fold leaves Unity Catalog's names alone: its open-source server tells cases apart.
func (c *Client) fold(n Name) Name {
	if c.kind == config.Unity {
		return n
	}
	n = Name{strings.ToLower(n.Catalog), strings.ToLower(n.Schema), strings.ToLower(n.Table)}
	if slices.Contains(defaultCatalogs, n.Catalog) {
		n.Catalog = ""
	}
	return n
}

type nameError string

func (e nameError) Error() string { return string(e) }
func (nameError) Unwrap() error   { return ErrMissing }
