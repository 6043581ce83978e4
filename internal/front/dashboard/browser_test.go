//go:build unix

package dashboard_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/test/testkit"
)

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
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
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

func (b *browser) lacks(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("!document.querySelector(%q).textContent.includes(%q)", selector, text))
}

func (b *browser) is(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q; want %q", expression, got, want)
	}
}

// open loads a node's page, and gathers its errors in the variable faults.
func (b *browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate("http://" + address + "/"))
	b.eval(`(window.faults = [], console.error = e => e instanceof TypeError && /fetch/.test(e.message) || faults.push(e.stack),
		['error', 'unhandledrejection', 'securitypolicyviolation'].map(
			kind => addEventListener(kind, e => faults.push(kind + ' ' + (e.message ?? e.reason ?? e.violatedDirective)))))`)
}

// refresh spares a test the wait for the page's next one.
func (b *browser) refresh() { b.eval(`document.dispatchEvent(new Event('visibilitychange'))`) }

// find waits for a visible element with that text in it, and names it found.
func (b *browser) find(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("!!(window.found = [...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.textContent.includes(%q)))", selector, text))
}

// middle scrolls to such an element, and returns its place.
func (b *browser) middle(selector, text string) (x, y float64) {
	b.t.Helper()
	b.find(selector, text)
	place := b.eval(`(found.scrollIntoView({block: 'center'}), (r => [r.x + r.width / 2, r.y + r.height / 2].join(' '))(found.getBoundingClientRect()))`)
	if _, err := fmt.Sscan(place, &x, &y); err != nil {
		b.t.Fatal(err)
	}
	return x, y
}

func (b *browser) click(selector, text string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.middle(selector, text)))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.find(selector, "")
	b.eval(fmt.Sprintf("(found.value = %q, ['input', 'change'].map(kind => found.dispatchEvent(new Event(kind))))", text))
}

func (b *browser) downloadTo(dir string) {
	b.t.Helper()
	params := cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir}
	if _, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, params); err != nil {
		b.t.Fatal(err)
	}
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
