package azure

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"lakeward/internal/store"
	"lakeward/internal/store/object"
)

type bucket struct{ client *container.Client }

// meanings goes by the code, as a 404 can also be a proxy's.
var meanings = map[string]error{
	"BlobNotFound":      fs.ErrNotExist,
	"ContainerNotFound": object.ErrNoBucket,
	"BlobAlreadyExists": fs.ErrExist,
	"ConditionNotMet":   fs.ErrExist,
	"Md5Mismatch":       object.ErrAgain,
}

// translate leaves the answer's text out, which can repeat the signature.
func translate(err error) error {
	var answer *azcore.ResponseError
	if !errors.As(err, &answer) {
		return err
	}
	return &object.Refusal{Status: answer.StatusCode, Code: answer.ErrorCode, Means: meanings[answer.ErrorCode]}
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (b bucket) Get(ctx context.Context, key string, offset, length int64) (object.Content, error) {
	out, err := b.client.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: length}})
	if err != nil {
		return object.Content{}, translate(err)
	}
	content := object.Content{Body: out.Body, Length: -1, Range: value(out.ContentRange), Version: string(value(out.ETag))}
	if out.ContentLength != nil {
		content.Length = *out.ContentLength
	}
	return content, nil
}

func (b bucket) Put(ctx context.Context, key string, body *io.SectionReader, ifAbsent bool) error {
	sum, err := object.MD5(body)
	if err != nil {
		return err
	}
	options := &blockblob.UploadOptions{TransactionalValidation: blob.TransferValidationTypeMD5(sum)}
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err = b.client.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(body), options)
	return translate(err)
}

func (b bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.NewBlobClient(key).Delete(ctx, nil)
	return translate(err)
}

func (b bucket) List(ctx context.Context, q object.Query) (page object.Page, err error) {
	var items []*container.BlobItem
	// Azure documents a start with slashes in it only for a flat listing.
	if q.Folders && q.After == "" {
		out, err := b.client.NewListBlobsHierarchyPager("/", &container.ListBlobsHierarchyOptions{
			Prefix: optional(q.Prefix), Marker: optional(q.Token),
		}).NextPage(ctx)
		if err != nil || out.Segment == nil {
			return page, listError(err)
		}
		for _, folder := range out.Segment.BlobPrefixes {
			page.Folders = append(page.Folders, value(folder.Name))
		}
		items, page.Next = out.Segment.BlobItems, value(out.NextMarker)
	} else {
		out, err := b.client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{
			Prefix: optional(q.Prefix), Marker: optional(q.Token), Include: container.ListBlobsInclude{Metadata: true},
		}).NextPage(context.WithValue(ctx, startFrom{}, q.After))
		if err != nil || out.Segment == nil {
			return page, listError(err)
		}
		items, page.Next = out.Segment.BlobItems, value(out.NextMarker)
	}
	for _, item := range items {
		name, properties := value(item.Name), value(item.Properties)
		if folder, _, deeper := strings.Cut(strings.TrimPrefix(name, q.Prefix), "/"); q.Folders && (deeper || isFolder(item)) {
			page.Folders = append(page.Folders, q.Prefix+folder+"/")
		} else if !isFolder(item) {
			page.Objects = append(page.Objects, store.Object{Name: name, SizeBytes: value(properties.ContentLength), Modified: value(properties.LastModified)})
		}
	}
	return page, nil
}

// startFrom is a key of contexts, and the policy that puts its value in a request.
// This version of the SDK drops its own StartFrom option, and later ones link Apache Arrow.
type startFrom struct{}

func (startFrom) Do(request *policy.Request) (*http.Response, error) {
	if key, _ := request.Raw().Context().Value(startFrom{}).(string); key != "" {
		request.Raw().URL.RawQuery += "&startFrom=" + strings.ReplaceAll(url.QueryEscape(key), "+", "%20")
	}
	return request.Next()
}

func listError(err error) error {
	if err == nil {
		return errors.New("the answer is no listing of a container")
	}
	return translate(err)
}

// isFolder knows the directories of Data Lake Storage, which are listed as empty blobs.
func isFolder(item *container.BlobItem) bool {
	for name, text := range item.Metadata {
		if strings.EqualFold(name, "hdi_isfolder") && strings.EqualFold(value(text), "true") {
			return true
		}
	}
	return false
}
