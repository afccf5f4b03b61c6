//go:build interop

package deploy

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"lakeward/internal/auth/authtest"
	"lakeward/internal/cluster/clustertest"
	"lakeward/internal/config"
)

const chart = "helm/lakeward"

// documented returns the values that the manual installs with.
func documented(t *testing.T) string {
	block := regexp.MustCompile("(?s)```yml\n(.*?)```").FindStringSubmatch(read(t, "../docs/deploying.md"))
	if block == nil {
		t.Fatal("docs/deploying.md shows no values")
	}
	return write(t, filepath.Join(t.TempDir(), "values.yaml"), block[1])
}

func expectFailure(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("want a failure with %q; got %v", text, err)
		}
	}
}

func TestInteropChart(t *testing.T) {
	k, values := startKubernetes(t), documented(t)

	t.Run("the manual's values", func(t *testing.T) {
		must(t, k.helm(t, "lint", "--strict", chart, "-f", values))
		must(t, k.helm(t, "install", "lakeward", chart, "-f", values))
		must(t, k.admit(t, "lakeward"))
		k.expectLinked(t, "lakeward")
		k.pod(t, "lakeward").load(t)
	})

	t.Run("a node runs as its pod says", func(t *testing.T) { runPod(t, k) })

	t.Run("mistaken values", func(t *testing.T) {
		expectFailure(t, k.helm(t, "install", "bare", chart), "image is missing", "lake is missing", "etcd.endpoints is missing", "advertise is missing", "either usersSecret")
		expectFailure(t, k.helm(t, "install", "wrong", chart, "-f", values, "--set",
			"lake=/lake,advertise=kafka,allowAnonymous=true,etcd.user=a,settings.memory=1GiB,settings.registry_password=x,autoscaling.minReplicas=99"),
			"would go with its pod", "not HOST:PORT", "either usersSecret", "go together", "settings.memory is set by the chart", "LAKEWARD_REGISTRY_PASSWORD", "minReplicas is above")
		expectFailure(t, k.helm(t, "install", "wrong", chart, "-f", values, "--set", "replicaCount=2,drainSeconds=1,userID=0"), "replicaCount", "drainSeconds", "userID")
	})

	t.Run("a broken chart", func(t *testing.T) {
		broken := func(from, to string) string {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(chart)))
			path := filepath.Join(dir, "templates", "deployment.yaml")
			write(t, path, strings.Replace(read(t, path), from, to, 1))
			return dir
		}
		expectFailure(t, k.helm(t, "install", "misspelt", broken("readinessProbe", "readynessProbe"), "-f", values), "readynessProbe")
		must(t, k.helm(t, "install", "root", broken("runAsNonRoot: true", "runAsNonRoot: false"), "-f", values))
		expectFailure(t, k.admit(t, "root-lakeward"), "violates PodSecurity", "runAsNonRoot")
	})
}

type named struct{ Name string }

type probe struct {
	HTTPGet struct{ Path, Port, Scheme string }
}

// pod is a Deployment's template, as the API server has stored it.
type pod struct {
	Metadata struct{ Labels, Annotations map[string]string }
	Spec     struct {
		TerminationGracePeriodSeconds int
		Containers                    []struct {
			Args  []string
			Env   []struct{ Name, Value string }
			Ports []struct {
				Name          string
				ContainerPort int
			}
			VolumeMounts                                []struct{ Name, MountPath string }
			StartupProbe, LivenessProbe, ReadinessProbe probe
			SecurityContext                             struct{ ReadOnlyRootFilesystem bool }
		}
		Volumes []struct {
			Name      string
			ConfigMap named
			Secret    struct{ SecretName string }
		}
	}
	// root stands for the container's file system.
	root string
}

