package browser

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/whystuck/whystuck/internal/app/cli"
)

// served is a run of `whystuck serve`.
type served struct {
	url  string
	stop func()
}

// serve starts the server. Unless the arguments name a cluster, it has an empty kubeconfig.
func (b *tab) serve(args ...string) served {
	b.Helper()
	args = append([]string{"whystuck", "serve", "--listen=127.0.0.1:0", "--kubeconfig", b.file("kubeconfig", "")}, args...)
	ctx, cancel := context.WithCancel(context.Background())
	log, stderr := io.Pipe()
	var server sync.WaitGroup
	server.Go(func() {
		cli.Run(ctx, cli.Process{Args: args, Stdout: io.Discard, Stderr: stderr, Getenv: noEnvironment})
		_ = stderr.Close()
	})
	stop := func() { cancel(); server.Wait() }
	b.Cleanup(stop)
	var said []string
	for lines := bufio.NewScanner(log); lines.Scan(); said = append(said, lines.Text()) {
		if _, address, found := strings.Cut(lines.Text(), "serving on "); found {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return served{address + "/", stop}
		}
	}
	b.Fatalf("it does not serve: %q", said)
	return served{}
}

func TestThePasteBoxWorksWithNoCluster(t *testing.T) {
	b := newTab(t)
	b.open(b.serve("--offline").url)
	b.sees(".source", "No cluster")
	b.lacks(".notice, .tabs")
	b.picture("paste")

	b.fill("#pasted", "Good morning")
	b.click("button", "Diagnose")
	b.sees(".error", "kubectl describe pod")
	b.lacks(".notice")
	b.picture("paste-refused")

	text := b.read(textCase("descheduler-evicts-back-to-same-node"))
	b.fill("#pasted", text)
	run(b, chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
	b.sees(".finding", "EvictionLoop", "break it here")
	b.lacks(".error")
	b.picture("pasted")
	b.click(".evidence button", "line 5")
	b.holds("getSelection().toString() === %s", strings.Split(text, "\n")[4])
	b.press("j/")
	b.sees(".paste-actions", "The text has changed")
}

func TestThePageAsksForTheTokenAndKeepsItOutOfTheAddress(t *testing.T) {
	const token = "open-sesame"
	b := newTab(t)
	id := b.report("-f", shop).Findings[1].ID
	address := b.serve("-f", shop, "--token-file", b.file("token", token)).url + "#/findings/" + id
	b.open(address)
	b.sees(".token", "needs its token")
	b.lacks(".row, .error, .banner")
	b.press("wrong", kb.Enter)
	b.sees(".error", "not the token")
	b.picture("token")
	b.press(token, kb.Enter)
	b.sees(".finding h2", "shop/thumbnails")
	b.holds("location.href === %s && localStorage.length === 0 && document.cookie === ''", address)

	run(b, chromedp.Reload())
	b.sees(".finding h2", "shop/thumbnails")
	b.click(".tabs a", "Paste")
	b.fill("#pasted", markedUp())
	b.click("button", "Diagnose")
	b.sees(".finding h2", "shop/web")
	b.lacks(".banner")
}

func TestThePageWorksBehindAPathPrefix(t *testing.T) {
	b := newTab(t)
	target, err := url.Parse(b.serve("-f", shop).url)
	b.must(err)
	proxy := httptest.NewServer(http.StripPrefix("/tools/whystuck", httputil.NewSingleHostReverseProxy(target)))
	defer proxy.Close()
	defer b.open("about:blank")
	b.open(proxy.URL + "/tools/whystuck/")
	b.lists(".row b", "search", "thumbnails", "web")
	b.sees(".source", "From files")
	b.holds("performance.getEntriesByType('resource').every((e) => e.name.startsWith(%s) && e.responseStatus === 200)", proxy.URL+"/tools/whystuck/")
}

func TestASilentServerCountsAsLost(t *testing.T) {
	b := newTab(t)
	// The page's long timers run a hundred times as fast, so the server's heartbeat comes too late for them.
	call(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
		Source: "const later = setTimeout; window.setTimeout = (f, ms, ...args) => later(f, ms > 10000 ? ms / 100 : ms, ...args)",
	})
	b.open(b.serve("-f", shop).url)
	b.sees(".banner", "DISCONNECTED", "gone silent")
}

// A browser opens at most six connections to one server.
func TestTabsInTheBackgroundLeaveRoomForAnother(t *testing.T) {
	b := newTab(t)
	address := b.serve("-f", shop).url
	for range 8 {
		ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithNewWindow(false))
		t.Cleanup(cancel)
		next := &tab{t, ctx}
		call(next, page.BringToFront, cdp.Empty{})
		next.open(address)
		next.sees(".headline", "3 findings")
	}
}
