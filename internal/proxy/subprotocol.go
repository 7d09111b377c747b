package proxy

import (
	"net/http"
	"strings"
)

const headerProtocol = "Sec-Websocket-Protocol"

// keyProtocol, with a key's secret after it, is how a web page puts that key on a WebSocket. Browsers let it set no header there.
const keyProtocol = "rayguard.key."

// protocolsOf separates our subprotocol from those that are for the application.
func protocolsOf(header http.Header) (ours string, others []string) {
	for protocol := range strings.SplitSeq(strings.Join(header[headerProtocol], ","), ",") {
		protocol = strings.TrimSpace(protocol)
		if strings.HasPrefix(protocol, keyProtocol) {
			ours = protocol
		} else if protocol != "" {
			others = append(others, protocol)
		}
	}
	return ours, others
}

func secretInProtocol(r *http.Request) string {
	if !isWebSocket(r) {
		return ""
	}
	ours, _ := protocolsOf(r.Header)
	return strings.TrimPrefix(ours, keyProtocol)
}

func removeKeyProtocol(header http.Header) {
	if ours, others := protocolsOf(header); ours != "" && len(others) > 0 {
		header.Set(headerProtocol, strings.Join(others, ", "))
	} else if ours != "" {
		header.Del(headerProtocol)
	}
}

// agreeOnProtocol picks ours if the application picked none. A browser that has offered one refuses an answer without any.
func agreeOnProtocol(r *http.Request, answer http.Header) {
	if ours, _ := protocolsOf(r.Header); ours != "" && answer.Get(headerProtocol) == "" {
		answer.Set(headerProtocol, ours)
	}
}
