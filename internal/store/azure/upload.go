package azure

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/google/uuid"

	"lakeward/internal/store/object"
)

// upload is a list of blocks. Their ids are its own, since blocks belong to the
// blob's name and another writer of that name must not replace them.
type upload struct {
	client *blockblob.Client
	id     string
	// staged is the server's time at some block.
	staged atomic.Pointer[time.Time]
}

func (b bucket) Begin(_ context.Context, key string) (object.Upload, error) {
	return &upload{client: b.client.NewBlockBlobClient(key), id: uuid.NewString()}, nil
}

func (u *upload) block(index int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%06d", u.id, index))
}

func (u *upload) InOrder() bool { return false }

func (u *upload) Send(ctx context.Context, p object.Part) error {
	sum, err := object.MD5(p.Body)
	if err != nil {
		return err
	}
	out, err := u.client.StageBlock(ctx, u.block(p.Index), streaming.NopCloser(p.Body),
		&blockblob.StageBlockOptions{TransactionalValidation: blob.TransferValidationTypeMD5(sum)})
	if err == nil {
		u.staged.Store(out.Date)
	}
	return translate(err)
}

func (u *upload) Finish(ctx context.Context, parts int) error {
	blocks := make([]string, parts)
	for i := range blocks {
		blocks[i] = u.block(i)
	}
	_, err := u.client.CommitBlockList(ctx, blocks, nil)
	return translate(err)
}

// Abort can drop blocks only by deleting their blob, so it does that only if
// nobody has finished one of this name. Azure drops the others after a week.
func (u *upload) Abort(ctx context.Context) error {
	staged := u.staged.Load()
	if staged == nil {
		return nil
	}
	if _, err := u.client.GetProperties(ctx, nil); !errors.Is(translate(err), fs.ErrNotExist) {
		return translate(err)
	}
	_, err := u.client.Delete(ctx, &blob.DeleteOptions{
		AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfUnmodifiedSince: staged}},
	})
	return translate(err)
}
