package s3

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"lakeward/internal/store/object"
)

// upload is a multipart upload.
type upload struct {
	*bucket
	key, id *string

	mu   sync.Mutex
	tags map[int]*string // by index
}

func (b *bucket) Begin(ctx context.Context, key string) (object.Upload, error) {
	out, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: b.name, Key: &key}, b.inRegion)
	if err != nil {
		return nil, b.translate(err)
	}
	return &upload{bucket: b, key: &key, id: out.UploadId, tags: map[int]*string{}}, nil
}

func (u *upload) InOrder() bool { return false }

func (u *upload) Send(ctx context.Context, p object.Part) error {
	sum, err := checksum(p.Body)
	if err != nil {
		return err
	}
	out, err := u.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: u.name, Key: u.key, UploadId: u.id, PartNumber: new(int32(p.Index + 1)), Body: p.Body, ContentLength: new(p.Body.Size()), ContentMD5: sum,
	}, u.inRegion)
	if err != nil {
		return u.translate(err)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.tags[p.Index] = out.ETag
	return nil
}

func (u *upload) Finish(ctx context.Context, parts int) error {
	all := &types.CompletedMultipartUpload{}
	for i := range parts {
		all.Parts = append(all.Parts, types.CompletedPart{PartNumber: new(int32(i + 1)), ETag: u.tags[i]})
	}
	_, err := u.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: u.name, Key: u.key, UploadId: u.id, MultipartUpload: all}, u.inRegion)
	return u.translate(err)
}

func (u *upload) Abort(ctx context.Context) error {
	_, err := u.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: u.name, Key: u.key, UploadId: u.id}, u.inRegion)
	return u.translate(err)
}
