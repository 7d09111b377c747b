//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

var firstJob = regexp.MustCompile(`(?m)^kubectl rayguard (exec demo .*ray job submit .*)$`)

// runsTheManualsFirstJobs takes each from its page. The cluster must be named demo, and have one worker.
func (s stage) runsTheManualsFirstJobs(plugin harness.Plugin) {
	s.T.Helper()
	const printed = "'CPU': 1.0"
	for _, page := range []string{"README.md", "docs/tutorial.md"} {
		text, err := os.ReadFile(filepath.Join(harness.Root(), page))
		s.Must(err)
		match := firstJob.FindSubmatch(text)
		assert.Assert(s.T, match != nil, "%s shows no job", page)
		words, err := run("", nil, "bash", "-c", `printf '%s\n' `+strings.Replace(string(match[1]), "-n team-a ", "", 1))
		s.Must(err)
		outcome := plugin.Run(ctx, strings.Split(strings.TrimSpace(words), "\n")...)
		assert.Assert(s.T, outcome.Code == 0 && strings.Contains(outcome.Stdout, printed), "%s: %v", page, outcome)
	}

	objects, err := harness.ReadObjects(filepath.Join(harness.Root(), "examples", "pipeline.yaml"))
	s.Must(err)
	for _, obj := range objects {
		obj.SetNamespace(s.Namespace)
		if obj.GetKind() != "Job" {
			s.Create(obj)
			continue
		}
		var job batchv1.Job
		s.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &job))
		job.Spec.Template.Spec.Containers[0].Image = rayImage
		asOpenShiftWould(&job.Spec.Template.Spec)
		s.Create(&job)
	}
	s.Eventually(func() error {
		return testenv.Expect("pods that succeeded", testenv.Get[batchv1.Job](s.Env, "pipeline").Status.Succeeded, 1)
	})
	log, err := kubectl("logs", "-n", s.Namespace, "job/pipeline", "-c", "submit")
	s.Must(err)
	assert.Assert(s.T, is.Contains(log, printed))
}
