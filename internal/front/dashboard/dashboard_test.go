//go:build unix

package dashboard_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/test/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

const policies = `
routes:
  - {match: "POST /login", checks: [{policy: login, key: ip}]}
policies:
  "<b>api":
    limits:
      - {name: rate, limit: 3, per: 1h, algorithm: sliding_log}
      - {name: yearly, limit: 1000, calendar: year}
    tiers: {pro: {rate: {limit: 50}}}
  login: {limits: [{limit: 1, per: 1h}], penalty: {block: [15m, 1h]}}
  model:
    limits:
      - {name: tokens, unit: tokens, limit: 2000000, calendar: year}
      - {name: streams, algorithm: concurrency, limit: 1, lease: 1h}
  trial: {limits: [{limit: 1, per: 1h}], shadow: true}
  unused: {limits: [{limit: 7, per: 1m}]}
`

const (
	api    = "<b>api"
	markup = `<script>document.title='bitten'</script><img src=x>`
)

// console is an operator at the first node's page. Traffic goes to the second.
type console struct {
	*browser
	nodes                 []*proctest.Process
	policyFile, tokenFile string
}

// The abilities share one browser and one cluster. Each has keys of its own,
// and leaves the page signed in.
func TestDashboard(t *testing.T) {
	dir := t.TempDir()
	c := console{browser: openBrowser(t), policyFile: filepath.Join(dir, "policies.yaml"), tokenFile: filepath.Join(dir, "token")}
	file := policies
	for i := range 12 {
		file += fmt.Sprintf("  busy%d: {limits: [{limit: 1000, per: 1s}]}\n", i)
	}
	c.write(c.policyFile, file)
	c.write(c.tokenFile, "root,temporary")
	c.nodes = proctest.Cluster(t, 3, "--policies="+c.policyFile, "--admin-token-file="+c.tokenFile, "--memory=1536MiB", "--zone=north")
	c.do(chromedp.EmulateViewport(1280, 800))
	c.open(c.nodes[0].HTTP)
	c.signIn("root")
	for _, ability := range []struct {
		name string
		test func(console)
	}{
		{"explain", console.explain},
		{"remember", console.remember},
		{"steady", console.steady},
		{"reset", console.reset},
		{"override", console.override},
		{"assign and grant", console.assignAndGrant},
		{"export", console.export},
		{"penalty", console.penalty},
		{"units and slots", console.unitsAndSlots},
		{"exact keys", console.exactKeys},
		{"phone", console.phone},
		{"tokens", console.tokens},
		{"evictions", console.evictions},
		{"dead nodes", console.deadNodes},
	} {
		t.Run(ability.name, func(t *testing.T) {
			c := c
			c.browser = &browser{t, c.ctx}
			ability.test(c)
			c.is("faults", "")
			c.is("document.title + document.querySelectorAll('body script, main img, dialog img').length", "Weir0")
			c.is("performance.getEntriesByType('resource').map(r => r.name).filter(url => !url.startsWith(location.origin + '/'))", "")
		})
	}
}

