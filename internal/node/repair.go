package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"lakeward/internal/repair"
	"lakeward/internal/status"
	"lakeward/lakewriter"
)

func (t *term) repairRoutes(mux *http.ServeMux) {
	status.MountRepair(mux, t.ready, func(ctx context.Context, table string, request repair.Request, show func(repair.Progress)) (repair.Report, error) {
		run := t.writer.Repair
		if t.shared != nil {
			run = t.shared.repair
		}
		report, err := run(ctx, table, request, show)
		if errors.Is(err, lakewriter.ErrUnknownTable) {
			err = fmt.Errorf("table %q: %w", table, status.ErrUnknownTable)
		}
		return report, err
	})
}
