package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
)

const recordsPerNamespace = 1000

// measureRecords compares submissions with a record and without, and then fills the Kubernetes cluster with as many records as it keeps.
func measureRecords(ctx context.Context) error {
	return withFleet(ctx, history.MaxInAll/recordsPerNamespace*clustersPerNamespace, func(f *fleet) error {
		if _, err := f.secure(ctx, "", fixture.PlainDashboard); err != nil {
			return err
		}
		operatorBefore, proxyBefore, err := f.peaksAtAStart(ctx)
		if err := errors.Join(err, f.createRecords(ctx)); err != nil {
			return err
		}
		operator, proxy, err := f.peaksAtAStart(ctx)
		summary.add("MiB that 100,000 records add to the operator's peak", operator-operatorBefore)
		summary.add("MiB that they add to a proxy's peak", proxy-proxyBefore)
		return errors.Join(err, f.measureHistory(ctx), f.measureSubmissions(ctx))
	})
}

func (f *fleet) peaksAtAStart(ctx context.Context) (operatorMiB, proxyMiB float64, err error) {
	_, err = f.restart(ctx)
	proxy, proxyErr := f.runSharedProxy(ctx)
	if err := errors.Join(err, proxyErr); err != nil {
		return 0, 0, err
	}
	defer proxy.Kill()
	time.Sleep(30 * time.Second) // No metric says when the operator has counted the records.
	return memoryMiB(f.operator.PID(), "VmHWM"), memoryMiB(proxy.PID(), "VmHWM"), nil
}

func (f *fleet) createRecords(ctx context.Context) error {
	f.operator.Stop()
	env := history.Env{WorkingDir: "gcs://_ray_pkg_0123456789abcdef.zip", Variables: map[string]history.Value{"HF_TOKEN": "", "WANDB_API_KEY": ""}}
	return inParallel(ctx, history.MaxInAll, func(ctx context.Context, i int) error {
		cluster := i / recordsPerNamespace * clustersPerNamespace
		run := history.New(namespaceOf(cluster), v1alpha1.RayRunSpec{
			Type:         v1alpha1.RunJob,
			User:         fmt.Sprint("user-", i%20),
			Started:      metav1.Now(),
			Cluster:      fmt.Sprint("cluster-", cluster),
			SubmissionID: fmt.Sprint("raysubmit_", i),
			Entrypoint:   fmt.Sprint("python train.py --config configs/large.yaml --seed ", i),
		}, env)
		history.End(run, v1alpha1.OutcomeSucceeded, "", time.Now())
		return f.Client.Create(ctx, run)
	})
}

func (f *fleet) measureHistory(ctx context.Context) error {
	token, tokenErr := harness.NewUser(ctx, f.Client, namespaceOf(0), "viewer", "rayguard-dashboard-viewer")
	proxy, err := f.runSharedProxy(ctx)
	if err := errors.Join(tokenErr, err); err != nil {
		return err
	}
	defer proxy.Kill()
	return errors.Join(
		timed("seconds for a namespace's history on the home page", func() error {
			return call(ctx, proxy.HTTP, http.MethodGet, f.policy.Status.HomeURL+history.PagePath+"?namespace="+namespaceOf(0), token, "")
		}),
		f.timePlugin(ctx, "history", "-n", namespaceOf(0)))
}

// measureSubmissions takes turns between two namespaces behind one proxy. The second one's policy turns the record off.
func (f *fleet) measureSubmissions(ctx context.Context) error {
	ray, port := harness.ServeApp(fixture.NewJobAPI())
	defer ray.Close()
	unrecorded := fixture.Policy(namespaceOf(clustersPerNamespace), fixture.PlainDashboard, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Priority = 1
		spec.ProxyFrom = f.policy.Name
		spec.History.KeepFor = &metav1.Duration{}
	})
	createErr := f.Client.Create(ctx, unrecorded)
	proxy, err := f.runSharedProxy(ctx)
	if err := errors.Join(createErr, err); err != nil {
		return err
	}

	var submitters [2]func(id int) error
	for i := range submitters {
		namespace := namespaceOf(i * clustersPerNamespace)
		access, err := f.runCluster(ctx, fixture.Cluster(namespace, "jobs", fixture.Param("dashboard-port", fmt.Sprint(port))))
		token, tokenErr := harness.NewUser(ctx, f.Client, namespace, "user", "rayguard-dashboard-user")
		submitters[i] = func(id int) error {
			job := fmt.Sprintf(`{"submission_id": "%d-%d", "entrypoint": "python train.py"}`, i, id)
			return call(ctx, proxy.HTTP, http.MethodPost, access.Status.DashboardURL+"/api/jobs/", token, job)
		}
		if err := errors.Join(err, tokenErr, harness.Wait(ctx, time.Minute, func() error { return submitters[i](-1) })); err != nil {
			return err
		}
	}
	var milliseconds [2][]float64
	for id := range 500 {
		for i, submit := range submitters {
			started := time.Now()
			if err := submit(id); err != nil {
				return err
			}
			milliseconds[i] = append(milliseconds[i], 1000*time.Since(started).Seconds())
		}
	}
	summary.add("milliseconds that a record adds to a submission at the median", harness.Median(milliseconds[0])-harness.Median(milliseconds[1]))
	return nil
}
