package s3

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"lakeward/internal/store"
	"lakeward/internal/store/object"
)

type bucket struct {
	client *s3.Client
	name   *string
	region atomic.Pointer[string]
}

// meanings goes by the code: a 404 can also be a proxy's, and a 403 is what a
// missing object looks like to someone who may not list the bucket.
var meanings = map[string]error{
	"NoSuchKey":          fs.ErrNotExist,
	"NoSuchBucket":       object.ErrNoBucket,
	"PreconditionFailed": fs.ErrExist,
	// Another put of the name was under way, and it may yet fail.
	"ConditionalRequestConflict": object.ErrAgain,
	"OperationAborted":           object.ErrAgain,
	"RequestTimeout":             object.ErrAgain,
	"BadDigest":                  object.ErrAgain,
}

func (b *bucket) translate(err error) error {
	var (
		response *smithyhttp.ResponseError
		answer   smithy.APIError
	)
	// Joining parts can fail with status 200, and is then worth another attempt.
	if !errors.As(err, &response) || !errors.As(err, &answer) || response.HTTPStatusCode() < http.StatusMultipleChoices {
		return err
	}
	refusal := &object.Refusal{Status: response.HTTPStatusCode(), Code: answer.ErrorCode(), Message: answer.ErrorMessage(), Means: meanings[answer.ErrorCode()]}
	misdirected := refusal.Status == http.StatusMovedPermanently || refusal.Status == http.StatusTemporaryRedirect || refusal.Status == http.StatusBadRequest
	if misdirected && b.followRegion(response.Response.Response) {
		refusal.Means = object.ErrAgain
	}
	return refusal
}

func (b *bucket) Get(ctx context.Context, key string, offset, length int64) (object.Content, error) {
	in := &s3.GetObjectInput{Bucket: b.name, Key: &key}
	if length > 0 {
		in.Range = new(fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	}
	out, err := b.client.GetObject(ctx, in, b.inRegion)
	if err != nil {
		return object.Content{}, b.translate(err)
	}
	content := object.Content{Body: out.Body, Length: -1, Range: aws.ToString(out.ContentRange), Version: aws.ToString(out.ETag)}
	if out.ContentLength != nil {
		content.Length = *out.ContentLength
	}
	return content, nil
}

func checksum(body *io.SectionReader) (*string, error) {
	sum, err := object.MD5(body)
	return new(base64.StdEncoding.EncodeToString(sum)), err
}

func (b *bucket) Put(ctx context.Context, key string, body *io.SectionReader, ifAbsent bool) error {
	sum, err := checksum(body)
	if err != nil {
		return err
	}
	in := &s3.PutObjectInput{Bucket: b.name, Key: &key, Body: body, ContentLength: new(body.Size()), ContentMD5: sum}
	if ifAbsent {
		in.IfNoneMatch = new("*")
	}
	_, err = b.client.PutObject(ctx, in, b.inRegion)
	return b.translate(err)
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: &key}, b.inRegion)
	return b.translate(err)
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (b *bucket) List(ctx context.Context, q object.Query) (page object.Page, err error) {
	in := &s3.ListObjectsV2Input{
		Bucket: b.name, Prefix: &q.Prefix, StartAfter: optional(q.After), ContinuationToken: optional(q.Token),
		// XML cannot hold every key.
		EncodingType: types.EncodingTypeUrl,
	}
	if q.Folders {
		in.Delimiter = new("/")
	}
	out, err := b.client.ListObjectsV2(ctx, in, b.inRegion)
	if err != nil {
		return page, b.translate(err)
	}
	if out.Name == nil && out.IsTruncated == nil {
		// The SDK takes any web page for an empty listing.
		return page, errors.New("the answer is no listing of a bucket")
	}
	decode := func(key *string) string {
		if out.EncodingType != types.EncodingTypeUrl {
			return aws.ToString(key)
		}
		decoded, failure := url.QueryUnescape(aws.ToString(key))
		err = errors.Join(err, failure)
		return decoded
	}
	for _, o := range out.Contents {
		page.Objects = append(page.Objects, store.Object{Name: decode(o.Key), SizeBytes: aws.ToInt64(o.Size), Modified: aws.ToTime(o.LastModified)})
	}
	for _, folder := range out.CommonPrefixes {
		page.Folders = append(page.Folders, decode(folder.Prefix))
	}
	if page.Next = aws.ToString(out.NextContinuationToken); aws.ToBool(out.IsTruncated) && page.Next == "" {
		return page, errors.New("the listing is cut short and does not say where it goes on")
	}
	return page, err
}
