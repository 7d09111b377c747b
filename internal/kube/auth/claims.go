package auth

import (
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/rayguard/rayguard/internal/shared/names"
)

var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.ES256, jose.ES384, jose.ES512, jose.PS256, jose.PS384, jose.PS512, jose.EdDSA,
}

// claimsOf checks no signature. That is left to the API server.
func claimsOf(token string) (claims jwt.Claims, isJWT bool) {
	parsed, err := jwt.ParseSigned(token, algorithms)
	if err != nil {
		return claims, false
	}
	err = parsed.UnsafeClaimsWithoutVerification(&claims)
	return claims, err == nil
}

// SubjectOf returns whom a pod's own token names, for a message.
func SubjectOf(token string) string {
	claims, _ := claimsOf(token)
	return claims.Subject
}

// ownAudiences returns those of a token's audiences that name a Ray cluster or its parent.
func ownAudiences(token string) []string {
	claims, _ := claimsOf(token)
	return slices.DeleteFunc(claims.Audience, func(audience string) bool { return !strings.HasPrefix(audience, names.AudiencePrefix) })
}

// Scope is where a token is used: on any one of Objects, which are written as RESOURCE/NAME. Its zero value is no cluster.
type Scope struct {
	Namespace string
	Objects   []string
}

// admits reports whether a token with these audiences is good here. One without any is the API server's own, and is good everywhere.
func (s Scope) admits(audiences []string) bool {
	return len(audiences) == 0 || slices.ContainsFunc(s.Objects, func(object string) bool {
		return slices.Contains(audiences, names.Audience(s.Namespace, object))
	})
}

// MerelyExpired reports whether a token that was valid before, and is now refused, has expired and was not revoked.
// Only a JWT shows its expiry. Clouds' opaque tokens last minutes and cannot be revoked; OpenShift's last a day, and can.
func MerelyExpired(token string, now time.Time) bool {
	claims, isJWT := claimsOf(token)
	if !isJWT {
		return !strings.HasPrefix(token, "sha256~")
	}
	const clockSkew = 30 * time.Second
	return claims.Expiry != nil && now.Add(clockSkew).After(claims.Expiry.Time())
}
