package address_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/weir/weir/internal/core/address"
)

func TestEveryFormHasOneKey(t *testing.T) {
	for want, forms := range map[string]string{
		"192.0.2.1":      "192.0.2.1| 192.0.2.1\t|192.0.2.1:80|192.0.2.1/32|[192.0.2.1]|::ffff:192.0.2.1|[::FFFF:c000:201]:80|64:ff9b::192.0.2.1",
		"10.0.0.0/8":     "10.0.0.0/8|10.1.2.3/8|::ffff:10.0.0.0/104",
		"2001:db8::1":    "2001:DB8::1|2001:0db8:0:0:0:0:0:0001|[2001:db8::1]|[2001:db8::1%eth0]:443|2001:db8::1%1|2001:db8::1/128",
		"2001:db8::/64":  "2001:db8::7/64|[2001:db8::]/64",
		"64:ff9b::a00:1": "64:ff9b::10.0.0.1",
	} {
		for form := range strings.SplitSeq(forms, "|") {
			if got := address.Canonical(form); got != want || address.CheckTypo(form) != nil {
				t.Errorf("%q: got %q, want %q", form, got, want)
			}
		}
	}
}

func TestOtherKeysCostNoAllocation(t *testing.T) {
	for _, key := range []string{"", "alice", "12345", "sha256:2bb8", "aa:bb:cc:dd:ee:ff", "[login,192.0.2.1]", "[192.0.2.1,x]", `"192.0.2.1"`, "192.0.2.1:login", "user::7", "1.2.3"} {
		allocations := testing.AllocsPerRun(10, func() {
			if _, ok := address.Parse(key); ok {
				t.Errorf("%q is an address", key)
			}
		})
		if allocations > 0 || address.CheckTypo(key) != nil {
			t.Errorf("%q: %v allocations, %v", key, allocations, address.CheckTypo(key))
		}
	}
}

func TestTypos(t *testing.T) {
	for _, key := range []string{"10.0.0.0/33", "10.0.*.*", "010.0.0.1", "10.0.0.256", "10.0.0.1-10.0.0.9", "10.0.0.0/255.0.0.0", "10.1/16", "2001:db8::/129", "10.0.0.0 / 8"} {
		if address.CheckTypo(key) == nil {
			t.Errorf("%q passed", key)
		}
	}
}

func TestTheNarrowestRangeWins(t *testing.T) {
	var table address.Table[string]
	for _, text := range []string{"10.0.0.0/8", "10.1.0.0/16", "10.1.2.3", "2001:db8::/32", "2001:db8:0:1::9", "2001:db8:0:2::/64", "2001:db8:0:2::9"} {
		prefix, _ := address.Parse(text)
		table.Insert(prefix, text)
	}
	for key, want := range map[string]string{
		"10.1.2.3": "10.1.2.3", "10.1.2.4": "10.1.0.0/16", "10.1.2.0/24": "10.1.0.0/16", "10.2.0.0": "10.0.0.0/8", "11.0.0.0": "",
		"2001:db8::/64": "2001:db8::/32", "2001:db8:0:1::/64": "2001:db8:0:1::9", "2001:db8:0:1::8": "2001:db8::/32", "2001:db8:0:2::/64": "2001:db8:0:2::/64",
	} {
		var got string
		allocations := testing.AllocsPerRun(10, func() {
			prefix, _ := address.Parse(key)
			_, got, _ = table.Lookup(prefix)
		})
		if got != want || allocations > 0 {
			t.Errorf("%s: got %q with %v allocations, want %q", key, got, allocations, want)
		}
	}
	table.Delete(netip.MustParsePrefix("10.1.2.3/32"))
	if _, got, _ := table.Lookup(netip.MustParsePrefix("10.1.2.3/32")); got != "10.1.0.0/16" {
		t.Errorf("after a delete: %q", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("[::ffff:10.0.0.1%eth0]:80")
	f.Add("2001:db8::1/56")
	f.Fuzz(func(t *testing.T, text string) {
		prefix, ok := address.Parse(text)
		if _, err := netip.ParsePrefix(text); err == nil && !ok {
			t.Fatalf("%q was refused", text)
		}
		if again, _ := address.Parse(address.Key(prefix)); ok && (again != prefix || !prefix.IsValid()) {
			t.Fatalf("%q is %s, whose key is %s", text, prefix, again)
		}
	})
}
