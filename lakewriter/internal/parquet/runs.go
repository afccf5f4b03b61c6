package parquet

// runCursor walks the runs of a leaf with Repeats, across pages, without
// expanding them.
type runCursor struct {
	repeats []int32
	// run is the current run, of which taken rows are behind the cursor.
	run, taken int
}

// next takes up to limit rows, all from the run that it returns.
func (c *runCursor) next(limit int) (run, rows int) {
	run, rows = c.run, min(limit, int(c.repeats[c.run])-c.taken)
	if c.taken += rows; c.taken == int(c.repeats[run]) {
		c.run, c.taken = run+1, 0
	}
	return run, rows
}

// appendIndexes appends the dictionary indexes of the next n rows.
func (c *runCursor) appendIndexes(dst []byte, indexes []int32, n, width int) []byte {
	for n > 0 {
		run, rows := c.next(n)
		for rows < n && indexes[c.run] == indexes[run] {
			_, more := c.next(n - rows)
			rows += more
		}
		dst = appendRun(dst, indexes[run], rows, width)
		n -= rows
	}
	return dst
}

// appendBooleans appends the next n rows in the plain encoding, a bit for each.
func (c *runCursor) appendBooleans(dst []byte, words []int64, n int) []byte {
	dst, out := extend(dst, (n+7)/8)
	clear(out)
	for at := 0; at < n; {
		run, rows := c.next(n - at)
		end := at + rows
		for words[run] != 0 && at < end {
			set := min(8-at%8, end-at)
			out[at/8] |= byte(1<<set-1) << (at % 8)
			at += set
		}
		at = end
	}
	return dst
}
