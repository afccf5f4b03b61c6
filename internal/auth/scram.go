package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

const scramMessageBytesMax = 4 << 10

var errNotSCRAM = errors.New("not the SCRAM message that is due; check the client's SASL mechanism")

// scram is the server's side of RFC 5802. The usual library cannot serve: it
// refuses older librdkafka's nonce, and knows only one form of a password.
type scram struct {
	guard  *Guard
	digest digest

	// The first message sets these.
	member             *member // nil if hash is a decoy
	hash               *passwordHash
	header             string
	clientNonce, nonce string
	transcript         string
}

func (s *scram) exchange(ctx context.Context, message []byte) (reply []byte, p *Principal, err error) {
	switch {
	case len(message) > scramMessageBytesMax:
		err = errNotSCRAM
	case s.hash == nil:
		if reply, err = s.challenge(string(message)); err == nil {
			return reply, nil, nil
		}
	default:
		if reply, err = s.verify(string(message)); err == nil {
			p = s.member.principal(s.guard.sessionEnd())
		}
	}
	return reply, p, s.guard.conclude(ctx, ByPassword, err)
}

func (s *scram) challenge(message string) ([]byte, error) {
	identity, bare, ok := cutGS2Header(message)
	fields := strings.SplitN(bare, ",", 3)
	if !ok || len(fields) < 2 {
		return nil, errNotSCRAM
	}
	name, named := strings.CutPrefix(fields[0], "n=")
	nonce, hasNonce := strings.CutPrefix(fields[1], "r=")
	if !named || !hasNonce || nonce == "" {
		return nil, errNotSCRAM
	}
	if name = unescapeName(name); identity != "" && identity != name {
		return nil, errOtherIdentity
	}
	s.member, s.hash = s.guard.roster.Load().passwordOf(name)
	s.header, s.clientNonce, s.nonce = strings.TrimSuffix(message, bare), nonce, nonce+rand.Text()
	reply := fmt.Sprintf("r=%s,s=%s,i=%d", s.nonce, base64.StdEncoding.EncodeToString(s.hash.salt), s.hash.iterations)
	s.transcript = bare + "," + reply + ","
	return []byte(reply), nil
}

func (s *scram) verify(message string) ([]byte, error) {
	signed, proofText, _ := strings.Cut(message, ",p=")
	fields := strings.SplitN(signed, ",", 3)
	proof, err := base64.StdEncoding.DecodeString(proofText)
	if err != nil || len(proof) != s.digest.size || len(fields) < 2 ||
		fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(s.header)) ||
		// Older librdkafka puts its own part in front once more.
		fields[1] != "r="+s.nonce && fields[1] != "r="+s.clientNonce+s.nonce {
		return nil, errNotSCRAM
	}
	transcript := s.transcript + signed
	for _, set := range s.hash.sets {
		stored, server := s.digest.keys(set)
		clientKey := s.digest.mac(stored, transcript)
		subtle.XORBytes(clientKey, clientKey, proof)
		if hmac.Equal(s.digest.sum(clientKey), stored) && s.member != nil && !s.member.ended.Load() {
			return base64.StdEncoding.AppendEncode([]byte("v="), s.digest.mac(server, transcript)), nil
		}
	}
	return nil, wrongPassword(s.member)
}
