package access_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weir/weir/internal/front/access"
)

func TestWhoMayDoWhat(t *testing.T) {
	var open error
	unknown, forbidden := access.ErrUnauthenticated, access.ErrForbidden
	both := access.Config{APIToken: "s3cret-a,s3cret-b\n", AdminToken: "s3cret-root"}
	for _, test := range []struct {
		name       string
		config     access.Config
		token      string
		api, admin error
	}{
		{"loopback", access.Config{Loopback: true}, "", open, open},
		{"no auth beyond loopback", access.Config{}, "", open, forbidden},
		{"loopback with an API token", access.Config{Loopback: true, APIToken: "s3cret-a"}, "s3cret-a", open, forbidden},
		{"loopback with an admin token", access.Config{Loopback: true, AdminToken: "s3cret-root"}, "", open, unknown},
		{"no token", both, "", unknown, unknown},
		{"a prefix", both, "s3cret-", unknown, unknown},
		{"the whole list", both, both.APIToken, unknown, unknown},
		{"first API token", both, "s3cret-a", open, forbidden},
		{"second API token", both, "s3cret-b", open, forbidden},
		{"admin token", both, "s3cret-root", open, open},
	} {
		t.Run(test.name, func(t *testing.T) {
			guard := access.New(test.config)
			apiErr, adminErr := guard.API(test.token), guard.Admin(test.token)
			if !errors.Is(apiErr, test.api) || !errors.Is(adminErr, test.admin) {
				t.Errorf("API: %v, admin: %v; want %v, %v", apiErr, adminErr, test.api, test.admin)
			}
			if err := errors.Join(apiErr, adminErr); err != nil && strings.Contains(err.Error(), "s3cret") {
				t.Errorf("an error shows a token: %v", err)
			}
		})
	}
}

func TestTokensRotate(t *testing.T) {
	guard := access.New(access.Config{APIToken: "old", AdminToken: "old-root"})
	if err := errors.Join(guard.SetAPIToken("new"), guard.SetAdminToken("new-root")); err != nil {
		t.Fatal(err)
	}
	if guard.SetAPIToken(" ,\n") == nil || guard.SetAdminToken("") == nil {
		t.Error("an empty list was accepted")
	}
	for token, want := range map[string]bool{"old": false, "old-root": false, "": false, "new": true, "new-root": true} {
		if got := guard.API(token) == nil; got != want {
			t.Errorf("token %q accepted: %v, want %v", token, got, want)
		}
	}
}

func TestBearer(t *testing.T) {
	for header, want := range map[string]string{"Bearer abc": "abc", "bearer  abc": "abc", "Basic abc": "", "abc": "", "": ""} {
		if got := access.Bearer(header); got != want {
			t.Errorf("Bearer(%q) = %q, want %q", header, got, want)
		}
	}
}
