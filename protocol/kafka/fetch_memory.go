package kafka

import (
	"context"

	"lakeward/broker"
	"lakeward/internal/recycle"
)

// An answer's blocks grow with it, so that a small one holds little.
const blockBytesMin, blockBytesMax = 16 << 10, 256 << 10

var answerBlocks recycle.Buffers

// answerMemory holds an answer's batches, within the readers' budget.
type answerMemory struct {
	consumer broker.Consumer
	blocks   []*[]byte
	leases   []*broker.ReadLease
	held     int
	free     []byte
	// lacking is the size of the largest batch that found no memory.
	lacking int
}

// take returns nil if it would have to wait.
func (m *answerMemory) take(size int) []byte {
	if size > len(m.free) {
		blockBytes := m.blockBytes(size)
		lease := m.consumer.TryReserve(blockBytes)
		if lease == nil {
			m.lacking = max(m.lacking, size)
			return nil
		}
		m.add(lease, blockBytes)
	}
	taken := m.free[:size]
	m.free = m.free[size:]
	return taken
}

func (m *answerMemory) blockBytes(batchBytes int) int {
	return recycle.Rounded(max(batchBytes, min(max(m.held, blockBytesMin), blockBytesMax)))
}

func (m *answerMemory) add(lease *broker.ReadLease, blockBytes int) {
	block := answerBlocks.Get(blockBytes)
	m.blocks, m.leases, m.held, m.free = append(m.blocks, block), append(m.leases, lease), m.held+blockBytes, *block
}

// await gets the memory that was lacking, for an answer that has no batch yet.
func (m *answerMemory) await(ctx context.Context) bool {
	size := m.lacking
	m.release()
	ctx, cancel := context.WithTimeout(ctx, fetchMemoryWait)
	defer cancel()
	blockBytes := m.blockBytes(size)
	lease, err := m.consumer.Reserve(ctx, blockBytes)
	if err == nil {
		m.add(lease, blockBytes)
	}
	return err == nil
}

func (m *answerMemory) release() {
	for i, block := range m.blocks {
		answerBlocks.Put(block)
		m.leases[i].Release()
	}
	m.blocks, m.leases, m.held, m.free, m.lacking = nil, nil, 0, nil, 0
}
