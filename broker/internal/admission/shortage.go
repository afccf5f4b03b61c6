package admission

import "time"

const (
	// The margin above the free space at which requests wait is at least this on a
	// large disk, and grows by what is admitted in marginSpan. That is the time
	// which the WAL has to give space back.
	marginBytesMin = 512 << 20
	marginSpan     = 5 * time.Second
)

// Shortage is how much more space should be free, so that no request comes to wait for it.
type Shortage struct {
	// Bytes is not positive if there is enough.
	Bytes int64
	// SlackBytes more would keep the shortage from returning at once.
	SlackBytes int64
	// Measured is no later than the measurement.
	Measured time.Time
}

// Shortage is for what can give way to requests. Admit never counts that.
func (d *Disk) Shortage() Shortage {
	d.mu.Lock()
	defer d.mu.Unlock()
	u := d.usage
	if u.CapacityBytes == 0 {
		return Shortage{Measured: d.measuredAt}
	}
	marginBytes := min(u.CapacityBytes/8, marginBytesMin) + min(u.CapacityBytes/4, int64(d.recentBytes))
	neededBytes := u.HeadroomBytes + u.RetainedHeadroomBytes + reserveBytes(u.CapacityBytes) + marginBytes
	return Shortage{neededBytes + copiesMax*(d.admittedBytes+d.refusedBytes) - u.FreeBytes, marginBytes / 4, d.measuredAt}
}

// noteMeasurement takes the bytes that were admitted since the last one. It requires mu.
func (d *Disk) noteMeasurement(began time.Time, admittedBytes int64) {
	d.recentBytes = d.recentBytes*max(1-began.Sub(d.measuredAt).Seconds()/marginSpan.Seconds(), 0) + float64(admittedBytes)
	if d.measuredAt = began; d.measured == nil {
		d.refusedBytes = 0
	}
}
