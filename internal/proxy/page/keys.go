package page

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// KeyInURL keeps a secret away from Ray and applications, which log their URLs.
var KeyInURL = Page{
	Status:  http.StatusBadRequest,
	Title:   "The key is in the URL",
	Message: "URLs are logged. Send the key only in the header Authorization or X-Api-Key.",
}

// KeyWithoutRight is for a key whose creator lacks the right. Its holder may be an outsider, so it names no one.
var KeyWithoutRight = Page{
	Status:  http.StatusForbidden,
	Title:   "The key does not allow this now",
	Message: "Ask whoever gave it to you for a new one.",
}

// BadKey is for a secret that is not accepted.
func BadKey(reason string) Page {
	return Page{Status: http.StatusUnauthorized, Title: "The key is not valid", Message: reason}
}

// OutsideKey is for a valid key that was made for something else.
func OutsideKey(target names.Target, access []v1alpha1.KeyAccess) Page {
	return Page{
		Status: http.StatusForbidden,
		Title:  "The key does not allow this",
		Message: fmt.Sprintf("It is for the %s, with the access %s. Ask whoever gave it to you for another.",
			Describe(target), accesskey.FormatAccess(access)),
	}
}

// OverQuota is for a key that is past its own limits.
func OverQuota(quota limits.Quota, wait time.Duration) Page {
	var allowed []string
	if quota.PerMinute > 0 {
		allowed = append(allowed, fmt.Sprintf("%d requests a minute", quota.PerMinute))
	}
	if quota.Open > 0 {
		allowed = append(allowed, fmt.Sprintf("%d open at once", quota.Open))
	}
	return Page{
		Status:     http.StatusTooManyRequests,
		RetryAfter: int(math.Ceil(wait.Seconds())),
		Title:      "The key is past its limit",
		Message:    "It allows " + strings.Join(allowed, " and ") + ". Try again later, or ask whoever gave it to you for more.",
	}
}
