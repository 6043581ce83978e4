package server

import "testing"

// check binds nothing, so these addresses are only judged.
func TestWhichAddressesAreLoopback(t *testing.T) {
	token := Credential{Value: "token"}
	for _, test := range []struct {
		config   Config
		loopback bool
	}{
		{Config{HTTP: "localhost:7070", GRPC: "[::1]:7071"}, true},
		{Config{HTTP: "127.1.2.3:7070"}, true},
		{Config{HTTP: ":7070", NoAuth: true}, false},
		{Config{HTTP: "127.0.0.1:7070", GRPC: "[::]:7071", APIToken: token}, false},
	} {
		if addrs, err := test.config.check(); err != nil || addrs.loopback() != test.loopback {
			t.Errorf("%q and %q: loopback %v, %v", test.config.HTTP, test.config.GRPC, addrs.loopback(), err)
		}
	}
}
