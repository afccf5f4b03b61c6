package catalog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/store/location"
)

const (
	callTimeout = 15 * time.Second
	// answerBytesMax holds an entry with tens of thousands of columns.
	answerBytesMax = 8 << 20
	// topicProperty marks the entries that Lakeward has made, and says for which topic.
	topicProperty = "lakeward.topic"
)

var (
	// ErrMissing is the lack of an entry, or of the schema for one.
	ErrMissing = errors.New("there is no such entry")
	errExists  = errors.New("it exists already")
)

// UnfitError says why an entry that exists is left alone, or its table is not written.
// Only a person can mend that.
type UnfitError struct{ reason string }

func (e UnfitError) Error() string { return e.reason }

func unfitf(format string, args ...any) error { return UnfitError{fmt.Sprintf(format, args...)} }

// Table is what an entry should describe.
type Table struct {
	Topic string
	// Location is as a store spells it.
	Location   string
	Schema     *delta.Type
	Partitions []string
	Memos      Memos
}

// Memos keeps, durably, what an entry held while it is being replaced.
type Memos interface {
	// Load returns nil if there is no memo, and Store removes it if given nil.
	Load(name string) ([]byte, error)
	Store(ctx context.Context, name string, memo []byte) error
}

// api is one kind of catalog.
type api interface {
	// get fails with ErrMissing if any part of the name is unknown.
	get(ctx context.Context, name Name) (entry, error)
	create(ctx context.Context, name Name, table Table) error
	// ensureSchema needs no right to create one if it is there.
	ensureSchema(ctx context.Context, name Name) error
	close()
}

// entry is what a catalog has under a name.
type entry struct {
	// location is as the catalog has it, without percent-encoding.
	location string
	external bool
	// unfit says why this is no Delta table that may be written through its files.
	unfit error
	// update gives the entry the table's columns, and makes no call if it has them.
	update func(ctx context.Context, table Table) error
}

// Client is a catalog. It is safe for concurrent use, but not for two registrations of one name.
type Client struct {
	kind config.CatalogKind
	api  api
}

// Connect reads the settings' files, and sends nothing.
func Connect(ctx context.Context, c config.Catalogs) (_ *Client, err error) {
	client := &Client{kind: c.Kind}
	switch c.Kind {
	case config.Hive:
		client.api, err = newHive(c)
	case config.Unity:
		client.api, err = newUnity(c)
	default:
		client.api, err = newGlue(ctx, c)
	}
	if err != nil {
		return nil, fmt.Errorf("the catalog's settings: %w", err)
	}
	return client, nil
}

// Close ends the idle connections.
func (c *Client) Close() { c.api.close() }

// Find returns the location of a table that may be appended to, as config.ParseLake spells it.
func (c *Client) Find(ctx context.Context, name Name) (string, error) {
	e, err := c.api.get(ctx, name)
	if err != nil {
		return "", err
	}
	if e.unfit != nil {
		return "", e.unfit
	}
	return parseLocation(e.location)
}

// Register makes the entry, or brings it up to date.
func (c *Client) Register(ctx context.Context, name Name, table Table) error {
	e, err := c.api.get(ctx, name)
	if errors.Is(err, ErrMissing) {
		if err := c.api.ensureSchema(ctx, name); err != nil && !errors.Is(err, errExists) {
			return fmt.Errorf("making sure of schema %s: %w", name.Schema, err)
		}
		if err := c.api.create(ctx, name, table); !errors.Is(err, errExists) {
			return err
		}
		e, err = c.api.get(ctx, name)
	}
	if err != nil {
		return err
	}
	const wayOut = "it is left alone; drop it, or give the topic another catalog_table or catalog_schema"
	found, _ := parseLocation(e.location)
	switch wanted, err := config.ParseLake(table.Location); {
	case err != nil:
		return err
	case e.location != "" && found != wanted:
		return unfitf("it points to %.1000q, not to this table; %s", config.Redact(e.location), wayOut)
	case !e.external:
		return unfitf("it is no external table, and dropping it may delete the table's files; it is left alone; give the topic another catalog_table or catalog_schema")
	case e.unfit != nil || e.location == "":
		return unfitf("it does not describe a Delta table; %s", wayOut)
	}
	return e.update(ctx, table)
}

// parseLocation takes a location as Hadoop writes it, in which "%" is only a character.
func parseLocation(text string) (string, error) {
	place, full := text, location.IsURL(text)
	if scheme, path, _ := strings.Cut(text, ":"); strings.EqualFold(scheme, "file") {
		place = strings.TrimPrefix(strings.TrimPrefix(path, "//localhost"), "//")
		full = strings.HasPrefix(place, "/")
	}
	// Without a scheme, a path is on the default file system of whoever wrote it.
	if !full {
		return "", unfitf("its location, %.1000q, is not a full URL; set it to one like s3://bucket/table or file:/lake/table", config.Redact(text))
	}
	parsed, err := config.ParseLake(place)
	if err != nil {
		return "", unfitf("its location, %.1000q, cannot be used: %v", config.Redact(text), err)
	}
	return parsed, nil
}

// refusal is a server's answer to a call, with the sentinel that it amounts to, if any.
type refusal struct {
	code, message string
	is            error
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the answer is %.100s: %.500q", r.code, r.message)
}
func (r *refusal) Unwrap() error { return r.is }
