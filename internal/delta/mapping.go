package delta

import "encoding/json"

const physicalNameKey = "delta.columnMapping.physicalName"

// PhysicalName is a field's name in files, statistics and partition values.
func (l Layout) PhysicalName(f Field) string {
	var name string
	if l.Mapped && json.Unmarshal(f.Metadata[physicalNameKey], &name) == nil && name != "" {
		return name
	}
	return f.Name
}
