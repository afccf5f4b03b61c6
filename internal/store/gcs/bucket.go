package gcs

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"lakeward/internal/store"
	"lakeward/internal/store/object"
)

// listingBytesMax is several times a page of 1,000 of the longest names.
const listingBytesMax = 16 << 20

type bucket struct {
	client         *http.Client
	tokens         oauth2.TokenSource // nil for an emulator
	endpoint, name string
	// seen is set once the bucket has been listed.
	seen atomic.Bool
}

func (b *bucket) objects() string { return b.endpoint + "/storage/v1/b/" + b.name + "/o" }

func (b *bucket) uploads(kind, key string) string {
	return b.endpoint + "/upload/storage/v1/b/" + b.name + "/o?" + url.Values{"uploadType": {kind}, "name": {key}}.Encode()
}

// means gives a refusal of this status its meaning.
func means(err error, status int, meaning error) error {
	if refusal := (*object.Refusal)(nil); errors.As(err, &refusal) && refusal.Status == status {
		refusal.Means = meaning
	}
	return err
}

// missing tells a missing object from a missing bucket, which has the same status.
func (b *bucket) missing(ctx context.Context, key string, err error) error {
	var refusal *object.Refusal
	if !errors.As(err, &refusal) || refusal.Status != http.StatusNotFound {
		return err
	}
	if !b.seen.Load() || !strings.HasPrefix(refusal.Message, "No such object") && b.tokens != nil {
		if _, err := b.List(ctx, object.Query{Prefix: key, Folders: true}); err != nil {
			return err
		}
	}
	refusal.Means = fs.ErrNotExist
	return refusal
}

func (b *bucket) Get(ctx context.Context, key string, offset, length int64) (object.Content, error) {
	header := http.Header{}
	if length > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	}
	response, err := b.call(ctx, http.MethodGet, b.objects()+"/"+url.PathEscape(key)+"?alt=media", header, nil) //nolint:bodyclose // The caller does.
	if err != nil {
		return object.Content{}, b.missing(ctx, key, err)
	}
	return object.Content{
		Body: response.Body, Length: response.ContentLength, Range: response.Header.Get("Content-Range"), Version: response.Header.Get("X-Goog-Generation"),
	}, nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum is the CRC of all that has been written to it.
type checksum uint32

func (c *checksum) Write(p []byte) (int, error) {
	*c = checksum(crc32.Update(uint32(*c), castagnoli, p))
	return len(p), nil
}

func (c checksum) with(body *io.SectionReader) (checksum, error) {
	_, err := io.Copy(&c, io.NewSectionReader(body, 0, body.Size()))
	return c, err
}

func (c checksum) header() string {
	return "crc32c=" + base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, uint32(c)))
}

func (b *bucket) Put(ctx context.Context, key string, body *io.SectionReader, ifAbsent bool) error {
	sum, err := checksum(0).with(body)
	if err != nil {
		return err
	}
	address := b.uploads("media", key)
	if ifAbsent {
		address += "&ifGenerationMatch=0"
	}
	response, err := b.call(ctx, http.MethodPost, address, http.Header{"Content-Type": {"application/octet-stream"}, "X-Goog-Hash": {sum.header()}}, body)
	if err != nil {
		return means(means(err, http.StatusNotFound, object.ErrNoBucket), http.StatusPreconditionFailed, fs.ErrExist)
	}
	discard(response)
	return nil
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	response, err := b.call(ctx, http.MethodDelete, b.objects()+"/"+url.PathEscape(key), nil, nil)
	if err != nil {
		return b.missing(ctx, key, err)
	}
	discard(response)
	return nil
}

func (b *bucket) List(ctx context.Context, q object.Query) (page object.Page, err error) {
	values := url.Values{"prefix": {q.Prefix}, "prettyPrint": {"false"}, "fields": {"kind,nextPageToken,prefixes,items(name,size,updated)"}}
	if q.After != "" {
		values.Set("startOffset", q.After)
	}
	if q.Token != "" {
		values.Set("pageToken", q.Token)
	}
	if q.Folders {
		values.Set("delimiter", "/")
	}
	response, err := b.call(ctx, http.MethodGet, b.objects()+"?"+values.Encode(), nil, nil)
	if err != nil {
		return page, means(err, http.StatusNotFound, object.ErrNoBucket)
	}
	defer discard(response)
	var listing struct {
		NextPageToken string
		Prefixes      []string
		Items         []struct {
			Name    string
			Size    int64 `json:",string"`
			Updated time.Time
		}
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, listingBytesMax)).Decode(&listing); err != nil {
		return page, fmt.Errorf("the answer is no listing of a bucket: %w", err)
	}
	b.seen.Store(true)
	for _, item := range listing.Items {
		page.Objects = append(page.Objects, store.Object{Name: item.Name, SizeBytes: item.Size, Modified: item.Updated})
	}
	page.Folders, page.Next = listing.Prefixes, listing.NextPageToken
	return page, nil
}
