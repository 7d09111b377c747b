package proxy

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// isSubmission matches every spelling that Ray might resolve to its route for new jobs.
func isSubmission(r *http.Request) bool {
	return strings.EqualFold(r.Method, http.MethodPost) && path.Clean(r.URL.Path) == "/api/jobs"
}

func isDeployment(r *http.Request) bool {
	return strings.EqualFold(r.Method, http.MethodPut) && path.Clean(r.URL.Path) == "/api/serve/applications"
}

// fields is a JSON object whose members pass as they are, since Ray may know more of them than we do.
// Ray gets it as we encode it, so that no duplicate key or unusual character set can show Ray something else than we saw.
type fields map[string]json.RawMessage

func fieldsOf(body []byte) (object fields, err error) {
	if err := json.Unmarshal(body, &object); err != nil || object == nil {
		return nil, errors.New("its body is not a JSON object: send uncompressed JSON in UTF-8")
	}
	return object, nil
}

// field is the zero value for a member that is absent or of another type. Unlike a struct's tag, name must match exactly.
func field[T ~string | fields | []fields](object fields, name string) (value T) {
	_ = json.Unmarshal(object[name], &value)
	return value
}

func (f fields) setText(name, text string) {
	f[name], _ = json.Marshal(text) //nolint:errchkjson // It is a string.
}

func (f fields) encode() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(f)
	return out.Bytes(), err
}

// addEnv adds what the object's runtime_env holds to env.
func (f fields) addEnv(env *history.Env) {
	runtimeEnv := field[fields](f, "runtime_env")
	env.WorkingDir = cmp.Or(env.WorkingDir, field[string](runtimeEnv, "working_dir"))
	variables := field[fields](runtimeEnv, "env_vars")
	for name := range variables {
		env.Variables[name] = field[history.Value](variables, name)
	}
}

// stampJob puts the user, the key and the record's name into a job's metadata. It gives the job an ID, so that it can be found again.
func stampJob(job fields, call located) (*v1alpha1.RayRun, error) {
	metadata := fields{}
	if raw, given := job["metadata"]; given && string(raw) != "null" {
		if err := json.Unmarshal(raw, &metadata); err != nil {
			return nil, errors.New("its field metadata is not an object: write names and values as strings")
		}
	}
	id := cmp.Or(field[string](job, "submission_id"), field[string](job, "job_id"), "raysubmit_"+rand.Text()[:16])
	if !history.KeepsWhole(id) {
		return nil, fmt.Errorf("its submission_id is longer than %d bytes: choose a shorter one", history.TextBytes)
	}
	job.setText("submission_id", id)
	env := history.Env{Variables: map[string]history.Value{}}
	job.addEnv(&env)
	spec := v1alpha1.RayRunSpec{Type: v1alpha1.RunJob, SubmissionID: id, Entrypoint: field[string](job, "entrypoint")}
	run := call.describe(spec, env)

	delete(metadata, names.JobKey)
	delete(metadata, names.JobRun)
	metadata.setText(names.JobSubmittedBy, call.user)
	if call.key != nil {
		metadata.setText(names.JobKey, call.key.Name)
	}
	if call.backend.IsRecorded {
		metadata.setText(names.JobRun, run.Name)
	}
	var err error
	job["metadata"], err = metadata.encode()
	return run, err
}

func describeDeployment(config fields, call located) *v1alpha1.RayRun {
	env := history.Env{Variables: map[string]history.Value{}}
	var importPaths []string
	for _, application := range field[[]fields](config, "applications") {
		importPaths = append(importPaths, field[string](application, "import_path"))
		application.addEnv(&env)
	}
	return call.describe(v1alpha1.RayRunSpec{Type: v1alpha1.RunServe, Entrypoint: strings.Join(importPaths, " ")}, env)
}

// readRun returns the body that Ray is to get, and its record.
func readRun(body []byte, call located) (_ []byte, run *v1alpha1.RayRun, err error) {
	object, err := fieldsOf(body)
	switch {
	case err != nil:
	case isDeployment(call.r):
		run = describeDeployment(object, call)
	default:
		run, err = stampJob(object, call)
	}
	if err == nil {
		body, err = object.encode()
	}
	return body, run, err
}

// takeRun replaces the body of a request that runs code. It answers the caller itself if it returns nil.
func takeRun(w http.ResponseWriter, call authorized, request *http.Request) (run *v1alpha1.RayRun) {
	body, err := io.ReadAll(chargedReader{source: request.Body, call: call})
	if cost := int64(len(body)) * limits.SubmissionGrowth; err == nil && call.ticket.Grow(cost) {
		body, run, err = readRun(body, call.located)
		call.ticket.Shrink(cost)
	} else if err == nil {
		err = errNoRoom
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		call.refuse(w, audit.BadRequest, page.TooLargeSubmission)
	case errors.Is(err, errNoRoom):
		call.refuseBusy(w)
	case err != nil:
		call.refuse(w, audit.BadRequest, page.Page{
			Status:  http.StatusBadRequest,
			Title:   "The job cannot be read",
			Message: "It was not submitted, because " + err.Error() + ".",
		})
	default:
		setBody(request, body)
		request.Header = request.Header.Clone()
		request.Header.Set("Content-Type", "application/json")
		request.Header.Del("Content-Encoding")
		return run
	}
	return nil
}

// chargedReader charges for what has arrived, so that a caller who stalls holds little.
type chargedReader struct {
	source io.Reader
	call   authorized
}

func (r chargedReader) Read(buffer []byte) (int, error) {
	const copies = 2
	count, err := r.source.Read(buffer)
	r.call.presence.Sent()
	if !r.call.ticket.Grow(int64(count * copies)) {
		return count, errNoRoom
	}
	return count, err
}
