//go:build unix

package deploytest

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/test/proctest"
)

const zoneLabel = "topology.kubernetes.io/zone"

type metadata struct {
	Name, DeletionTimestamp string
	Labels, Annotations     map[string]string
}

// pod has the fields of a Pod that the kubelet here acts on.
type pod struct {
	Metadata metadata
	Spec     struct {
		NodeName, Subdomain string
		EnableServiceLinks  bool
		Containers          []container
		Volumes             []volume
	}
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   *struct{ FieldRef struct{ FieldPath string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                                []struct{ Name, MountPath string }
	StartupProbe, ReadinessProbe, LivenessProbe httpProbe
}

type httpProbe struct{ HTTPGet struct{ Path, Port string } }

type volume struct {
	Name                  string
	ConfigMap             *struct{ Name string }
	Secret                *struct{ SecretName string }
	PersistentVolumeClaim *struct{ ClaimName string }
}

func (c *container) port(name string) int {
	for _, port := range c.Ports {
		if port.Name == name {
			return port.ContainerPort
		}
	}
	return 0
}

// machine runs the pod of one ordinal, as a process.
type machine struct {
	*proctest.Process
	// addresses says where each port of the container is bound.
	addresses map[int]string
	disk      string
	ready     bool
}

// kubelet stands in for the scheduler, the kubelets and DNS. It runs the pods
// that the real controller asks for, and reports what their probes say.
type kubelet struct {
	*controlPlane
	machines []*machine
	// tlsClient is for calling a pod that has TLS.
	tlsClient *http.Client
	// beforeReady and beforeStop, if set, are called as a pod is about to.
	beforeReady, beforeStop func()
}

// newKubelet makes n machines, each in a zone of its own.
func newKubelet(c *controlPlane, n int) *kubelet {
	k := &kubelet{controlPlane: c}
	for i := range n {
		p, spare := proctest.New(c.t), proctest.New(c.t)
		addresses := map[int]string{7070: p.HTTP, 7071: p.GRPC, 7072: p.Gossip, 7074: spare.HTTP, 6379: spare.GRPC}
		k.machines = append(k.machines, &machine{Process: p, addresses: addresses, disk: c.t.TempDir()})
		c.create("/api/v1/nodes", `{"metadata": {"name": "machine-%d", "labels": {%q: "zone-%[1]d"}}}`, i, zoneLabel)
	}
	return k
}

// rollOut runs pods until every one is ready, and of the StatefulSet's last revision.
func (k *kubelet) rollOut() {
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		for _, p := range list[pod](k.controlPlane, coreAPI+"/pods", nil) {
			k.sync(&p)
		}
		set := get[struct {
			Metadata struct{ Generation int }
			Status   struct{ ObservedGeneration, UpdatedReplicas, ReadyReplicas int }
		}](k.controlPlane, appsAPI+"/statefulsets/weir")
		if n, s := len(k.machines), set.Status; s.ObservedGeneration == set.Metadata.Generation && s.UpdatedReplicas == n && s.ReadyReplicas == n {
			return
		}
	}
	k.t.Fatal("the rollout did not finish")
}

// sync takes one pod a step further.
func (k *kubelet) sync(p *pod) {
	var ordinal int
	_, err := fmt.Sscanf(p.Metadata.Name, "weir-%d", &ordinal)
	must(k.t, err)
	m, c, path := k.machines[ordinal], &p.Spec.Containers[0], coreAPI+"/pods/"+p.Metadata.Name
	switch {
	case p.Spec.NodeName == "":
		k.create(path+"/binding", `{"metadata": {"name": %q}, "target": {"kind": "Node", "name": "machine-%d"}}`, p.Metadata.Name, ordinal)
		m.Args = nil
	case p.Metadata.DeletionTimestamp != "":
		notify(k.beforeStop)
		m.Terminate()
		m.ready = false
		k.call(http.MethodDelete, path+"?gracePeriodSeconds=0", "")
	case m.Args == nil:
		k.start(p, m)
	case !m.Running():
		k.t.Fatalf("%s has crashed", p.Metadata.Name)
	case !m.ready && m.passes(c, c.StartupProbe) && m.passes(c, c.ReadinessProbe):
		notify(k.beforeReady)
		m.ready = true
		k.call(http.MethodPatch, path+"/status", `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`)
	case m.ready && !m.passes(c, c.LivenessProbe):
		k.t.Fatalf("%s fails its liveness probe", p.Metadata.Name)
	}
}

func notify(hook func()) {
	if hook != nil {
		hook()
	}
}

// passes probes as a kubelet does: with no token and no certificate.
func (m *machine) passes(c *container, probe httpProbe) bool {
	status, _, _ := (&proctest.Process{HTTP: m.addresses[c.port(probe.HTTPGet.Port)]}).Get(probe.HTTPGet.Path)
	return status == http.StatusOK
}

func (k *kubelet) start(p *pod, m *machine) {
	c := &p.Spec.Containers[0]
	var seeds, env []string
	for _, other := range k.machines {
		seeds = append(seeds, other.Gossip)
	}
	moves := []string{"=" + p.Spec.Subdomain + ":7072", "=" + strings.Join(seeds, ",")}
	for port, address := range m.addresses {
		moves = append(moves, fmt.Sprint("=:", port), "="+address)
	}
	ip, _, _ := net.SplitHostPort(m.Gossip)
	fields := map[string]string{"metadata.name": p.Metadata.Name, "status.podIP": ip}
	for name, value := range p.Metadata.Labels {
		fields["metadata.labels['"+name+"']"] = value
	}
	for _, v := range c.Env {
		if v.ValueFrom != nil {
			v.Value = fields[v.ValueFrom.FieldRef.FieldPath]
		}
		env, moves = append(env, v.Name+"="+v.Value), append(moves, "$("+v.Name+")", v.Value)
	}
	for _, mount := range c.VolumeMounts {
		// The API server has checked that there is one.
		i := slices.IndexFunc(p.Spec.Volumes, func(v volume) bool { return v.Name == mount.Name })
		moves = append(moves, "="+mount.MountPath, "="+k.mount(p.Spec.Volumes[i], m))
	}
	if m.Token = credentials["api-token"]; slices.ContainsFunc(c.Args, func(arg string) bool { return strings.HasPrefix(arg, "--tls-cert") }) {
		m.Client = k.tlsClient
	}
	start(k.t, m.Process, c.Args, env, moves...)
}

// mount returns a folder with a volume's files.
func (k *kubelet) mount(v volume, m *machine) string {
	switch {
	case v.ConfigMap != nil:
		return folder(k.t, get[struct{ Data map[string]string }](k.controlPlane, coreAPI+"/configmaps/"+v.ConfigMap.Name).Data)
	case v.Secret != nil:
		files := map[string]string{}
		for name, data := range get[struct{ Data map[string][]byte }](k.controlPlane, coreAPI+"/secrets/"+v.Secret.SecretName).Data {
			files[name] = string(data)
		}
		return folder(k.t, files)
	case v.PersistentVolumeClaim != nil:
		return m.disk
	}
	return k.t.TempDir()
}
