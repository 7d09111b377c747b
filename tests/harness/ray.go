package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

// Ray is a real Ray head on loopback.
type Ray struct {
	*Process
	DashboardPort, ClientPort int
}

// RayEnv is the environment in which Ray's programs stay on loopback. It prepares home for that.
func RayEnv(home string) ([]string, error) {
	// Without this file, Ray's dashboard probes the addresses of cloud metadata services.
	err := os.WriteFile(filepath.Join(home, "ray_bootstrap_config.yaml"), []byte("{}\n"), 0o600)
	return []string{
		"HOME=" + home, "PATH=" + Bin("env", "ray", "bin") + ":/usr/bin:/bin",
		"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0", "RAY_USAGE_STATS_ENABLED=0", "RAY_COLOR_PREFIX=0",
	}, err
}

// TLSEnv makes Ray use the certificate in dir.
func TLSEnv(dir string) []string {
	var env []string
	for _, variable := range pki.RayEnv(dir) {
		env = append(env, variable[0]+"="+variable[1])
	}
	return env
}

// TokenEnv makes Ray use a token, unless that is empty.
func TokenEnv(token string) []string {
	if token == "" {
		return nil
	}
	return []string{rayspec.EnvAuthMode + "=token", rayspec.EnvAuthToken + "=" + token}
}

// StartRay runs a head under the certificate in tlsDir and a token, which may be empty. It waits until that takes jobs.
func (c *Cluster) StartRay(ctx context.Context, tlsDir, token string, dashboardPort int, flags ...string) (*Ray, error) {
	// Ray keeps sockets here, whose paths must be short.
	home, err := os.MkdirTemp("/tmp", "ray-")
	if err != nil {
		return nil, err
	}
	c.onStop(func() { _ = os.RemoveAll(home) })
	env, err := RayEnv(home)
	if err != nil {
		return nil, err
	}
	ray, agentPort := &Ray{DashboardPort: dashboardPort, ClientPort: FreePort()}, FreePort()
	ray.Process, err = c.Run(Bin("env", "ray", "bin", "ray"), slices.Concat(env, TLSEnv(tlsDir), TokenEnv(token)), append([]string{"start", "--head", "--block",
		"--node-ip-address=127.0.0.1", "--dashboard-host=127.0.0.1", "--num-cpus=1", "--object-store-memory=100000000", "--temp-dir=" + home,
		"--disable-usage-stats", "--min-worker-port=0", "--max-worker-port=0",
		fmt.Sprint("--port=", FreePort()), fmt.Sprint("--dashboard-port=", dashboardPort),
		fmt.Sprint("--ray-client-server-port=", ray.ClientPort), fmt.Sprint("--dashboard-agent-listen-port=", agentPort)}, flags...)...)
	if err != nil {
		return nil, err
	}
	return ray, ray.WaitUntil(ctx, 3*time.Minute, func() error {
		jobs, err := Fetch(ctx, http.DefaultClient, http.MethodGet, "http://"+Loopback(dashboardPort)+"/api/jobs/", token, "")
		if err == nil && jobs.Status != http.StatusOK {
			err = fmt.Errorf("the job API answers %d", jobs.Status)
		}
		return errors.Join(err,
			expectOK(ctx, http.DefaultClient, "http://"+Loopback(agentPort)+"/api/local_raylet_healthz"))
	})
}

// RunRayTool runs ray or python from Ray's environment, and returns all that it prints.
func RunRayTool(ctx context.Context, home string, extraEnv []string, tool string, args ...string) (string, error) {
	env, err := RayEnv(home)
	if err != nil {
		return "", err
	}
	command := exec.CommandContext(ctx, Bin("env", "ray", "bin", tool), args...)
	command.Dir, command.Env, command.WaitDelay = home, append(env, extraEnv...), 5*time.Second
	output, err := command.CombinedOutput()
	return string(output), err
}
