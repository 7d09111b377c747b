package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/rayguard/rayguard/internal/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
)

const (
	submittedByKey = "rayguard.io/submitted-by"
	// submissionGrowth is how many times its size a submission of many tiny fields takes once it is parsed.
	submissionGrowth   = 16
	maxSubmissionReply = 4 << 10
)

// isSubmission takes in every spelling that Ray might resolve to its route for new jobs.
func isSubmission(r *http.Request) bool {
	return strings.EqualFold(r.Method, http.MethodPost) && path.Clean(r.URL.Path) == "/api/jobs"
}

// submissionSlots takes a body of unknown length for the largest.
func submissionSlots(r *http.Request) int {
	size := r.ContentLength
	if size < 0 {
		size = limits.SubmissionBytes
	}
	return 1 + int(size*submissionGrowth/openRequestCost)
}

// stampSubmitter puts user into a job's metadata, and keeps all else. Ray gets the JSON as we
// encode it, so that no duplicate key or unusual character set can show Ray another name.
func stampSubmitter(body []byte, user string) (stamped []byte, id string, err error) {
	var job, metadata map[string]json.RawMessage
	if json.Unmarshal(body, &job) != nil || job == nil {
		return nil, "", errors.New("its body is not a JSON object: send uncompressed JSON in UTF-8")
	}
	if raw, given := job["metadata"]; given && json.Unmarshal(raw, &metadata) != nil {
		return nil, "", errors.New("its field metadata is not an object: write names and values as strings")
	}
	if metadata == nil {
		metadata = map[string]json.RawMessage{}
	}
	var userErr, metadataErr error
	metadata[submittedByKey], userErr = json.Marshal(user)
	job["metadata"], metadataErr = json.Marshal(metadata)
	_ = json.Unmarshal(job["submission_id"], &id) // Ray makes one up where there is none.
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err = errors.Join(userErr, metadataErr, encoder.Encode(job))
	return out.Bytes(), id, err
}

// stamp replaces the body of request, and reports whether it may go on.
func (h *Handler) stamp(c *call, request *http.Request) bool {
	body, err := io.ReadAll(request.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		h.refuse(c, resultBadRequest, page.TooLargeSubmission)
		return false
	}
	if err == nil {
		body, c.submissionID, err = stampSubmitter(body, c.user.Username)
	}
	if err != nil {
		h.refuse(c, resultBadRequest, page.Page{Status: http.StatusBadRequest, Title: "The job cannot be read", Message: "It was not submitted, because " + err.Error() + "."})
		return false
	}
	request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	request.Header = request.Header.Clone()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Del("Content-Encoding")
	request.Header.Del("Accept-Encoding") // The answer is read for the job's ID.
	return true
}

// noteSubmissionID leaves the answer as it was.
func (c *call) noteSubmissionID(response *http.Response) {
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxSubmissionReply))
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	var reply struct {
		SubmissionID string `json:"submission_id"`
	}
	_ = json.Unmarshal(start, &reply) // A refusal has no ID.
	c.submissionID = cmp.Or(reply.SubmissionID, c.submissionID)
}
