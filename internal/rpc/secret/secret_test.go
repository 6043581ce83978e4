package secret

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	older = "the-older-secret-0123456789"
	newer = "the-newer-secret-0123456789"
	other = "some-other-secret-0123456789"
)

func parse(t *testing.T, text string) *Keys {
	t.Helper()
	k, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func sameKeys(a, b *Keys) bool {
	return slices.EqualFunc(a.Keyring().GetKeys(), b.Keyring().GetKeys(), bytes.Equal)
}

func TestGenerate(t *testing.T) {
	if a, b := Generate(), Generate(); len(a) != 64 || sameKeys(parse(t, a), parse(t, b)) {
		t.Errorf("generated %q and %q", a, b)
	}
}

// Nodes of all releases must derive these. They were worked out with Python's hmac.
func TestGoldenKeys(t *testing.T) {
	k := parse(t, older)
	if got := hex.EncodeToString(k.Keyring().GetPrimaryKey()); got != "25ee037a9d5ee9cae4235102861fdb75ed0bb5c0607e9da8d786961925a010f4" {
		t.Errorf("gossip key = %s", got)
	}
	if got := hex.EncodeToString(k.accepted()[0].PrivateKey.(ed25519.PrivateKey).Seed()); got != "846bf7fc179244b65876b8eee6bdd0f2b09524c588c28899c147ca0b0218e99c" {
		t.Errorf("peer key = %s", got)
	}
}

func TestSpellingDoesNotMatter(t *testing.T) {
	want := parse(t, older+","+newer)
	for _, form := range []string{"%s\r\n%s\r\n", "\uFEFF%s\n%s", "  %s ,\t%s, ", "%s\u00a0%s", "%s,%s,%[1]s"} {
		if !sameKeys(parse(t, fmt.Sprintf(form, older, newer)), want) {
			t.Errorf("%q gives other keys", form)
		}
	}
}

func TestBadTextIsRefusedAndChangesNothing(t *testing.T) {
	var many []string
	for range maxSecrets + 1 {
		many = append(many, Generate())
	}
	k := parse(t, older)
	for text, want := range map[string]string{
		"":                      "empty: make one with `weir keygen`",
		"\uFEFF ,\r\n":          "empty",
		"fifteen-bytes-1":       "shorter than 16 bytes (commas and spaces separate secrets): make one with `weir keygen`",
		newer + " hunter2":      "secret 2 of 2 is shorter",
		"\xff\xfe" + newer:      "not UTF-8",
		"a\x00b\x00" + newer:    "not UTF-8",
		strings.Join(many, ","): "more than 8",
	} {
		err := k.Set(text)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("Set(%q) = %v, want %q", text, err, want)
		}
		for _, s := range []string{newer, "hunter2", "fifteen", many[0]} {
			if strings.Contains(err.Error(), s) {
				t.Errorf("the error shows the secret: %v", err)
			}
		}
	}
	if !sameKeys(k, parse(t, older)) {
		t.Error("bad text changed the keys")
	}
}

func TestNoSecretCannotBecomeOne(t *testing.T) {
	var k *Keys
	if err := k.Set(older); err == nil || !strings.Contains(err.Error(), "restart") {
		t.Errorf("Set = %v", err)
	}
}

// Under -race this also shows that Set leaves alone the slice that memberlist decrypts with.
func TestKeyringFollowsSet(t *testing.T) {
	k := parse(t, older)
	var readers sync.WaitGroup
	defer readers.Wait()
	for _, secrets := range [][]string{{older, newer, other}, {older, other}, {newer, older, other}, {other}, {newer}} {
		readers.Go(func() {
			for range 1000 {
				if len(slices.Concat(k.Keyring().GetKeys()...)) == 0 {
					t.Error("the keyring was empty, which turns encryption off")
				}
			}
		})
		text := strings.Join(secrets, ",")
		if err := k.Set(text); err != nil {
			t.Fatal(err)
		}
		if !sameKeys(k, parse(t, text)) {
			t.Errorf("wrong keys after Set(%q)", text)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"", older, "\uFEFF" + older + "\r\n" + newer, older + ",short", "\xff\xfe"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		secrets, err := split(text)
		if err != nil {
			return
		}
		again, err := split(strings.Join(secrets, ","))
		if err != nil || !slices.Equal(again, secrets) {
			t.Errorf("%q gave %q, and that gave %q, %v", text, secrets, again, err)
		}
	})
}
