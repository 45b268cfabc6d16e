package deploy_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"topicgate/test/harness"
)

const chart = root + "/deploy/helm/topicgate"

type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Ports     []struct{ Port int }
		Endpoints []struct {
			TLS struct {
				ServerName string `yaml:"serverName"`
			} `yaml:"tlsConfig"`
		}
		Template struct {
			Spec struct {
				Containers []struct{ Env []struct{ Name string } }
			}
		}
	}
}

// render returns the chart's objects by kind and name.
func render(t *testing.T, args ...string) map[string]object {
	t.Helper()
	args = append(args, "--kube-version", "1.33.0")
	harness.MustRun(t, tool(t, "helm", slices.Concat([]string{"lint", "--strict", chart}, args)...))
	text := harness.MustRun(t, tool(t, "helm", slices.Concat([]string{"template", "topicgate", chart, "--namespace", "streams"}, args)...))
	objects := map[string]object{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var next object
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return objects
		}
		check(t, err)
		objects[next.Kind+"/"+next.Metadata.Name] = next
	}
}

// validatePod lays out a pod's files and variables, and has the gateway check them.
func validatePod(t *testing.T, objects map[string]object) {
	t.Helper()
	dir, certificate := t.TempDir(), harness.NewCA(t).Server(t)
	policies := filepath.Join(dir, "policies")
	files := map[string]string{
		"topicgate.yaml":              strings.ReplaceAll(objects["ConfigMap/topicgate"].Data["topicgate.yaml"], "/etc/topicgate-policies", policies),
		"secrets/gateway-tls/tls.crt": certificate.CertPEM, "secrets/gateway-tls/tls.key": certificate.KeyPEM,
	}
	for name, text := range objects["ConfigMap/topicgate-policies"].Data {
		files["policies/"+name] = text
	}
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	var env []string
	for _, variable := range objects["StatefulSet/topicgate"].Spec.Template.Spec.Containers[0].Env {
		env = append(env, variable.Name+"=redis://127.0.0.1:6379/0") // good for a password too
	}
	validate(t, filepath.Join(dir, "topicgate.yaml"), env...)
}

func TestTheChartsDefaults(t *testing.T) {
	t.Parallel()
	objects := render(t)
	validatePod(t, objects)
	if config := objects["ConfigMap/topicgate"].Data["topicgate.yaml"]; !strings.Contains(config, "advertise: topicgate-kafka.streams.svc") {
		t.Errorf("clients are not sent to the service:\n%s", config)
	}
	if ports := objects["Service/topicgate-kafka"].Spec.Ports; len(ports) != 9 || ports[8].Port != 9100 {
		t.Errorf("the service has the ports %v", ports)
	}
}

func TestTheChartsExample(t *testing.T) {
	t.Parallel()
	objects := render(t, "--values", root+"/deploy/helm/example.yaml", "--set", "serviceMonitor.tlsConfig.serverName=admin.example")
	validatePod(t, objects)
	if scraped := objects["ServiceMonitor/topicgate"].Spec.Endpoints; len(scraped) != 1 || scraped[0].TLS.ServerName != "admin.example" {
		t.Errorf("the monitor scrapes %+v", scraped)
	}
	for instance, want := range map[string]int{"orders": 1, "events": 1, "trades": 5} {
		if ports := objects["Service/topicgate-"+instance].Spec.Ports; len(ports) != want {
			t.Errorf("the service of %s has the ports %v, and wants %d", instance, ports, want)
		}
	}
	for _, name := range []string{"PodDisruptionBudget/topicgate", "ServiceMonitor/topicgate", "ConfigMap/topicgate-policies"} {
		if _, ok := objects[name]; !ok {
			t.Errorf("%s is missing", name)
		}
	}
}

func TestTheChartRefusesMistakes(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{"replica=3": "replica", "redis.url=redis://secret": "url", "instances[0].name=Orders": "Orders"} {
		output := harness.Run(t, tool(t, "helm", "template", "topicgate", chart, "--kube-version", "1.33.0", "--set", setting))
		if output.ExitCode == 0 || !strings.Contains(output.Stderr, want) {
			t.Errorf("%s: got %+v", setting, output)
		}
	}
}
