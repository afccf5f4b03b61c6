package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// interruptibly lets Ctrl-C end a read and give the terminal its echo back. Nothing
// can interrupt the read itself, so its goroutine ends with the process.
func interruptibly[T any](cmd *cobra.Command, read func() (T, error)) (T, error) {
	terminal, _ := term.GetState(int(os.Stdin.Fd()))
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-cmd.Context().Done():
		if terminal != nil {
			_ = term.Restore(int(os.Stdin.Fd()), terminal) // It fails only if the terminal is gone.
		}
		return none, errors.New("interrupted; nothing was changed")
	}
}
