package connlimit

import (
	"net"
	"net/http"
	"testing"
	"time"
)

// closed relies on a closed connection's refusing a deadline.
func closed(conn net.Conn) bool { return conn.SetDeadline(time.Time{}) != nil }

func TestABusyConnectionOutlivesIdleOnes(t *testing.T) {
	open := New(2)
	busy, _ := net.Pipe()
	idle, _ := net.Pipe()
	newest, _ := net.Pipe()
	open.Track(busy, http.StateNew)
	open.Track(idle, http.StateNew)
	open.Track(busy, http.StateActive)
	open.Track(newest, http.StateNew)
	if closed(busy) || !closed(idle) {
		t.Error("the wrong connection was closed")
	}
}

func TestTheLargestTableGivesWayWhenDescriptorsRunOut(t *testing.T) {
	few, many, shared := New(10), New(10), newPool(4)
	few.pool, many.pool = shared, shared
	open := func(table *Table) net.Conn {
		conn, _ := net.Pipe()
		table.Track(conn, http.StateNew)
		return conn
	}
	oldest, first, second, third := open(few), open(many), open(many), open(many)
	open(many)
	many.Track(first, http.StateClosed) // as its server does next
	newest := open(few)
	few.Track(newest, http.StateClosed)
	open(many) // takes the room of the closed one
	if closed(oldest) || !closed(first) || !closed(second) || closed(third) {
		t.Error("the wrong connections were closed")
	}
}

func TestAListenerFollowsReadsAndCloses(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	l = New(2).Listener(l)
	accept := func() net.Conn {
		client, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { client.Close() })
		if _, err := client.Write([]byte{0}); err != nil {
			t.Fatal(err)
		}
		conn, err := l.Accept()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	busy, idle := accept(), accept()
	if _, err := busy.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	accept().Close()
	accept() // takes the room of the closed one
	if closed(busy) || !closed(idle) {
		t.Error("the wrong connection was closed")
	}
}
