package resp

import (
	"io"
	"net"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/rpc/plain"
	"github.com/weir/weir/internal/test/nodetest"
)

func scanAll(from io.Reader) (commands [][]string) {
	var s scanner
	for r := plain.NewReader(from, s.measure); ; {
		message, err := r.Next(maxCommandBytes)
		if err != nil {
			return commands
		}
		words, err := s.words(message)
		if err != nil {
			return commands
		}
		commands = append(commands, append([]string{}, words...))
	}
}

// The commands do not depend on how the input is cut, and encode to themselves.
func FuzzScanner(f *testing.F) {
	f.Add(encode("WEIR.CHECK", "five", "a\r\nb", "") + "*0\r\nPING x\n*2\r\n$1\r\na\r\n$")
	f.Add("POST / HTTP/1.1\r\n\r\nPING\r\n")
	f.Fuzz(func(t *testing.T, input string) {
		whole, again := scanAll(strings.NewReader(input)), ""
		for _, words := range whole {
			again += encode(words...)
		}
		for _, other := range []io.Reader{iotest.OneByteReader(strings.NewReader(input)), strings.NewReader(again)} {
			if got := scanAll(other); !reflect.DeepEqual(got, whole) {
				t.Errorf("got %q, want %q", got, whole)
			}
		}
	})
}

// Any command gets exactly one answer, and no panic.
func FuzzCommand(f *testing.F) {
	f.Add(`WEIR.BATCH ATOMIC CHECK five k COST 2 DETAIL CHECK p k LIMITS [{"limit":1,"per":"1s"}]`)
	f.Add("WEIR.HTTP OPTIONS /api/ ::1 HEADER origin x IETF PREFLIGHT CHECK five ")
	f.Add("WEIR.CHECK model k COSTS tokens 9 RESERVE ID a")
	f.Add(`WEIR.ASSIGN five k TIER pro LIMITS {"default":{"limit":1}}`)
	f.Add("WEIR.GRANT five k AMOUNT 1 NAME default")
	f.Add("CL.THROTTLE k 1 2 3 4")
	f.Add("HELLO 3 AUTH a")
	s := newServer(nodetest.Start(f, policies), access.Config{Loopback: true}, nil)
	f.Fuzz(func(t *testing.T, line string) {
		if words := strings.Split(line, " "); len(words) > maxWords || strings.Contains(strings.ToUpper(line), "WAIT") {
			t.Skip()
		}
		ours, theirs := net.Pipe()
		go s.serveConn(theirs)
		c := newClient(t, ours)
		c.send(encode(strings.Split(line, " ")...) + "QUIT\r\n")
		if answer := c.read(); strings.Contains(answer, errPanic.Error()) {
			t.Error(answer)
		}
		if next := c.read(); next != "OK" && next != "EOF" {
			t.Errorf("a second answer: %q", next)
		}
	})
}
