package proxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// isSubmission matches every spelling that Ray might resolve to its route for new jobs.
func isSubmission(r *http.Request) bool {
	return strings.EqualFold(r.Method, http.MethodPost) && path.Clean(r.URL.Path) == "/api/jobs"
}

// stampSubmitter puts user and the name of a key, if any, into a job's metadata, and keeps all else. Ray gets the JSON as we
// encode it, so that no duplicate key or unusual character set can show Ray another name.
func stampSubmitter(body []byte, user, key string) (stamped []byte, id string, err error) {
	var job, metadata map[string]json.RawMessage
	if err := json.Unmarshal(body, &job); err != nil || job == nil {
		return nil, "", errors.New("its body is not a JSON object: send uncompressed JSON in UTF-8")
	}
	if raw, given := job["metadata"]; given {
		if err := json.Unmarshal(raw, &metadata); err != nil {
			return nil, "", errors.New("its field metadata is not an object: write names and values as strings")
		}
	}
	if metadata == nil {
		metadata = map[string]json.RawMessage{}
	}
	var userErr, keyErr, metadataErr error
	metadata[names.JobSubmittedBy], userErr = json.Marshal(user)
	delete(metadata, names.JobKey)
	if key != "" {
		metadata[names.JobKey], keyErr = json.Marshal(key)
	}
	job["metadata"], metadataErr = json.Marshal(metadata)
	_ = json.Unmarshal(job["submission_id"], &id) // Ray makes one up where there is none.
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encodeErr := encoder.Encode(job)
	return out.Bytes(), id, errors.Join(userErr, keyErr, metadataErr, encodeErr)
}

// stamp replaces the body of request. It answers the caller itself unless it returns true.
func stamp(w http.ResponseWriter, call authorized, request *http.Request) (id string, stamped bool) {
	body, err := io.ReadAll(chargedReader{source: request.Body, call: call})
	if err == nil {
		body, id, err = stampWithin(call.ticket, body, call.user, call.keyName())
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
		request.Header.Del("Accept-Encoding") // The answer is read for the job's ID.
	}
	return id, err == nil
}

// stampWithin holds the memory for parsing only while it parses.
func stampWithin(ticket *limits.Ticket, body []byte, user, key string) (stamped []byte, id string, err error) {
	cost := int64(len(body)) * limits.SubmissionGrowth
	if !ticket.Grow(cost) {
		return nil, "", errNoRoom
	}
	defer ticket.Shrink(cost)
	return stampSubmitter(body, user, key)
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

// submissionID reads the job's ID from Ray's answer, and puts back what it has read.
func submissionID(response *http.Response) string {
	start, _ := io.ReadAll(io.LimitReader(response.Body, limits.SubmissionReplyBytes))
	response.Body = struct {
		io.Reader
		io.Closer
	}{
		Reader: io.MultiReader(bytes.NewReader(start), response.Body),
		Closer: response.Body,
	}
	var reply struct {
		SubmissionID string `json:"submission_id"`
	}
	_ = json.Unmarshal(start, &reply) // A refusal has no ID.
	return reply.SubmissionID
}
