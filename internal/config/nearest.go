package config

import "strings"

// nearest returns the known name that takes the fewest edits to reach.
func nearest(name string, known []string) string {
	// No known name is long, so a long one's tail decides nothing.
	name = strings.ToLower(name[:min(len(name), 64)])
	best, bestEdits := "", 0
	for i, candidate := range known {
		if n := edits(name, strings.ToLower(candidate)); i == 0 || n < bestEdits {
			best, bestEdits = candidate, n
		}
	}
	return best
}

// edits counts insertions and deletions. A substitution costs both, so that
// "data_dir" is nearer to "data" than to an unrelated name of its own length.
func edits(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			n := min(row[j], row[j+1]) + 1
			if a[i] == b[j] {
				n = diagonal
			}
			diagonal, row[j+1] = row[j+1], n
		}
	}
	return row[len(b)]
}
