// Package browser tests the web page in a real Chromium.
package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// patience is how long anything may take on a busy machine.
const patience = 90 * time.Second

var (
	program      = cmp.Or(os.Getenv("WHYSTUCK_TEST_BROWSER"), "chromium")
	stopBrowser  = func() {}
	startBrowser = sync.OnceValues(func() (context.Context, error) {
		options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
			chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))
		if os.Geteuid() == 0 {
			options = append(options, chromedp.NoSandbox)
		}
		allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, cancel := chromedp.NewContext(allocator)
		stopBrowser = func() { cancel(); stop() }
		if err := chromedp.Do(ctx); err != nil {
			return nil, err
		}
		_, err := chromedp.CallBrowser(ctx, browser.SetPermission, browser.SetPermissionParams{
			Permission: &browser.PermissionDescriptor{Name: "clipboard-read"}, Setting: browser.PermissionSettingGranted,
		})
		return ctx, err
	})
)

func TestMain(m *testing.M) {
	defer func() { stopBrowser() }()
	m.Run()
}

// tab is one test's page. Tests share the browser's focus and clipboard, so they do not run in parallel.
type tab struct {
	*testing.T
	ctx context.Context
}

// newTab fails its test on any exception, and on anything that the page's policy had to block.
func newTab(t *testing.T) *tab {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs a browser")
	}
	if _, err := exec.LookPath(program); err != nil && os.Getenv("WHYSTUCK_TEST_REQUIRE") == "" {
		t.Skipf("SKIPPED: %v; run scripts/install-tools", err)
	}
	parent, err := startBrowser()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := chromedp.NewContext(parent)
	b := &tab{t, ctx}
	messages := chromedp.Console(ctx)
	var console sync.WaitGroup
	console.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if (m.Type == chromedp.ConsoleException || m.Type == chromedp.ConsoleError) && !strings.HasPrefix(m.Text, "Failed to load resource") {
				t.Errorf("in the console: %v", m)
			}
		}
	})
	t.Cleanup(func() { cancel(); console.Wait() })
	call(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.resize(1440, 960)
	return b
}

func (b *tab) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	b.must(err)
	return result
}

func call[P, R any](b *tab, command cdp.Command[P, R], params P) {
	b.Helper()
	_, err := chromedp.Call(b.ctx, command, params)
	b.must(err)
}

// eval runs an expression in which each %s is one of the texts, as a literal.
func eval[T any](b *tab, expression string, texts ...string) T {
	b.Helper()
	literals := make([]any, len(texts))
	for i, text := range texts {
		literal, _ := json.Marshal(text)
		literals[i] = literal
	}
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(expression, literals...), chromedp.EvalAwaitPromise))
}

// open loads the page anew, even if only the fragment differs.
func (b *tab) open(address string) {
	b.Helper()
	run(b, chromedp.Steps(chromedp.Navigate("about:blank"), chromedp.Navigate(address)))
}

func (b *tab) resize(width, height int64) {
	b.Helper()
	run(b, chromedp.EmulateViewport(width, height))
}

func (b *tab) prefer(scheme string) {
	b.Helper()
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

func (b *tab) eventually(check func() error) {
	b.Helper()
	err := check()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); err = check() {
		time.Sleep(50 * time.Millisecond)
	}
	if err != nil {
		b.Fatalf("%v\nThe page says:\n%s", err, eval[string](b, "document.body.innerText.slice(0, 3000)"))
	}
}

// texts returns what the visible elements say, with white space as single spaces.
func (b *tab) texts(selector string) []string {
	b.Helper()
	return eval[[]string](b, `[...document.querySelectorAll(%s)].filter((e) => e.checkVisibility()).map((e) => e.innerText.replace(/\s+/g, ' ').trim())`, selector)
}

// sees waits until some visible element says all of the texts.
func (b *tab) sees(selector string, texts ...string) {
	b.Helper()
	b.eventually(func() error {
		got := b.texts(selector)
		if slices.ContainsFunc(got, func(said string) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(said, text) })
		}) {
			return nil
		}
		return fmt.Errorf("%s says %q, want %q", selector, got, texts)
	})
}

// lists waits until the visible elements are as many as the texts, and say one each.
func (b *tab) lists(selector string, texts ...string) {
	b.Helper()
	b.eventually(func() error {
		if got := b.texts(selector); !slices.EqualFunc(got, texts, strings.Contains) {
			return fmt.Errorf("%s gives %q, want %q", selector, got, texts)
		}
		return nil
	})
}

func (b *tab) lacks(selector string) {
	b.Helper()
	b.lists(selector)
}

// holds waits until an expression is true.
func (b *tab) holds(expression string, texts ...string) {
	b.Helper()
	b.eventually(func() error {
		if !eval[bool](b, "(async () => Boolean(("+expression+")))()", texts...) {
			return fmt.Errorf("it does not hold that %s %q", expression, texts)
		}
		return nil
	})
}

// click presses the mouse on the first visible element that says the text.
func (b *tab) click(selector, text string) {
	b.Helper()
	b.sees(selector, text)
	at := eval[[]float64](b, `(() => {
		const e = [...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && e.innerText.replace(/\s+/g, ' ').includes(%s));
		e.scrollIntoView({block: 'center'});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})()`, selector, text)
	run(b, chromedp.MouseClickXY(at[0], at[1]))
}

// press sends a key's character with its going down, as a keyboard does, so that a page can hold the character back.
func (b *tab) press(keys ...string) {
	b.Helper()
	for _, key := range strings.Join(keys, "") {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		call(b, input.DispatchKeyEvent, *down)
		call(b, input.DispatchKeyEvent, *up)
	}
}

// fill replaces a field's text at once, as pasting does.
func (b *tab) fill(selector, text string) {
	b.Helper()
	b.click(selector, "")
	b.holds("document.activeElement.select() ?? true")
	call(b, input.InsertText, input.InsertTextParams{Text: text})
}

func (b *tab) copied(text string) {
	b.Helper()
	b.holds("await navigator.clipboard.readText() === %s", text)
}

// picture saves the view in both themes, if WHYSTUCK_TEST_PICTURES names a folder.
func (b *tab) picture(name string) {
	b.Helper()
	folder := os.Getenv("WHYSTUCK_TEST_PICTURES")
	if folder == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		b.prefer(scheme)
		b.must(os.WriteFile(filepath.Join(folder, name+"-"+scheme+".png"), run(b, chromedp.CaptureScreenshot()), 0o600))
	}
}
