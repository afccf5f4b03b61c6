package decode

import "lakeward/internal/entry"

// Refuse rejects a record for a reason of the caller's, who leaves out any row that it
// has made. It is called between batches.
func (d *Decoder) Refuse(r *entry.Record, offset int64, b *Batch, reason string) {
	d.begin()
	d.reason = reason
	d.addRejected(r, offset, b.Reading)
	d.rejectedMeta.endBatch(b)
	d.rejectedMeta.pad()
}
