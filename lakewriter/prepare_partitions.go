package lakewriter

import (
	"slices"
	"strings"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/partition"
)

// createdPartitions names a new table's partition columns. Settings that contradict
// each other give none, and stop the table's session before it commits.
func createdPartitions(settings config.Topic) []string {
	planned, _ := partition.NewPlan(settings)
	return planned.Names()
}

// founded returns a schema that was inferred for a table that does not exist yet, as
// the table will have it.
func founded(schema *delta.Type, settings config.Topic) (*delta.Type, error) {
	planned, err := partition.NewPlan(settings)
	if err == nil {
		schema, err = planned.Found(schema)
	}
	if err != nil {
		return nil, parkedError{err}
	}
	return schema, nil
}

// planPartitions readies the first range of a new table, or tells the operator that an
// existing one does not follow the setting.
func (p *preparer) planPartitions() error {
	planned, err := partition.NewPlan(p.settings)
	switch {
	case p.base == nil:
		p.founding = len(planned.Names()) > 0
		return err
	case strings.TrimSpace(p.settings.PartitionBy) == "", p.pace.warnedOf == p.settings.PartitionBy, err == nil && planned.Matches(p.base, p.layout):
	case p.logger != nil:
		p.pace.warnedOf = p.settings.PartitionBy
		p.logger.Warn("the table keeps the partitioning that it has, as partition_by applies only to new tables; to change it, send to a new table",
			"partition_by", p.settings.PartitionBy, "partitioned_by", strings.Join(p.layout.Partitions, ", "))
	}
	return nil
}

// planFor returns the plan for a schema that has grown from the current plan's.
func (p *preparer) planFor(schema *delta.Type) *plan {
	options := p.options
	if p.founding {
		options.Layout.Partitions = nil
	}
	return &plan{p.layout.Assign(p.plan.schema, schema), options}
}

// found gives a new table its partition columns, once its first records have been seen.
func (p *preparer) found(schema *delta.Type) (*delta.Type, error) {
	if !p.founding {
		return schema, nil
	}
	schema, err := founded(schema, p.settings)
	p.founding = err != nil
	return schema, err
}

// adjustSpan keeps the ranges short only while they have many partitions.
func (p *preparer) adjustSpan(r *prepared, weight int) {
	if p.pace.span > 0 && r.to-r.from >= p.pace.span && r.to < p.log.Extent(p.name).End {
		p.pace.due = time.Now() // The rest is a backlog.
	}
	if p.pace.span > 0 && !p.pace.warnedCrowded {
		p.pace.warnedCrowded = true
		p.logger.Warn("commits are cut short, as their rows have so many partitions; each partition costs a file in each commit, so partition by something coarser",
			"partitions_per_commit", p.workers.partitionsMax(), "partitioned_by", strings.Join(p.layout.Partitions, ", "))
	}
	if weight < p.workers.partitionsMax()/2 {
		p.pace.span = 0
	}
}

// mendable leaves out the columns that decide a row's partition. No other type can be
// suggested for them, so the operator is told here, once.
func (p *preparer) mendable(misfits []infer.Misfit) []infer.Misfit {
	if len(p.layout.Partitions) == 0 {
		return misfits
	}
	return slices.DeleteFunc(misfits, func(m infer.Misfit) bool {
		tie := tiedBy(p.plan.schema, p.layout, m.Path)
		if tie != "" && m.Values > 0 && !p.pace.warnedUnfit {
			p.pace.warnedUnfit = true
			p.logger.Warn("values do not fit their column, and are kept in _rescued; a partition that depends on it is null for their rows",
				"column", repair.ColumnName(m.Path), "type", m.Column.String(), "keeps_its_type_as", tie)
		}
		return tie != ""
	})
}
