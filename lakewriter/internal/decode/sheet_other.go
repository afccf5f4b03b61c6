//go:build !amd64

package decode

// Here the general path reads every record.
const readsMembers = false

func readMembers(*progress, stage, *field, int, *byte, *byte, int) stage { return atFault }
