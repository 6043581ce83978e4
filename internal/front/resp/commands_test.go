package resp

import (
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/test/nodetest"
)

// onStoppedClock runs a test whose clock moves only while it sleeps.
func onStoppedClock(t *testing.T, test func(c *client)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		go newServer(nodetest.Start(t, policies), access.Config{Loopback: true}, nil).serveConn(theirs)
		test(newClient(t, ours))
	})
}

func TestOperations(t *testing.T) {
	onStoppedClock(t, func(c *client) {
		c.ask("WEIR.CHECK five alice", "[1 5 4 0 3600000 1]")
		c.ask("weir.check five alice cost 3", "[1 5 1 0 3600000 4]")
		c.ask("WEIR.CHECK five alice COST 0", "[1 5 1 0 3600000 4]")
		c.ask("WEIR.PEEK five alice", "[1 5 1 0 3600000 4]")
		c.ask("WEIR.CHECK five alice COST 2", "[0 5 1 3600000 3600000 4 reason over_limit message Rate limit of 5 per hour reached; try again in 1 hour.]")
		c.ask("WEIR.REFUND five alice COST 2", "[1 5 3 0 3600000 2]")
		c.ask("WEIR.CHARGE five alice COST 3", "[1 5 0 0 3600000 5]")
		c.ask("WEIR.RESET five alice", "[1 5 5 0 0 0]")
		c.ask("WEIR.CHECK five bob TIER pro", "[1 50 49 0 3600000 1]")
		c.ask("WEIR.CHECK five carol DETAIL", "[1 5 4 0 3600000 1 name default at 2000-01-01T00:00:00Z limits [[1 5 4 0 3600000 1 name default]]]")
		c.ask("WEIR.REFUND five carol COST 1 AT 2000-01-01T00:00:00Z", "[1 5 5 0 0 0]")
		c.ask(`WEIR.CHECK mine dave LIMITS [{"limit":2,"per":"1m"}]`, "[1 2 1 0 30000 1]")
		c.ask("WEIR.CHARGE five erin COST 7 ID a", "[1 5 0 0 3600000 7]")
		c.ask("WEIR.CHARGE five erin COST 7 ID a", "[1 5 0 0 3600000 7 repeated 1]")
		c.ask("WEIR.CHARGE five erin COST 1 ID a", "-CONFLICT ...")
		c.ask(`WEIR.ASSIGN five erin LIMITS {"default":{"limit":9}}`, "[1 9 2 0 3600000 7]")
		// A policy or a key may be spelled like any word of the command.
		c.ask("WEIR.BATCH CHECK five check CHECK five cost COST 4", "[1 5 1 0 3600000 4 results [[1 5 4 0 3600000 1] [1 5 1 0 3600000 4]]]")
		c.ask("WEIR.BATCH ATOMIC CHECK five check CHECK five cost COST 4", "[0 5 1 ... results [[1 5 4 0 3600000 1] [0 5 1 ...]]]")
	})
}

func TestBadCommandsNameTheCauseAndChargeNothing(t *testing.T) {
	onStoppedClock(t, func(c *client) {
		for line, want := range map[string]string{
			"GET k":                                              "-ERR unknown command 'GET': this is Weir...WEIR.CHECK...",
			"WEIR.CHECK five":                                    "-ERR wrong number of arguments; send WEIR.CHECK policy key [option ...]",
			"WEIR.CHECK nope k":                                  "-NOPOLICY ...nope...",
			"WEIR.CHECK five k COST":                             "-INVALID ...COST: takes 1 values, and has 0",
			"WEIR.CHECK five k COST 1.5":                         `-INVALID ...COST: "1.5" is not a whole number...`,
			"WEIR.CHECK five k COST -1":                          "-INVALID ...cost: -1 is out of range...",
			"WEIR.CHECK five k COST 1 COST 2":                    "-INVALID ...COST: is given twice...",
			"WEIR.CHECK five k PRICE 1":                          `-INVALID ..."PRICE" is unknown here; use COST, ...`,
			"WEIR.CHECK five k NAME default":                     "-INVALID ...name: applies only to a reset...",
			"WEIR.CHECK five k CHECK five k":                     "-INVALID ...only to WEIR.BATCH...",
			"WEIR.CHARGE five k":                                 "-INVALID ...cost: is missing...",
			"WEIR.REFUND five k COST 1 AT now":                   "-INVALID ...AT: is not the time of any check...",
			"WEIR.CHECK mine k LIMITS []":                        "-INVALID ...LIMITS: give 1 to 16 limits...",
			`WEIR.CHECK mine k LIMITS [{"limt":1}]`:              "-INVALID ...limt...",
			"WEIR.BATCH five k COST 1":                           `-INVALID ..."five" is unknown here...`,
			"WEIR.BATCH CHECK five k CHECK five":                 "-INVALID checks[1]...needs a policy and a key",
			"WEIR.BATCH CHECK five k CHECK nope k":               "-NOPOLICY checks[1]...",
			"CL.THROTTLE k -1 1 1":                               "-INVALID ...max_burst...",
			"CL.THROTTLE k 1 0 1":                                "-INVALID ...count...",
			"CL.THROTTLE k 1 1 0":                                "-INVALID ...period...",
			"CL.THROTTLE k 1 1 9223372036854775807":              "-INVALID ...period...",
			"CL.THROTTLE k 1 1 1 -1":                             "-INVALID ...quantity...",
			"WEIR.CHECK five k WAIT 300001":                      "-INVALID ...WAIT: ...",
			"WEIR.HTTP GET / ::1 CHECK five k WAIT 1":            "-INVALID ...WAIT: applies only...",
			"WEIR.CHECK model k COSTS a 1 COSTS a 2":             "-INVALID ...given twice...",
			"SELECT 1":                                           "-ERR there is only database 0...",
			"HELLO 4":                                            "-NOPROTO ...",
			"WEIR.BATCH" + strings.Repeat(" CHECK five k", 1001): "-INVALID ...at most 1000...",
		} {
			c.ask(line, want)
		}
		c.send(encode("X\r\n+OK"))
		c.expect("-ERR unknown command 'X  +OK'...")
		c.ask("MULTI", "-ERR there are no transactions...")
		c.ask("WEIR.CHECK five k", "-ERR there are no transactions...")
		c.ask("EXEC", "-ERR there are no transactions...")
		c.ask("WEIR.PEEK five k", "[1 5 5 0 0 0]")
	})
}

