package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Minimal container images have no zone database.

	"github.com/dustin/go-humanize"

	"lakeward/internal/store/location"
)

func parseSize(text string, leastBytes int64) (int64, error) {
	size, err := humanize.ParseBytes(text)
	// The library drops commas, which would make 15 GB of "1,5GB".
	if err != nil || strings.Contains(text, ",") || size > math.MaxInt64/8 {
		return 0, errors.New("not a size; write one like 512MiB, 1.5GiB or 2GB")
	}
	if int64(size) < leastBytes {
		return 0, fmt.Errorf("%s is too little; give at least %s", humanize.IBytes(size), humanize.IBytes(uint64(leastBytes)))
	}
	return int64(size), nil
}

// showSize is exact, which the library's own forms are not.
func showSize(bytes int64) string {
	switch {
	case bytes%humanize.GiByte == 0:
		return fmt.Sprint(bytes/humanize.GiByte, "GiB")
	case bytes%humanize.MiByte == 0:
		return fmt.Sprint(bytes/humanize.MiByte, "MiB")
	}
	return fmt.Sprint(bytes)
}

var (
	unitWord  = regexp.MustCompile(`\s*[a-z]+\s*`)
	unitNames = map[string]string{
		"msec": "ms", "millisecond": "ms", "milliseconds": "ms",
		"sec": "s", "secs": "s", "second": "s", "seconds": "s",
		"min": "m", "mins": "m", "minute": "m", "minutes": "m",
		"hr": "h", "hour": "h", "hours": "h",
	}
)

func parseDuration(text string) (time.Duration, error) {
	short := unitWord.ReplaceAllStringFunc(strings.ToLower(text), func(word string) string {
		word = strings.TrimSpace(word)
		if unit, ok := unitNames[word]; ok {
			return unit
		}
		return word
	})
	d, err := time.ParseDuration(short)
	if err != nil {
		return 0, errors.New("not a duration; write one with its unit, like 500ms, 5s or 1m30s")
	}
	if d < time.Millisecond {
		return 0, errors.New("too short; give at least 1ms")
	}
	return d, nil
}

func parseChoice[T any](text string, choices map[string]T) (T, error) {
	value, ok := choices[strings.ToLower(text)]
	if !ok {
		return value, fmt.Errorf("not a choice; use one of %s", strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return value, nil
}

func parseSwitch(text string) (bool, error) {
	return parseChoice(text, map[string]bool{
		"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false,
	})
}

func parsePartitions(text string) (int32, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 || n > maxPartitions {
		return 0, fmt.Errorf("not a number of partitions; give a whole number from 1 to %d", maxPartitions)
	}
	return int32(n), nil
}

func parseTimezone(text string) (*time.Location, error) {
	if strings.EqualFold(text, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(text)
	// "Local" would make stored values depend on the machine that stored them.
	if err != nil || text == "" || text == "Local" {
		return nil, errors.New("not a time zone; use an IANA name such as UTC or Europe/Paris")
	}
	return zone, nil
}

func parseDirectory(text string) (string, error) {
	if text == "" || strings.ContainsRune(text, 0) || location.IsURL(text) {
		return "", errors.New("not a directory; give a local path")
	}
	// No shell expands a tilde in a file, or after "--flag=".
	if text == "~" || strings.HasPrefix(text, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; give the full path", err)
		}
		text = home + text[1:]
	}
	return filepath.Abs(text)
}

func splitAddress(text string) (host string, port uint64, err error) {
	host, portText, err := net.SplitHostPort(text)
	if err == nil {
		port, err = strconv.ParseUint(portText, 10, 16)
	}
	if err != nil || strings.ContainsAny(host, "/, ") {
		return "", 0, errors.New("not an address; write HOST:PORT with a port up to 65535, like 127.0.0.1:9092 or [::1]:9092")
	}
	return host, port, nil
}

func parseListen(text string) (string, error) {
	_, _, err := splitAddress(text)
	return text, err
}

// parseOptionalListen takes no text as a door that is off.
func parseOptionalListen(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	return parseListen(text)
}

func parseAdvertise(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	host, port, err := splitAddress(text)
	if err != nil {
		return "", err
	}
	if host == "" || port == 0 || net.ParseIP(host).IsUnspecified() {
		return "", errors.New("clients cannot connect to that; give the host and port by which they reach this server")
	}
	return text, nil
}

func parseServer(text string) (string, error) {
	if !location.IsURL(text) {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", errors.New("not an HTTP URL; write one like http://127.0.0.1:8081")
	}
	return strings.TrimRight(text, "/"), nil
}
