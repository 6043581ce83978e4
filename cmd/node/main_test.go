//go:build unix

package main

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/testkit"
)

func TestMain(m *testing.M) { proctest.Main(m) }

type result struct {
	Allowed, Degraded bool
	Limit, Remaining  int64
}

// post expects a status, and returns the answer.
func post(t *testing.T, p *proctest.Process, path, request string, want int) (res result) {
	t.Helper()
	status, body, err := p.Post(path, request)
	if err != nil || status != want || json.Unmarshal(body, &res) != nil {
		t.Fatalf("%s %.200s: %d %s (%v), want status %d", path, request, status, body, err, want)
	}
	return res
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func policyFile(t *testing.T, text string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "policies.yaml"), text)
}

func TestThePrintedCurlLineWorks(t *testing.T) {
	t.Parallel()
	p := proctest.Start(t)
	p.WaitLog("alice")
	for _, address := range []string{p.HTTP, p.GRPC, p.Gossip, p.Peer} {
		if !regexp.MustCompile(`(?m)^  \w+ +` + address + `$`).MatchString(p.Logs()) {
			t.Errorf("it does not say that it listens on %s", address)
		}
	}
	testkit.Tool(t, "curl")
	out, err := exec.Command("sh", "-c", regexp.MustCompile(`curl .*`).FindString(p.Logs())+" --noproxy '*'").Output()
	if err != nil || !strings.Contains(string(out), `{"allowed":true,"limit":60,"remaining":59,`) {
		t.Fatalf("curl: %v\n%s", err, out)
	}
}

func TestUsageOutlivesARestart(t *testing.T) {
	t.Parallel()
	const check = `{"policy":"p","key":"alice","limits":[{"limit":1,"per":"1d"}]}`
	p := proctest.Start(t)
	post(t, p, "/v1/check", check, http.StatusOK)
	p.Terminate()
	p.Start()
	p.WaitReady()
	post(t, p, "/v1/check", check, http.StatusTooManyRequests)
}

func TestAnEmptyDataDirWritesNothing(t *testing.T) {
	t.Parallel()
	p := proctest.Start(t, "--data-dir=", "--drain=0s")
	post(t, p, "/v1/check", `{"policy":"default","key":"alice"}`, http.StatusOK)
	p.Terminate()
	if files, err := os.ReadDir(p.Dir); err != nil || len(files) != 0 {
		t.Errorf("it left %v (%v)", files, err)
	}
}

// None of these gets as far as binding an address beyond loopback.
func TestUnsafeFlagsAreRefused(t *testing.T) {
	t.Parallel()
	empty := write(t, filepath.Join(t.TempDir(), "token"), "\n")
	for _, test := range []struct{ args, remedy string }{
		{"--http=0.0.0.0:0", "--api-token"},
		{"--grpc=:0", "--no-auth"},
		{"--resp=:0", "--no-auth"},
		{"--http=0.0.0.0:0 --admin-token=hush-hush", "--api-token"},
		{"--http=0.0.0.0:0 --api-token=,", "--api-token"},
		{"--http=0.0.0.0:0 --api-token-file=" + empty, "is empty"},
		{"--gossip=0.0.0.0:0", "--secret"},
		{"--peer=0.0.0.0:0", "--secret"},
		{"--secret=hush-hush", "keygen"},
		{"--api-token=hush-hush --no-auth", "remove one"},
		{"--secret=hush-hush --secret-file=secret", "remove one"},
		{"--tls-cert=cert.pem", "--tls-key"},
		{"--tls-client-ca=ca.pem", "--tls-cert"},
		{"--policies=missing.yaml", "--policies"},
		{"--data-dir=" + empty, "--data-dir"},
	} {
		p := proctest.New(t, strings.Fields(test.args)...)
		p.Start()
		if code := p.Wait(); code != 1 || !strings.Contains(p.Logs(), test.remedy) || strings.Contains(p.Logs(), "hush") {
			t.Errorf("%s: exit code %d, want 1 with %q and no secret", test.args, code, test.remedy)
		}
	}
}

