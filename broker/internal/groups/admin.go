package groups

import (
	"context"
	"slices"
	"strings"

	"lakeward/internal/auth"
	"lakeward/internal/group"
)

// List describes the groups that the principal may use, sorted and without their members.
func (cl Client) List(ctx context.Context) (all []group.Description, err error) {
	reads := cl.principal.CheckAny(auth.Read) == nil
	err = cl.c.doDurably(ctx, func() error {
		for _, g := range cl.c.groups {
			if reads && cl.owns(g) {
				all = append(all, group.Description{ID: g.id, State: g.State, ProtocolType: g.ProtocolType})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b group.Description) int { return strings.Compare(a.ID, b.ID) })
	return all, nil
}

// Describe gives a group's protocol, and its members' bytes, only while it is stable.
func (cl Client) Describe(ctx context.Context, id string) (d group.Description, err error) {
	err = cl.c.doDurably(ctx, func() error {
		g, err := cl.existing(id, group.ErrNotFound)
		if err != nil {
			return err
		}
		d = group.Description{ID: id, State: g.State, ProtocolType: g.ProtocolType, Protocol: g.Protocol, Members: g.roster()}
		if g.State != group.Stable {
			d.Protocol = ""
			for i := range d.Members {
				d.Members[i].Metadata, d.Members[i].Assignment = nil, nil
			}
		}
		return nil
	})
	if err != nil {
		return group.Description{}, err
	}
	return d, nil
}

// Delete forgets groups that are not in use, with their offsets and owners. It returns an outcome for each.
func (cl Client) Delete(ctx context.Context, ids []string) []error {
	errs := make([]error, len(ids))
	for i, id := range ids {
		errs[i] = cl.c.do(func() error { return cl.delete(id) })
	}
	if err := cl.c.durable(ctx); err != nil {
		return slices.Repeat([]error{err}, len(ids))
	}
	return errs
}

func (cl Client) delete(id string) error {
	g, err := cl.existing(id, group.ErrNotFound)
	if err != nil {
		return err
	}
	if g.inUse() {
		return refusal(id, group.ErrInUse)
	}
	cl.c.forget(g)
	cl.c.options.Logger.Info("deleted a group and its offsets", "group", id, "principal", cl.principal.Name())
	return nil
}