func TestTickets(t *testing.T) {
	onStoppedClock(t, func(c *client) {
		ticketOf := func(answer string) string {
			_, rest, _ := strings.Cut(answer, "ticket ")
			return strings.TrimSuffix(strings.Fields(rest)[0], "]")
		}
		ticket := ticketOf(c.ask("WEIR.CHECK model k COSTS tokens 900", "[1 1 0 ... ticket ...]"))
		c.ask("WEIR.RENEW "+ticket, "[1 ...]")
		c.ask("WEIR.SETTLE "+ticket+" COSTS tokens 200", "[1 ...]")
		c.ask("WEIR.PEEK model k DETAIL", "[1 ... limits [[1 1000 800 ...] [1 1 1 ...]]]")
		c.ask("WEIR.RENEW "+ticket, "-CONFLICT ...")
		c.ask("WEIR.SETTLE made-up", "-INVALID ...")

		ticket = ticketOf(c.ask("WEIR.BATCH RESERVE CHECK five a CHECK five b COST 3", "[1 5 2 0 3600000 3 ticket ... results [[1 5 4 0 3600000 1] [1 5 2 0 3600000 3]]]"))
		c.ask("WEIR.SETTLE "+ticket+" COSTS cost 0", "[1 5 5 ...]")
		c.ask("WEIR.HTTP GET / ::1 NAMED CHECK model visitor", "[200 [...[x-ratelimit-limit-streams 1]...]  ... 10000]")
	})
}

func TestADenialStatesItsLimitWithoutDetail(t *testing.T) {
	onStoppedClock(t, func(c *client) {
		const denial = "0 1000 0 3600000 3600000 1000 reason over_limit message Rate limit of 1,000 tokens per hour reached; try again in 1 hour."
		c.ask("WEIR.CHARGE model k COSTS tokens 1000", "[1 ...]")
		c.ask("WEIR.CHECK model k", "["+denial+"]")
		c.ask("WEIR.BATCH CHECK model k CHECK five k", "["+denial+" ticket ... results [["+denial+"] [1 5 4 0 3600000 1]]]")
		c.ask(`WEIR.ASSIGN paced k LIMITS {"default":{"limit":2,"burst":1}}`, "[1 ...]")
		c.ask("WEIR.CHECK paced k", "[1 ...]")
		c.ask("WEIR.CHECK paced k", "[0 ... message Rate limit of 2 per 10 seconds reached; try again in 5 seconds.]")
		c.ask("WEIR.CHECK model slot", "[1 ...]")
		c.ask("WEIR.CHECK model slot WAIT 100", "[0 ... message Limit of 1 at a time reached; try again when one has finished.]")
	})
}

func TestWaiting(t *testing.T) {
	onStoppedClock(t, func(c *client) {
		start := time.Now()
		c.send(encode("WEIR.CHECK", "paced", "k") + encode("WEIR.CHECK", "paced", "k", "WAIT", "60000") + "PING\r\n")
		c.expect("[1 1 0 ...]")
		c.expect("[1 1 0 ...]")
		c.expect("PONG")
		if waited := time.Since(start); waited != 10*time.Second {
			t.Errorf("waited for %v", waited)
		}
		c.ask("WEIR.CHECK paced k WAIT 9000", "[0 ...]")
	})
}

