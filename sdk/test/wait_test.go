package test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/weir/weir/client"
	"github.com/weir/weir/internal/test/proctest"
)

func TestAWaitOutlastsRollingRestarts(t *testing.T) {
	nodes := newCluster(t, 3, appPolicies, withTokens...).start()
	holder := connect(t, settings{Addrs: nodes.addrs(grpcPort), Token: apiToken, TimeoutMs: 30_000})
	tickets, answers := map[string]string{}, map[string]chan []byte{}
	for _, name := range []string{"node", "python", "asyncio"} {
		run, answer := drivers[name](t), make(chan []byte, 1)
		run("connect", must(json.Marshal(settings{Addrs: nodes.addrs(respPort), Token: apiToken, TimeoutMs: 30_000, OnFailure: "allow"})))
		tickets[name], answers[name] = must(holder.Check(t.Context(), client.Request{Policy: "slot", Key: name})).Ticket, answer
		go func() {
			answer <- run("check", fmt.Appendf(nil, `{"policy": "slot", "key": %q, "wait_ms": 200000}`, name))
		}()
	}
	for i := range 2 * len(nodes) {
		p := nodes[i%len(nodes)]
		p.Terminate()
		p.Start()
		proctest.WaitSettled(len(nodes), nodes...)
	}
	for name, answer := range answers {
		if len(answer) > 0 {
			t.Errorf("%s stopped waiting: %s", name, <-answer)
			continue
		}
		must(holder.Settle(t.Context(), tickets[name], nil))
		if got := <-answer; !matches(decode[object](got), object{"allowed": true, "degraded": false}) {
			t.Errorf("%s: %s", name, got)
		}
	}
}
