package partition

import (
	"strings"
	"time"

	"lakeward/internal/delta"
)

const (
	nullFolder = "__HIVE_DEFAULT_PARTITION__"
	// Folders stay far below a file system's 255 bytes, and all of them together
	// leave most of an object name's 1,024 to the lake, the table and the file.
	nameBytesMax, valueBytesMax, foldersBytesMax = 48, 64, 384
)

// Folder returns where a partition's files go, with a closing slash, or nothing for an
// unpartitioned table. Readers take values from the log alone, so partitions may
// share a folder, and its name has only characters that no store or reader escapes.
func (s *Scheme) Folder(key Key) string {
	var folders strings.Builder
	for i, stored := range key.parts() {
		c, value := s.columns[i], nullFolder
		switch {
		case len(stored) == 0:
		case c.Type.Kind == delta.Timestamp || c.Type.Kind == delta.TimestampNTZ:
			value = time.UnixMicro(intOf(stored)).UTC().Format("2006-01-02T15-04-05")
		default:
			// Windows and Azure drop a closing dot.
			value = strings.TrimRight(plain(format(c.Type, stored), valueBytesMax), ".")
		}
		// Readers and vacuum pass over what starts with a dot or an underscore.
		name := plain(c.physical, nameBytesMax)
		if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") {
			name = "p" + name
		}
		if folders.Len()+len(name)+len(value) > foldersBytesMax {
			break
		}
		folders.WriteString(name + "=" + value + "/")
	}
	return folders.String()
}

func plain(text string, bytesMax int) string {
	kept := make([]byte, 0, min(len(text), bytesMax))
	for _, r := range text {
		switch {
		case len(kept) == bytesMax:
			return string(kept)
		case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9', r == '.', r == '-':
			kept = append(kept, byte(r))
		default:
			kept = append(kept, '_')
		}
	}
	return string(kept)
}
