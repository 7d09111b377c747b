package proxy

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/harness"
)

var newID = regexp.MustCompile(`,"submission_id":"raysubmit_\w{16}"}\n$`)

// withoutNewID returns nothing for a job that the proxy has given no ID.
func withoutNewID(job string) string {
	if !newID.MatchString(job) {
		return ""
	}
	return newID.ReplaceAllString(job, "}")
}

func TestEverySubmissionNamesItsUser(t *testing.T) {
	var got string
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		got = request.Header.Get("Content-Type") + " " + withoutNewID(string(body))
		_, _ = io.WriteString(w, `{"job_id": "made-up", "submission_id": "made-up"}`)
	})
	post := func(path string, body io.Reader) (int, string) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, r.url+path, body)
		request.Header = http.Header{"Authorization": {"Bearer good"}, "Content-Type": {"application/json; charset=utf-7"}}
		response, err := http.DefaultClient.Do(request)
		assert.NilError(t, err)
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		return response.StatusCode, string(answer)
	}
	const stamp = `"rayguard.io/submitted-by":"good"`
	for body, want := range map[string]string{
		`{"entrypoint": "a < b", "future": 12345678901234567890}`: `{"entrypoint":"a < b","future":12345678901234567890,"metadata":{` + stamp + `}}`,
		`{"metadata": null}`: `{"metadata":{` + stamp + `}}`,
		`{"metadata": {"own": "kept", "rayguard.io/submitted-by": "admin"}}`:        `{"metadata":{"own":"kept",` + stamp + `}}`,
		`{"metadata": {}, "m\u0065tadata": {"rayguard.io\/submitted-by": "admin"}}`: `{"metadata":{` + stamp + `}}`,
	} {
		for _, path := range []string{"/api/jobs/", "/api/jobs", "/api/%6aobs/", "/api//x/../jobs/?a=b"} {
			_, answer := post(path, io.MultiReader(strings.NewReader(body))) // Of unknown length.
			assert.Check(t, is.Equal(got, "application/json "+want), path)
			assert.Check(t, is.Contains(answer, `"job_id": "made-up"`))
		}
	}
	assert.Equal(t, r.log.count(`"submission_id":"raysubmit_`), 16)

	got = ""
	large := `{"entrypoint": "` + strings.Repeat("x", limits.SubmissionBytes) + `"}`
	for body, want := range map[io.Reader]string{
		strings.NewReader(`[]`): "not a JSON object", strings.NewReader(`null`): "not a JSON object", strings.NewReader(`{"metadata": []}`): "field metadata",
		strings.NewReader(large): "limit is 2 MiB", io.MultiReader(strings.NewReader(large)): "limit is 2 MiB",
	} {
		status, answer := post("/api/jobs/", body)
		assert.Check(t, status/100 == 4 && strings.Contains(answer, want) && got == "", answer)
	}
}

func FuzzReadRun(f *testing.F) {
	f.Add(`{"entrypoint": "true", "metadata": {"rayguard.io/submitted-by": "admin"}, "Metadata": 1}`)
	f.Fuzz(func(t *testing.T, body string) {
		var call located
		call.r = httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/api/jobs/", nil)
		call.user = `a"b`
		stamped, _, err := readRun([]byte(body), call)
		if err != nil {
			return
		}
		var job, metadata map[string]json.RawMessage
		assert.NilError(t, json.Unmarshal(stamped, &job))
		assert.NilError(t, json.Unmarshal(job["metadata"], &metadata))
		assert.Equal(t, string(metadata[names.JobSubmittedBy]), `"a\"b"`)
	})
}

func TestJobRecordsItsKeyAndCannotMakeOneUp(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) { _, _ = io.Copy(w, request.Body) })
	submit := func(credential string) string {
		answer, err := harness.Send(http.DefaultClient, r.request(t, "POST", "demo/api/jobs/", credential, strings.NewReader(`{"metadata": {"rayguard.io/key": "made-up"}}`)))
		assert.NilError(t, err)
		return withoutNewID(answer.Body)
	}
	assert.Equal(t, submit(r.newKey("ci", v1alpha1.KeyRun)), `{"metadata":{"rayguard.io/key":"ci","rayguard.io/submitted-by":"alice"}}`)
	assert.Equal(t, submit("bob"), `{"metadata":{"rayguard.io/submitted-by":"bob"}}`)
}
