package grpcwire

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
	"testing"
	"testing/iotest"

	"gotest.tools/v3/assert"
)

func answer(contentType string, body []byte) *http.Response {
	return &http.Response{Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(iotest.OneByteReader(bytes.NewReader(body)))}
}

func FuzzCallSurvivesGRPCWeb(f *testing.F) {
	f.Add([]byte("hello"), "no such model")
	f.Add([]byte{}, "")
	f.Add([]byte("\x80\x00\x00\x00\x10grpc-status: 0\r\n"), "a\r\nb: c")
	f.Fuzz(func(t *testing.T, message []byte, text string) {
		frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
		sent := bytes.Repeat(frame, 2)
		native := answer("application/grpc+proto", sent)
		defer native.Body.Close()
		native.Trailer = http.Header{headerStatus: {notFound}, headerMessage: {url.PathEscape(text[:min(len(text), 1000)])}}
		web := ToWeb(native)
		defer web.Body.Close()
		assert.Equal(t, web.Header.Get("Content-Type"), "application/grpc-web+proto")
		encoded, err := io.ReadAll(web.Body)
		assert.NilError(t, err)

		back := answer(webType, encoded)
		defer back.Body.Close()
		FromWeb(back)
		received, err := io.ReadAll(back.Body)
		assert.NilError(t, err)
		assert.Assert(t, bytes.Equal(received, sent))
		assert.DeepEqual(t, back.Trailer, native.Trailer)

		cut := answer(webType, encoded[:len(sent)])
		defer cut.Body.Close()
		FromWeb(cut)
		_, err = io.ReadAll(cut.Body)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	})
}

func FuzzAnyBodyEndsInTrailersOrAnError(f *testing.F) {
	f.Add([]byte("\x80\xff\xff\xff\xff"))
	f.Add([]byte("\x00\x00\x00\x00\x09short"))
	f.Add([]byte("\x80\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, body []byte) {
		response := answer(webType, body)
		defer response.Body.Close()
		FromWeb(response)
		received, err := io.ReadAll(response.Body)
		assert.Assert(t, bytes.HasPrefix(body, received))
		assert.Equal(t, err == nil, response.Trailer != nil)
	})
}
