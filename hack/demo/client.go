package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"

	"github.com/rayguard/rayguard/tests/fixture"
)

// runNotebooks needs the ServiceAccounts viewer and editor.
func (d *demo) runNotebooks(ctx context.Context, cluster *rayv1.RayCluster) error {
	d.step("Calling ray.init() from two pods that have the label rayguard.io/connect")
	fmt.Println("The webhook gives each pod a sidecar, which runs here as a local process with that pod's tokens.")
	for _, caller := range []struct{ account, role, want string }{
		{"viewer", "view", `(?s)403 You do not have access.*?verbs: \[create\]`},
		{"editor", "edit", `sum of squares: 285`},
	} {
		pod := fixture.Connected(namespace, caller.account, cluster.Name)
		if err := d.Client.Create(ctx, pod); err != nil {
			return err
		}
		sidecar, err := d.RunSidecar(ctx, pod, d.ResolveTo(d.proxy.Address))
		if err != nil {
			return err
		}
		output, err := d.runRayTool(ctx, []string{"RAY_ADDRESS=ray://" + sidecar.ClientAddress}, "python", "-c", "import ray; ray.init(); "+job)
		result := regexp.MustCompile(caller.want).FindString(output)
		if result == "" || (err == nil) != (caller.role == "edit") {
			return fmt.Errorf("ray.init() as %s: expected %s, got (%w):\n%s\n%s", caller.account, caller.want, err, output, sidecar.Log())
		}
		fmt.Printf("\nas a ServiceAccount with the role %s:\n  %s\n", caller.role, strings.ReplaceAll(result, "\n", "\n  "))
	}
	return nil
}
