package test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/client"
	"github.com/weir/weir/policy"
)

func pool(pem string) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(pem))
	return roots
}

func connect(t *testing.T, s settings) *client.Client {
	config := client.Config{Addrs: s.Addrs, Token: s.Token, Timeout: time.Duration(s.TimeoutMs) * time.Millisecond}
	if s.CA != "" {
		config.TLS = &tls.Config{RootCAs: pool(s.CA)}
	}
	if s.OnFailure == "deny" {
		config.OnFailure = client.Deny
	}
	c := must(client.New(config))
	t.Cleanup(func() { c.Close() })
	return c
}

func decode[T any](data []byte) (v T) {
	must(0, json.Unmarshal(data, &v))
	return v
}

var errorCodes = map[error]string{
	client.ErrInvalid: "invalid", client.ErrUnknownPolicy: "unknown_policy", client.ErrConflict: "conflict",
	client.ErrUnauthenticated: "unauthenticated", client.ErrForbidden: "forbidden", client.ErrUnavailable: "unavailable",
}

// goDriver drives the Go client.
func goDriver(t *testing.T) driver {
	var c *client.Client
	return func(op string, args []byte) []byte {
		if op == "connect" {
			c = connect(t, decode[settings](args))
			return nil
		}
		result, err := perform(t.Context(), c, op, args)
		if err != nil {
			result = object{"error": "other", "message": err.Error()}
		}
		for kind, code := range errorCodes {
			if errors.Is(err, kind) {
				result["error"] = code
			}
		}
		return must(json.Marshal(result))
	}
}

// arguments are those of any operation but an assignment.
type arguments struct {
	client.Request
	Limits []policy.Spec
	WaitMs int64 `json:"wait_ms"`
	Ticket string
	Checks []client.Request
	Atomic bool
}

func perform(ctx context.Context, c *client.Client, op string, args []byte) (object, error) {
	if op == "assign" {
		return object{}, c.Assign(ctx, decode[api.Assignment](args))
	}
	a := decode[arguments](args)
	req := a.Request
	req.Wait = time.Duration(a.WaitMs) * time.Millisecond
	for _, spec := range a.Limits {
		req.Limits = append(req.Limits, must(spec.Parse()))
	}
	switch op {
	case "batch":
		results, err := c.Batch(ctx, a.Checks, a.Atomic)
		list := make([]object, len(results))
		for i, res := range results {
			list[i], _ = describe(res, nil)
		}
		return object{"results": list}, err
	case "renew":
		return describe(c.Renew(ctx, a.Ticket))
	case "settle":
		return describe(c.Settle(ctx, a.Ticket, a.Costs))
	}
	return describe(map[string]func(context.Context, client.Request) (client.Result, error){
		"check": c.Check, "peek": c.Peek, "charge": c.Charge, "refund": c.Refund, "reset": c.Reset, "grant": c.Grant,
	}[op](ctx, req))
}

func describe(res client.Result, err error) (object, error) {
	var limits []object
	for _, l := range res.Limits {
		limits = append(limits, object{"name": l.Definition.Name, "remaining": l.Remaining, "used": l.Used})
	}
	return object{
		"allowed": res.Allowed, "limit": res.Limit, "remaining": res.Remaining, "used": res.Used,
		"retry_after_ms": res.RetryAfter.Milliseconds(), "reset_after_ms": res.ResetAfter.Milliseconds(),
		"degraded": res.Degraded, "would_deny": res.WouldDeny, "repeated": res.Repeated,
		"reason": res.Reason.String(), "ticket": res.Ticket, "name": res.Name, "at": res.At, "limits": limits,
	}, err
}
