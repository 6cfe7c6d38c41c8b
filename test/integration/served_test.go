package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/internal/app/monitor"
	"github.com/whystuck/whystuck/test/controlplane"
)

// served is a process of `whystuck serve`, with a client of its stream.
type served struct {
	*stage
	url, log string
	process  *exec.Cmd

	mutex sync.Mutex
	// heard are the stream's events about findings, each as "opened Cause Kind namespace/name".
	heard []string
}

// serve starts a server, and waits until it has diagnosed. It is the administrator's unless a later --kubeconfig says otherwise.
func (s *stage) serve(args ...string) *served {
	s.Helper()
	v := &served{stage: s, log: filepath.Join(s.TempDir(), "log")}
	log, err := os.Create(v.log)
	s.must(err)
	defer func() { _ = log.Close() }()
	self, err := os.Executable()
	s.must(err)
	v.process = exec.Command(self, append([]string{"serve", "--listen=127.0.0.1:0", "--kubeconfig", s.Kubeconfig}, args...)...)
	v.process.Env, v.process.Stderr, v.process.SysProcAttr = []string{asProgram + "=1"}, log, controlplane.DieWithParent()
	s.must(v.process.Start())
	s.Cleanup(func() {
		if v.kill(); s.Failed() {
			s.Logf("the server said:\n%sits stream: %q", v.said(), v.events())
		}
	})
	s.eventually(func() error {
		if v.url = regexp.MustCompile(`http://\S+`).FindString(v.said()); v.url == "" {
			return fmt.Errorf("it is not serving: %s", v.said())
		}
		_, err := v.get("/readyz")
		return err
	})
	stream, err := http.Get(v.url + "/api/v1/stream") //nolint:bodyclose // listen does.
	s.must(err)
	go v.listen(stream.Body)
	return v
}

func (v *served) said() string {
	text, _ := os.ReadFile(v.log)
	return string(text)
}

// kill is kill -9.
func (v *served) kill() {
	if v.process.ProcessState == nil {
		_ = v.process.Process.Kill()
		_ = v.process.Wait()
	}
}

func (v *served) listen(stream io.ReadCloser) {
	defer func() { _ = stream.Close() }()
	lines, name := bufio.NewScanner(stream), ""
	for lines.Buffer(nil, 16<<20); lines.Scan(); {
		var f finding.Finding
		if field, value, _ := strings.Cut(lines.Text(), ": "); field == "event" {
			name = value
		} else if field == "data" && name != "status" && json.Unmarshal([]byte(value), &f) == nil {
			v.mutex.Lock()
			v.heard = append(v.heard, fmt.Sprint(name, " ", f.Cause, " ", f.Subject))
			v.mutex.Unlock()
		}
	}
}

func (v *served) events() []string {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return slices.Clone(v.heard)
}

func (v *served) hears(event string) {
	v.Helper()
	v.eventually(func() error {
		if !slices.Contains(v.events(), v.expand(event)) {
			return fmt.Errorf("the stream has not said %q", v.expand(event))
		}
		return nil
	})
}

func (v *served) get(path string) ([]byte, error) { return download(v.url + path) }

func download(url string) ([]byte, error) {
	response, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return body, err
}

func read[T any](v *served, path string) (value T) {
	v.Helper()
	body, err := v.get(path)
	v.must(err)
	v.must(json.Unmarshal(body, &value))
	return value
}

// until waits for an answer of which the condition holds.
func until[T any](v *served, path, what string, holds func(T) bool) (value T) {
	v.Helper()
	v.eventually(func() error {
		if value = read[T](v, path); !holds(value) {
			return fmt.Errorf("want %s, got %+v", what, value)
		}
		return nil
	})
	return value
}

// shows waits until the findings are just these, each written as "Cause Kind namespace/name", and returns them in that order.
func (v *served) shows(wanted ...string) (found []finding.Finding) {
	v.Helper()
	until(v, "/api/v1/findings", fmt.Sprint(wanted), func(r finding.Report) bool {
		found = nil
		for _, w := range wanted {
			if i := slices.IndexFunc(r.Findings, func(f finding.Finding) bool { return fmt.Sprint(f.Cause, " ", f.Subject) == v.expand(w) }); i >= 0 {
				found = append(found, r.Findings[i])
			}
		}
		return len(found) == len(wanted) && len(r.Findings) == len(wanted)
	})
	return found
}

func (v *served) record(id string) history.Record {
	v.Helper()
	return read[history.Record](v, "/api/v1/findings/"+id)
}

func (v *served) becomes(stale bool) monitor.Status {
	v.Helper()
	return until(v, "/api/v1/status", fmt.Sprint("stale to be ", stale), func(s monitor.Status) bool { return s.Stale == stale })
}

// judgesAgain waits for a judgement that began after now.
func (v *served) judgesAgain() {
	v.Helper()
	for range 2 {
		last := read[monitor.Status](v, "/api/v1/status").Diagnosed
		until(v, "/api/v1/status", "a new diagnosis", func(s monitor.Status) bool { return s.Diagnosed.After(last) })
	}
}

// moments returns the texts of one kind in a timeline.
func moments(r history.Record, kind history.Kind) (texts []string) {
	for _, moment := range r.Timeline {
		if moment.Kind == kind {
			texts = append(texts, moment.Text)
		}
	}
	return texts
}

// expectServed starts a server, and waits until its diagnosis is the wanted one.
func (s *stage) expectServed(w want, args ...string) {
	s.Helper()
	v := s.serve(append(args, "-n", s.namespace)...)
	defer v.kill()
	s.eventually(func() error {
		body, err := v.get("/api/v1/findings")
		if err == nil {
			_, err = s.check(result{code: 1, stdout: string(body)}, w)
		}
		return err
	})
}
