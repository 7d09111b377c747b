package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"

	"github.com/rayguard/rayguard/tests/harness"
)

const job = `import ray; square = ray.remote(lambda n: n * n); print("sum of squares:", sum(ray.get([square.remote(n) for n in range(10)])))`

func (d *demo) runJobs(ctx context.Context, cluster *rayv1.RayCluster, ray harness.Ray) error {
	d.step("Running the head's programs as local processes")
	fmt.Println("There is no kubelet here. So rayguard's containers and a Ray head run on loopback, with the")
	fmt.Println("arguments and Secrets of their pods, and the demo reports those pods as ready. NetworkPolicies")
	fmt.Println("have no effect on local processes: make e2e shows them on real pods.")
	if err := d.runHead(ctx, cluster, ray); err != nil {
		return err
	}
	access, err := d.waitForAccess(ctx, cluster, true)
	if err != nil {
		return err
	}
	if err := d.kubectl(ctx, "get", "rayaccess", "-n", namespace); err != nil {
		return err
	}

	d.step("Submitting a job three times")
	answer, err := harness.Fetch(ctx, d.proxy.HTTP, http.MethodPost, access.Status.DashboardURL+"/api/jobs/", "", "{}")
	if err != nil || answer.Status != http.StatusUnauthorized {
		return fmt.Errorf("with no token: expected 401, got %d (%w)", answer.Status, err)
	}
	fmt.Printf("\nwith no token:\n  %s\n", strings.SplitN(answer.Body, "\n", 2)[0])
	for _, user := range []struct{ account, role, want string }{
		{"viewer", "view", `(?s)403.*?verbs: \[create\]`},
		{"editor", "edit", `sum of squares: 285`},
	} {
		outcome, err := d.submitAs(ctx, user.account, user.role, cluster.Name)
		output := outcome.Stdout + outcome.Stderr
		// Tracebacks quote Ray's source, so only the last error counts.
		result := regexp.MustCompile(user.want).FindString(output[max(0, strings.LastIndex(output, "Error: ")):])
		if result == "" || (outcome.Code == 0) != (user.role == "edit") {
			return fmt.Errorf("as %s: expected %s, got (%w):\n%s", user.account, user.want, err, output)
		}
		fmt.Printf("\nkubectl rayguard exec %s -- ray job submit, as a user with the role %s:\n  %s\n",
			cluster.Name, user.role, strings.ReplaceAll(result, "\n", "\n  "))
	}
	return d.runNotebooks(ctx, cluster)
}

// submitAs runs the plugin as it would run in a pod, since there is no router here.
func (d *demo) submitAs(ctx context.Context, account, role, cluster string) (harness.Outcome, error) {
	token, tokenErr := harness.NewUser(ctx, d.Client, namespace, account, role)
	kubeconfig, kubeconfigErr := harness.WriteKubeconfig(d.Dir, d.Config, token)
	env, envErr := harness.RayEnv(d.Dir)
	if err := errors.Join(tokenErr, kubeconfigErr, envErr); err != nil {
		return harness.Outcome{}, err
	}
	env = append(env, "KUBERNETES_SERVICE_HOST=unused", d.ResolveTo(d.proxy.Address))
	plugin := harness.Plugin{Kubeconfig: kubeconfig, Namespace: namespace, Dir: d.Dir, Env: env}
	return plugin.Run(ctx, "exec", cluster, "--", "ray", "job", "submit", "--", "python", "-c", job), nil
}

func (d *demo) runRayTool(ctx context.Context, env []string, tool string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	return harness.RunRayTool(ctx, d.Dir, env, tool, args...)
}