func (k *kubernetes) pod(t *testing.T, name string) *pod {
	t.Helper()
	var deployment struct{ Spec struct{ Template pod } }
	k.get(t, "apis/apps/v1", "deployments", name, &deployment)
	p := &deployment.Spec.Template
	p.root = t.TempDir()
	for _, volume := range p.Spec.Volumes {
		if volume.ConfigMap.Name != "" {
			var stored struct{ Data map[string]string }
			k.get(t, "api/v1", "configmaps", volume.ConfigMap.Name, &stored)
			p.mount(t, volume.Name, stored.Data)
		}
	}
	return p
}

func (p *pod) mount(t *testing.T, volume string, files map[string]string) {
	t.Helper()
	for _, mount := range p.Spec.Containers[0].VolumeMounts {
		if mount.Name == volume {
			for name, content := range files {
				write(t, filepath.Join(p.root, mount.MountPath, name), content)
			}
		}
	}
}

// command moves the paths that lie on volumes under root. Any other would be read-only, or missing.
func (p *pod) command(t *testing.T) (args, env []string) {
	t.Helper()
	container := p.Spec.Containers[0]
	for _, arg := range container.Args {
		if flag, path, ok := strings.Cut(arg, "=/"); ok && flag != "--etcd-prefix" {
			if !slices.ContainsFunc(container.VolumeMounts, func(m struct{ Name, MountPath string }) bool { return strings.HasPrefix("/"+path+"/", m.MountPath+"/") }) {
				t.Errorf("%s is on no volume", arg)
			}
			arg = flag + "=" + filepath.Join(p.root, path)
		}
		args = append(args, arg)
	}
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	return args, env
}

// load judges the addresses too, on which no test may listen.
func (p *pod) load(t *testing.T) {
	t.Helper()
	args, env := p.command(t)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags, config.NodeSettings()...)
	must(t, flags.Parse(args))
	c, warnings, err := config.Load(flags, env)
	must(t, err)
	must(t, c.Cluster.Check())
	_, err = c.CheckExposure()
	must(t, err)
	grace := time.Duration(p.Spec.TerminationGracePeriodSeconds) * time.Second
	if len(warnings) > 0 || c.Cluster.DrainTimeout == 0 || c.Cluster.DrainTimeout >= grace || !p.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem {
		t.Errorf("warnings %q, a drain of %v in a grace period of %v, or a writable root", warnings, c.Cluster.DrainTimeout, grace)
	}
	for _, port := range p.Spec.Containers[0].Ports {
		if arg := fmt.Sprintf("--%s=:%d", port.Name, port.ContainerPort); !slices.Contains(args, arg) {
			t.Errorf("%s is not among %q", arg, args)
		}
	}
}

// expectLinked checks the references that the API server does not.
func (k *kubernetes) expectLinked(t *testing.T, name string) {
	t.Helper()
	var service, budget, autoscaler struct {
		Spec struct {
			Selector       object
			Ports          []struct{ TargetPort string }
			ScaleTargetRef struct{ Kind, Name string }
		}
	}
	k.get(t, "api/v1", "services", name, &service)
	k.get(t, "apis/policy/v1", "poddisruptionbudgets", name, &budget)
	k.get(t, "apis/autoscaling/v2", "horizontalpodautoscalers", name, &autoscaler)
	p := k.pod(t, name)
	labels := fmt.Sprint(p.Metadata.Labels)
	if target := autoscaler.Spec.ScaleTargetRef; fmt.Sprint(service.Spec.Selector) != labels || fmt.Sprint(budget.Spec.Selector["matchLabels"]) != labels || target.Kind != "Deployment" || target.Name != name {
		t.Errorf("the pods have %s, but there are %+v, %+v and %+v", labels, service, budget, autoscaler)
	}
	for _, port := range service.Spec.Ports {
		if !slices.ContainsFunc(p.Spec.Containers[0].Args, func(arg string) bool { return strings.HasPrefix(arg, "--"+port.TargetPort+"=") }) {
			t.Errorf("nothing listens on the Service's port %s", port.TargetPort)
		}
	}
}

