//go:build unix

package deploytest

import (
	"crypto/tls"
	"flag"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/testkit"
)

var kubernetes = flag.Bool("kubernetes", false, "test the chart, with helm, etcd, kube-apiserver and kube-controller-manager")

const (
	chart = "../helm"
	// As an editor on Windows saves it.
	chartPolicies = "\uFEFFpolicies:\r\n  default: {limits: [{limit: 60, per: 1h}]}\r\n  once: {limits: [{limit: 1, per: 24h}]} # “{{ . }}”\r\n"
)

func needKubernetes(t *testing.T) {
	if !*kubernetes {
		t.Skip("needs -kubernetes")
	}
	t.Parallel()
}

func TestChartRefusesBadValues(t *testing.T) {
	needKubernetes(t)
	tool(t, nil, "helm", "lint", "--strict", chart, "--set=image=weir:1")
	for value, want := range map[string]string{
		"image=":                    "set image",
		"replica=5":                 "'replica'",
		"memoryMiB=1Gi":             "memoryMiB",
		"tls.clientCASecretName=ca": "set tls.secretName",
	} {
		out, err := exec.CommandContext(t.Context(), testkit.Tool(t, "helm"), "template", chart, "--set=image=weir:1", "--set="+value).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: want an error with %q, got %v\n%s", value, want, err, out)
		}
	}
}

// The chart is installed with its defaults, and then upgraded to TLS with client
// certificates, which replaces every pod.
func TestChartInstallsAndRollsOut(t *testing.T) {
	needKubernetes(t)
	c := startControlPlane(t)
	k := newKubelet(c, 3)
	var nodes []*proctest.Process
	var disks []string
	for _, m := range k.machines {
		nodes, disks = append(nodes, m.Process), append(disks, m.disk)
	}
	c.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "%s", read(t, "deploytest/testdata/servicemonitors.json"))
	c.createSecret("weir", credentials)
	c.helm("install", "weir", chart, "--set=image=weir:1", "--set-file=policies="+folder(t, map[string]string{"p": chartPolicies})+"/p")
	k.rollOut()
	proctest.WaitSettled(len(nodes), nodes...)
	checkObjectsFit(k)
	checkAnnotations(k)
	spendOnce(t, nodes[0], http.StatusOK)
	if code, out := nodes[0].Command("status"); code != 0 {
		t.Errorf("weir status exits with %d:\n%s", code, out)
	}

	cert, key := testkit.Certificate(t, "weir")
	callerCert, callerKey := testkit.Certificate(t)
	caller, err := tls.X509KeyPair([]byte(callerCert), []byte(callerKey))
	must(t, err)
	k.tlsClient = tlsClient(cert, "weir", caller)
	c.createSecret("weir-tls", map[string]string{"tls.crt": cert, "tls.key": key})
	c.createSecret("callers", map[string]string{"ca.crt": callerCert})
	stops := 0
	k.beforeReady = func() { checkSettled(k) }
	k.beforeStop = func() { checkSettled(k); stops++ }
	c.helm("upgrade", "weir", chart, "--reuse-values", "--set=tls.secretName=weir-tls,tls.clientCASecretName=callers",
		"--set=serviceMonitor.enabled=true,serviceMonitor.labels.release=prometheus,resp=true,env.WEIR_DRAIN=100ms",
		`--set-json={"volumes": [{"name": "extra", "emptyDir": {}}], "volumeMounts": [{"name": "extra", "mountPath": "/extra"}]}`)
	if k.rollOut(); stops != len(nodes) {
		t.Errorf("the rollout stopped %d pods", stops)
	}
	checkObjectsFit(k)
	checkServiceMonitor(k)
	spendOnce(t, nodes[1], http.StatusTooManyRequests)
	stranger := proctest.Process{HTTP: nodes[0].HTTP, Token: nodes[0].Token, Client: tlsClient(cert, "weir")}
	if _, err := stranger.Status(); err == nil {
		t.Error("a caller with no certificate got in")
	}
	exercise(t, nodes, disks)
}

// spendOnce checks keys that are spread over the partitions, and may pass once.
func spendOnce(t *testing.T, p *proctest.Process, want int) {
	t.Helper()
	for i := range 200 {
		if status, body, err := p.Post("/v1/check", fmt.Sprintf(`{"policy": "once", "key": "%d"}`, i)); status != want {
			t.Fatalf("key %d: got %d %s %v, want %d", i, status, body, err, want)
		}
	}
}

