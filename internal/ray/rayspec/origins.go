package rayspec

import (
	"net"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// AnyOrigin stands for every web page in AnnotationCORSOrigins.
const AnyOrigin = "*"

var defaultWebPorts = map[string]string{"http": "80", "https": "443"}

// allowOrigin stores an origin as browsers write it in the header Origin.
func (o *OwnerOptions) allowOrigin(entry string) (remedy string) {
	if entry == AnyOrigin {
		o.CORSOrigins = append(o.CORSOrigins, entry)
		return ""
	}
	entry = strings.TrimSuffix(strings.ToLower(entry), "/")
	origin, err := url.Parse(entry)
	if err != nil || !isOrigin(origin) || entry != origin.Scheme+"://"+origin.Host {
		return `write each origin as a scheme and a host without a path, such as "https://chat.example.com, http://localhost:3000"`
	}
	o.CORSOrigins = append(o.CORSOrigins, strings.TrimSuffix(entry, ":"+defaultWebPorts[origin.Scheme]))
	return ""
}

func isOrigin(origin *url.URL) bool {
	host := origin.Hostname()
	hasHost := net.ParseIP(host) != nil || len(validation.IsDNS1123Subdomain(host)) == 0
	return hasHost && defaultWebPorts[origin.Scheme] != "" && !strings.HasSuffix(origin.Host, ":")
}
