// Package server is the HTTP API of `whystuck serve`. Its routes and their JSON are a public contract.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/internal/app/metrics"
	"github.com/whystuck/whystuck/internal/app/monitor"
	"github.com/whystuck/whystuck/internal/output/web"
)

// Options say what is served, and to whom.
type Options struct {
	Monitor *monitor.Monitor
	// Question has the thresholds by which pasted text is diagnosed.
	Question rule.Question
	// Token is what a request has to bear. If it is empty, none is asked for.
	Token string
	// Hosts are the names by which the server may be reached, beside localhost and addresses. "*" allows any.
	Hosts []string
	// MCP, if set, answers at /mcp.
	MCP http.Handler
}

type server struct {
	Options
	// pastes bounds the bodies that are held at once.
	pastes chan struct{}
}

// New returns the handler of all routes.
func New(o Options) http.Handler {
	s := &server{Options: o, pastes: make(chan struct{}, parallelPastes)}
	api := http.NewServeMux()
	route := func(method, path string, handler http.HandlerFunc) {
		api.HandleFunc(method+" "+path, handler)
		api.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", method)
			fail(w, http.StatusMethodNotAllowed, "use "+method)
		})
	}
	route(http.MethodGet, "/api/v1/findings", s.findings)
	route(http.MethodGet, "/api/v1/findings/{id}", s.finding)
	route(http.MethodGet, "/api/v1/history", s.history)
	route(http.MethodGet, "/api/v1/status", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, s.Monitor.Status()) })
	route(http.MethodGet, "/api/v1/stream", s.stream)
	route(http.MethodPost, "/api/v1/diagnose", s.diagnose)
	route(http.MethodGet, "/metrics", metrics.Handler(s.Monitor).ServeHTTP)
	api.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fail(w, http.StatusNotFound, "there is no such route") })

	// What is mounted here without s.private is open to all who can reach the server.
	site := http.NewServeMux()
	site.Handle("/", web.Handler())
	site.Handle("/api/", s.private(api))
	site.Handle("/metrics", s.private(api))
	if o.MCP != nil {
		site.Handle("/mcp", s.private(o.MCP))
	}

	// Probes come by whatever name the platform chooses, and learn nothing about the cluster.
	all := http.NewServeMux()
	all.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	all.HandleFunc("/readyz", s.ready)
	all.Handle("/", s.guard(site))
	return all
}

// Serve answers on the listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	// Streams stay open, so the handlers that write or read much set their own deadlines.
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: log.New(io.Discard, "", 0),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// patience is how long a client may take to send a body or to take an answer.
const patience = time.Minute

func answer[T any](w http.ResponseWriter, code int, body T) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func fail(w http.ResponseWriter, code int, why string) {
	answer(w, code, struct {
		Error string `json:"error"`
	}{why})
}

// ready stays true while the view is stale, so that the page and the metrics which say so can still be reached.
func (s *server) ready(w http.ResponseWriter, _ *http.Request) {
	if !s.Monitor.Status().Ready {
		fail(w, http.StatusServiceUnavailable, "the cluster has not been diagnosed yet")
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func (s *server) findings(w http.ResponseWriter, _ *http.Request) {
	if report := s.Monitor.Report(); report != nil {
		answer(w, http.StatusOK, report)
	} else if why := s.Monitor.Status().Why; why != "" {
		fail(w, http.StatusServiceUnavailable, "the cluster has not been diagnosed yet: "+why)
	} else {
		fail(w, http.StatusServiceUnavailable, "the cluster has not been diagnosed yet")
	}
}

func (s *server) finding(w http.ResponseWriter, r *http.Request) {
	if record, found := s.Monitor.Record(r.PathValue("id")); found {
		answer(w, http.StatusOK, record)
	} else {
		fail(w, http.StatusNotFound, "there is no such finding, or it closed too long ago")
	}
}

// listed is how many closed findings the history route gives.
const listed = 500

func (s *server) history(w http.ResponseWriter, _ *http.Request) {
	closed := s.Monitor.Closed()
	answer(w, http.StatusOK, struct {
		Findings []history.Entry `json:"findings"`
	}{append([]history.Entry{}, closed[:min(len(closed), listed)]...)})
}
