//go:build unix

package dashboard_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/testkit"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// browser is a tab in headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) *browser {
	chromium := testkit.Tool(t, "chromium", "chromium-browser", "google-chrome")
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(chromium), chromedp.Headless, chromedp.Flag("no-sandbox", os.Geteuid() == 0)}
	for _, flag := range []string{"disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return text
}

// until waits for an expression to be true.
func (b *browser) until(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); b.eval(expression) != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\nThe page says:\n%s", expression, b.eval("document.body.innerText"))
		}
	}
}

func (b *browser) shows(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q).textContent.includes(%q)", selector, text))
}

// fits checks that the page needs no sideways scrolling at a width. With
// WEIR_TEST_SCREENSHOTS set to a folder, it also saves how the page looks.
func (b *browser) fits(name string, width int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 800))
	b.until(fmt.Sprintf("innerWidth == %d && document.documentElement.scrollWidth <= %[1]d", width))
	if dir := os.Getenv("WEIR_TEST_SCREENSHOTS"); dir != "" {
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
}

const markup = `<script>document.title='bitten'</script><img src=x>`

// deny sends checks of which some are denied, until the test ends.
func deny(t *testing.T, p *proctest.Process) {
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for ; t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			for _, key := range []string{markup, `evil\u202e` + strings.Repeat("w", 900)} {
				// The page is what is tested, and it fails if none of these arrive.
				_, _, _ = p.Post("/v1/check", `{"policy":"<b>api","key":"`+key+`"}`)
			}
		}
	}()
}

func TestDashboard(t *testing.T) {
	b, policies := openBrowser(t), filepath.Join(t.TempDir(), "policies.yaml")
	if err := os.WriteFile(policies, []byte(`policies: {"<b>api": {limits: [{limit: 3, per: 1h, algorithm: sliding_log}]}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	nodes := proctest.Cluster(t, 3, "--policies="+policies, "--admin-token=root")
	deny(t, nodes[1])
	origin := "http://" + nodes[0].HTTP + "/"
	b.do(chromedp.Navigate(origin))
	b.eval(`(window.faults = [], ['error', 'unhandledrejection', 'securitypolicyviolation'].map(
		kind => addEventListener(kind, e => faults.push(kind + ' ' + (e.message ?? e.reason ?? e.violatedDirective)))))`)

	// One node shows all, and traffic that it never saw, but no key without the token.
	b.shows("#health", "Healthy")
	b.until(`document.querySelectorAll('#nodes tr').length == 3 && document.querySelectorAll('#partitions rect').length == 1024`)
	b.shows("#policies", "<b>api")
	b.shows("#top-note", "Enter the admin token")
	b.do(chromedp.SendKeys("#token", "wrong"), chromedp.Click("#sign-in button"))
	b.shows("#top-note", "That token is wrong")
	if text := b.eval("document.body.textContent"); strings.Contains(text, "script") {
		t.Errorf("a key is shown without the token:\n%s", text)
	}

	b.do(chromedp.SendKeys("#token", "root"), chromedp.Click("#sign-in button"))
	b.shows("#top", "<script>document.title=")
	b.shows("#top", `evil\u{202e}www`)
	b.eval(`[...document.querySelectorAll('#top button')].find(b => b.title.includes('script')).click()`)
	b.shows("#found", markup)
	b.shows("#found", "is used up, until")
	b.shows("#found .command", "weir reset --policy='<b>api' --limit=default '<script>")
	b.until(`document.querySelector('#policies .denied polyline')?.getBBox().y < 50`)
	b.fits("wide", 1280)
	b.fits("narrow", 360)

	nodes[2].Kill()
	b.shows("#nodes", nodes[2].Gossip+"gone")
	b.until(`new Set([...document.querySelectorAll('#partitions rect')].map(r => r.classList[0])).size == 2`)
	b.shows("#asked", "2 nodes")
	b.fits("after-a-crash", 1280)

	for expression, want := range map[string]string{
		"document.title": "Weir", "faults": "", "document.querySelectorAll('main script, main img').length": "0",
		fmt.Sprintf("performance.getEntriesByType('resource').map(r => r.name).filter(url => !url.startsWith(%q))", origin): "",
	} {
		if got := b.eval(expression); got != want {
			t.Errorf("%s is %q; want %q", expression, got, want)
		}
	}

	nodes[0].Kill()
	b.shows("#health", "Out of reach")
}
