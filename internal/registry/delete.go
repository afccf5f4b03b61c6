package registry

import "slices"

func (c *call) deleteSubject() (any, error) {
	return change(c.ctx, c.Registry, func() ([]int32, []definition, error) {
		all, live := c.state.versions(c.subject, true), c.state.versions(c.subject, false)
		doomed, permanent := live, c.flag("permanent")
		switch {
		case len(all) == 0:
			return nil, nil, noSubject(c.subject)
		case permanent && len(live) > 0:
			return nil, nil, refuse(codeSubjectNotDeleted, "Subject '%s' was not deleted first before being permanently deleted", c.subject)
		case permanent:
			doomed = all
		case len(live) == 0:
			return nil, nil, refuse(codeSubjectDeleted, "Subject '%s' was soft deleted. Set permanent=true to delete permanently", c.subject)
		}
		changed, err := c.remove(doomed, permanent)
		// A later subject of this name starts with the registry's settings.
		if own := c.state.own(c.subject); own != (settings{Subject: c.subject}) {
			changed = append(changed, &settings{Subject: c.subject})
		}
		return numbers(doomed), changed, err
	})
}

func (c *call) deleteVersion() (any, error) {
	number, err := c.number()
	if err != nil {
		return nil, err
	}
	return change(c.ctx, c.Registry, func() (int32, []definition, error) {
		permanent := c.flag("permanent")
		v, err := c.state.version(c.subject, number, permanent || number != latest)
		switch {
		case err != nil:
			return 0, nil, err
		case permanent && !v.Deleted:
			return 0, nil, refuse(codeVersionNotDeleted, "Subject '%s' Version %d was not deleted first before being permanently deleted", c.subject, v.Number)
		case !permanent && v.Deleted:
			return 0, nil, refuse(CodeVersionDeleted, "Subject '%s' Version %d was soft deleted. Set permanent=true to delete permanently", c.subject, v.Number)
		}
		changed, err := c.remove([]version{v}, permanent)
		return v.Number, changed, err
	})
}

func (c *call) remove(doomed []version, permanent bool) (changed []definition, _ error) {
	if err := c.writable(); err != nil {
		return nil, err
	}
	stays := func(v version) bool { return !slices.Contains(doomed, v) }
	for _, v := range doomed {
		for _, id := range c.state.referringTo(v) {
			if slices.ContainsFunc(c.state.usesOf(id, false), stays) {
				return nil, refuse(codeReferenced, "One or more references exist to version %d of subject %q; delete the versions that have schema id %d first", v.Number, v.Subject, id)
			}
		}
		v.Deleted, v.Purged = true, permanent
		changed = append(changed, &v)
	}
	return changed, nil
}

func numbers(versions []version) []int32 {
	all := make([]int32, len(versions))
	for i, v := range versions {
		all[i] = v.Number
	}
	return all
}
