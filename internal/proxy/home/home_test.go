package home

import (
	"fmt"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"k8s.io/utils/lru"
)

func TestAccountsOfOneNamespaceShareTheirVisitsToTheHomePage(t *testing.T) {
	home, now, admitted := &Home{visits: lru.New(10)}, time.Now(), 0
	for i := range 50 {
		if home.AdmitsVisit(fmt.Sprint("system:serviceaccount:team:", i), now) {
			admitted++
		}
	}
	assert.Assert(t, admitted == visitsBurst && home.AdmitsVisit("system:serviceaccount:other:0", now))
}
