package proxyconfig

import (
	"encoding/json"
	"errors"
	"flag"

	"sigs.k8s.io/yaml"
)

// Args returns the command line that Parse turns back into c.
func (c Config) Args() []string {
	encoded, _ := json.Marshal(c) //nolint:errchkjson // It holds only plain values.
	return []string{"--config=" + string(encoded)}
}

// Parse reads a command line. The operator writes it, from the policy.
func Parse(args []string) (c Config, err error) {
	flags := flag.NewFlagSet("rayguard proxy", flag.ContinueOnError)
	flags.Func("config", "what to serve, in JSON, as the operator writes it", func(text string) error {
		return yaml.UnmarshalStrict([]byte(text), &c)
	})
	if err := flags.Parse(args); err != nil {
		return c, err
	}
	if c.Name == "" && c.Cluster == "" {
		return c, errors.New("--config names nothing to serve: let the operator start the proxy, by a RayGuardPolicy")
	}
	return c, nil
}
