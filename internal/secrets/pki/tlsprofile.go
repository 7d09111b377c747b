package pki

import "crypto/tls"

// TLSProfile uses OpenShift's names. The zero value means TLS 1.2 and later with Go's defaults.
type TLSProfile struct {
	MinVersion string
	Ciphers    []string
	Groups     []string
}

var tlsVersions = map[string]uint16{
	"VersionTLS10": tls.VersionTLS10,
	"VersionTLS11": tls.VersionTLS11,
	"VersionTLS12": tls.VersionTLS12,
	"VersionTLS13": tls.VersionTLS13,
}

// Go offers no choice of TLS 1.3 suites, and we offer none that Go calls insecure.
var tlsCiphers = map[string]uint16{
	"ECDHE-ECDSA-AES128-GCM-SHA256": tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
	"ECDHE-RSA-AES128-GCM-SHA256":   tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
	"ECDHE-ECDSA-AES256-GCM-SHA384": tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
	"ECDHE-RSA-AES256-GCM-SHA384":   tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
	"ECDHE-ECDSA-CHACHA20-POLY1305": tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
	"ECDHE-RSA-CHACHA20-POLY1305":   tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
	"ECDHE-ECDSA-AES128-SHA":        tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA,
	"ECDHE-RSA-AES128-SHA":          tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA,
	"ECDHE-ECDSA-AES256-SHA":        tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA,
	"ECDHE-RSA-AES256-SHA":          tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA,
}

var tlsGroups = map[string]tls.CurveID{
	"X25519MLKEM768":     tls.X25519MLKEM768,
	"SecP256r1MLKEM768":  tls.SecP256r1MLKEM768,
	"SecP384r1MLKEM1024": tls.SecP384r1MLKEM1024,
	"X25519":             tls.X25519,
	"secp256r1":          tls.CurveP256,
	"secp384r1":          tls.CurveP384,
	"secp521r1":          tls.CurveP521,
}

// Apply narrows config to the profile. Names that Go lacks are left out.
func (p TLSProfile) Apply(config *tls.Config) {
	config.MinVersion = tls.VersionTLS12
	if version, ok := tlsVersions[p.MinVersion]; ok {
		config.MinVersion = version
	}
	config.CipherSuites = known(tlsCiphers, p.Ciphers)
	if len(p.Ciphers) > 0 && len(config.CipherSuites) == 0 {
		// An empty list would bring back Go's defaults, which the profile does not allow.
		config.MinVersion = tls.VersionTLS13
	}
	config.CurvePreferences = known(tlsGroups, p.Groups)
}

func known[T uint16 | tls.CurveID](table map[string]T, names []string) []T {
	var ids []T
	for _, name := range names {
		if id, ok := table[name]; ok {
			ids = append(ids, id)
		}
	}
	return ids
}
