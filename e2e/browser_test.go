package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// browser is a Chromium tab, in Tokyo's time zone. A script error or a breach of the CSP fails the test.
type browser struct {
	*testing.T
	tab context.Context
}

func openBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(time.Minute))
	process, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(process, chromedp.WithErrorf(func(string, ...any) {}))
	t.Cleanup(closeTab)
	chromedp.ListenTarget(tab, func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			t.Errorf("a script failed: %v", e.ExceptionDetails)
		case *log.EventEntryAdded:
			if e.Entry.Source == log.SourceSecurity {
				t.Errorf("the browser objects: %s", e.Entry.Text)
			}
		}
	})
	ok(t, chromedp.Run(tab, emulation.SetTimezoneOverride("Asia/Tokyo"), chromedp.EmulateViewport(1360, 900)))
	return browser{t, tab}
}

func (b browser) do(actions ...chromedp.Action) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.tab, time.Minute)
	defer cancel()
	ok(b, chromedp.Run(ctx, actions...))
}

func (b browser) eval(script string) (result string) {
	b.Helper()
	b.do(chromedp.Evaluate("Promise.resolve("+script+").then(String)", &result, func(p *runtime.EvaluateParams) *runtime.EvaluateParams {
		return p.WithAwaitPromise(true)
	}))
	return result
}

func (b browser) open(url string) {
	b.Helper()
	b.do(chromedp.Navigate(url))
}

// pageAtRest is false while a page loads, and while a form of it is posted, after which the page may be replaced.
const pageAtRest = `(document.readyState === "complete" && !document.querySelector("[aria-busy]"))`

// see waits until the page is at rest and shows the text.
func (b browser) see(text string) {
	b.Helper()
	var shown string
	defer func() {
		if b.Failed() {
			b.Logf("the page shows: %.1500s", shown)
		}
	}()
	await(b, "the page to show "+text, func() bool {
		err := chromedp.Run(b.tab,
			chromedp.Evaluate(pageAtRest+` ? document.body.innerText.replace(/\s+/g, " ") : ""`, &shown))
		return err == nil && strings.Contains(shown, text)
	})
}

// click waits until the element is there, at rest and uncovered. A page that an earlier click is leaving does not count.
func (b browser) click(selector string, options ...chromedp.MouseOption) {
	b.Helper()
	aim := fmt.Sprintf(`(e => {
		if (window.leaving || !%s) return [];
		navigation.onnavigate = event => { window.leaving = !event.destination.sameDocument && event.downloadRequest === null };
		e.scrollIntoView({block: "center"});
		const r = e.getClientRects()[0], at = [r.x + r.width/2, r.y + r.height/2];
		return e.contains(document.elementFromPoint(...at)) ? at : [];
	})(document.querySelector(%q))`, pageAtRest, selector)
	var at []float64
	await(b, selector+" to be ready for a click", func() bool {
		before := at
		at = nil
		return chromedp.Run(b.tab, chromedp.Evaluate(aim, &at)) == nil && len(at) == 2 && slices.Equal(at, before)
	})
	b.do(chromedp.MouseClickXY(at[0], at[1], options...))
}

func (b browser) press(keys string) {
	b.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b browser) expect(script, want string) {
	b.Helper()
	if got := b.eval(script); got != want {
		b.Errorf("%s: got %q, want %q", script, got, want)
	}
}

// inspect checks the page for WCAG AA and for sideways scrolling, in light on a desktop and in dark
// on a phone, and leaves screenshots in e2e/screenshots.
func (b browser) inspect(name string) {
	b.Helper()
	axe, err := os.ReadFile("../.ci/js/node_modules/axe-core/axe.min.js")
	ok(b, err)
	ok(b, os.MkdirAll("screenshots", 0o750))
	b.do(chromedp.Evaluate(string(axe), nil))
	for _, view := range []struct {
		scheme string
		width  int64
	}{{"dark", 390}, {"light", 1360}} {
		var image []byte
		b.do(chromedp.EmulateViewport(view.width, 900),
			emulation.SetEmulatedMedia().WithFeatures([]*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}),
			chromedp.CaptureScreenshot(&image))
		ok(b, os.WriteFile(filepath.Join("screenshots", name+"-"+view.scheme+".png"), image, 0o600))
		if faults := b.faults(); faults != "" {
			b.Errorf("%s in %s:\n%s", name, view.scheme, faults)
		}
	}
}

func (b browser) faults() string {
	return b.eval(`axe.run({runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], preload: false}).then(r =>
		r.violations.map(v => v.id + " at " + v.nodes[0].html)
			.concat(document.documentElement.scrollWidth > innerWidth ? ["it scrolls sideways"] : []).join("\n"))`)
}

// fill replaces a field's text by typing.
func (b browser) fill(selector, text string) {
	b.Helper()
	b.click(selector)
	b.eval(`document.activeElement.select()`)
	b.press(text)
}
