//go:build interop

package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// matrixKcat runs kcat once for each stretch of records that need the same flags.
// All that kcat reports is its exit code, which then stands for each of them.
func matrixKcat(t *testing.T, tap *matrixTap) matrixDriver {
	about, err := command(patient(t), ".", "kcat", "-V").Output()
	must(t, err)
	versions := regexp.MustCompile(`Version (\S+) .*(librdkafka \S+)`).FindSubmatch(about)
	if versions == nil {
		t.Fatalf("kcat -V names no version:\n%s", about)
	}
	send := func(ctx context.Context, step matrixStep) (reports []string, _ error) {
		for rest := step.Records; len(rest) > 0; {
			flags := matrixKcatFlags(rest[0])
			var input []byte
			count := 0
			for ; count < len(rest) && slices.Equal(flags, matrixKcatFlags(rest[count])); count++ {
				if key := rest[count].Key; key != nil {
					input = fmt.Appendf(input, "%s|", key)
				}
				input = fmt.Appendf(input, "%s\n", rest[count].Value)
			}
			report := ""
			if err := matrixRunKcat(ctx, tap, step, flags, input); err != nil {
				report = err.Error()
			}
			reports, rest = append(reports, slices.Repeat([]string{report}, count)...), rest[count:]
		}
		return reports, ctx.Err()
	}
	return matrixDriver{version: fmt.Sprintf("%s, %s", versions[1], versions[2]), send: send}
}

func matrixKcatFlags(r matrixRecord) (flags []string) {
	for _, header := range r.Headers {
		if header.Value != nil {
			header.Key += "=" + string(header.Value)
		}
		flags = append(flags, "-H", header.Key)
	}
	if r.Partition != nil {
		flags = append(flags, "-p", strconv.Itoa(int(*r.Partition)))
	}
	if r.Value == nil {
		flags = append(flags, "-Z")
	}
	return flags
}

func matrixRunKcat(ctx context.Context, tap *matrixTap, step matrixStep, flags []string, input []byte) error {
	args := append([]string{"-P", "-b", tap.address, "-t", step.Topic, "-K", "|"}, flags...)
	for name, value := range step.Settings {
		if name[0] == '-' {
			args = append(args, name)
		} else {
			args = append(args, "-X", fmt.Sprintf("%s=%v", name, value))
		}
	}
	kcat := command(ctx, ".", "kcat", args...)
	var log bytes.Buffer
	kcat.Stderr = &log
	stdin, err := kcat.StdinPipe()
	if err != nil {
		return err
	}
	before := tap.acknowledged(step.Topic)
	if err := kcat.Start(); err != nil {
		return err
	}
	_, err = stdin.Write(input)
	if step.End == "abort" && err == nil {
		// kcat commits at the end of its input, and aborts on a signal that comes when it has
		// nothing left to send. It reads whole blocks and skips empty lines, so these flush it.
		_, err = stdin.Write(bytes.Repeat([]byte("\n"), 4096))
		for err == nil && tap.acknowledged(step.Topic) < before+len(step.Records) {
			time.Sleep(2 * time.Millisecond)
			err = ctx.Err()
		}
		err = errors.Join(err, kcat.Process.Signal(syscall.SIGINT))
	}
	if err := errors.Join(err, stdin.Close(), kcat.Wait()); err != nil {
		return fmt.Errorf("%w: %s", err, &log)
	}
	return nil
}
