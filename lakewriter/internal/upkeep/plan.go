package upkeep

import (
	"slices"
	"time"
)

// Files are merged in tiers. A tier is a count of rewrites and not a size, as the size
// of a small file is mostly its footer's.
const (
	// freshFanIn files as they were committed are merged, and fanIn of each later level.
	freshFanIn, fanIn = 32, 16
	// Once crowdFiles fresh ones have gathered in all partitions, CrowdFanIn will do.
	crowdFiles = 64
	// CrowdFanIn is also how many commits may pass between two plans.
	CrowdFanIn = 8
	// groupFilesMax bounds the time that one merge takes.
	groupFilesMax = 1000
	levelMax      = 32

	// A partition is tidied once it has been quiet for as long as it was busy, within these
	// bounds. So one that is written at a steady pace is left to the tiers.
	quietLeast, quietMost = 10 * time.Minute, 6 * time.Hour
	// Tidying leaves out files of this level, so that a row is not rewritten after every lull.
	tidyLevelMax = 4
)

// Plan returns the merges that are due, oldest partition first, and when the next will be
// if no file is added; that time is zero if none will. files are in the log's order.
func Plan(files []File, targetBytes int64, now time.Time) (groups []Group, next time.Time) {
	var partitions []Group
	places, fresh := map[string]int{}, 0
	for _, f := range files {
		if !Small(f.SizeBytes, f.Level, targetBytes) {
			continue
		}
		i, seen := places[f.Partition]
		if !seen {
			i, partitions = len(partitions), append(partitions, nil)
			places[f.Partition] = i
		}
		partitions[i] = append(partitions[i], f)
	}
	for _, p := range partitions {
		slices.SortStableFunc(p, byRows)
		// A partition's only file is no part of a crowd that merging could thin.
		fresh += max(countLevel(p, 0)-1, 0)
	}
	first := freshFanIn
	if fresh >= crowdFiles {
		first = CrowdFanIn
	}
	for _, p := range partitions {
		tidy, at := planTidying(p, targetBytes)
		if len(tidy) > 0 && !at.After(now) {
			groups = append(groups, tidy...)
			continue
		}
		if len(tidy) > 0 && (next.IsZero() || at.Before(next)) {
			next = at
		}
		groups = append(groups, planTiers(p, first, targetBytes)...)
	}
	return groups, next
}

// Small reports whether merging a file is worth its cost. A merged file has a higher
// bar, or a table whose commits are a hundredth of the target would stop at a third of it.
func Small(sizeBytes int64, level int, targetBytes int64) bool {
	return sizeBytes < targetBytes/4 || level > 0 && sizeBytes < targetBytes/2
}

func countLevel(files Group, level int) (count int) {
	for _, f := range files {
		if f.Level == level {
			count++
		}
	}
	return count
}

// planTiers merges at the lowest level that is due. Only neighbours are merged, so a file
// of a lower level goes along with those around it.
func planTiers(files Group, first int, targetBytes int64) (groups []Group) {
	top := slices.MaxFunc(files, func(a, b File) int { return a.Level - b.Level }).Level
	for level, least := 0, first; level <= top && groups == nil; level, least = level+1, fanIn {
		for rest := files; len(rest) > 0; {
			end := slices.IndexFunc(rest, func(f File) bool { return f.Level > level })
			if end < 0 {
				end = len(rest)
			}
			run := rest[:end]
			rest = rest[min(end+1, len(rest)):]
			for len(run) > 0 && run[len(run)-1].Level < level {
				run = run[:len(run)-1]
			}
			full, last := split(run, targetBytes)
			if groups = append(groups, full...); countLevel(last, level) >= least {
				groups = append(groups, last)
			}
		}
	}
	return groups
}

// planTidying returns the merges that leave a partition tidy, and when they are due.
func planTidying(files Group, targetBytes int64) (groups []Group, at time.Time) {
	all := files.Merged()
	at = all.Newest.Add(min(max(all.Newest.Sub(all.Oldest), quietLeast), quietMost))
	for i, f := range slices.Backward(files) {
		if f.Level >= tidyLevelMax {
			files = files[i+1:]
			break
		}
	}
	// A sizeable file is not rewritten for the sake of a few late rows.
	for sum := files.SizeBytes(); len(files) > 0 && files[0].SizeBytes > max(targetBytes/128, sum*7/8); files = files[1:] {
		sum -= files[0].SizeBytes
	}
	groups, last := split(files, targetBytes)
	if len(last) > 1 {
		groups = append(groups, last)
	}
	return groups, at
}

// split cuts off groups that can take no more. As files are small, each has several.
func split(files Group, targetBytes int64) (full []Group, last Group) {
	var start int
	var sum int64
	for i, f := range files {
		if sum+f.SizeBytes > targetBytes || i-start == groupFilesMax {
			full, start, sum = append(full, files[start:i]), i, 0
		}
		sum += f.SizeBytes
	}
	return full, files[start:]
}
