package gate

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWarningIsLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		var w Warning
		for range 90 {
			w.Log(slog.New(slog.NewTextHandler(&log, nil)), "again")
			time.Sleep(time.Second)
		}
		if w.Count() != 90 || strings.Count(log.String(), "\n") != 2 || !strings.Contains(log.String(), "total=61") {
			t.Errorf("counted %d, and logged:\n%s", w.Count(), &log)
		}
	})
}

func TestPeer(t *testing.T) {
	for remote, want := range map[string]string{"192.0.2.1:80": "192.0.2.1", "[2001:db8::1]:80": "2001:db8::1", "2001:db8::1": "2001:db8::1", "@": "127.0.0.1", "pipe": "invalid IP"} {
		if got := Peer(&http.Request{RemoteAddr: remote}).String(); got != want {
			t.Errorf("%s: got %s, want %s", remote, got, want)
		}
	}
}
