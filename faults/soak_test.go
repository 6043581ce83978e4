//go:build linux

package faults

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/client"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/testkit"
)

var soakTime = flag.Duration("soak", 0, "how long TestSoak runs")

// soak is five processes with a secret and TLS. The first is never restarted,
// so that whatever leaks has the whole run to show.
type soak struct {
	*running
	dir     string
	tls     *tls.Config
	secrets []string // the steps of the rotation still to come
	events  map[string]int
}

func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("pass -soak with a time")
	}
	s := startSoak(t)
	var addrs []string
	for _, p := range s.all {
		addrs = append(addrs, p.GRPC)
	}
	flooded := s.flood(client.Config{Addrs: addrs, TLS: s.tls}, 16, 5*time.Millisecond)
	var samples []sample
	for began := time.Now(); time.Since(began) < *soakTime && !t.Failed(); {
		s.disturb()
		time.Sleep(rand.N(2 * time.Second))
		samples = append(samples, s.sample(s.all[0]))
		if done := 4 - len(s.secrets); len(s.secrets) > 0 && time.Since(began) > *soakTime*time.Duration(done)/5 {
			s.rotate()
		}
	}
	s.audit(s.all[0])
	t.Logf("events: %v; %d more checks through the Go client", s.events, flooded.Load())
	checkFlat(t, samples)
}

func startSoak(t *testing.T) *soak {
	old, next := secret.Generate(), secret.Generate()
	s := &soak{running: &running{traffic: newTraffic(t)}, dir: t.TempDir(), events: make(map[string]int)}
	s.secrets = []string{old + "," + next, next + "," + old, next}
	roots := x509.NewCertPool()
	s.tls = &tls.Config{RootCAs: roots, ServerName: "weir.test"}
	for _, name := range []string{"tls", "next"} {
		roots.AppendCertsFromPEM(s.certify(name))
	}
	args := []string{
		"--policies=" + writeFile(t, s.path("policies"), policies("3650d", 1e9)), "--secret-file=" + writeFile(t, s.path("secret"), old),
		"--tls-cert=" + s.path("tls.crt"), "--tls-key=" + s.path("tls.key"),
	}
	https := &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: s.tls, MaxIdleConnsPerHost: 8}}
	for i := range 5 {
		p := proctest.New(t, args...)
		if p.Client = https; i > 0 {
			p.Args = append(p.Args, "--join="+s.all[0].Gossip)
		}
		s.all = append(s.all, p)
	}
	s.start(s.all...)
	s.add(s.all...)
	return s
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
	s.events["secret step"]++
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
	s.events["certificate"]++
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
	p, event := s.all[1+rand.IntN(len(s.all)-1)], ""
	down := slices.IndexFunc(s.all, func(p *proctest.Process) bool { return !p.Running() })
	switch roll := rand.IntN(6); {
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
	default:
		event = "policy reload"
		writeFile(s.t, s.path("policies"), policies("3650d", 1e9+rand.IntN(1e9)))
	}
	s.events[event]++
	s.settle()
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