// runPod does a kubelet's work for the real binary, with every Secret in use, but on loopback.
func runPod(t *testing.T, k *kubernetes) {
	binary := filepath.Join(t.TempDir(), "lakeward")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "../cmd/lakeward").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	etcd := clustertest.StartEtcd(t, clustertest.Options{ClientCertificate: true, Credentials: true})
	values := write(t, filepath.Join(t.TempDir(), "values.yaml"), fmt.Sprintf(`
image: registry.invalid/lakeward:1
lake: /srv/my lake
lakeClaim: lake
advertise: localhost:9092
etcd: {endpoints: [%q], user: %s, passwordSecret: password, caSecret: authority, certificateSecret: client}
usersSecret: users
tls: {certificateSecret: server, clientCASecret: authority}
settings: {retention_bytes: 100000000, topics: [{match: "logs.*", format: text}]}
env: [{name: LAKEWARD_LOG_FORMAT, value: json}]
drainSeconds: 10
autoscaling: {enabled: false}
disruptionBudget: {maxUnavailable: 25%%}
service: {type: LoadBalancer, annotations: {a: b}, ports: {kafka: 443, grpc: 50051, mqtt: 8883}}
userID: null
podLabels: {team: data}
nodeSelector: {pool: ingest}
tolerations: [{key: ingest, operator: Exists}]
extraVolumes: [{name: schemas, emptyDir: {}}]
extraVolumeMounts: [{name: schemas, mountPath: /schemas}]
`, etcd.Address, clustertest.User))
	must(t, k.helm(t, "install", "full", chart, "-f", values))
	must(t, k.admit(t, "full-lakeward"))
	p := k.pod(t, "full-lakeward")
	p.load(t)

	pair := func(c authtest.Certificate) map[string]string {
		return map[string]string{"tls.crt": read(t, c.File), "tls.key": read(t, c.KeyFile)}
	}
	secrets := map[string]map[string]string{
		"password": {"password": clustertest.Password}, "authority": {"ca.crt": read(t, etcd.Authority.File)}, "users": {"users.yaml": "users: []\n"},
		"client": pair(etcd.Client), "server": pair(etcd.Authority.Issue("lakeward", time.Hour)),
	}
	for _, volume := range p.Spec.Volumes {
		p.mount(t, volume.Name, secrets[volume.Secret.SecretName])
	}
	args, env := p.command(t)
	container, addresses := p.Spec.Containers[0], map[string]string{}
	for _, port := range container.Ports {
		addresses[port.Name] = clustertest.FreeAddress(t)
		args[slices.Index(args, fmt.Sprintf("--%s=:%d", port.Name, port.ContainerPort))] = "--" + port.Name + "=" + addresses[port.Name]
	}
	node := start(t, env, binary, args...)
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: etcd.Authority.Client()}}
	ask := func(p probe) int {
		response, err := client.Get(strings.ToLower(p.HTTPGet.Scheme) + "://" + addresses[p.HTTPGet.Port] + p.HTTPGet.Path)
		if err != nil {
			return 0
		}
		_ = response.Body.Close()
		return response.StatusCode
	}
	for _, p := range []probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		node.await(t, p.HTTPGet.Path, func() bool { return ask(p) == http.StatusOK })
	}
	must(t, node.Process.Signal(syscall.SIGTERM))
	<-node.exited
	if log := read(t, node.log); !node.ProcessState.Success() || !strings.Contains(log, `"msg":"draining`) || strings.Contains(log, "is not a setting") {
		t.Errorf("%v:\n%s", node.ProcessState, log)
	}

	must(t, k.helm(t, "upgrade", "full", chart, "-f", values, "--set", "settings.commit_interval=9s"))
	if maps.Equal(k.pod(t, "full-lakeward").Metadata.Annotations, p.Metadata.Annotations) {
		t.Error("a change of the settings replaces no pod")
	}
}
