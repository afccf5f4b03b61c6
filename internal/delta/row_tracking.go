package delta

import (
	"encoding/json"
	"fmt"
	"strconv"
)

const (
	rowTrackingDomain = "delta.rowTracking"
	highWaterMarkKey  = "rowIdHighWaterMark"
)

// trackRows gives the files of the commit after s the next row ids. It is done
// anew for each version that is tried, so a lost race is no conflict.
func (s *snapshot) trackRows(c *commit) error {
	if !s.protocol.has("rowTracking") || s.says("delta.rowTrackingSuspended", "true") {
		return nil
	}
	// Other writers keep more keys here.
	configuration, before := map[string]json.RawMessage{}, int64(-1)
	if d := s.domains[rowTrackingDomain]; d != nil {
		err := json.Unmarshal([]byte(d.Configuration), &configuration)
		if err == nil {
			before, err = strconv.ParseInt(string(configuration[highWaterMarkKey]), 10, 64)
		}
		if err != nil {
			return errorOf(ErrDamaged, "domain %s has no %s in %.200q; %s", rowTrackingDomain, highWaterMarkKey, d.Configuration, restoreAdvice)
		}
	}
	highest, preserved := before, true
	for _, a := range c.actions {
		preserved = preserved && a.Remove == nil
		if a.Add == nil {
			continue
		}
		rows := a.Add.rows()
		if rows < 0 {
			return fmt.Errorf("file %s needs numRecords in its statistics, since the table tracks rows", a.Add.Path)
		}
		a.Add.BaseRowID, a.Add.DefaultRowCommitVersion = new(highest+1), new(s.version+1)
		highest += rows
	}
	c.info.Tags = map[string]string{"delta.rowTracking.preserved": strconv.FormatBool(preserved)}
	if highest == before {
		return nil
	}
	configuration[highWaterMarkKey] = strconv.AppendInt(nil, highest, 10)
	text, err := json.Marshal(configuration)
	c.actions = append(c.actions, action{Domain: &domain{Domain: rowTrackingDomain, Configuration: string(text)}})
	return err
}
