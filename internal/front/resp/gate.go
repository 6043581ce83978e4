package resp

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/front/answer"
	"github.com/weir/weir/internal/front/gate"
	"github.com/weir/weir/internal/front/route"
)

// WEIR.HTTP does for the middleware of another language what package middleware does
// in Go, with the same functions. The caller describes a visitor's request, and gets
// the status, headers and body of the response, so it needs no logic of its own.

// A visit is a visitor's request, and how to limit it.
type visit struct {
	header      http.Header
	id          string
	ietf, named bool
	// preflight gives a CORS preflight with no key the allowance of preflights.
	preflight bool
}

var visitOptions = []option[visit]{
	{name: "HEADER", values: 2, repeats: true, set: func(v *visit, pair []string) error {
		v.header.Add(pair[0], pair[1])
		return nil
	}},
	value("ID", parseID, func(v *visit) *string { return &v.id }),
	flag("IETF", func(v *visit) *bool { return &v.ietf }),
	flag("NAMED", func(v *visit) *bool { return &v.named }),
	flag("PREFLIGHT", func(v *visit) *bool { return &v.preflight }),
}

var errNoRoutes = request.Invalid("checks", "there are none, and the node's policy file has no routes; give the middleware a policy, or add routes")

func (s *session) gate(args []string) (func() []byte, error) {
	v := visit{header: http.Header{}}
	rest, err := readOptions(visitOptions, &v, args[3:])
	if err != nil {
		return nil, err
	}
	checks, err := s.draft.readChecks(rest)
	if err != nil {
		return nil, err
	}
	r := &http.Request{Method: args[0], Host: v.header.Get("Host"), RequestURI: args[1], RemoteAddr: args[2], Header: v.header}
	if checks, err = s.checksFor(r, &v, checks); err != nil {
		return nil, err
	}
	request.ShareID(checks, v.id)
	return s.spawn(len(checks), func() ([]byte, error) {
		res, all, err := gate.Decide(context.Background(), s.node, checks)
		if err != nil {
			return nil, err
		}
		w := response{status: http.StatusOK, header: http.Header{}}
		if all == nil {
			all = []api.Result{res}
		}
		if v.named {
			answer.NamedHeaders(w.header, all)
		}
		if answer.Headers(w.header, &res, v.ietf); !res.Allowed {
			gate.Deny(&w, r, &res)
		}
		b := appendString(w.append(appendArray(nil, 5)), res.Ticket)
		return appendInt(b, answer.RoundUp(gate.RenewEvery(all), time.Millisecond)), nil
	})
}

// checksFor returns the given checks with their keys, or else those of the routes.
func (s *session) checksFor(r *http.Request, v *visit, given []api.Request) ([]api.Request, error) {
	routes := s.node.Policies().Routes()
	req := route.Request{Method: r.Method, Host: r.Host, URI: r.RequestURI, Header: r.Header, Peer: gate.Peer(r)}
	s.proxies.Note(s.logger, routes, &req)
	switch {
	case len(given) == 0 && routes.Empty():
		return nil, errNoRoutes
	case len(given) == 0:
		var match route.Match
		routes.Match(&req, &match)
		return match.Checks, nil
	case routes.Exempts(&req):
		return nil, nil
	}
	for i := range given {
		check := &given[i]
		if v.preflight && check.Key == "" && route.IsPreflight(r.Method, r.Header) {
			*check = route.PreflightCheck()
		}
		check.Key = routes.Key(&req, check.Key)
		check.Reserve = check.Reserve || check.Costs != nil // so that the handler can settle
	}
	return given, nil
}

// response is an http.ResponseWriter whose response travels as an answer.
type response struct {
	status int
	header http.Header
	body   bytes.Buffer
}

func (w *response) Header() http.Header         { return w.header }
func (w *response) WriteHeader(status int)      { w.status = status }
func (w *response) Write(p []byte) (int, error) { return w.body.Write(p) }

// append writes the status, the headers as pairs, and the body.
func (w *response) append(b []byte) []byte {
	b = appendArray(appendInt(b, int64(w.status)), len(w.header))
	for _, name := range slices.Sorted(maps.Keys(w.header)) {
		b = appendString(appendString(appendArray(b, 2), strings.ToLower(name)), strings.Join(w.header[name], ", "))
	}
	return appendString(b, w.body.String())
}
