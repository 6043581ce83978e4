package cluster

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/hashicorp/memberlist"
)

var addresses = map[string]string{ // "" for an error
	"weir": "weir:7072", " weir_1.test:80\r": "weir_1.test:80", "10.0.0.1": "10.0.0.1:7072",
	"::1": "[::1]:7072", "[::1]": "[::1]:7072", "[::1]:80": "[::1]:80",
	"weir:": "", "weir:http": "", "weir:0": "", "weir:-1": "", "a:1,b:2": "", "a b": "", "a/b:1": "", "[::]": "", "[": "",
}

func TestParseReachable(t *testing.T) {
	for text, want := range addresses {
		if got, err := parseReachable(text, defaultGossipPort); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gives %v (%v), want %q", text, got, err, want)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	for text := range addresses {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := parseAddress(text, defaultGossipPort)
		if err != nil {
			return
		}
		if again, err := parseAddress(a.String(), 1); err != nil || again != a {
			t.Errorf("%q gives %v, and that gives %v (%v)", text, a, again, err)
		}
	})
}

func TestLoopbackAPIIsNotToldToOtherMachines(t *testing.T) {
	for advertised, want := range map[string]string{"127.0.0.1:7072": "127.0.0.1:7071", "10.0.0.1:7072": ""} {
		self, err := describe(&Config{Self: Member{ID: 1, Name: "a", API: "127.0.0.1:7071"}}, netip.MustParseAddrPort(advertised))
		if err != nil || self.API != want {
			t.Errorf("at %s the API is %q (%v), want %q", advertised, self.API, err, want)
		}
	}
}

// memberlist panics at metadata over its limit.
func TestLargestMetaFits(t *testing.T) {
	api := "[" + strings.Repeat("ffff:", 7) + "ffff%" + strings.Repeat("z", 600) + "]:65535"
	name := strings.Repeat("<", 63)
	cfg := Config{
		Self:    Member{ID: math.MaxUint64, Node: math.MaxUint64, Name: strings.Repeat("n", maxName), Zone: name, Memory: math.MinInt64, Features: math.MaxUint64, API: api},
		Cluster: name, Stateless: true, PeerPort: math.MaxUint16, Fingerprint: math.MaxUint64,
	}
	self, err := describe(&cfg, netip.MustParseAddrPort("10.0.0.1:7072"))
	if err != nil || len(self.encoded) > memberlist.MetaMaxSize {
		t.Errorf("%d bytes of metadata (%v)", len(self.encoded), err)
	}
}

var gossiped = []struct {
	name, meta string
	want       error
}{
	{"2a/a", `{"v":2,"f":7,"p":7073,"a":"10.0.0.1:7071"}`, nil},
	{"2a/a", `{"v":2,"f":7,"p":7073,"from a later release":true}`, nil},
	{"2a/a", `{"v":2,"f":8,"p":7073}`, errFingerprint},
	{"2a/a", `{"v":2,"f":7,"c":"b3RoZXI="}`, otherClusterError("other")},
	{"2a/a", `{"v":2,"f":7,"s":true}`, errStateless},
	{"2a/a", `{"v":1,"f":7,"p":7073}`, errOlder},
	{"a", `{"v":3,"f":"of another type"}`, errNewer},
	{"0/a", `{"v":2,"f":7}`, errForeign},
	{"consul", ``, errForeign},
}

func decode(name, metadata string) (Member, error) {
	return decodeMember(&memberlist.Node{Name: name, Addr: net.IPv4(10, 0, 0, 1), Port: 7072, Meta: []byte(metadata)}, meta{Fingerprint: 7})
}

func TestDecodeMember(t *testing.T) {
	for _, c := range gossiped {
		m, err := decode(c.name, c.meta)
		if !errors.Is(err, c.want) || err == nil && (m.ID != 42 || m.Name != "a" || m.Peer != "10.0.0.1:7073") {
			t.Errorf("%s %s gives %+v (%v), want error %v", c.name, c.meta, m, err, c.want)
		}
	}
}

func FuzzDecodeMember(f *testing.F) {
	for _, c := range gossiped {
		f.Add(c.name, c.meta)
	}
	f.Fuzz(func(t *testing.T, name, meta string) {
		if m, err := decode(name, meta); err == nil && (m.ID == 0 || m.Name == "") {
			t.Errorf("admitted %+v", m)
		}
	})
}
