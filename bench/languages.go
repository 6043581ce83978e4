package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/redis/rueidis"
)

// languageRows are the Redis protocol, and the packages that speak it.
func languageRows() []row {
	const flexible, pipelining = "rate-limiter-flexible", "rate-limiter-flexible, auto-pipelining"
	nodeRow := func(name, title string, callers int, times float64) row {
		return row{
			name: name, title: title,
			contestants: []contestant{
				{weirName, nodeLoad.of("weir", callers, startRESP)},
				{flexible, nodeLoad.of("flexible", callers, startBareRedis)},
				{pipelining, nodeLoad.of("flexible-pipelining", callers, startBareRedis)},
			},
			targets: []target{{weirName, rate, flexible, times}, {weirName, rate, pipelining, times}},
		}
	}
	return []row{
		respRow("resp-1", "one caller", plain.withCallers(1), rueidisLoad{pipeline: 1}),
		respRow("resp-conns", "a connection for each caller", plain, rueidisLoad{pipeline: 1, apart: true}),
		respRow("resp-shared", "auto-pipelining", plain, rueidisLoad{pipeline: 1}),
		respRow("resp-pipelines", "16 connections with pipelines of 64", plain.withCallers(16), rueidisLoad{pipeline: 64, apart: true}),
		nodeRow("node-64", "Node package, 1 node", 64, 4),
		nodeRow("node-1", "Node package, 1 node, one caller", 1, 1.2),
		{
			name: "python-1", title: "Python package, 1 node, one caller",
			contestants: []contestant{{weirName, pythonLoad.of("weir", 1, startRESP)}, {"limits", pythonLoad.of("limits", 1, startBareRedis)}},
			targets:     []target{{weirName, rate, "limits", 1.5}},
		},
	}
}

// A respHost starts a server of the Redis protocol, and returns its address.
type respHost func(*stage) (string, error)

func startRESP(s *stage) (string, error) {
	addrs, err := freeAddrs(1)
	if err != nil {
		return "", err
	}
	_, err = servers{nodes: 1, policies: wide, args: []string{"--resp", addrs[0]}}.start(s)
	return addrs[0], err
}

func startBareRedis(s *stage) (string, error) {
	_, port, err := startRedis(s)
	return "127.0.0.1:" + port, err
}

func respRow(name, how string, w workload, l rueidisLoad) row {
	return row{
		name: name, title: "Redis protocol, 1 node, rueidis on both, " + how,
		contestants: []contestant{
			{weirName, w.on(l.to(startRESP, weirCheck, allowedByWeir))},
			{redisName, w.on(l.to(startBareRedis, wideRedis.increx, admitted))},
		},
		targets: []target{{weirName, rate, redisName, 1}},
	}
}

func weirCheck(client rueidis.Client, key string) rueidis.Completed {
	return client.B().Arbitrary("WEIR.CHECK", policyName).Keys(key).Build()
}

// allowedByWeir expects six integers: anything unusual, such as "degraded", follows them.
func allowedByWeir(reply rueidis.RedisResult) error {
	values, err := reply.ToArray()
	if err != nil {
		return err
	}
	if allowed, _ := values[0].AsInt64(); allowed != 1 || len(values) != 6 {
		return fmt.Errorf("wrong reply: %v", values)
	}
	return nil
}

// rueidisLoad is how callers use rueidis.
type rueidisLoad struct {
	// pipeline is the commands in each call.
	pipeline int
	// apart gives each call a connection to itself.
	apart bool
}

func (l rueidisLoad) to(start respHost, command func(rueidis.Client, string) rueidis.Completed, judge func(rueidis.RedisResult) error) system {
	return func(s *stage) (dialer, error) {
		addr, err := start(s)
		if err != nil {
			return nil, err
		}
		client, err := rueidis.NewClient(rueidis.ClientOption{
			InitAddress: []string{addr}, ForceSingleClient: true, DisableCache: true, DisableAutoPipelining: l.apart,
		})
		if err != nil {
			return nil, err
		}
		s.onClear(client.Close)
		if l.pipeline == 1 {
			return everyCaller(func(keys *cursor) error { return judge(client.Do(background, command(client, keys.next()))) }), nil
		}
		return pipelinesOn(client, l.pipeline, command, judge), nil
	}
}

// A loadProgram makes checks from another language, and prints their rate. Its
// arguments are a library, an address, the callers, the keys and the seconds.
type loadProgram struct {
	tool, file string
	// prepare builds the file, if that is needed.
	prepare func() error
}

var (
	nodeLoad = loadProgram{"node", "node/build/test/load.js", sync.OnceValue(func() error {
		out, err := exec.Command("sh", "-ec", "cd ../sdk/node; [ -d node_modules ] || npm ci; npm run build").CombinedOutput()
		if err != nil {
			return fmt.Errorf("building the Node package: %w\n%s", err, out)
		}
		return nil
	})}
	pythonLoad = loadProgram{"python", "python/tests/load.py", func() error { return nil }}
)

func (p loadProgram) of(library string, callers int, start respHost) measurement {
	return func(s *stage) (figures, error) {
		sdk, err := filepath.Abs("../sdk")
		if err == nil {
			err = p.prepare()
		}
		if err != nil {
			return nil, err
		}
		addr, err := start(s)
		if err != nil {
			return nil, err
		}
		cmd := exec.CommandContext(s.ctx, p.tool, filepath.Join(sdk, p.file), library, addr, fmt.Sprint(callers), fmt.Sprint(plain.keys.count), fmt.Sprint(s.span.Seconds()))
		var log bytes.Buffer
		cmd.Env, cmd.Stderr = append(os.Environ(), "PYTHONPATH="+filepath.Join(sdk, "python/src")), &log
		out, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", p.file, err, &log)
		}
		checks, err := strconv.ParseFloat(string(bytes.TrimSpace(out)), 64)
		return figures{rate: checks}, err
	}
}
