package ring

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
)

// A release that fails this cannot share a cluster with the last: raise layout.
func TestGolden(t *testing.T) {
	small := New(32).Table([]Node{{"a", "x", 2}, {"b", "x", 1}, {"c", "y", 1}, {"d", "z", 2}})
	large := New(Partitions).Table(shape{count: 10, zones: "abcab", mib: []int64{512, 64, 2048}}.nodes(0))
	for _, c := range []struct{ what, got, want string }{
		{"owners", strings.Join(small.owners, ""), "dccbbdcdbaaabaaaddccddbcddaddbad"},
		{"backups", strings.Join(small.backups, ""), "baaddaaaddddddddbcdbaacbbcccacdb"},
		{"digest of a full table", fmt.Sprintf("%x", xxhash.Sum64String(fmt.Sprint(large.owners, large.backups))), "9ea075140c54c2ab"},
		{"hash", fmt.Sprintf("%x", Hash("api", "alice")), "353e560062854ab"},
		{"fingerprint", fmt.Sprintf("%x", Fingerprint(Partitions)), "d58b557897760686"},
	} {
		if c.got != c.want {
			t.Errorf("%s = %s, want %s", c.what, c.got, c.want)
		}
	}
}

func TestFingerprintFollowsPartitions(t *testing.T) {
	if Fingerprint(64) == Fingerprint(Partitions) {
		t.Error("rings of different sizes have one fingerprint")
	}
}

func TestHashKeepsPolicyAndKeyApart(t *testing.T) {
	seen := map[uint64][2]string{}
	for _, pair := range [][2]string{{"a_b", "c"}, {"a", "b_c"}, {"ab", "c"}, {"a", "bc"}, {"c", "ab"}, {"a", "a"}, {"b", "b"}} {
		h := Hash(pair[0], pair[1])
		if other, ok := seen[h]; ok {
			t.Errorf("%q and %q have one hash", pair, other)
		}
		seen[h] = pair
	}
}

func TestHashSpreadsSimilarKeys(t *testing.T) {
	const each = 200
	counts := make([]int, Partitions)
	for i := range each * Partitions {
		counts[Hash("api", "user-"+strconv.Itoa(i))%Partitions]++
	}
	if least, most := slices.Min(counts), slices.Max(counts); least < each*2/3 || most > each*4/3 {
		t.Errorf("partitions have %d to %d keys, want about %d", least, most, each)
	}
}

func TestHashDoesNotAllocate(t *testing.T) {
	key := strings.Repeat("k", 1024)
	if n := testing.AllocsPerRun(100, func() { Hash("api", key) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkHash(b *testing.B) {
	for b.Loop() {
		Hash("api", "user-1234567")
	}
}