func TestConnecting(t *testing.T) {
	onStoppedClock(t, func(c *client) {
		c.ask("HELLO", "[server weir version 7.0.0 proto 2 ...]")
		c.ask("HELLO 3 SETNAME me", "map[server weir version 7.0.0 proto 3 ...]")
		c.ask("CLIENT SETINFO LIB-NAME x", "OK")
		c.ask("SELECT 0", "OK")
		c.ask("INFO", "...loading:0...")
		c.send("\r\nping\n")
		c.expect("PONG")
		c.ask("QUIT", "OK")
		c.expect("EOF")
	})
}

// The expected answers follow from redis-cell's README: limited, limit, remaining,
// seconds to retry, seconds to reset.
func TestThrottle(t *testing.T) {
	onStoppedClock(t, func(c *client) {
		for _, step := range []struct {
			after      time.Duration
			args, want string
		}{
			{0, "readme 15 30 60 1", "[0 16 15 -1 2]"},
			{0, "readme 15 30 60", "[0 16 14 -1 4]"},

			// Three at once, then one every 10 s.
			{0, "a 2 6 60 0", "[0 3 3 -1 0]"},
			{0, "a 2 6 60 4", "[1 3 3 -1 0]"}, // can never pass
			{0, "a 2 6 60 2", "[0 3 1 -1 20]"},
			{0, "a 2 6 60 2", "[1 3 1 10 20]"}, // a denial takes nothing
			{0, "a 2 6 60", "[0 3 0 -1 30]"},
			{0, "a 2 6 60", "[1 3 0 10 30]"},
			{0, "a 2 6 60 0", "[0 3 0 -1 30]"}, // a look is never limited
			{2500 * time.Millisecond, "a 2 6 60", "[1 3 0 8 28]"},
			{7499 * time.Millisecond, "a 2 6 60", "[1 3 0 1 21]"},
			{time.Millisecond, "a 2 6 60", "[0 3 0 -1 30]"},
			{25 * time.Second, "a 2 6 60", "[0 3 1 -1 15]"},
			{time.Minute, "a 2 6 60", "[0 3 2 -1 10]"}, // rest earns no more than the burst

			// No burst: evenly spaced.
			{0, "b 0 1 5", "[0 1 0 -1 5]"},
			{4 * time.Second, "b 0 1 5", "[1 1 0 1 1]"},
			{time.Second, "b 0 1 5", "[0 1 0 -1 5]"},

			// Faster than one a second, and a burst above the count.
			{0, "c 5999 6000 1 6000", "[0 6000 0 -1 1]"},
			{100 * time.Millisecond, "c 5999 6000 1 0", "[0 6000 600 -1 1]"},
			{0, "d 99 1 1 100", "[0 100 0 -1 100]"},

			// New numbers apply to what the key has used.
			{0, "d 199 1 1", "[0 200 99 -1 101]"},
		} {
			time.Sleep(step.after)
			c.ask("CL.THROTTLE "+step.args, step.want)
		}
		c.ask(`WEIR.RESET weir:throttle d LIMITS [{"limit":1,"per":"1s"}]`, "[1 ...]")
		c.ask("CL.THROTTLE d 199 1 1 0", "[0 200 200 -1 0]")
	})
}

func TestVisitors(t *testing.T) {
	onStoppedClock(t, func(c *client) {
		const allowed = "[200 [[x-ratelimit-limit 5] [x-ratelimit-remaining 4] [x-ratelimit-reset 946688400]]   0]"
		c.ask("WEIR.HTTP GET /api/x 192.0.2.1 HEADER x-api-key secret", allowed)
		c.ask("WEIR.HTTP GET /other 192.0.2.1", "[200 []   0]")
		c.ask("WEIR.HTTP GET /healthz 192.0.2.1 CHECK five k", "[200 []   0]")
		c.ask("WEIR.HTTP GET / 192.0.2.1 HEADER origin https://app.test CHECK five k COST 6",
			`[429 [...[access-control-allow-origin https://app.test]...[content-type application/problem+json]...] {"title":"Too Many Requests",...]`)

		// An empty key is the client's address, for which only a trusted proxy may speak.
		for _, peer := range []string{"::ffff:127.0.0.1", "192.0.2.9"} {
			c.send(encode("WEIR.HTTP", "GET", "/", peer, "HEADER", "X-Forwarded-For", "192.0.2.7", "CHECK", "five", ""))
			c.expect(allowed)
		}
		c.ask("WEIR.PEEK five 192.0.2.7", "[1 5 4 ...]")
		c.ask("WEIR.PEEK five 192.0.2.9", "[1 5 4 ...]")
	})
}
