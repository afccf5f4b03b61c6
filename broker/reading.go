package broker

import "context"

// checkReadings also leases the memory of the schemas, of which the WAL takes a copy for each batch.
func checkReadings(ctx context.Context, r *Request, items []item) {
	for i := range items {
		it, reading := &items[i], &r.Batches[i].Reading
		if it.Err == nil {
			it.Err = reading.Check()
		}
		if it.Err == nil && reading.Schema != "" {
			it.Err = r.Lease.Extend(ctx, r.Deadline, len(reading.Schema))
		}
	}
}