// checkSettled asks each node for itself, and so does not rely on the probe.
func checkSettled(k *kubelet) {
	k.t.Helper()
	for i, m := range k.machines {
		status, err := m.Status()
		if err != nil || !status.Ready || !status.Settled || len(status.Members) != len(k.machines) {
			k.t.Fatalf("the rollout went on before weir-%d had settled: %+v %v", i, status, err)
		}
		if zone := status.Members[i].Zone; zone != fmt.Sprint("zone-", i) {
			k.t.Errorf("weir-%d is in the zone %q", i, zone)
		}
	}
}

type service struct {
	Metadata metadata
	Spec     struct {
		ClusterIP                string
		PublishNotReadyAddresses bool
		Selector                 map[string]string
		Ports                    []struct{ Name, TargetPort string }
	}
}

// checkObjectsFit checks the references that the API server does not.
func checkObjectsFit(k *kubelet) {
	t, c := k.t, k.controlPlane
	p := get[pod](c, coreAPI+"/pods/weir-0")
	headless := get[service](c, coreAPI+"/services/"+p.Spec.Subdomain).Spec
	if headless.ClusterIP != "None" || !headless.PublishNotReadyAddresses || p.Spec.EnableServiceLinks {
		t.Error("want a headless Service that publishes unready pods, and no service links")
	}
	// The released manifest's claims have these names, and hold its users' usage.
	c.call(http.MethodGet, coreAPI+"/persistentvolumeclaims/data-weir-0", "")

	container := &p.Spec.Containers[0]
	for _, name := range []string{"http", "grpc", "gossip", "monitor", "resp"} {
		if port := container.port(name); port != 0 && !slices.Contains(container.Args, fmt.Sprintf("--%s=:%d", name, port)) {
			t.Errorf("--%s is not on the port of that name", name)
		}
	}
	budget := get[struct{ Spec selecting }](c, "/apis/policy/v1/namespaces/"+namespace+"/poddisruptionbudgets/weir")
	selectors := []map[string]string{budget.Spec.Selector.MatchLabels}
	for _, s := range list[service](c, coreAPI+"/services", nil) {
		selectors = append(selectors, s.Spec.Selector)
		for _, port := range s.Spec.Ports {
			if container.port(port.TargetPort) == 0 {
				t.Errorf("%s: no port is called %q", s.Metadata.Name, port.TargetPort)
			}
		}
	}
	for _, selector := range selectors {
		if len(selector) == 0 || len(list[pod](c, coreAPI+"/pods", selector)) != len(k.machines) {
			t.Errorf("%v does not select the pods", selector)
		}
	}
}

type selecting struct {
	Selector struct{ MatchLabels map[string]string }
}

func checkAnnotations(k *kubelet) {
	annotations, port := get[pod](k.controlPlane, coreAPI+"/pods/weir-0").Metadata.Annotations, 0
	if _, err := fmt.Sscan(annotations["prometheus.io/port"], &port); err != nil || annotations["prometheus.io/scrape"] != "true" {
		k.t.Fatalf("the annotations are %v", annotations)
	}
	checkScrape(k, port, "/metrics")
}

// checkServiceMonitor follows it to a port, as the Prometheus operator would.
func checkServiceMonitor(k *kubelet) {
	monitor := get[struct {
		Spec struct {
			selecting
			Endpoints []struct{ Port, Path string }
		}
	}](k.controlPlane, "/apis/monitoring.coreos.com/v1/namespaces/"+namespace+"/servicemonitors/weir").Spec
	services, p := list[service](k.controlPlane, coreAPI+"/services", monitor.Selector.MatchLabels), get[pod](k.controlPlane, coreAPI+"/pods/weir-0")
	if len(services) != 1 || p.Metadata.Annotations["prometheus.io/scrape"] != "" {
		k.t.Fatalf("want each node to be scraped once; got the Services %v and the annotations %v", services, p.Metadata.Annotations)
	}
	number := 0
	for _, port := range services[0].Spec.Ports {
		if port.Name == monitor.Endpoints[0].Port {
			number = p.Spec.Containers[0].port(port.TargetPort)
		}
	}
	checkScrape(k, number, monitor.Endpoints[0].Path)
}

func checkScrape(k *kubelet, port int, path string) {
	k.t.Helper()
	if _, body, err := (&proctest.Process{HTTP: k.machines[0].addresses[port]}).Get(path); !strings.Contains(string(body), "\nweir_members 3\n") {
		k.t.Errorf("port %d, %s: got %.200q %v", port, path, body, err)
	}
}
