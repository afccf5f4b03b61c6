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

func (n *Node) repairRoutes(mux *http.ServeMux) {
	status.MountRepair(mux, n.ready, func(ctx context.Context, table string, request repair.Request, show func(repair.Progress)) (repair.Report, error) {
		report, err := n.writer.Repair(ctx, table, request, show)
		if errors.Is(err, lakewriter.ErrUnknownTable) {
			err = fmt.Errorf("table %q: %w", table, status.ErrUnknownTable)
		}
		return report, err
	})
}
