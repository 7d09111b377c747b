// Package history describes the RayRuns, which the operator and the Shared proxy write, and the plugin and the home page show.
package history

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// The labels of a RayRun.
const (
	// LabelFollowedBy names the Shared proxy that still has to complete or archive it.
	LabelFollowedBy = names.Prefix + "followed-by"
	// LabelOpen is on that of a RayJob which has not ended.
	LabelOpen = names.Prefix + "open"
	// LabelJob finds that of a job, by JobLabel.
	LabelJob = names.Prefix + "job"
)

// What a record keeps at most, in bytes of JSON.
const (
	entrypointBytes = 2048
	// TextBytes is for a name, an ID or an address.
	TextBytes     = 256
	variableBytes = 60
	maxVariables  = 50
)

// CertificatePrefix starts the user of a session at the relay. Whoever signs a certificate can write any name into it.
const CertificatePrefix = "certificate:"

// searchedBytes is enough to hide a value that crosses the cut, and little enough to search quickly.
const searchedBytes = 16 << 10

const hidden = "(hidden)"

// Env is the part of a runtime_env that a record describes.
type Env struct {
	WorkingDir string           `json:"working_dir"`
	Variables  map[string]Value `json:"env_vars"`
}

// Value is a variable's. Ray refuses one that is no string, and then quotes it in its message.
type Value string

// UnmarshalJSON takes anything but a string as it is written.
func (v *Value) UnmarshalJSON(written []byte) error {
	if bytes.HasPrefix(written, []byte(`"`)) {
		return json.Unmarshal(written, (*string)(v))
	}
	*v = Value(written)
	return nil
}

// Hide removes the secrets of keys and the values of variables from text. A short value would match by chance.
func (e Env) Hide(text string) string {
	const shortest = 8
	// One value may be a part of another, as a host is of a URL with a password.
	longestFirst := slices.SortedFunc(maps.Values(e.Variables), func(a, b Value) int { return len(b) - len(a) })
	for _, value := range longestFirst {
		if len(value) >= shortest {
			text = strings.ReplaceAll(text, string(value), hidden)
		}
	}
	return accesskey.Redact(text)
}

// Entrypoint returns what a record keeps of a command.
func (e Env) Entrypoint(command string) string {
	return clip(e.Hide(clip(command, searchedBytes)), entrypointBytes)
}

// LastWords returns what a record keeps of Ray's message.
func (e Env) LastWords(message string) string {
	return rayspec.LastWords(e.Hide(message[max(0, len(message)-searchedBytes):]))
}

// New returns a record that is running. Its name is random.
func New(namespace string, spec v1alpha1.RayRunSpec, env Env) *v1alpha1.RayRun {
	spec.Entrypoint = env.Entrypoint(spec.Entrypoint)
	spec.User = clip(spec.User, TextBytes)
	spec.SubmissionID = clip(spec.SubmissionID, TextBytes)
	spec.WorkingDir = clip(withoutCredentials(env.WorkingDir), TextBytes)
	variables := slices.Sorted(maps.Keys(env.Variables))
	for _, name := range variables[:min(len(variables), maxVariables)] {
		spec.Variables = append(spec.Variables, clip(name, variableBytes))
	}

	run := &v1alpha1.RayRun{Spec: spec, Status: v1alpha1.RayRunStatus{Outcome: v1alpha1.OutcomeRunning}}
	run.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("RayRun"))
	run.Namespace = namespace
	run.Name = strings.ToLower(string(spec.Type) + "-" + rand.Text()[:12])
	run.Labels = map[string]string{}
	return run
}

func clip(text string, bytes int) string {
	for i, letter := range text {
		if bytes -= sizeInJSON(letter); bytes < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

func sizeInJSON(letter rune) int {
	if letter < ' ' || strings.ContainsRune("<>&\"\\\u2028\u2029\ufffd", letter) {
		return len(`\u0000`) // At most.
	}
	return utf8.RuneLen(letter)
}

// KeepsWhole reports whether a record has room for all of an ID.
func KeepsWhole(id string) bool { return clip(id, TextBytes) == id }

// withoutCredentials leaves out a password, and the signature of a presigned URL.
func withoutCredentials(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "(not a URL)"
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

// JobLabel stands for a submission ID, which may be any text, on the cluster of this name or UID.
func JobLabel(cluster, submissionID string) string {
	sum := sha256.Sum256([]byte(cluster + " " + submissionID))
	return hex.EncodeToString(sum[:16])
}

// IsRunning is false once a record has its outcome.
func IsRunning(run *v1alpha1.RayRun) bool { return run.Status.Outcome == v1alpha1.OutcomeRunning }

// End gives a record its outcome, unless it has one.
func End(run *v1alpha1.RayRun, outcome v1alpha1.Outcome, note string, now time.Time) {
	if IsRunning(run) {
		run.Status.Outcome = outcome
		run.Status.Note = note
		run.Status.Ended = metav1.NewTime(now)
	}
	if run.Status.Outcome == v1alpha1.OutcomeRefused { // It is not the job of that ID.
		delete(run.Labels, LabelJob)
	}
}

// Objects are those on whose dashboard a right shows the record, as RESOURCE/NAME. A Summary takes a right on all clusters.
func Objects(run *v1alpha1.RayRun) []string {
	return strings.Fields(names.RayClusters + "/" + run.Spec.Cluster + " " + run.Spec.Parent)
}

// Why returns the last line of the explanation for an outcome.
func Why(run *v1alpha1.RayRun) string {
	text := strings.TrimSpace(cmp.Or(run.Status.Reported.Message, run.Status.Note))
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// NewestFirst sorts records.
func NewestFirst(a, b v1alpha1.RayRun) int {
	return cmp.Or(b.Spec.Started.Compare(a.Spec.Started.Time), strings.Compare(a.Name, b.Name))
}

// NotRecorded says what no history can know.
const NotRecorded = "Code that went round the Shared proxy has no record: --direct, kubectl exec, kubectl ray, a Dedicated proxy, " +
	"and jobs that other jobs started."

// PagePath is the history on the home page's host. Below it, NAMESPACE/NAME is a record's log.
const PagePath = "/history"

// LogPath is where that host serves a record's log.
func LogPath(run *v1alpha1.RayRun) string { return path.Join(PagePath, run.Namespace, run.Name) }
