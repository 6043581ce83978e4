//go:build unix

package proctest

import (
	"cmp"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience is how long anything is waited for. It allows for a loaded machine.
const patience = 60 * time.Second

// Process is one node, through any number of restarts. Methods that return no
// error fail the test, and so belong on the test's own goroutine.
type Process struct {
	// HTTP, GRPC, Gossip and Peer are its addresses. Gossip is also its name,
	// unless Args gives one.
	HTTP, GRPC, Gossip, Peer string
	// RESP is an address that Args may give to --resp.
	RESP string
	// Dir is its working directory, and so holds its data folder.
	Dir string
	// Args and Env apply from the next Start. Args win over the addresses above.
	Args, Env []string
	// Token is the bearer token that Get and Post send.
	Token string
	// Client, if set, makes those calls, and over TLS.
	Client *http.Client
	// Binary, if set, is run in place of the one built from this tree.
	Binary string
	// Wrapper, if set, is a command that becomes the process, such as ip netns exec.
	Wrapper []string

	t       testing.TB
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// New gives a process its addresses and its directory, and does not start it.
// It is killed when the test ends, and its output is shown if the test failed.
func New(t testing.TB, args ...string) *Process {
	t.Helper()
	addrs := addresses(t, 5)
	p := &Process{
		HTTP: addrs[0], GRPC: addrs[1], Gossip: addrs[2], Peer: addrs[3], RESP: addrs[4],
		Dir: t.TempDir(), Args: slices.Clone(args),
		t: t, logPath: filepath.Join(t.TempDir(), "output"),
	}
	t.Cleanup(func() {
		if p.Running() {
			p.Kill()
		}
		if t.Failed() {
			t.Logf("output of %s:\n%s", p.Gossip, p.Logs())
		}
	})
	return p
}

// Start starts a process, and waits until it is ready.
func Start(t testing.TB, args ...string) *Process {
	t.Helper()
	p := New(t, args...)
	p.Start()
	p.WaitReady()
	return p
}

// Cluster starts n processes that all join each other, and waits until each
// has settled.
func Cluster(t testing.TB, n int, args ...string) []*Process {
	t.Helper()
	all, seeds := make([]*Process, n), make([]string, n)
	for i := range all {
		all[i] = New(t, args...)
		seeds[i] = all[i].Gossip
	}
	for _, p := range all {
		p.Args = append(p.Args, "--join="+strings.Join(seeds, ","))
		p.Start()
	}
	WaitSettled(n, all...)
	return all
}

// Start starts the process, or starts it again after it has ended, with the
// same name, addresses and directory. It does not wait.
func (p *Process) Start() {
	p.t.Helper()
	if p.Running() {
		p.t.Fatalf("%s is still running", p.Gossip)
	}
	output, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		p.t.Fatal(err)
	}
	defer output.Close()
	argv := slices.Concat(p.Wrapper, []string{cmp.Or(p.Binary, Binary(p.t))}, p.Args)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = p.Dir, p.environment(), output, output, attributes()
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Wait reports the exit code.
		close(exited)
	}()
	p.cmd, p.exited = cmd, exited
}

// environment leaves out the settings of whoever runs the tests.
func (p *Process) environment() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "WEIR_") || strings.HasPrefix(v, "OTEL_") || strings.HasPrefix(v, "GOMEMLIMIT=")
	})
	own := []string{"WEIR_HTTP=" + p.HTTP, "WEIR_GRPC=" + p.GRPC, "WEIR_GOSSIP=" + p.Gossip, "WEIR_PEER=" + p.Peer, "WEIR_NAME=" + p.Gossip}
	return slices.Concat(inherited, own, p.Env)
}

// Running reports whether the process has started and not yet ended.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// PID returns the id of the process that was last started.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, and does not wait.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("sending %v to %s: %v", signal, p.Gossip, err)
	}
}

// Wait waits for the process to end, and returns its exit code, or -1 if a
// signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s did not end", p.Gossip)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Terminate sends SIGTERM, and waits for a clean exit.
func (p *Process) Terminate() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("%s exited with code %d after SIGTERM", p.Gossip, code)
	}
}

// Kill is kill -9, and waits for the process to end.
func (p *Process) Kill() {
	p.t.Helper()
	_ = p.cmd.Process.Kill() // It may have ended by itself.
	p.Wait()
}

// Pause freezes the process with SIGSTOP, as a hung machine would, and waits
// until it has stopped: its threads run on until one of them meets the signal.
func (p *Process) Pause() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(p.PID(), &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		p.t.Fatalf("%s did not stop: status %v, error %v", p.Gossip, status, err)
	}
}

// Resume ends a Pause.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

// Command runs the weir command against the process, and returns its exit code
// and all that it printed.
func (p *Process) Command(args ...string) (code int, output string) {
	p.t.Helper()
	cmd := exec.Command(Binary(p.t), args...)
	cmd.Env = append(p.environment(), "WEIR_SERVER="+p.HTTP)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		p.t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

// Logs returns all that the process has printed, over all of its runs.
func (p *Process) Logs() string {
	data, _ := os.ReadFile(p.logPath) // There is none before the first Start.
	return string(data)
}
