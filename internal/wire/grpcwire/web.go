package grpcwire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"strings"

	"github.com/rayguard/rayguard/internal/wire/webguard"
)

// gRPC-Web puts a call's trailers into a last frame of its body. It so passes routers that speak only HTTP/1.1.
const (
	// A frame starts with one byte of flags and four of length.
	frameHeaderBytes = 5
	trailerFlag      = 0x80
	maxTrailerBytes  = 64 << 10
)

// AsWeb marks a request or an answer as gRPC-Web.
func AsWeb(header http.Header) {
	if hasType(header, nativeType) {
		header.Set("Content-Type", webType+strings.TrimPrefix(header.Get("Content-Type"), nativeType))
	}
}

// AsNative marks a request or an answer as gRPC.
func AsNative(header http.Header) {
	if IsWeb(header) {
		header.Set("Content-Type", nativeType+strings.TrimPrefix(header.Get("Content-Type"), webType))
	}
}

// ToWeb returns a server's answer as gRPC-Web.
func ToWeb(native *http.Response) *http.Response {
	web := *native
	web.Trailer = nil
	if !IsCall(native.Header) {
		return &web
	}
	AsWeb(web.Header)
	if native.Header.Get(headerStatus) != "" { // The call has ended without a body.
		return &web
	}
	webguard.ReplaceBody(&web, io.MultiReader(native.Body, &trailerFrame{of: native}))
	return &web
}

// trailerFrame is first read when the body has ended, and the trailers are known.
type trailerFrame struct {
	of    *http.Response
	frame *bytes.Reader
}

func (t *trailerFrame) Read(buffer []byte) (int, error) {
	if t.frame == nil {
		var block []byte
		for name, values := range t.of.Trailer {
			for _, value := range values {
				block = fmt.Appendf(block, "%s: %s\r\n", strings.ToLower(name), value)
			}
		}
		start := binary.BigEndian.AppendUint32([]byte{trailerFlag}, uint32(len(block))) //nolint:gosec // Transports limit trailers to far less.
		t.frame = bytes.NewReader(append(start, block...))
	}
	return t.frame.Read(buffer)
}

// FromWeb turns an answer back into gRPC. Its Trailer is set when its body ends.
func FromWeb(response *http.Response) {
	AsNative(response.Header)
	if response.Header.Get(headerStatus) != "" {
		return
	}
	webguard.ReplaceBody(response, &messages{ReadCloser: response.Body, response: response})
}

// messages passes on every frame before the trailers, and holds none of them.
type messages struct {
	io.ReadCloser
	response *http.Response
	// frame is what is left of the current one. It is nil between two.
	frame *io.LimitedReader
	ended bool
}

func (m *messages) Read(buffer []byte) (int, error) {
	if m.frame == nil && !m.ended {
		if err := m.nextFrame(); err != nil {
			return 0, unexpected(err)
		}
	}
	if m.ended {
		return 0, io.EOF
	}
	count, err := m.frame.Read(buffer)
	if m.frame.N == 0 {
		m.frame = nil
		return count, nil
	}
	return count, unexpected(err)
}

func (m *messages) nextFrame() error {
	start := make([]byte, frameHeaderBytes)
	if _, err := io.ReadFull(m.ReadCloser, start); err != nil {
		return err
	}
	length := int64(binary.BigEndian.Uint32(start[1:]))
	if start[0]&trailerFlag == 0 {
		m.frame = &io.LimitedReader{R: io.MultiReader(bytes.NewReader(start), m.ReadCloser), N: frameHeaderBytes + length}
		return nil
	}
	return m.readTrailers(length)
}

func (m *messages) readTrailers(length int64) error {
	if length > maxTrailerBytes {
		return fmt.Errorf("the call's trailers are larger than %d KiB", maxTrailerBytes>>10)
	}
	block := make([]byte, length)
	if _, err := io.ReadFull(m.ReadCloser, block); err != nil {
		return err
	}
	block = append(block, "\r\n"...) // An empty line ends a header block.
	lines := bufio.NewReader(bytes.NewReader(block))
	trailers, err := textproto.NewReader(lines).ReadMIMEHeader()
	if err != nil {
		return err
	}
	_, _ = m.ReadCloser.Read(make([]byte, 1)) // Reaching the body's end lets its connection be used again.
	m.response.Trailer = http.Header(trailers)
	m.ended = true
	return nil
}

// unexpected keeps a call that was cut off from looking complete.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
