package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xdg-go/stringprep"
)

const (
	// Every SCRAM client pays the iterations at each connection, and Kafka's own
	// tools accept only this range.
	iterationsMin, iterationsMax = 4096, 16384
	iterationsDefault            = 8192

	saltBytes = 24
	// PasswordBytesMax bounds a password.
	PasswordBytesMax = 1024

	hashScheme = "scram"
	// keysBytes is a stored key and a server key for each digest.
	keysBytes = 2*sha256.Size + 2*sha512.Size
)

// digest is one of SCRAM's hash functions, and where its keys are in a set.
type digest struct {
	new          func() hash.Hash
	offset, size int
}

var (
	digest256 = digest{sha256.New, 0, sha256.Size}
	digest512 = digest{sha512.New, 2 * sha256.Size, sha512.Size}
)

func (d digest) mac(key []byte, message string) []byte {
	mac := hmac.New(d.new, key)
	mac.Write([]byte(message))
	return mac.Sum(nil)
}

func (d digest) sum(data []byte) []byte {
	h := d.new()
	h.Write(data)
	return h.Sum(nil)
}

// derive returns the stored key followed by the server key of RFC 5802.
func (d digest) derive(password string, salt []byte, iterations int) ([]byte, error) {
	salted, err := pbkdf2.Key(d.new, password, salt, iterations, d.size)
	if err != nil {
		return nil, err
	}
	return append(d.sum(d.mac(salted, "Client Key")), d.mac(salted, "Server Key")...), nil
}

func (d digest) keys(set []byte) (stored, server []byte) {
	return set[d.offset:][:d.size], set[d.offset+d.size:][:d.size]
}

// passwordHash serves PLAIN, HTTP Basic and both SCRAMs.
type passwordHash struct {
	iterations int
	salt       []byte
	// sets has the keys of the password as typed. If SASLprep changes it, those
	// of the changed one follow: Java, librdkafka and franz-go hash the password's
	// bytes, while clients that keep to the RFC prepare it first.
	sets [][]byte
}

// HashPassword returns the text that the users file keeps of a password.
func HashPassword(password string) (string, error) {
	switch {
	case password == "":
		return "", errors.New("the password is empty; give one")
	case len(password) > PasswordBytesMax:
		return "", fmt.Errorf("the password has more than %d bytes; give a shorter one", PasswordBytesMax)
	case !utf8.ValidString(password) || strings.ContainsFunc(password, unicode.IsControl):
		return "", errors.New("the password is not one line of UTF-8 text; remove its line breaks and control characters")
	}
	forms := []string{password}
	if prepared, err := stringprep.SASLprep.Prepare(password); err == nil && prepared != password && prepared != "" {
		forms = append(forms, prepared)
	}
	salt := randomBytes(saltBytes)
	fields := []string{hashScheme, strconv.Itoa(iterationsDefault), base64.StdEncoding.EncodeToString(salt)}
	for _, form := range forms {
		short, err256 := digest256.derive(form, salt, iterationsDefault)
		long, err512 := digest512.derive(form, salt, iterationsDefault)
		if err := errors.Join(err256, err512); err != nil {
			return "", fmt.Errorf("hashing the password: %w", err)
		}
		fields = append(fields, base64.StdEncoding.EncodeToString(slices.Concat(short, long)))
	}
	return strings.Join(fields, ":"), nil
}

var errHash = errors.New("its password_hash is missing or damaged; set the password with 'lakeward user password'")

func parseHash(text string) (*passwordHash, error) {
	fields := strings.Split(text, ":")
	if len(fields) < 4 || len(fields) > 5 || fields[0] != hashScheme {
		return nil, errHash
	}
	iterations, err := strconv.Atoi(fields[1])
	salt, saltErr := base64.StdEncoding.DecodeString(fields[2])
	if err != nil || saltErr != nil || iterations < iterationsMin || iterations > iterationsMax || len(salt) != saltBytes {
		return nil, errHash
	}
	h := &passwordHash{iterations: iterations, salt: salt}
	for _, field := range fields[3:] {
		set, err := base64.StdEncoding.DecodeString(field)
		if err != nil || len(set) != keysBytes {
			return nil, errHash
		}
		h.sets = append(h.sets, set)
	}
	return h, nil
}

// decoyHash stands in for a name that has no password. Like a real one, its salt
// is the same at every attempt and after a restart. No password matches it.
func decoyHash(key, name string) *passwordHash {
	salt := digest256.mac([]byte(key), name)[:saltBytes]
	return &passwordHash{iterations: iterationsDefault, salt: salt, sets: [][]byte{randomBytes(keysBytes)}}
}

// clientKey returns RFC 5802's client key, or nil if the password is wrong. It takes milliseconds.
func (h *passwordHash) clientKey(password string) []byte {
	salted, err := pbkdf2.Key(digest256.new, password, h.salt, h.iterations, digest256.size)
	if key := digest256.mac(salted, "Client Key"); err == nil && h.fits(key) {
		return key
	}
	return nil
}

func (h *passwordHash) fits(clientKey []byte) bool {
	sum := digest256.sum(clientKey)
	return slices.ContainsFunc(h.sets, func(set []byte) bool {
		stored, _ := digest256.keys(set)
		return hmac.Equal(stored, sum)
	})
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // It never fails.
	return b
}
