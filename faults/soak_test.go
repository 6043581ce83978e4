//go:build linux

package faults

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/client"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/testkit"
)

var soakTime = flag.Duration("soak", 0, "how long TestSoak runs")

// soak is five holders in three zones and a stateless member, with a secret and
// TLS. The first is never restarted, so that whatever leaks has the whole run to
// show.
type soak struct {
	*running
	stateless *proctest.Process
	client    *client.Client
	dir       string
	tls       *tls.Config
	secrets   []string // the steps of the rotation still to come

	counting sync.Mutex
	events   map[string]int
}

// zones has the zone of each holder. The first has one to itself.
const zones = "abbcc"

func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("pass -soak with a time")
	}
	s := &soak{running: &running{traffic: newTraffic(t)}, dir: t.TempDir(), events: make(map[string]int)}
	paying, working := &customers{soak: s, posted: make(map[threshold]string)}, &work{soak: s}
	webhook := httptest.NewServer(paying)
	t.Cleanup(webhook.Close)
	s.startCluster(webhook.URL)
	flooded := s.flood(s.client, 16, 5*time.Millisecond)
	s.repeat(1, 200*time.Millisecond, paying.serve)
	s.repeat(1, 2*time.Second, func() { _ = paying.export() }) // it is incomplete while a member is missing
	s.repeat(2*slots, 0, working.stream)
	s.repeat(1, 500*time.Millisecond, working.lockOut)
	s.repeat(3, 0, working.takeTurn)

	profiles, err := os.MkdirTemp("", "weir-soak") // not t.TempDir, which goes with the test
	if err != nil {
		t.Fatal(err)
	}
	s.settle()
	s.saveHeap(filepath.Join(profiles, "first.pprof"))
	var samples []sample
	for began := time.Now(); time.Since(began) < *soakTime && !t.Failed(); {
		s.disturb()
		time.Sleep(rand.N(2 * time.Second))
		samples = append(samples, s.sample(s.all[0]))
		if done := 4 - len(s.secrets); len(s.secrets) > 0 && time.Since(began) > *soakTime*time.Duration(done)/5 {
			s.rotate()
		}
	}
	s.start(slices.DeleteFunc(slices.Clone(s.all), (*proctest.Process).Running)...)
	s.saveHeap(filepath.Join(profiles, "last.pprof"))
	s.audit(s.all[0])
	paying.audit()
	working.audit()
	t.Logf("events: %v; %d more checks through the Go client", s.events, flooded.Load())
	checkFlat(t, samples)
}

func (s *soak) startCluster(webhook string) {
	old, next := secret.Generate(), secret.Generate()
	s.secrets = []string{old + "," + next, next + "," + old, next}
	roots := x509.NewCertPool()
	s.tls = &tls.Config{RootCAs: roots, ServerName: "weir.test"}
	for _, name := range []string{"tls", "next"} {
		roots.AppendCertsFromPEM(s.certify(name))
	}
	args := []string{
		"--policies=" + s.writePolicies(), "--secret-file=" + writeFile(s.t, s.path("secret"), old),
		"--tls-cert=" + s.path("tls.crt"), "--tls-key=" + s.path("tls.key"),
		"--webhook=" + webhook, "--webhook-secret=" + secret.Generate(),
	}
	https := &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: s.tls, MaxIdleConnsPerHost: 8}}
	var addrs []string
	process := func(role string) *proctest.Process {
		p := proctest.New(s.t, args...)
		p.Client, p.Args, addrs = https, append(p.Args, role, "--resp="+p.RESP), append(addrs, p.GRPC)
		if len(s.all) > 0 {
			p.Args = append(p.Args, "--join="+s.all[0].Gossip)
		}
		return p
	}
	for _, zone := range zones {
		s.all = append(s.all, process("--zone="+string(zone)))
	}
	s.stateless = process("--stateless")
	s.start(s.all...)
	s.start(s.stateless)
	s.add(s.all...)
	s.add(s.stateless)
	s.client = s.connect(client.Config{Addrs: addrs, TLS: s.tls})
}

// writePolicies writes a file that differs from the last in one number.
func (s *soak) writePolicies() string {
	return writeFile(s.t, s.path("policies"), policies("3650d", 1e9+rand.IntN(1e9))+customerPolicy+workPolicies)
}

// repeat has callers do a job again and again, until the traffic stops.
func (s *soak) repeat(callers int, pause time.Duration, job func()) {
	for range callers {
		s.callers.Go(func() {
			for ; !s.done.Load() && !s.t.Failed(); time.Sleep(pause) {
				job()
			}
		})
	}
}

// insist tries until there is no error, as callers with an id are told to.
func (s *soak) insist(what string, try func() error) {
	deadline := time.Now().Add(30 * time.Second)
	for err := try(); err != nil && s.t.Context().Err() == nil; err = try() {
		if time.Now().After(deadline) {
			s.t.Errorf("%s: %s: %v", time.Now().Format(time.StampMilli), what, err)
			return
		}
		s.count("retries")
		time.Sleep(50 * time.Millisecond)
	}
}

