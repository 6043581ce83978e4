package httpapi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/front/connlimit"
)

// dial opens a connection that sends text and then nothing.
func (f *fixture) dial(text string) net.Conn {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.addr)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { conn.Close() })
	if err := conn.SetDeadline(time.Now().Add(headerTimeout - time.Second)); err != nil {
		f.t.Fatal(err)
	}
	if _, err := io.WriteString(conn, text); err != nil {
		f.t.Fatal(err)
	}
	return conn
}

func head(operation string, length int) string {
	return fmt.Sprintf("POST /v1/%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", operation, length)
}

func statusFrom(t *testing.T, conn net.Conn) int {
	t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for ", what)
		}
	}
}

// fits reports whether n bytes of room are free.
func (all *bodies) fits(n int64) bool {
	if !all.room.TryAcquire(n) {
		return false
	}
	all.room.Release(n)
	return true
}

// waiting returns how many bodies hold room while they wait on their client.
func (all *bodies) waiting() int {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.onClient)
}

const littlePatience = 50 * time.Millisecond

func TestIdleAndSlowConnectionsMakeWayForOthers(t *testing.T) {
	s := newServer(t, Config{})
	s.http.ConnState = connlimit.New(4).Track
	f := serve(t, s)
	first := f.dial("")
	for range 10 {
		f.dial("")
		f.dial("POST /v1/ch")
		f.dial(head("check", 100) + "{")
	}
	if _, err := first.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the oldest connection is still open: %v", err)
	}
	f.expect("check", alice, 200, 2)
}

func TestAStalledBodyLosesItsRoom(t *testing.T) {
	const room = 256 << 10
	s := newServer(t, Config{})
	s.bodies = newBodies(room, littlePatience)
	f := serve(t, s)
	f.dial(head("batch", maxBodyBytes)) // announced bytes take no room
	f.dial(head("batch", maxBodyBytes) + strings.Repeat(" ", room))
	until(t, "the room to fill", func() bool { return !s.bodies.fits(1) })

	f.expect("check", alice, 200, 2)
	until(t, "a large batch to pass", func() bool { return f.call("POST /v1/batch", batchOf(100)).status == 200 })
	until(t, "all room to return", func() bool { return s.bodies.fits(room) })
}

func TestAClientThatNeverReadsLosesItsRoom(t *testing.T) {
	s := newServer(t, Config{})
	s.bodies = newBodies(1500*roomPerCheck, littlePatience)
	s.http.ConnState = func(conn net.Conn, _ http.ConnState) { _ = conn.(*net.TCPConn).SetWriteBuffer(4 << 10) }
	f := serve(t, s)
	batch := `{"checks":[` + strings.Repeat(alice+",", 999) + alice + `]}`
	f.dial(head("batch", len(batch)) + batch)
	until(t, "its answer to stall", func() bool { return !s.bodies.fits(1000 * roomPerCheck) })
	until(t, "another batch to pass", func() bool { return f.call("POST /v1/batch", batchOf(1000)).status == 200 })
}

func TestBatchesTakeTurnsAtTheRoom(t *testing.T) {
	s := newServer(t, Config{})
	s.bodies = newBodies(300*roomPerCheck, time.Minute)
	f := serve(t, s)
	var conns []net.Conn
	for range 16 {
		conns = append(conns, f.dial(head("batch", len(batchOf(200)))+batchOf(200)))
	}
	var readers sync.WaitGroup
	for _, conn := range conns {
		readers.Go(func() {
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err != nil {
				t.Error(err)
				return
			}
			defer resp.Body.Close()
			if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK {
				t.Error(resp.Status, err)
			}
		})
	}
	readers.Wait()
}

func TestABatchWithNoRoomChargesNothing(t *testing.T) {
	s := newServer(t, Config{})
	s.bodies = newBodies(smallBody, littlePatience)
	f := serve(t, s)
	if r := f.call("POST /v1/batch", `{"checks":[`+strings.Repeat(alice+",", 50)+alice+`]}`); r.status != 503 {
		t.Errorf("%d %.200s", r.status, r.text)
	}
	f.expect("peek", alice, 200, 3)
}

func TestABodyOverTheLimit(t *testing.T) {
	f := start(t)
	if status := statusFrom(t, f.dial(head("check", maxBodyBytes+1))); status != 413 {
		t.Errorf("announced: status %d", status)
	}
	unannounced := httptest.NewRequest(http.MethodPost, "http://localhost/v1/check", io.MultiReader(strings.NewReader(alice+strings.Repeat(" ", maxBodyBytes))))
	w := httptest.NewRecorder()
	if f.mux.ServeHTTP(w, unannounced); w.Code != 413 {
		t.Errorf("chunked: status %d", w.Code)
	}
	f.expect("peek", alice, 200, 3)
}

func TestShutdownLetsARequestFinish(t *testing.T) {
	f := start(t)
	padding := strings.Repeat(" ", 2*smallBody)
	conn := f.dial(head("check", len(padding+alice)) + padding)
	until(t, "the request to start", func() bool { return f.bodies.waiting() == 1 })
	go f.Shutdown(context.Background())
	until(t, "the listener to close", func() bool {
		probe, err := net.Dial("tcp", f.addr)
		return err != nil || probe.Close() != nil
	})
	if _, err := io.WriteString(conn, alice); err != nil {
		t.Fatal(err)
	}
	if status := statusFrom(t, conn); status != 200 {
		t.Errorf("status %d", status)
	}
}
