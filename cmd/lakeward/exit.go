package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"lakeward/internal/caller"
)

// Scripts rely on these codes; docs/commands.md lists them.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitNotAllowed  = 4
	exitProblems    = 5
	// exitSignal is added to a signal's number, as shells do.
	exitSignal     = 128
	exitClosedPipe = exitSignal + int(syscall.SIGPIPE)
)

// exitError is an error that has been given its exit code.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// withCode leaves nil as it is, and an error that has a code already.
func withCode(code int, err error) error {
	if _, has := errors.AsType[exitError](err); has || err == nil {
		return err
	}
	return exitError{err, code}
}

// misuse marks an error in the arguments, flags or settings.
func misuse(err error) error { return withCode(exitUsage, err) }

func misusef(format string, args ...any) error { return misuse(fmt.Errorf(format, args...)) }

// problemsf is the error of a command that did its work, and found something wrong.
func problemsf(format string, args ...any) error {
	return withCode(exitProblems, fmt.Errorf(format, args...))
}

// interruption is why the commands' context ends.
type interruption syscall.Signal

func (interruption) Error() string        { return "interrupted" }
func (interruption) Is(target error) bool { return target == context.Canceled }

// untilSignal ends at the first signal, which asks a command to finish. A second one ends the process.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		first := <-signals
		signal.Stop(signals)
		cancel(interruption(first.(syscall.Signal)))
	}()
	return ctx
}

// withExitCode gives every error of a command's run a code.
func withExitCode(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		by, interrupted := errors.AsType[interruption](context.Cause(cmd.Context()))
		if _, has := errors.AsType[exitError](err); has || !interrupted {
			return withCode(exitCodeOf(err), err)
		}
		if errors.Is(err, context.Canceled) {
			err = by // Its own text would blame whatever the command was waiting for.
		}
		return withCode(exitSignal+int(by), err)
	}
}

func exitCodeOf(err error) int {
	if write, ok := errors.AsType[*fs.PathError](err); ok && write.Path == os.Stdout.Name() && errors.Is(write, syscall.EPIPE) {
		return exitClosedPipe
	}
	failure, ok := errors.AsType[*caller.Failure](err)
	switch {
	case !ok:
		return exitFailed
	case failure.Status == http.StatusUnauthorized, failure.Status == http.StatusForbidden:
		return exitNotAllowed
	case !failure.Ours, failure.Status == http.StatusServiceUnavailable, failure.Status == http.StatusTooManyRequests:
		return exitUnreachable
	case failure.Status == http.StatusUnprocessableEntity:
		return exitProblems
	}
	return exitFailed
}

// reportFailure prints an error and returns its exit code.
func reportFailure(out io.Writer, err error) int {
	// Only what cobra refuses before a command runs has none yet.
	failure, _ := errors.AsType[exitError](misuse(err))
	if failure.code != exitClosedPipe {
		lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
		for i, line := range lines {
			lines[i] = printable(strings.ReplaceAll(line, "\t", "  "))
		}
		_, _ = fmt.Fprintln(out, screenOf(out).paint(red, "lakeward:"), strings.Join(lines, "\n"))
	}
	return failure.code
}
