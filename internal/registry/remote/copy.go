package remote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"lakeward/internal/registry"
)

// Report is what a copy did.
type Report struct {
	Subjects, Versions int
	// Failures are what the target refused. The rest was copied all the same.
	Failures []error
}

type copier struct {
	from, to *Client
	report   Report
	// versions holds the source's, and whether each is deleted there.
	versions map[registry.Reference]bool
	outcomes map[registry.Reference]error
	order    []registry.Reference // the copied, each after those that it refers to
}

var errCycle = errors.New("its references form a cycle")

// Copy imports every version of every subject with its id, GUID and number, then
// the soft deletions and the compatibility levels. It only reads the source, and
// is safe to repeat. Progress is told of each subject.
func Copy(ctx context.Context, from, to *Client, progress func(subject string, versions int)) (Report, error) {
	c := &copier{from: from, to: to, versions: map[registry.Reference]bool{}, outcomes: map[registry.Reference]error{}}
	var subjects []string
	if err := errors.Join(from.get(ctx, "/subjects?deleted=true", &subjects), to.probe(ctx)); err != nil {
		return c.report, err
	}
	slices.Sort(subjects)
	numbers := map[string][]int32{}
	for _, subject := range subjects {
		var all, live []int32
		path := "/subjects/" + escape(subject) + "/versions"
		if err := errors.Join(absent(from.get(ctx, path+"?deleted=true", &all)), absent(from.get(ctx, path, &live))); err != nil {
			return c.report, err
		}
		numbers[subject] = slices.Sorted(slices.Values(all))
		for _, number := range all {
			c.versions[registry.Reference{Subject: subject, Version: number}] = !slices.Contains(live, number)
		}
	}
	for _, subject := range subjects {
		copied := 0
		for _, number := range numbers[subject] {
			err := c.copy(ctx, registry.Reference{Subject: subject, Version: number})
			if err == nil {
				copied++
			} else if !c.refused(err, "version %d of subject %q", number, subject) {
				return c.report, err
			}
		}
		c.report.Subjects, c.report.Versions = c.report.Subjects+min(copied, 1), c.report.Versions+copied
		progress(subject, copied)
	}
	for _, v := range slices.Backward(c.order) {
		if !c.versions[v] {
			continue
		}
		err := to.call(ctx, http.MethodDelete, versionPath(v.Subject, v.Version), nil, nil)
		if err != nil && registry.CodeOf(err) != registry.CodeVersionDeleted && !c.refused(err, "the deletion of version %d of subject %q", v.Version, v.Subject) {
			return c.report, err
		}
	}
	return c.report, c.copyLevels(ctx, subjects)
}

// absent takes a registry's 404 for an empty answer.
func absent(err error) error {
	if refusal, ok := errors.AsType[*registry.Error](err); ok && refusal.Status() == http.StatusNotFound {
		return nil
	}
	return err
}

// refused notes an error that concerns only one thing, so that the copy can go on.
func (c *copier) refused(err error, format string, args ...any) bool {
	refusal, ok := errors.AsType[*registry.Error](err)
	if ok = ok && refusal.Status() < http.StatusInternalServerError || errors.Is(err, errCycle); ok {
		c.report.Failures = append(c.report.Failures, fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err))
	}
	return ok
}

func (c *copier) copy(ctx context.Context, v registry.Reference) (err error) {
	if err, seen := c.outcomes[v]; seen {
		return err
	}
	c.outcomes[v] = errCycle
	defer func() { c.outcomes[v] = err }()
	schema, err := c.from.schema(ctx, versionPath(v.Subject, v.Version)+"?deleted=true")
	if err != nil {
		return err
	}
	if schema.ID <= 0 {
		return &registry.Error{Code: http.StatusUnprocessableEntity, Message: fmt.Sprintf("its id is %d, and only positive ones can be imported", schema.ID)}
	}
	// Otherwise the target would find some other schema under a reference's name.
	for _, reference := range schema.References {
		if reference.Name = ""; reference.Version > 0 {
			if err := c.copy(ctx, reference); err != nil {
				return fmt.Errorf("it refers to version %d of subject %q: %w", reference.Version, reference.Subject, err)
			}
		}
	}
	schema.Subject, schema.Version, schema.Deleted = "", v.Version, false
	if err := c.register(ctx, v.Subject, schema); err != nil {
		return err
	}
	c.order = append(c.order, v)
	return nil
}

// register has the subject in import mode only for the one call, since producers
// cannot register meanwhile. That mode is never put back, so that a repeat mends
// what a killed copy left.
func (c *copier) register(ctx context.Context, subject string, schema registry.Schema) (err error) {
	type mode struct {
		Mode string `json:"mode"`
	}
	var before mode
	path := "/mode/" + escape(subject)
	if err := absent(c.to.get(ctx, path, &before)); err != nil {
		return err
	}
	defer func() {
		ctx := context.WithoutCancel(ctx)
		var undone error
		if before.Mode == "" || before.Mode == "IMPORT" {
			undone = absent(c.to.call(ctx, http.MethodDelete, path, nil, nil))
		} else {
			undone = c.to.call(ctx, http.MethodPut, path, before, nil)
		}
		if err == nil {
			err = undone
		}
	}()
	if err := c.to.call(ctx, http.MethodPut, path+"?force=true", mode{"IMPORT"}, nil); err != nil {
		return err
	}
	return c.to.call(ctx, http.MethodPost, "/subjects/"+escape(subject)+"/versions", schema, nil)
}

func (c *copier) copyLevels(ctx context.Context, subjects []string) error {
	for _, subject := range append(subjects, "") {
		path := "/config"
		if subject != "" {
			path += "/" + escape(subject)
		}
		var config map[string]any
		if err := absent(c.from.get(ctx, path, &config)); err != nil {
			return err
		}
		// Each goes alone, so that one that the target lacks holds up no other.
		for _, name := range slices.Sorted(maps.Keys(config)) {
			if value := config[name]; value == nil || value == false {
				continue
			}
			body := map[string]any{strings.TrimSuffix(name, "Level"): config[name]}
			if err := c.to.call(ctx, http.MethodPut, path, body, nil); err != nil && !c.refused(err, "%s at %s", name, path) {
				return err
			}
		}
	}
	return nil
}
