package broker

// Fullness is how much is in use, from 0 to 1, of the memory for requests and of the budget for the backlog.
func (b *Broker) Fullness() (memory, backlog float64) {
	_, backlogBytes := b.log.Backlog("")
	return b.memory.Fullness(), float64(backlogBytes) / float64(b.options.DiskBytes)
}
