package resp

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/testkit"
)

func TestAPipelineIsAnsweredInOrderAcrossNodes(t *testing.T) {
	t.Parallel()
	c := listen(t, newServer(nodetest.Cluster(t, 3, policies, nil)[0], access.Config{}, nil)).dial(t)
	const keys = 1500
	var pipeline strings.Builder
	for i := range keys {
		pipeline.WriteString(encode("WEIR.CHECK", "many", fmt.Sprint("k", i), "COST", fmt.Sprint(i+1)) + encode("ECHO", fmt.Sprint(i)))
	}
	c.send(pipeline.String())
	must(0, c.Conn.(*net.TCPConn).CloseWrite())
	for i := 0; i < keys && !t.Failed(); i++ {
		c.expect(fmt.Sprintf("[1 1000000000 %d ...]", 1000000000-i-1))
		c.expect(fmt.Sprint(i))
	}
	c.expect("EOF")
}

func TestTokens(t *testing.T) {
	t.Parallel()
	f := listen(t, newServer(nodetest.Start(t, policies), access.Config{APIToken: "api", AdminToken: "admin"}, nil))
	c := f.dial(t)
	c.ask("HELLO 3", "map[server weir ...]")
	c.ask("WEIR.CHECK five k", "-NOAUTH ...")
	c.ask("AUTH wrong", "-WRONGPASS ...")
	c.ask("HELLO 2 AUTH default wrong", "-WRONGPASS ...")
	c.ask("CL.THROTTLE k 1 1 1", "-NOAUTH ...")
	c.send(encode("HELLO", "2", "AUTH", "default", "api") + encode("WEIR.CHECK", "five", "k"))
	c.expect("[server weir ...]")
	c.expect("[1 5 4 ...]")
	c.ask("WEIR.RESET five k", "-NOPERM ...")
	must(0, f.guard.SetAPIToken("new"))
	c.ask("WEIR.CHECK five k", "-NOAUTH the token is no longer accepted...")
	c.ask("AUTH admin", "OK")
	c.ask("WEIR.RESET five k", "[1 5 5 ...]")

	stranger := f.dial(t)
	stranger.send("*2\r\n$4\r\nAUTH\r\n$100000\r\n")
	stranger.expect("-NOAUTH ...")
	stranger.expect("EOF")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, key := testkit.Certificate(t, "127.0.0.1")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cert))
	config := &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair([]byte(cert), []byte(key)))}}
	f := listen(t, newServer(nodetest.Start(t, policies), access.Config{}, config))

	inClear := f.dial(t)
	inClear.ask("PING", "-ERR this port speaks TLS...")
	inClear.Close()
	c := newClient(t, must(tls.Dial("tcp", f.addr, &tls.Config{RootCAs: roots})))
	c.ask("WEIR.CHECK five k", "[1 5 4 ...]")
	f.drain()
	c.expect("EOF")
}

func TestAWebPageCannotPostCommands(t *testing.T) {
	t.Parallel()
	f := start(t)
	for _, path := range []string{"/", "/" + strings.Repeat("x", 2*maxLineBytes)} {
		c := f.dial(t)
		post := must(http.NewRequest(http.MethodPost, "http://"+f.addr+path, strings.NewReader("\r\n"+encode("WEIR.CHECK", "five", "k"))))
		must(0, post.Write(c))
		c.expect("-ERR Protocol error...")
		c.expect("EOF")
	}
	f.dial(t).ask("WEIR.PEEK five k", "[1 5 5 ...]")
}

func TestUnreadableInputEndsTheConnectionAfterEarlierAnswers(t *testing.T) {
	t.Parallel()
	f := start(t)
	for input, want := range map[string]string{
		"*1\r\n$5000000\r\n":          "at most 4 MiB",
		"*40000\r\n":                  "at most 32,768 words",
		"*1\r\n$99999999999999999999": "not a number",
		"*-1\r\n":                     "not a number",
		"*1\r\n:1\r\n":                "bulk string",
		"*1\r\n$1\r\nPING\r\n":        "longer than",
		"\x16\x03\x01":                "TLS",
		"ECHO \"a b\"\r\n":            "quotes",
	} {
		c := f.dial(t)
		c.send("PING\r\n" + input)
		c.expect("PONG")
		c.expect("-ERR Protocol error: ..." + want + "...")
		c.expect("EOF")
	}
}

func TestClientsThatDoNotReadStayWithinTheBacklog(t *testing.T) {
	t.Parallel()
	f, large := start(t), strings.Repeat(encode("ECHO", strings.Repeat("x", 3<<20)), 8)
	const clients = 2 * minRoom / (3 << 20)
	cutOff := make(chan error, clients)
	for range clients {
		c := f.dial(t)
		go func() {
			_, err := io.WriteString(c, large)
			cutOff <- err
		}()
	}
	if err := <-cutOff; err == nil {
		t.Error("the node took all the commands of a client that read nothing")
	}
	if held := f.backlog.Held(); held > minRoom {
		t.Errorf("%d bytes are held", held)
	}
	f.dial(t).ask("PING", "PONG")
}

func TestAShutdownAnswersExactlyWhatItApplied(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 2, policies, nil)
	f := listen(t, newServer(nodes[0], access.Config{}, nil))
	c := f.dial(t)
	const keys = 16
	var round string
	for i := range keys {
		round += encode("WEIR.CHECK", "many", fmt.Sprint("k", i))
	}
	go func() {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(c, round)
		}
	}()
	answered := 0
	for answer := c.read(); answer != "EOF"; answer = c.read() {
		if !strings.HasPrefix(answer, "[1 ") {
			t.Fatal(answer)
		}
		if answered++; answered == 1000 {
			f.drain()
		}
	}
	c.Close()
	f.shutdown()
	other := listen(t, newServer(nodes[1], access.Config{}, nil)).dial(t)
	for i := range keys {
		used := (answered + keys - 1 - i) / keys
		other.ask(fmt.Sprint("WEIR.PEEK many k", i), fmt.Sprintf("[1 1000000000 %d ...]", 1000000000-used))
	}
}