func TestBadInputChargesNothing(t *testing.T) {
	t.Parallel()
	p := proctest.Start(t, "--policies", policyFile(t, `policies: {p: {limits: [{limit: 5, per: 1d}]}}`))
	const good = `{"policy":"p","key":"alice"}`
	post(t, p, "/v1/check", good+good, http.StatusBadRequest)
	post(t, p, "/v1/check", good+strings.Repeat(" ", 4<<20), http.StatusRequestEntityTooLarge)
	post(t, p, "/v1/check", `{"policy":"p","key":"alice","cots":2}`, http.StatusBadRequest)
	post(t, p, "/v1/batch", `{"checks":[`+good+`,{"policy":"q","key":"alice"}]}`, http.StatusNotFound)
	if res := post(t, p, "/v1/peek", good, http.StatusOK); res.Remaining != 5 {
		t.Errorf("%d remain of 5", res.Remaining)
	}
}

func TestPoliciesReload(t *testing.T) {
	t.Parallel()
	const alice = `{"policy":"p","key":"alice"}`
	file := policyFile(t, `policies: {p: {limits: [{limit: 5, per: 30d}]}}`)
	p := proctest.Start(t, "--policies", file)
	post(t, p, "/v1/check", alice, http.StatusOK)

	write(t, file, `policies: {p: {limits: [{limit: 7, per: 30d}]}}`)
	p.Until("the new limit", func() bool { return post(t, p, "/v1/peek", alice, http.StatusOK).Limit == 7 })

	// The same file, size and time, written through another directory: nothing
	// but the signal can tell of this change.
	info, err := os.Stat(file)
	link := filepath.Join(t.TempDir(), "link")
	if err != nil || os.Link(file, link) != nil || os.Chtimes(write(t, link, `policies: {p: {limits: [{limit: 9, per: 30d}]}}`), info.ModTime(), info.ModTime()) != nil {
		t.Fatal("cannot change the file unseen")
	}
	p.Signal(syscall.SIGHUP)
	p.Until("the limit after SIGHUP", func() bool { return post(t, p, "/v1/peek", alice, http.StatusOK).Limit == 9 })

	write(t, file, `policies: {p: {limits: [{limt: 1, per: 30d}]}}`)
	p.WaitLog("limt")
	if res := post(t, p, "/v1/peek", alice, http.StatusOK); res.Limit != 9 || res.Remaining != 8 {
		t.Errorf("after a bad file: %+v, want 8 of 9", res)
	}
	if _, status, _ := p.Get("/v1/status"); !strings.Contains(string(status), "limt") {
		t.Errorf("the status does not tell of the bad file: %s", status)
	}
}

func TestTheWrongSecretStaysOut(t *testing.T) {
	t.Parallel()
	secrets := []string{secret.Generate(), secret.Generate()}
	member := proctest.Start(t, "--secret", secrets[0])
	stranger := proctest.New(t, "--secret", secrets[1], "--join", member.Gossip)
	stranger.Start()
	for i, p := range []*proctest.Process{member, stranger} {
		p.Until("a warning about the secret", func() bool { return regexp.MustCompile(`level=(WARN|ERROR).*secret`).MatchString(p.Logs()) })
		p.Until("a cluster of one", func() bool {
			status, err := p.Status()
			return err == nil && len(status.Members) == 1
		})
		if strings.Contains(p.Logs(), secrets[i]) {
			t.Error("the secret is in the log")
		}
	}
}

func TestASecondNodeOfOneNameIsRefused(t *testing.T) {
	t.Parallel()
	first := proctest.Start(t, "--name=twin")
	second := proctest.New(t, "--name=twin", "--join", first.Gossip)
	second.Start()
	if code := second.Wait(); code != 1 || !regexp.MustCompile(`weir: .*twin.*--name`).MatchString(second.Logs()) {
		t.Errorf("the second exited with code %d, want 1 and the remedy", code)
	}
	proctest.WaitSettled(1, first)
}

func TestANodeComesBackFromAPauseAndFromAKill(t *testing.T) {
	t.Parallel()
	const alice = `{"policy":"default","key":"alice"}`
	p := proctest.Start(t)
	p.Pause()
	p.Resume()
	post(t, p, "/v1/check", alice, http.StatusOK)
	p.Kill()
	p.Start()
	p.WaitReady()
	post(t, p, "/v1/check", alice, http.StatusOK)
}