func (c console) write(path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

// check makes some checks, and reports whether the last was allowed.
func (c console) check(policy, key string, times int) (allowed bool) {
	body, _ := json.Marshal(map[string]string{"policy": policy, "key": key})
	for range times {
		status, reply, err := c.nodes[1].Post("/v1/check", string(body))
		if allowed = status == http.StatusOK; err != nil || !allowed && status != http.StatusTooManyRequests {
			c.t.Fatal(status, string(reply), err)
		}
	}
	return allowed
}

func (c console) post(node *proctest.Process, path, body string) {
	c.t.Helper()
	if status, reply, err := node.Post(path, body); status != http.StatusOK {
		c.t.Fatal(status, string(reply), err)
	}
}

func (c console) expect(policy, key string, allowed bool) {
	c.t.Helper()
	if got := c.check(policy, key, 1); got != allowed {
		c.t.Errorf("a check of %q under %s: allowed is %v", key, policy, got)
	}
}

func (c console) signIn(token string) {
	c.fill("#token", token)
	c.click("#sign-in button", "Sign in")
}

func (c console) lookUp(key string) {
	c.fill("#key", key)
	c.click("#look-up button", "Look up")
	c.shows("#found", "As of")
}

// confirm says yes to the open dialog, and waits for it to close.
func (c console) confirm(verb string) {
	c.t.Helper()
	c.click("#action-yes", verb)
	c.until("!document.querySelector('#dialog').open")
}

// logged checks that an action is in the node's log, and among the events.
func (c console) logged(action string) {
	c.t.Helper()
	c.nodes[0].WaitLog(action)
	c.until(fmt.Sprintf("document.querySelector('#events').textContent.toLowerCase().includes(%q)", action))
}

func (c console) explain() {
	for i := range 12 {
		c.check(fmt.Sprint("busy", i), "bee", 10)
	}
	c.check(api, "ann", 5)
	c.check("trial", "tom", 4)
	c.refresh()
	c.shows("#health", "Healthy")
	c.shows("#policies .policy", "3 allowed2 denied") // it comes before twelve busier ones
	c.shows("#policies .policy", "Tier prorate: 50 per 1h (sliding log)yearly: 1,000 per year")
	c.shows("#policies", "unusedidleExportLimits7 per 1m")
	c.shows("#policies", "Penaltyblocks for 15 min, then 1 hRoutePOST /login by ip")
	c.shows("#policies", "trialshadow: denies nothing1 allowed3 would be denied")
	c.find("#top li", "tom")
	c.is("found.querySelector('.aside').textContent", "3would be denied")
	c.shows("#nodes", "of 1.5 GiB")
	c.shows("#nodes", c.nodes[2].Gossip+" zone north")
	c.is("document.querySelectorAll('#nodes tr').length + ' ' + document.querySelectorAll('#partitions rect').length", "3 1024")
	c.fill("#filter", "LOG")
	c.until("document.querySelectorAll('.policy').length == 1")
	c.fill("#filter", "")
}

func (c console) remember() {
	c.check(api, "remembered", 20)
	good, err := os.ReadFile(c.policyFile)
	if err != nil {
		c.t.Fatal(err)
	}
	c.write(c.policyFile, "policies: [")
	c.shows("#problems", "cannot load its policies")
	c.shows("#events", "cannot load its policies")
	c.write(c.policyFile, string(good)+"  added: {limits: [{limit: 9, per: 1s}]}\n")
	c.nodes[0].WaitLog("read again")

	c.open(c.nodes[0].HTTP)
	c.shows("#policies", "addedidleExportLimits9 per 1s")
	c.find("#top li", "remembered")
	c.is("found.querySelector('.aside').textContent", "17denied")
	c.until("document.querySelector('#policies .denied polyline')?.getBBox().y < 90")
	c.shows("#events", c.nodes[1].Gossip+" loaded the policies")
	c.is(fmt.Sprintf("document.querySelector('#events').textContent.split(%q).length - 1", c.nodes[2].Gossip+" joined"), "1")
	zone := c.eval("new Intl.DateTimeFormat(undefined, {timeZoneName: 'short'}).formatToParts().find(p => p.type == 'timeZoneName').value")
	c.shows("#events li", " "+zone)

	// A cluster that says that it is old is drawn over the whole span, which a reload keeps.
	c.eval(`(json => Response.prototype.json = async function() { return {...await json.call(this), since: '2000-01-01T00:00:00Z'} })(Response.prototype.json)`)
	c.fill("#span", "24h")
	c.shows("#totals", "in the last 24 h")
	c.until(`/^2[34]/.test(document.querySelector('#policies .axis').textContent)`)
	c.shows("#top", "remembered")
	c.do(chromedp.Reload())
	c.until("document.querySelector('#span')?.value == '24h'")
	c.open(c.nodes[0].HTTP)
}

// Refreshes leave the focus, the selection and the row under the pointer alone.
func (c console) steady() {
	c.check(api, "resting", 5)
	c.refresh()
	c.shows("#top", "resting")
	x, y := c.middle("#top button", "resting")
	c.do(chromedp.MouseEvent("mouseMoved", x, y))
	c.eval("(found.focus({preventScroll: true}), getSelection().selectAllChildren([...document.querySelectorAll('#policies dd')].at(-1)))")
	selection := c.eval("getSelection()")

	c.check(api, "overtaking", 40)
	c.check(api, "resting", 10)
	c.until("found.closest('li').querySelector('.aside b').textContent > 2")
	c.is(fmt.Sprintf("document.elementFromPoint(%v, %v).textContent", x, y), "resting")

	c.do(chromedp.MouseEvent("mouseMoved", 1, 1))
	c.refresh()
	c.shows("#top li", "overtaking")
	c.is("document.activeElement.textContent", "resting")
	c.is("getSelection().toString() || 'nothing'", selection)
	c.eval("getSelection().empty()")
}

func (c console) reset() {
	c.check(api, "rita", 4)
	c.lookUp("rita")
	c.shows("#found", "is used up, until")
	c.click("#found button", "Reset")
	c.click("#action-no", "Cancel")
	c.expect(api, "rita", false)

	c.click("#found button", "Reset")
	c.confirm("Reset")
	c.shows("#found", "A check would pass now")
	c.shows("#found", "3 of 1,000") // the other limit keeps its usage
	c.logged("reset")
	c.expect(api, "rita", true)
}

func (c console) override() {
	c.check(api, "olga", 1)
	c.lookUp("olga")
	c.click("#found button", "Block")
	c.fill("#action [name=for]", "soon")
	c.click("#action-yes", "Block")
	c.shows("#action-error", "for: ")
	c.fill("#action [name=for]", "2h")
	c.confirm("Block")
	c.shows("#found .badge", "blocked")
	c.logged("override set")
	c.shows("#events", "olga: override set to block until")
	c.expect(api, "olga", false)

	c.click("#overrides button", "Lift")
	c.confirm("Lift")
	c.shows("#found .badge", "ok")
	c.shows("#overrides-notes", "No key is blocked")
	c.logged("override lifted")

	// A range that has no usage, as someone might type it.
	c.lookUp("2001:DB8:0::/32")
	c.click("#unused summary", "")
	c.fill("#unused [name=policy]", api)
	c.click("#unused button", "Exempt")
	c.confirm("Exempt")
	c.shows("#overrides", "exempt2001:db8::/32")
	if !c.check(api, "2001:db8::7", 5) {
		c.t.Error("an address in an exempt range was denied")
	}
	c.lookUp("10.0.*.*")
	c.shows("#found", "is not an IP address or range")
}

func (c console) assignAndGrant() {
	c.check(api, "acme", 4)
	c.lookUp("acme")
	c.click("#found button", "Assign a plan")
	c.fill("#action [name=tier]", "pro")
	c.fill("#action [name='limit:yearly']", "4")
	c.fits("assign", 1280)
	c.confirm("Assign")
	c.shows("#found", "3 of 50")
	c.shows("#found", "Assigned: tier pro, yearly 4")
	c.logged("assign")
	c.expect(api, "acme", true)
	c.expect(api, "acme", false)

	c.click("#found button", "Grant")
	c.fill("#action [name=amount]", "6")
	c.confirm("Grant")
	c.shows("#found", "4 of 10")
	c.logged("grant")
	c.expect(api, "acme", true)
}

func (c console) export() {
	dir := c.t.TempDir()
	c.downloadTo(dir)
	c.check("trial", "=eve", 1)
	c.fill("#filter", "trial")
	c.lacks("#policies", "login")
	c.click("#policies button", "Export")
	c.confirm("Export")
	c.logged("usage exported")
	var file []byte
	c.nodes[0].Until("the file is saved", func() bool {
		file, _ = os.ReadFile(filepath.Join(dir, "usage-trial-current.csv"))
		return len(file) > 0
	})
	if text := string(file); !strings.HasPrefix(text, "policy,key,") || !strings.Contains(text, "\ntrial,'=eve,default,,1,1,") {
		c.t.Errorf("the file has:\n%s", text)
	}
	c.fill("#filter", "")
}

func (c console) penalty() {
	c.check("login", "mallory", 3)
	c.lookUp("mallory")
	c.shows("#found", "A penalty blocks it")
	c.click("#found button", "End the penalty")
	c.confirm("End the penalty")
	c.shows("#found", "A check would pass now")
	c.shows("#events", "mallory: reset")
	c.expect("login", "mallory", true)
}

func (c console) unitsAndSlots() {
	c.shows("#policies", "tokens: 2,000,000 tokens per yearstreams: 1 at once, lease 1h")
	c.post(c.nodes[1], "/v1/check", `{"policy":"model","key":"ursula","costs":{"tokens":900}}`)
	c.lookUp("ursula")
	c.shows("#found", "lease 1h) is used up.") // and not until some time, which nobody knows
	c.click("#found button", "Grant")
	c.fill("#action [name=amount]", "500")
	c.confirm("Grant")
	c.click("#found button", "Reset")
	c.confirm("Reset")
	c.shows("#found", "A check would pass now")
	c.shows("#found", "900 of 2,000,500")
	c.expect("model", "ursula", true)
}

func (c console) evictions() {
	small := proctest.Start(c.t, "--memory=1MiB")
	for batch := range 20 {
		checks := make([]string, 1000)
		for i := range checks {
			checks[i] = fmt.Sprintf(`{"policy":"default","key":"%d.%d","cost":60}`, batch, i)
		}
		c.post(small, "/v1/batch", `{"checks":[`+strings.Join(checks, ",")+`]}`)
	}
	c.open(small.HTTP)
	c.shows("#events", small.Gossip+" evicted")
	c.is("faults", "")
	c.open(c.nodes[0].HTTP)
}

func (c console) exactKeys() {
	long := strings.Repeat("w", 400)
	for _, key := range []string{markup, "evil\u202e", "two spaces", "two  spaces", long + "first" + long, long + "other" + long} {
		c.check(api, key, 30)
	}
	c.refresh()
	for _, text := range []string{"<script>", `evil\u{202e}`, "first", "other"} {
		c.shows("#top", text)
	}
	c.click("#top button", "<script>")
	c.shows("#found", markup)
	c.fits("wide", 1280)

	c.lookUp("Two  Spaces ")
	c.shows("#found", "These differ from it in letter case or spaces")
	// The command is copied as a user would, and run with no other setting than the token.
	c.click("#found .command", "")
	command := c.eval("getSelection()")
	c.eval("getSelection().empty()")
	shell := exec.CommandContext(c.t.Context(), "sh", "-c", `weir() { "$0" "$@"; }; `+command, proctest.Binary(c.t))
	shell.Env = []string{"WEIR_ADMIN_TOKEN=root"}
	if !strings.Contains(command, "--server=http://"+c.nodes[0].HTTP+" ") {
		c.t.Fatalf("%q names no server", command)
	}
	if output, err := shell.CombinedOutput(); err != nil {
		c.t.Fatalf("%s: %v\n%s", command, err, output)
	}
	c.refresh()
	c.shows("#found", "A check would pass now")
	c.expect(api, "two  spaces", true)
	c.expect(api, "two spaces", false)
}

func (c console) phone() {
	c.check(api, "phil", 60)
	c.lookUp("phil")
	c.refresh()
	c.find("#top button", "phil")
	c.fits("phone", 360)
	c.is("document.querySelector('#key').getBoundingClientRect().bottom + scrollY < 250", "true")
	c.is(`[...document.querySelectorAll('button, input, select, summary')].filter(e => e.checkVisibility() && Math.min(e.offsetWidth, e.offsetHeight) < 44).map(e => e.outerHTML)`, "")
	c.click("#found button", "Block")
	c.fits("phone-dialog", 360)
	c.click("#action-no", "Cancel")
	c.fits("wide-again", 1280)
}

func (c console) tokens() {
	c.check(api, "secret-key", 99)
	c.lookUp("secret-key")
	c.click("#sign-out", "")
	c.shows("#locked", "Enter the admin token")
	c.lacks("body", "secret-key")
	c.fits("signed-out", 1280)

	c.signIn("“root”")
	c.shows("#sign-in-error", "That token is wrong. It has the character “")
	c.shows("#health", "Healthy")
	c.open(c.nodes[0].HTTP)
	c.signIn("temporary")
	c.shows("#top", "secret-key")
	c.is("document.querySelector('#sign-in-error').textContent", "")

	c.write(c.tokenFile, "root")
	c.nodes[0].WaitLog(c.tokenFile)
	c.refresh()
	c.shows("#sign-in-error", "no longer accepted")
	c.lacks("body", "secret-key")
	c.is("faults", "")

	lone := proctest.Start(c.t, "--api-token=user")
	c.open(lone.HTTP)
	c.shows("#locked", "Enter the API token")
	c.signIn("user")
	c.shows("#policies", "60 per 1m")
	c.shows("#locked", "Start it with --admin-token")
	c.is("document.querySelector('#sign-in').hidden", "true")
	lone.Kill()
	c.refresh()
	c.shows("#health", "Out of reach")
	lone.Start()
	c.shows("#health", "Healthy")
	c.lacks("body", "does not answer")

	c.open(c.nodes[0].HTTP)
	c.signIn("root")
}

// Two nodes die, so that some usage is lost with its backup.
func (c console) deadNodes() {
	c.nodes[1].Kill()
	c.nodes[2].Kill()
	for _, dead := range c.nodes[1:] {
		c.shows("#nodes", dead.Gossip+"missing")
		c.shows("#events", dead.Gossip+" went without leaving")
	}
	c.shows("#problems", "which went without leaving; start it")
	c.shows("#problems", "may lack usage")
	// All the traffic went through one of them.
	c.shows("#top-notes", "No denial is on record")
	c.shows("#policies-lost", c.nodes[1].Gossip)
	c.fits("after-a-crash", 1280)

	dir := c.t.TempDir()
	c.downloadTo(dir)
	c.click("#policies button", "Export")
	c.click("#action-yes", "Export")
	c.shows("#action-error", "The export is incomplete")
	c.click("#action-no", "Cancel")
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		c.t.Errorf("an incomplete export was saved as %v", files)
	}

	dead := c.nodes[2].Gossip
	c.click("#remedies button", "Forget "+dead)
	c.confirm("Forget")
	c.logged("member forgotten")
	c.lacks("#problems", dead)
}
