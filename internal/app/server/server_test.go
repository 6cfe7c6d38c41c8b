package server

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/internal/app/monitor"
)

func newMonitor() *monitor.Monitor {
	return monitor.New(monitor.Live, "test", nil, history.InMemory(history.DefaultRetention))
}

func reportOf(ids ...string) *finding.Report {
	r := &finding.Report{APIVersion: finding.APIVersion, Findings: []finding.Finding{}}
	for _, id := range ids {
		r.Findings = append(r.Findings, finding.Finding{ID: id, Cause: cause.CrashLoop, Severity: finding.High, Subject: finding.Ref{Kind: "Pod", Namespace: id, Name: "web"}, Summary: "two\n\nlines"})
	}
	return r
}

// ask makes a request that is written as "GET /path", with headers written as "Name: value".
func ask(handler http.Handler, line, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, "http://localhost:8477"+path, strings.NewReader(body))
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder
}

func TestRoutesAndTheirGuards(t *testing.T) {
	m := newMonitor()
	m.Show(reportOf("gone"), nil)
	m.Show(reportOf("a1"), nil)
	handler := New(Options{Monitor: m, Question: rule.Question{Thresholds: rule.DefaultThresholds()}, Token: "sesame", Hosts: []string{"Whystuck.example.test"}})
	dump, err := os.ReadFile("../../../examples/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(dump)
	_ = packer.Close()

	const token, paste = "Authorization: Bearer sesame", "POST /api/v1/diagnose"
	for _, test := range []struct {
		line, body string
		headers    []string
		code       int
		says       string
	}{
		{"GET /healthz", "", []string{"Host: probe.example.test"}, 200, "ok"},
		{"GET /readyz", "", nil, 200, "ok"},
		{"GET /api/v1/findings", "", nil, 401, `{"error":`},
		{"GET /api/v1/stream", "", nil, 401, `{"error":`},
		{"GET /metrics", "", []string{token + "x"}, 401, `{"error":`},
		{"GET /api/v1/status?token=sesame", "", []string{"Authorization: Basic sesame"}, 401, `{"error":`},
		{paste, string(dump), nil, 401, `{"error":`},
		{"GET /api/v1/findings", "", []string{token}, 200, `"id":"a1"`},
		{"GET /api/v1/findings/a1", "", []string{token}, 200, `"kind":"opened"`},
		{"GET /api/v1/findings/gone", "", []string{token}, 200, `"closed":"`},
		{"GET /api/v1/findings/never", "", []string{token}, 404, `{"error":`},
		{"GET /api/v1/history", "", []string{token}, 200, `{"findings":[{"id":"gone"`},
		{"GET /api/v1/status", "", []string{token}, 200, `{"mode":"live","context":"test","namespaces":[],"ready":true,"stale":false,"judged":"`},
		{"GET /metrics", "", []string{token}, 200, `whystuck_findings{cause="CrashLoop",namespace="a1",severity="high",stage=""} 1`},
		{"GET /api/v2/findings", "", []string{token}, 404, `{"error":`},
		{"DELETE /api/v1/findings/a1", "", []string{token}, 405, `{"error":`},
		{"GET /api/v1/status", "", []string{token, "Host: localhost.example.test"}, 403, "--allow-host"},
		{"GET /api/v1/status", "", []string{token, "Host: whystuck.example.test:443"}, 200, "live"},
		{"GET /api/v1/status", "", []string{token, "Host: [::1]:8477"}, 200, "live"},
		{paste, string(dump), []string{token, "Origin: http://localhost:8477"}, 200, `"cause":"`},
		{paste, string(dump), []string{token, "Origin: http://other.example.test"}, 403, "other origins"},
		{paste, string(dump), []string{token, "Sec-Fetch-Site: same-site"}, 403, "other origins"},
		{paste, "hello", []string{token}, 422, "kubectl describe pod"},
		{paste, "", []string{token}, 422, "empty"},
		{paste, packed.String(), []string{token}, 422, "unpack it"},
		{paste, strings.Repeat("x", maxBody+1), []string{token}, 413, "16 MiB"},
	} {
		if got := ask(handler, test.line, test.body, test.headers...); got.Code != test.code || !strings.Contains(got.Body.String(), test.says) {
			t.Errorf("%s %q: want %d and %s, got %d and %.300s", test.line, test.headers, test.code, test.says, got.Code, got.Body)
		}
	}
	if len(m.Report().Findings) != 1 || len(m.Closed()) != 1 {
		t.Errorf("a paste has left a trace: %+v", m.Report())
	}
}

func TestNoReportIsNotAHealthyOne(t *testing.T) {
	handler := New(Options{Monitor: newMonitor()})
	for path, code := range map[string]int{"/api/v1/findings": 503, "/readyz": 503, "/healthz": 200, "/metrics": 200} {
		if got := ask(handler, "GET "+path, ""); got.Code != code {
			t.Errorf("%s: want %d, got %d", path, code, got.Code)
		}
	}
}

func TestTheStreamBeginsWithTheStatusAndTellsOnlyNews(t *testing.T) {
	m := newMonitor()
	server := httptest.NewServer(New(Options{Monitor: m}))
	defer server.Close()
	response, err := http.Get(server.URL + "/api/v1/stream")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	older, worse := reportOf("a1"), reportOf("a1")
	older.Findings[0].Age, worse.Findings[0].Severity = "5m", finding.Critical
	for _, r := range []*finding.Report{reportOf("a1"), older, worse, reportOf()} {
		m.Show(r, nil)
	}
	lines := bufio.NewScanner(response.Body)
	for _, want := range strings.Fields("status opened status changed status closed status") {
		for _, prefix := range []string{"event: " + want, "data: {", ""} {
			if !lines.Scan() || !strings.HasPrefix(lines.Text(), prefix) || (prefix == "" && lines.Text() != "") {
				t.Fatalf("want %q, got %q", prefix, lines.Text())
			}
		}
	}
}

func TestMetricsStayBoundedAndCountEverything(t *testing.T) {
	var ids []string
	for i := range 3000 {
		ids = append(ids, fmt.Sprint("n", i))
	}
	m, report := newMonitor(), reportOf(ids...)
	report.Findings[2999].Severity = finding.Critical
	m.Show(report, nil)
	exposed := ask(New(Options{Monitor: m}), "GET /metrics", "").Body.String()
	for _, want := range []string{`namespace="_other",severity="high",stage=""} 2500`, "whystuck_findings_unnamed 2800", `id="n2999"`} {
		if !strings.Contains(exposed, want) {
			t.Errorf("there is no %s", want)
		}
	}
	if series := strings.Count(exposed, "\nwhystuck_"); series > 1300 {
		t.Errorf("there are %d series", series)
	}
}
