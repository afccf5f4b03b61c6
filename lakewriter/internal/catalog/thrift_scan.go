package catalog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	thriftVersion = 0x8001_0000
	thriftCall    = 1
	thriftReply   = 2
	thriftFailure = 3
	// unknownMethod is the type of failure with which a server answers a call of another version.
	unknownMethod = 1

	thriftDepthMax = 32
	thriftItemsMax = 100_000
)

var (
	errNotThrift     = errors.New("the answer is not what a Hive Metastore sends; check the address, and that it uses neither Kerberos, HTTP nor framed or compact Thrift")
	errTooLarge      = fmt.Errorf("the answer has more than %d bytes, or a list of more than %d items", answerBytesMax, thriftItemsMax)
	errUnknownMethod = errors.New("the metastore does not know the call")

	thriftWidths = [...]int{thriftBool: 1, thriftByte: 1, thriftDouble: 8, thriftI16: 2, thriftI32: 4, thriftI64: 8, thriftUUID: 16}
)

// scanner finds where values end, which is also the only way to find the end of an
// answer. It keeps its first error, and then yields zeros.
type scanner struct {
	data []byte
	at   int
	// more, if set, continues data.
	more io.Reader
	err  error
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// take returns nil after an error.
func (s *scanner) take(n int) []byte {
	switch lacking := n - (len(s.data) - s.at); {
	case s.err != nil:
	case n < 0 || lacking > 0 && s.more == nil:
		s.fail(errNotThrift)
	case n > answerBytesMax-s.at:
		s.fail(errTooLarge)
	case lacking > 0:
		s.data = slices.Grow(s.data, lacking)[:s.at+n]
		_, s.err = io.ReadFull(s.more, s.data[s.at+n-lacking:])
	}
	if s.err != nil {
		return nil
	}
	s.at += n
	return s.data[s.at-n : s.at]
}

func (s *scanner) integer(width int) (n int32) {
	for _, b := range s.take(width) {
		n = n<<8 | int32(b)
	}
	return n
}

func (s *scanner) byte() byte { return byte(s.integer(1)) }

func (s *scanner) value(kind byte, depth int) value {
	start := s.at
	switch {
	case depth > thriftDepthMax:
		s.fail(errNotThrift)
	case kind == thriftString:
		s.take(int(s.integer(4)))
	case kind == thriftStruct:
		for kind := s.byte(); kind != thriftStop; kind = s.byte() {
			s.take(2)
			s.value(kind, depth+1)
		}
	case kind == thriftMap:
		s.items(s.take(2), depth)
	case kind == thriftList || kind == thriftSet:
		s.items(s.take(1), depth)
	case int(kind) < len(thriftWidths) && thriftWidths[kind] > 0:
		s.take(thriftWidths[kind])
	default:
		s.fail(errNotThrift)
	}
	if s.err != nil {
		return value{}
	}
	return value{kind, s.data[start:s.at:s.at]}
}

func (s *scanner) items(kinds []byte, depth int) {
	count := s.integer(4)
	if count < 0 || count > thriftItemsMax {
		s.fail(errTooLarge)
	}
	for ; count > 0 && s.err == nil; count-- {
		for _, kind := range kinds {
			s.value(kind, depth+1)
		}
	}
}

func encodeCall(method string, arguments fields) []byte {
	return slices.Concat(binary.BigEndian.AppendUint32(nil, thriftVersion|thriftCall), text(method).data, number(0).data, arguments.value().data)
}

// readAnswer returns a call's result in field 0, or one of its exceptions in another.
func readAnswer(r io.Reader, method string) (fields, error) {
	s := scanner{more: r}
	header := uint32(s.integer(4))
	if header != thriftVersion|thriftReply && header != thriftVersion|thriftFailure || s.value(thriftString, 0).text() != method {
		s.fail(errNotThrift)
	}
	s.take(4) // With one call at a time, its number says nothing.
	answer := s.value(thriftStruct, 0).fields()
	switch {
	case errors.Is(s.err, io.EOF):
		return nil, errors.New("the metastore closed the connection; check whether it wants TLS or Kerberos")
	case s.err != nil:
		return nil, s.err
	case header == thriftVersion|thriftReply:
		return answer, nil
	case answer[2].number() == unknownMethod:
		return nil, errUnknownMethod
	}
	return nil, &refusal{code: "a failure", message: answer[1].text()}
}
