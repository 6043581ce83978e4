package node

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/app/admin"
)

// ProblemKind names something about a node that needs an operator. The kinds
// are a closed set, so they can label a metric.
type ProblemKind string

// The files that can fail to load again. What each last held stays in force.
const (
	BadPolicyFile     ProblemKind = "policy_file"
	BadEnvoyFile      ProblemKind = "envoy_file"
	BadSecretFile     ProblemKind = "secret_file"
	BadAPITokenFile   ProblemKind = "api_token_file"
	BadAdminTokenFile ProblemKind = "admin_token_file"
	BadTLSFile        ProblemKind = "tls_file"
)

// The calls from Envoy that limit nothing, and of which Envoy tells no one.
const (
	EnvoyRefused       ProblemKind = "envoy_refused"
	EnvoyUnknownDomain ProblemKind = "envoy_unknown_domain"
)

// Problem is something about one node that needs an operator.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	// Text is one printable line for people, written to follow the node's name:
	// "cannot load its policies: ...".
	Text string `json:"text"`
}

// maxProblemText bounds a text, in characters, since every report carries it.
const maxProblemText = 1000

func newProblem(kind ProblemKind, text string) Problem {
	return Problem{kind, admin.Visible(fmt.Sprintf("%.*s", maxProblemText, text))}
}

// problems holds at most one problem of each kind.
type problems struct {
	mu     sync.Mutex
	raised []raised // by kind
}

type raised struct {
	Problem
	until time.Time // zero: until it is cleared
}

// Raise makes the cluster unhealthy until Clear. It replaces any problem of the
// same kind.
func (n *Node) Raise(kind ProblemKind, text string) { n.problems.raise(kind, text, time.Time{}) }

// RaiseFor is Raise for a problem that has no clear end. It goes by itself,
// unless it is raised again within quiet.
func (n *Node) RaiseFor(kind ProblemKind, text string, quiet time.Duration) {
	n.problems.raise(kind, text, time.Now().Add(quiet))
}

// Clear ends the problem of that kind, if there is one.
func (n *Node) Clear(kind ProblemKind) {
	p := &n.problems
	p.mu.Lock()
	defer p.mu.Unlock()
	p.raised = slices.DeleteFunc(p.raised, func(r raised) bool { return r.Kind == kind })
}

func (p *problems) raise(kind ProblemKind, text string, until time.Time) {
	next := raised{newProblem(kind, text), until}
	p.mu.Lock()
	defer p.mu.Unlock()
	i, found := slices.BinarySearchFunc(p.raised, kind, func(r raised, kind ProblemKind) int { return strings.Compare(string(r.Kind), string(kind)) })
	if found {
		p.raised[i] = next
	} else {
		p.raised = slices.Insert(p.raised, i, next)
	}
}

// current is never nil, so that JSON has a list.
func (p *problems) current() []Problem {
	p.mu.Lock()
	defer p.mu.Unlock()
	list, now := []Problem{}, time.Now()
	for _, r := range p.raised {
		if r.until.IsZero() || now.Before(r.until) {
			list = append(list, r.Problem)
		}
	}
	return list
}
