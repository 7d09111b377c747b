package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// An update that gets no answer is admitted, so a busy webhook must answer.
func TestRequestThatRunsOutOfTimeIsRefusedAndHoldsUpNoOtherNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var decoding atomic.Int32
		unstick := make(chan struct{})
		defer close(unstick)
		handler := newGate().forAll(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
			if request.Namespace == "stuck" {
				decoding.Add(1)
				<-unstick
			}
			return admission.Allowed("")
		})})
		ask := func(namespace string, size int) *admissionv1.AdmissionResponse {
			body := fmt.Sprintf(`{"request":{"uid":"id","namespace":%q,"object":{"padding":%q}}}`, namespace, strings.Repeat("x", size))
			recorder := httptest.NewRecorder()
			handler.ServeHTTP(recorder, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/?timeout=3s", strings.NewReader(body)))
			var review admissionv1.AdmissionReview
			assert.Check(t, json.Unmarshal(recorder.Body.Bytes(), &review))
			return review.Response
		}
		started := time.Now()
		var asking sync.WaitGroup
		for range 20 {
			asking.Go(func() {
				response := ask("stuck", 2*largeRequest)
				assert.Check(t, !response.Allowed && response.UID == "id" && response.Result.Code == http.StatusTooManyRequests)
			})
		}
		synctest.Wait()
		assert.Assert(t, ask("other", 10).Allowed)
		assert.Equal(t, time.Since(started), time.Duration(0)) // The bubble's clock.
		asking.Wait()
		assert.Assert(t, time.Since(started) < 3*time.Second)
		assert.Equal(t, decoding.Load(), int32(1))
	})
}
