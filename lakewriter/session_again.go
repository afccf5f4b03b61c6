package lakewriter

import (
	"context"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/watermark"
)

// writeAgain commits, from the WAL, a range whose commit another writer replaced
// after later ones had followed it. If it takes only a part, the next session finds the rest.
func (s *session) writeAgain(ctx context.Context, p *preparer) error {
	s.logger.Warn("another writer overwrote a commit; its records are written again from the WAL; make that writer's puts conditional",
		"from_offset", s.overwritten.from, "to_offset", s.overwritten.to)
	p.next = s.overwritten.from
	p.lookups.forget()
	var r *prepared
	for r == nil {
		err := p.lookups.resolve(ctx)
		if err == nil {
			r, _, err = p.decodeRange(ctx, s.overwritten.to)
		}
		if err != nil {
			return err
		}
	}
	source := againSource(s.source)
	count := s.snapshot.Txn(source)
	err := s.put(ctx, r, delta.Range{
		Source: source, From: count, To: count + 1, Note: note{From: r.from, To: r.to, Rejected: r.rejected}.String(),
		Timing: s.timing(r.times, watermark.Streams{}),
	})
	if err != nil {
		return err
	}
	s.notice(r.schema, r.misfits)
	return errRestarted
}
