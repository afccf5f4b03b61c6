//go:build interop

package integration

import (
	"bufio"
	"context"
	"io"
	"net"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

// balancer keeps one address for a server whose port changes at each start.
type balancer struct {
	address string
	// target is empty while there is no server.
	target atomic.Value
}

func startBalancer(t *testing.T) *balancer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	b := &balancer{address: listener.Addr().String()}
	b.target.Store("")
	var group sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); group.Wait() })
	group.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			group.Go(func() { b.forward(t.Context(), client) })
		}
	})
	return b
}

func (b *balancer) forward(ctx context.Context, client net.Conn) {
	defer func() { _ = client.Close() }()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	target := b.target.Load().(string)
	if target == "" {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var answers sync.WaitGroup
	answers.Go(func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	})
	_, _ = io.Copy(server, client)
	_ = server.Close()
	answers.Wait()
}

// zerobusClient is a script under testdata/zerobus, which sends until it is told to finish.
type zerobusClient struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Scanner
	log    transcript
}

func startZerobusClient(t *testing.T, cmd *exec.Cmd) *zerobusClient {
	c := &zerobusClient{t: t, cmd: cmd}
	output, err := cmd.StdoutPipe()
	must(t, err)
	c.input, err = cmd.StdinPipe()
	must(t, err)
	c.output, cmd.Stderr = bufio.NewScanner(output), &c.log
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			log := c.log.String()
			t.Logf("the client's log ends:\n%s", log[max(0, len(log)-3000):])
		}
	})
	return c
}

// acknowledged returns how many records are.
func (c *zerobusClient) acknowledged() int {
	c.t.Helper()
	_, _ = io.WriteString(c.input, "\n") // A failure shows in the output.
	for c.output.Scan() {
		// The SDK logs here too.
		if count, err := strconv.Atoi(c.output.Text()); err == nil {
			return count
		}
		_, _ = c.log.Write(append(c.output.Bytes(), '\n'))
	}
	c.t.Fatal("the client has ended")
	return 0
}

// advance waits until so many more records are acknowledged, and returns how many are then.
func (c *zerobusClient) advance(records int) (count int) {
	c.t.Helper()
	target := c.acknowledged() + records
	await(c.t, "acknowledgements", func() bool { count = c.acknowledged(); return count >= target })
	return count
}

// finish returns once all that was sent is acknowledged.
func (c *zerobusClient) finish() (sent int) {
	c.t.Helper()
	must(c.t, c.input.Close())
	sent = c.acknowledged()
	must(c.t, c.cmd.Wait())
	return sent
}
