package object

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"lakeward/internal/store"
)

// Bucket is one cloud's protocol. A call is a single attempt: it never retries,
// and an answer other than success is a *Refusal. Keys are stored as they are.
type Bucket interface {
	// Get reads at most length bytes from offset, or with length 0 the whole object.
	Get(ctx context.Context, key string, offset, length int64) (Content, error)
	Put(ctx context.Context, key string, body *io.SectionReader, ifAbsent bool) error
	// Begin starts an object that is sent in parts.
	Begin(ctx context.Context, key string) (Upload, error)
	List(ctx context.Context, q Query) (Page, error)
	Delete(ctx context.Context, key string) error
}

// Content is the answer to a Get.
type Content struct {
	Body io.ReadCloser
	// Length is that of Body, or negative if unknown. Range is the Content-Range header.
	Length int64
	Range  string
	// Version changes when the object is replaced.
	Version string
}

// extent returns where Body starts in the object, and the object's size.
func (c Content) extent() (offset, sizeBytes int64, err error) {
	if c.Range == "" && c.Length >= 0 {
		return 0, c.Length, nil
	}
	span, total, _ := strings.Cut(strings.TrimPrefix(c.Range, "bytes "), "/")
	first, _, _ := strings.Cut(span, "-")
	from, fromErr := strconv.ParseUint(first, 10, 62)
	size, sizeErr := strconv.ParseUint(total, 10, 62)
	if fromErr != nil || sizeErr != nil {
		return 0, 0, fmt.Errorf("the answer gives no size (Content-Range %.40q)", c.Range)
	}
	return int64(from), int64(size), nil
}

// Upload is an object on its way. Any call may be repeated after a failure.
type Upload interface {
	// InOrder reports that each part must wait for the one before it.
	InOrder() bool
	Send(ctx context.Context, p Part) error
	// Finish makes an object of the parts, all of which have been sent.
	Finish(ctx context.Context, parts int) error
	Abort(ctx context.Context) error
}

// Part is a piece of an upload. All but the last have PartBytes.
type Part struct {
	Index int
	Last  bool
	Body  *io.SectionReader
}

// Query asks for a page of the keys that start with Prefix.
type Query struct {
	Prefix string
	// After lets the server leave out the keys up to it.
	After string
	// Folders stops at the first slash after Prefix.
	Folders bool
	// Token is the Next of the page before.
	Token string
}

// Page has whole keys. Those of folders end with a slash.
type Page struct {
	Objects []store.Object
	Folders []string
	Next    string
}

// What a Refusal can mean, beside fs.ErrNotExist for an object and fs.ErrExist.
var (
	// ErrNoBucket does not match fs.ErrNotExist, or a mistyped lake would be an empty one.
	ErrNoBucket = errors.New("the bucket or container does not exist; create it, or check the lake's URL and the endpoint")
	// ErrAgain is for a request that had no effect and may well pass the next time.
	ErrAgain = errors.New("try again later")
)

// Refusal is a server's answer that is not a success.
type Refusal struct {
	Status        int
	Code, Message string
	// Means is set only if the answer proves it.
	Means error
}

func (r *Refusal) Unwrap() error { return r.Means }

func (r *Refusal) Error() string {
	text := fmt.Sprintf("the store answered %d %.60s", r.Status, r.Code)
	if r.Message != "" {
		text += fmt.Sprintf(" %.300q", scrub(r.Message))
	}
	switch {
	case r.Means != nil:
		return text + ": " + r.Means.Error()
	case r.Status == http.StatusUnauthorized, r.Status == http.StatusForbidden:
		return text + "; check the credentials, and that they may list the bucket and read, write and delete in the lake"
	case r.Status < http.StatusBadRequest, r.Status == http.StatusNotFound:
		return text + "; check the endpoint and the region"
	}
	return text
}

// transient tells a refusal that is worth another attempt.
func (r *Refusal) transient() bool {
	return errors.Is(r.Means, ErrAgain) || r.Status == http.StatusTooManyRequests || r.Status == http.StatusRequestTimeout || r.inconclusive()
}

// inconclusive tells a refusal in spite of which the request may take effect.
func (r *Refusal) inconclusive() bool {
	return r.Status >= http.StatusInternalServerError && r.Status != http.StatusNotImplemented
}

// MD5 is the checksum by which S3 and Azure refuse a body that was damaged on its way.
func MD5(body *io.SectionReader) ([]byte, error) {
	hash := md5.New()
	_, err := io.Copy(hash, io.NewSectionReader(body, 0, body.Size()))
	return hash.Sum(nil), err
}
