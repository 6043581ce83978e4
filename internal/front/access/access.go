// Package access decides who may do what, for HTTP and gRPC alike.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"unicode"
)

// The kinds of refusal. The error's text gives the remedy, and never a token.
var (
	// ErrUnauthenticated means that the token is missing or wrong.
	ErrUnauthenticated = errors.New("unauthenticated")
	// ErrForbidden means that the operation is off, or beyond this token.
	ErrForbidden = errors.New("forbidden")
)

var (
	errNoToken      = fmt.Errorf("%w: this node needs its API token; send the header \"Authorization: Bearer TOKEN\"", ErrUnauthenticated)
	errWrongToken   = fmt.Errorf("%w: the bearer token is wrong; send the one that the node was given as --api-token", ErrUnauthenticated)
	errNoAdmin      = fmt.Errorf("%w: this operation needs the admin token; send the header \"Authorization: Bearer TOKEN\"", ErrUnauthenticated)
	errWrongAdmin   = fmt.Errorf("%w: the bearer token is wrong; send the one that the node was given as --admin-token", ErrUnauthenticated)
	errOnlyAPIToken = fmt.Errorf("%w: the API token does not open this operation; send the admin token", ErrForbidden)
	errAdminOff     = fmt.Errorf("%w: admin operations are off; start the node with --admin-token to turn them on", ErrForbidden)
	errEmpty        = errors.New("it holds no token; write one, or several separated by commas or white space")
)

// Config says what a Guard protects. Either token may be a list, separated by
// commas or white space, of which all are accepted: that is how one rotates.
type Config struct {
	// APIToken, if set, is needed for every operation.
	APIToken string
	// AdminToken opens the admin operations, and the rest of the API too.
	AdminToken string
	// Loopback says that every API address is on loopback. There, if no token
	// at all is set, admin operations are open.
	Loopback bool
}

// Guard checks bearer tokens. It is safe for concurrent use.
type Guard struct {
	loopback   bool
	api, admin tokens
}

// New returns a Guard. The zero Config opens the API, with admin operations off.
func New(c Config) *Guard {
	g := &Guard{loopback: c.Loopback}
	g.api.Store(digests(c.APIToken))
	g.admin.Store(digests(c.AdminToken))
	return g
}

// SetAPIToken replaces the API tokens. It refuses an empty list, so that a
// half-written file cannot open the API.
func (g *Guard) SetAPIToken(text string) error { return g.api.replace(text) }

// SetAdminToken replaces the admin tokens. It refuses an empty list.
func (g *Guard) SetAdminToken(text string) error { return g.admin.replace(text) }

// API reports why the bearer of token may not use the API, or nil.
func (g *Guard) API(token string) error {
	switch {
	case g.api.empty() || g.Knows(token):
		return nil
	case token == "":
		return errNoToken
	}
	return errWrongToken
}

// Admin reports why the bearer of token may not reset, override or see keys,
// or nil.
func (g *Guard) Admin(token string) error {
	switch {
	case g.admin.empty() && g.api.empty() && g.loopback:
		return nil
	case g.admin.empty():
		return errAdminOff
	case g.admin.has(token):
		return nil
	case g.api.has(token):
		return errOnlyAPIToken
	case token == "":
		return errNoAdmin
	}
	return errWrongAdmin
}

// Knows reports whether token is an API or admin token. Unlike API, it is
// false for everyone where no token is set.
func (g *Guard) Knows(token string) bool {
	return g.api.has(token) || g.admin.has(token)
}

// Bearer returns the token in an Authorization header's value, or "".
func Bearer(authorization string) string {
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Split returns the tokens in a list.
func Split(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Tokens are compared as digests, so that the time taken tells nothing of a
// token, not even its length.
type digest = [sha256.Size]byte

type tokens struct{ atomic.Pointer[[]digest] }

func digests(text string) *[]digest {
	var list []digest
	for _, token := range Split(text) {
		list = append(list, sha256.Sum256([]byte(token)))
	}
	return &list
}

func (t *tokens) replace(text string) error {
	list := digests(text)
	if len(*list) == 0 {
		return errEmpty
	}
	t.Store(list)
	return nil
}

func (t *tokens) empty() bool { return len(*t.Load()) == 0 }

func (t *tokens) has(token string) bool {
	given, found := sha256.Sum256([]byte(token)), 0
	for _, known := range *t.Load() {
		found |= subtle.ConstantTimeCompare(given[:], known[:])
	}
	return found == 1
}
