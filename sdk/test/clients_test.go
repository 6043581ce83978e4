package test

import (
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/weir/weir/internal/test/testkit"
)

// Each client sends this many checks to each of three nodes, so that together they
// ask for half as much again as the limit.
const eachSends, sharedLimit = 50, 600

// A stockClient sends eachSends of a command to a node, with its default settings
// but for any password. It returns the first integer of each answer.
type stockClient func(t *testing.T, addr, password string, command []string) []int64

var stockClients = map[string]stockClient{
	"redis-cli": func(t *testing.T, addr, password string, command []string) []int64 {
		host, port, _ := net.SplitHostPort(addr)
		args := []string{"-h", host, "-p", port, "-r", strconv.Itoa(eachSends), "--csv"}
		if password != "" {
			args = append(args, "--no-auth-warning", "-a", password)
		}
		return firstColumn(t, exec.Command(testkit.Tool(t, "redis-cli"), append(args, command...)...))
	},
	"go-redis": func(t *testing.T, addr, password string, command []string) (firsts []int64) {
		c := redis.NewClient(&redis.Options{Addr: addr, Password: password})
		defer c.Close()
		var words []any
		for _, word := range command {
			words = append(words, word)
		}
		for range eachSends {
			firsts = append(firsts, must(c.Do(t.Context(), words...).Slice())[0].(int64))
		}
		return firsts
	},
	"rueidis": func(t *testing.T, addr, password string, command []string) (firsts []int64) {
		c := must(rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}, Password: password}))
		defer c.Close()
		var pipeline rueidis.Commands
		for range eachSends {
			pipeline = append(pipeline, c.B().Arbitrary(command...).Build())
		}
		for _, answer := range c.DoMulti(t.Context(), pipeline...) {
			firsts = append(firsts, must(must(answer.ToArray())[0].AsInt64()))
		}
		return firsts
	},
	"ioredis":    stockScript(node, "stock.js", "ioredis"),
	"node-redis": stockScript(node, "stock.js", "node-redis"),
	"redis-py":   stockScript(python, "stock.py"),
}

func stockScript(l language, args ...string) stockClient {
	return func(t *testing.T, addr, password string, command []string) []int64 {
		host, port, _ := net.SplitHostPort(addr)
		return firstColumn(t, l.command(t, slices.Concat(args, []string{host, port, password, strconv.Itoa(eachSends)}, command)...))
	}
}

func firstColumn(t *testing.T, cmd *exec.Cmd) (firsts []int64) {
	for line := range strings.Lines(output(t, cmd)) {
		first, _, _ := strings.Cut(strings.TrimSpace(line), ",")
		n, err := strconv.ParseInt(first, 10, 64)
		if err != nil {
			t.Fatalf("%s printed %q", cmd, line)
		}
		firsts = append(firsts, n)
	}
	return firsts
}

func TestStockClientsShareOneLimit(t *testing.T) {
	for _, tool := range []string{"redis-cli", node.tool, python.tool} {
		testkit.Tool(t, tool)
	}
	const policies = "policies: {shared: {limits: [{algorithm: sliding_log, limit: 600, per: 1h}]}}"
	for _, test := range []struct {
		name, password string
		flags          []string
		command        string
		allowed        int64
	}{
		{"with no token", "", nil, "WEIR.CHECK shared key", 1},
		{"with a token", apiToken, withTokens, "CL.THROTTLE key 599 1 86400", 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			var answered, allowed atomic.Int64
			nodes := newCluster(t, 3, policies, test.flags...).start()
			t.Cleanup(func() { // after the parallel tests
				if all := int64(len(stockClients) * len(nodes) * eachSends); answered.Load() != all || allowed.Load() != sharedLimit {
					t.Errorf("%d of %d were allowed, want %d of %d", allowed.Load(), answered.Load(), sharedLimit, all)
				}
			})
			for name, send := range stockClients {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					for _, p := range nodes {
						for _, first := range send(t, p.RESP, test.password, strings.Fields(test.command)) {
							if answered.Add(1); first == test.allowed {
								allowed.Add(1)
							}
						}
					}
				})
			}
		})
	}
}