// answered insists on a result that is not degraded.
func (s *soak) answered(what string, try func() (client.Result, error)) (res client.Result) {
	s.insist(what, func() (err error) {
		if res, err = try(); err == nil && res.Degraded {
			return errors.New("the answer is degraded")
		}
		return err
	})
	return res
}

func (s *soak) count(event string) {
	s.counting.Lock()
	defer s.counting.Unlock()
	s.events[event]++
}

// saveHeap saves a profile of the process that is never restarted.
func (s *soak) saveHeap(path string) {
	status, profile, err := s.all[0].Get("/v1/heap")
	if err != nil || status != http.StatusOK {
		s.t.Fatalf("a heap profile: status %d, error %v", status, err)
	}
	s.t.Logf("heap profile: %s", writeFile(s.t, path, string(profile)))
}

func (s *soak) path(name string) string { return filepath.Join(s.dir, name) }

// certify writes a self-signed certificate and its key, and returns the first.
func (s *soak) certify(name string) []byte {
	cert, key := testkit.Certificate(s.t, "weir.test")
	writeFile(s.t, s.path(name+".crt"), cert)
	writeFile(s.t, s.path(name+".key"), key)
	return []byte(cert)
}

// rotate takes the secret one step on. The certificate changes with the last.
func (s *soak) rotate() {
	writeFile(s.t, s.path("secret"), s.secrets[0])
	s.count("secret step")
	if s.secrets = s.secrets[1:]; len(s.secrets) > 0 {
		return
	}
	pair, err := tls.LoadX509KeyPair(s.path("next.crt"), s.path("next.key"))
	for _, ending := range []string{".crt", ".key"} {
		if err == nil {
			err = os.Rename(s.path("next"+ending), s.path("tls"+ending))
		}
	}
	if err != nil {
		s.t.Fatal(err)
	}
	s.count("certificate")
	s.all[0].Until("the new certificate", func() bool {
		conn, err := tls.Dial("tcp", s.all[0].HTTP, s.tls)
		if err != nil {
			return false
		}
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].Equal(pair.Leaf)
	})
}

// disturb makes one event, and waits for the cluster to settle.
func (s *soak) disturb() {
	chosen := 1 + rand.IntN(len(s.all)-1)
	p, event, began := s.all[chosen], "", time.Now()
	down := slices.IndexFunc(s.all, func(p *proctest.Process) bool { return !p.Running() })
	switch roll := rand.IntN(8); {
	case down >= 0 && (roll < 3 || !p.Running()):
		event = "join"
		s.start(s.all[down])
	case roll == 0:
		event = "leave"
		s.terminate(p)
	case roll == 1:
		event = "crash"
		s.fail(p, p.Kill)
	case roll == 2 || roll == 3:
		event = "crash and instant restart"
		s.fail(p, p.Kill)
		s.start(p)
	case roll == 4:
		if event = "pause"; rand.IntN(2) == 0 {
			p = s.all[0]
		}
		s.pause(p, rand.N(4*time.Second))
	case roll == 5:
		event = "crash of a zone"
		s.crashZone(zones[chosen])
	case roll == 6:
		event = "crash of the stateless member"
		s.fail(s.stateless, s.stateless.Kill)
		s.start(s.stateless)
	default:
		event = "policy reload"
		s.writePolicies()
	}
	s.count(event)
	s.t.Logf("%s: %s", began.Format(time.StampMilli), event)
	s.settle()
}

// crashZone kills what runs of a zone, and starts it once the rest have settled.
func (s *soak) crashZone(zone byte) {
	var lost []*proctest.Process
	for i, p := range s.all {
		if zones[i] == zone && p.Running() {
			lost = append(lost, p)
		}
	}
	s.expect(false, lost...)
	s.fail(lost[0], func() { killAll(lost...) })
	s.settle()
	s.start(lost...)
}

// sample is a process's use of what can leak.
type sample map[string]float64

var gauges = regexp.MustCompile(`(?m)^(go_goroutines|process_open_fds|process_resident_memory_bytes) (\S+)$`)

func (s *soak) sample(p *proctest.Process) sample {
	_, body, err := p.Get("/metrics")
	values := make(sample)
	for _, match := range gauges.FindAllSubmatch(body, -1) {
		if values[string(match[1])], err = strconv.ParseFloat(string(match[2]), 64); err != nil {
			break
		}
	}
	if err != nil || len(values) != 3 {
		s.t.Fatalf("metrics: %v, error %v", values, err)
	}
	return values
}

// checkFlat compares medians of the second and last quarters of the run. The
// first is for warming up, and the keys in use grow a little throughout.
func checkFlat(t *testing.T, samples []sample) {
	for name := range samples[0] {
		var medians []float64
		for quarter := range 4 {
			var values []float64
			for _, s := range samples[quarter*len(samples)/4 : (quarter+1)*len(samples)/4] {
				values = append(values, s[name])
			}
			slices.Sort(values)
			medians = append(medians, values[len(values)/2])
		}
		if t.Logf("%s by quarter: %.0f", name, medians); medians[3] > 1.25*medians[1] {
			t.Errorf("%s grew", name)
		}
	}
}
