package large_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/internal/app/monitor"
	"github.com/whystuck/whystuck/internal/app/server"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/internal/source/paste"
	"github.com/whystuck/whystuck/test/large"
)

// allocations measures work in a way that a busy machine does not change. No test of this package runs in parallel.
func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

// job does some work, and calls reached at the point where its caller may give up.
type job func(ctx context.Context, reached func()) error

// workAfter runs the job, and returns how much it did after that point.
func workAfter(t testing.TB, run job, giveUp bool) uint64 {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var before uint64
	err := run(ctx, func() {
		if before != 0 {
			return
		}
		if before = allocations(); giveUp {
			cancel()
		}
	})
	if before == 0 || errors.Is(err, context.Canceled) != giveUp || (err != nil && !giveUp) {
		t.Fatalf("reached %v, given up %v, and got %v", before != 0, giveUp, err)
	}
	return allocations() - before
}

// ending is a reader that tells when it has been read to the end.
type ending struct {
	io.Reader
	ended func()
}

func (e ending) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		e.ended()
	}
	return n, err
}

func podTable() []byte {
	text := []byte("$ kubectl get pods -n shop\nNAME   READY   STATUS   RESTARTS   AGE\n")
	for n := range 2000 {
		text = fmt.Appendf(text, "app%d-5d8f7c6b94-bcdfg   0/1   CrashLoopBackOff   9 (1m ago)   2h\n", n)
	}
	return text
}

// post sends the body to a real server. The point to give up is when that has the whole of it.
func post(body []byte) job {
	return func(ctx context.Context, reached func()) error {
		handler := server.New(server.Options{Question: rule.Question{Thresholds: rule.DefaultThresholds()},
			Monitor: monitor.New(monitor.Live, "test", nil, history.InMemory(history.DefaultRetention)),
		})
		listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Body = io.NopCloser(ending{r.Body, func() {
				if reached(); ctx.Err() != nil {
					<-r.Context().Done()
				}
			}})
			handler.ServeHTTP(w, r)
		}))
		// This waits for the handler.
		defer listening.Close()
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, listening.URL+"/api/v1/diagnose", bytes.NewReader(body))
		if err != nil {
			return err
		}
		response, err := listening.Client().Do(request)
		if err != nil {
			return err
		}
		if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			return errors.Join(errors.New(response.Status), err)
		}
		return nil
	}
}

func jobs(tb testing.TB) map[string]job {
	dump, table := dumpOf(tb, large.Packed{Nodes: 6, Now: cluster.Now, Failure: large.TooLarge}), podTable()
	load := func(ctx context.Context, options files.Options) error {
		_, err := files.Load(ctx, []string{files.Stdin}, options)
		return err
	}
	s, err := files.Load(tb.Context(), []string{files.Stdin}, files.Options{Stdin: bytes.NewReader(dump)})
	if err != nil {
		tb.Fatal(err)
	}
	run := func(ctx context.Context, options diagnose.Options) error {
		_, err := options.Run(ctx, s, rule.Question{Now: cluster.Now, Thresholds: rule.DefaultThresholds()})
		return err
	}
	return map[string]job{
		"decoding a dump": func(ctx context.Context, reached func()) error {
			return load(ctx, files.Options{Stdin: io.MultiReader(ending{bytes.NewReader(dump[:100_000]), reached}, bytes.NewReader(dump[100_000:]))})
		},
		"scanning a text": func(ctx context.Context, reached func()) error {
			return load(ctx, files.Options{Stdin: ending{bytes.NewReader(table), reached}})
		},
		"joining its pieces": func(ctx context.Context, reached func()) error {
			return load(ctx, files.Options{Stdin: bytes.NewReader(table), Trace: func(paste.Span) { reached() }})
		},
		"running the rules": func(ctx context.Context, reached func()) error {
			return run(ctx, diagnose.Options{NoFixes: true, Skip: func(*snapshot.Snapshot, kube.Object) bool { reached(); return false }})
		},
		"searching for fixes": func(ctx context.Context, reached func()) error {
			return run(ctx, diagnose.Options{RestateProblem: func(p search.Problem) search.Problem { reached(); return p }})
		},
		"serving a dump": post(dumpOf(tb, large.Packed{Nodes: 6, Now: cluster.Now, Failure: large.ZoneLost})),
		"serving a text": post(table),
	}
}

func TestWorkStopsWhenItsCallerGivesUp(t *testing.T) {
	skipIfShort(t)
	for name, run := range jobs(t) {
		t.Run(name, func(t *testing.T) {
			if whole, wasted := workAfter(t, run, false), workAfter(t, run, true); wasted > whole/10 {
				t.Errorf("it went on for %d allocations, of the %d that it takes to finish", wasted, whole)
			}
		})
	}
}

// BenchmarkGivingUp reports how much of each job is still done once its caller has given up.
func BenchmarkGivingUp(b *testing.B) {
	for name, run := range jobs(b) {
		b.Run(name, func(b *testing.B) {
			whole, wasted := workAfter(b, run, false), uint64(0)
			for b.Loop() {
				wasted = workAfter(b, run, true)
			}
			b.ReportMetric(100*float64(wasted)/float64(whole), "%wasted")
		})
	}
}
