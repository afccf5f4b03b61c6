package lane

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	root       = "_lakeward/wal"
	idName     = "id"
	claimsName = "claims"
	floorsName = "floors"
	partPrefix = "snapshot-"
)

// Numbers in names have a fixed width, so that they sort as their values do.
func digits(numbers ...int64) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = fmt.Sprintf("%012d", n)
	}
	return strings.Join(texts, "-")
}

func parseDigits(text string, numbers ...*int64) bool {
	texts := strings.Split(text, "-")
	if len(texts) != len(numbers) {
		return false
	}
	for i, text := range texts {
		n, err := strconv.ParseInt(text, 10, 63)
		if *numbers[i] = n; err != nil || digits(n) != text {
			return false
		}
	}
	return true
}

// These names are relative to the lane's folder.

func claimName(epoch int64) string { return claimsName + "/" + digits(epoch) }

func segmentName(p position) string { return digits(p.epoch) + "/" + digits(p.number) }

func partName(epoch, serial, index int64) string {
	return digits(epoch) + "/" + partPrefix + digits(serial, index)
}

func floorName(from position, serial int64) string {
	return floorsName + "/" + digits(from.epoch, from.number, serial)
}

// parseName tells what a name stands for. kindSegment stands for openings and seals too,
// and 0 for what is none of ours. Such a name has an epoch if it lies in an epoch's folder.
func parseName(name string) (k kind, p position, serial int64) {
	var index int64
	switch folder, base, _ := strings.Cut(name, "/"); {
	case folder == claimsName && parseDigits(base, &p.epoch):
		return kindClaim, p, 0
	case folder == floorsName && parseDigits(base, &p.epoch, &p.number, &serial):
		return kindFloor, p, serial
	case !parseDigits(folder, &p.epoch):
		return 0, position{}, 0
	case parseDigits(base, &p.number):
		return kindSegment, p, 0
	case strings.HasPrefix(base, partPrefix) && parseDigits(base[len(partPrefix):], &serial, &index):
		return kindPart, position{epoch: p.epoch}, serial
	}
	return 0, position{epoch: p.epoch}, 0
}
