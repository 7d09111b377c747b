// Package grpcwire holds the little that a proxy must know of gRPC: how a call is refused, and gRPC-Web.
package grpcwire

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
)

const (
	nativeType = "application/grpc"
	webType    = "application/grpc-web"

	headerStatus  = "Grpc-Status"
	headerMessage = "Grpc-Message"
)

// IsCall reports whether a request or an answer is gRPC or binary gRPC-Web.
func IsCall(header http.Header) bool { return hasType(header, nativeType) || IsWeb(header) }

// IsWeb reports whether a request or an answer is binary gRPC-Web.
func IsWeb(header http.Header) bool { return hasType(header, webType) }

// hasType allows for an encoding after the type, as in application/grpc+proto.
func hasType(header http.Header, mediaType string) bool {
	rest, found := strings.CutPrefix(header.Get("Content-Type"), mediaType)
	return found && (rest == "" || rest[0] == '+' || rest[0] == ';')
}

// gRPC's status codes.
const (
	ok                 = "0"
	unknown            = "2"
	invalidArgument    = "3"
	notFound           = "5"
	permissionDenied   = "7"
	resourceExhausted  = "8"
	failedPrecondition = "9"
	unimplemented      = "12"
	unavailable        = "14"
	unauthenticated    = "16"
)

// codeFor says in gRPC's terms what an HTTP status of ours means.
func codeFor(status int) string {
	switch status {
	case http.StatusBadRequest, http.StatusUnsupportedMediaType:
		return invalidArgument
	case http.StatusUnauthorized:
		return unauthenticated
	case http.StatusForbidden:
		return permissionDenied
	case http.StatusNotFound, http.StatusMisdirectedRequest:
		return notFound
	case http.StatusTooManyRequests, http.StatusRequestEntityTooLarge, http.StatusRequestHeaderFieldsTooLarge:
		return resourceExhausted
	case http.StatusNotImplemented:
		return unimplemented
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return unavailable
	default:
		return unknown
	}
}

// Refuse ends a call with the code that matches an HTTP status. It needs no trailers, so every router carries it.
func Refuse(w http.ResponseWriter, call *http.Request, status int, message string) {
	header := w.Header()
	header.Set("Content-Type", nativeType)
	if IsWeb(call.Header) {
		header.Set("Content-Type", webType)
	}
	if call.ProtoMajor == 1 && call.ContentLength < 0 {
		header.Set("Connection", "close") // The server would otherwise wait for the end of a client's stream.
	}
	header.Set(headerStatus, codeFor(status))
	header.Set(headerMessage, url.PathEscape(message))
	w.WriteHeader(http.StatusOK)
}

// StatusOf reads the headers of a ResponseWriter whose answer has ended. It returns 400 for a call that
// failed through its client, 500 for any other that failed, and 0 if the headers show no failure.
func StatusOf(header http.Header) int {
	switch cmp.Or(header.Get(headerStatus), header.Get(http.TrailerPrefix+headerStatus)) {
	case "", ok:
		return 0
	case invalidArgument, notFound, permissionDenied, resourceExhausted, failedPrecondition, unauthenticated:
		return http.StatusBadRequest
	default:
		return http.StatusInternalServerError
	}
}
