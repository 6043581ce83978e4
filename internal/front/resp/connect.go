package resp

import (
	"errors"
	"fmt"
	"strings"
)

// These are the commands with which Redis clients set up a connection.

// protocolLevel is given as the version, from which clients learn what they may send.
const protocolLevel = "7.0.0"

var (
	errNoToken    = wordedError{"NOAUTH", "this node needs its API token; give it to the client as the password"}
	errOldToken   = wordedError{"NOAUTH", "the token is no longer accepted; connect with the node's current --api-token"}
	errNeedsAdmin = wordedError{"NOPERM", "this command needs the admin token; give the client the node's --admin-token as the password"}
	errWrongToken = wordedError{"WRONGPASS", "the token is wrong; give the client the node's --api-token as the password"}
)

// unauthenticated is the session's refusal, if any, in a Redis user's terms.
func (s *session) unauthenticated() error {
	switch {
	case s.refusal == nil:
		return nil
	case s.token == "":
		return errNoToken
	}
	return errOldToken
}

func (s *session) login(token string) error {
	// It may have come from a file with its newline.
	if token = strings.TrimSpace(token); s.guard.API(token) != nil {
		return errWrongToken
	}
	s.token, s.refusal = token, nil
	return nil
}

// auth ignores the user's name.
func (s *session) auth(args []string) error {
	if err := s.login(args[len(args)-1]); err != nil {
		return err
	}
	return s.ok()
}

// hello needs no token, so that a client can see that this is Weir before it sends one.
func (s *session) hello(args []string) error {
	resp3 := s.resp3
	if len(args) > 0 {
		if resp3 = args[0] == "3"; !resp3 && args[0] != "2" {
			return wordedError{"NOPROTO", "unsupported protocol version; use 2 or 3"}
		}
		if err := s.helloOptions(args[1:]); err != nil {
			return err
		}
	}
	const pairs = 7
	b, version := s.answers, int64(2)
	if s.resp3 = resp3; resp3 {
		b, version = appendLine(b, '%', pairs), 3
	} else {
		b = appendArray(b, 2*pairs)
	}
	b = appendString(appendString(b, "server"), "weir")
	b = appendString(appendString(b, "version"), protocolLevel)
	b = appendInt(appendString(b, "proto"), version)
	b = appendInt(appendString(b, "id"), 1)
	b = appendString(appendString(b, "mode"), "standalone")
	b = appendString(appendString(b, "role"), "master")
	s.answers = appendArray(appendString(b, "modules"), 0)
	return nil
}

func (s *session) helloOptions(args []string) error {
	for len(args) > 0 {
		switch name := strings.ToUpper(args[0]); {
		case name == "AUTH" && len(args) >= 3:
			if err := s.login(args[2]); err != nil {
				return err
			}
			args = args[3:]
		case name == "SETNAME" && len(args) >= 2:
			args = args[2:]
		default: // not quoted, since it may be a token
			return errors.New("syntax error; HELLO takes AUTH username token, and SETNAME name")
		}
	}
	return nil
}

func (s *session) ok() error {
	s.answers = append(s.answers, okAnswer...)
	return nil
}

func (s *session) quit([]string) error {
	s.quitting = true
	return s.ok()
}

func (s *session) ping(args []string) error {
	if len(args) == 0 {
		s.answers = append(s.answers, "+PONG\r\n"...)
	} else {
		s.answers = appendString(s.answers, args[0])
	}
	return nil
}

func (s *session) selectDatabase(args []string) error {
	if args[0] != "0" {
		return errors.New("there is only database 0 in Weir; policies keep keys apart")
	}
	return s.ok()
}

// client accepts the settings that mean nothing here. With no keys to read, there
// are none to track.
func (s *session) client(args []string) error {
	switch strings.ToUpper(args[0]) {
	case "SETNAME", "SETINFO", "TRACKING", "NO-EVICT", "NO-TOUCH":
		return s.ok()
	}
	return fmt.Errorf("unknown subcommand '%.64s': this is Weir, a rate limiter, and not Redis", args[0])
}

// info has what clients look for to see that a server is ready.
func (s *session) info([]string) error {
	s.answers = appendString(s.answers, "# Server\r\nserver_name:weir\r\nredis_version:"+protocolLevel+"\r\nredis_mode:standalone\r\n"+
		"\r\n# Persistence\r\nloading:0\r\n\r\n# Replication\r\nrole:master\r\n\r\n# Cluster\r\ncluster_enabled:0\r\n")
	return nil
}

// cluster has the words of Redis, by which a client knows not to look for shards.
func (s *session) cluster([]string) error {
	return errors.New("This instance has cluster support disabled") //nolint:staticcheck // The capital is Redis's.
}

func (s *session) multi([]string) error {
	s.inMulti = true
	return errTransaction
}
