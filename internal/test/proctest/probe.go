//go:build unix

package proctest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/core/node"
)

var plainClient = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Get calls the HTTP API. It may be used from any goroutine.
func (p *Process) Get(path string) (status int, body []byte, err error) {
	return p.call(http.MethodGet, path, "")
}

// Post calls the HTTP API. It may be used from any goroutine.
func (p *Process) Post(path, request string) (status int, body []byte, err error) {
	return p.call(http.MethodPost, path, request)
}

func (p *Process) call(method, path, request string) (int, []byte, error) {
	scheme, client := "http://", plainClient
	if p.Client != nil {
		scheme, client = "https://", p.Client
	}
	req, err := http.NewRequest(method, scheme+p.HTTP+path, strings.NewReader(request))
	if err != nil {
		return 0, nil, err
	}
	if p.Token != "" {
		req.Header.Set("Authorization", "Bearer "+p.Token)
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return resp.StatusCode, body, err
}

// Status returns the node's status. It may be used from any goroutine.
func (p *Process) Status() (status node.Status, err error) {
	code, body, err := p.Get("/v1/status")
	if err != nil {
		return status, err
	}
	if code != http.StatusOK {
		return status, fmt.Errorf("status %d: %s", code, body)
	}
	err = json.Unmarshal(body, &status)
	return status, err
}

// Until waits for a condition. It fails the test if that takes too long, or if
// the process ends first.
func (p *Process) Until(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		running := p.Running() // read first: a last word in the log still counts
		switch {
		case done():
			return
		case !running:
			p.t.Fatalf("%s ended while the test waited for %s", p.Gossip, what)
		case time.Now().After(deadline):
			p.t.Fatalf("%s: gave up waiting for %s", p.Gossip, what)
		}
	}
}

// WaitReady waits until /readyz succeeds.
func (p *Process) WaitReady() {
	p.t.Helper()
	p.Until("/readyz", func() bool {
		code, _, _ := p.Get("/readyz")
		return code == http.StatusOK
	})
}

// WaitLog waits until the process has printed text.
func (p *Process) WaitLog(text string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(p.Logs(), text) })
}

// WaitSettled waits until, in one pass, each of the processes is ready and
// settled in a cluster of that many members.
func WaitSettled(members int, all ...*Process) {
	all[0].t.Helper()
	all[0].Until(fmt.Sprintf("a settled cluster of %d", members), func() bool {
		for _, p := range all {
			if status, err := p.Status(); err != nil || !status.Ready || !status.Settled || len(status.Members) != members {
				return false
			}
		}
		return true
	})
}
