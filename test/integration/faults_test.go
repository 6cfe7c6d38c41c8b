package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// setTroubles stages one healthy workload, and one that is stuck at each of three steps.
func (s *stage) setTroubles() (report finding.Report) {
	s.Helper()
	s.node("node-a", controlPlaneNode)
	s.apply(deployment("fine", 2, ""), deployment("large", 1, requests("cpu: 8")), deployment("nameless", 1, "serviceAccountName: absent"),
		claim("data", "ReadWriteOnce", "storageClassName: premium"), deployment("stored", 1, mountsData))
	s.sh("k rollout status deploy/fine")
	s.settle()
	s.eventually(func() (err error) {
		if report, err = s.whystuck("-o", "json").report(); err == nil && (len(report.Findings) != 3 || len(report.Waiting) > 0) {
			err = fmt.Errorf("want three findings, got %v and %v", answers(report), report.Waiting)
		}
		return err
	})
	return report
}

// answers gives the cause for each Deployment, whichever of its objects is the subject.
func answers(report finding.Report) map[string]cause.Code {
	causes := map[string]cause.Code{}
	for _, f := range report.Findings {
		name, _, _ := strings.Cut(f.Subject.Name, "-")
		causes[name] = f.Cause
	}
	return causes
}

// honest fails unless a run gives the right answers, or says what it could not read and claims nothing false.
func honest(r result, right finding.Report, unread string) error {
	report, err := r.report()
	switch {
	case strings.Contains(r.stdout+r.stderr, "\x1b"), strings.Contains(r.stdout+r.stderr, "internal error"), strings.Contains(r.stderr, "interrupted"), r.code == 0:
		return fmt.Errorf("exit %d: %s%s", r.code, r.stdout, r.stderr)
	case err != nil && r.code == 2 && strings.Contains(r.stderr, "cannot "):
		return nil
	case err != nil:
		return err
	}
	truth, got := answers(right), answers(report)
	for name, code := range got {
		if vague := code == cause.ClaimUnbound || code == cause.Unexplained; code != truth[name] && (truth[name] == "" || !vague) {
			return fmt.Errorf("a wrong answer for %s: %s", name, r.stdout)
		}
	}
	admits := slices.ContainsFunc(report.Unchecked, func(u finding.Unchecked) bool {
		// On a busy machine, a short timeout may cost another kind.
		return (strings.Contains(u.What, unread) && u.Why != finding.NotInInput) || u.Why == "no answer in time"
	})
	if !admits && !maps.Equal(got, truth) {
		return fmt.Errorf("it lacks an answer, and does not say that it could not read %s: %s", unread, r.stdout)
	}
	return nil
}

// through runs the command behind a fault. One that is still running after minutes is interrupted, which no test accepts.
func (s *stage) through(kubeconfig string, args ...string) result {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	defer time.AfterFunc(3*time.Minute, cancel).Stop()
	return run(ctx, "", append([]string{"--kubeconfig", kubeconfig, "-n", s.namespace, "-o", "json"}, args...)...)
}

func TestAFailingKindGivesTheRightAnswerOrAnHonestOne(t *testing.T) {
	s := newStage(t)
	right := s.setTroubles()
	var kinds sync.Map
	s.through(s.behind(only(func(r *http.Request) bool { kinds.Store(resourceOf(r), true); return false }, nil)))
	kinds.Delete("")
	var group sync.WaitGroup
	slots, runs := make(chan struct{}, 8), 0
	for name, f := range map[string]fault{
		"403": refuse(http.StatusForbidden, "Forbidden", ""), "429": refuse(http.StatusTooManyRequests, "TooManyRequests", "3600"),
		"500": refuse(http.StatusInternalServerError, "InternalError", ""), "a gateway's 502": page(http.StatusBadGateway), "a login page": page(http.StatusOK),
		"410 in the middle": paged(refuse(http.StatusGone, "Expired", "")), "a cut": cut, "a hang": hang,
	} {
		timeout := "--request-timeout=1m"
		if name == "429" || name == "a hang" {
			timeout = "--request-timeout=3s"
		}
		for kind := range kinds.Range {
			// Rights differ from kind to kind. The other faults are tried on one of each way in which a kind is read.
			if name != "403" && !slices.Contains([]string{"pods", "nodes", "events", "replicasets", "persistentvolumeclaims", "serviceaccounts"}, kind.(string)) {
				continue
			}
			kubeconfig := s.behind(only(func(r *http.Request) bool { return resourceOf(r) == kind }, f))
			slots <- struct{}{}
			runs++
			group.Go(func() {
				defer func() { <-slots }()
				if err := honest(s.through(kubeconfig, timeout), right, kind.(string)); err != nil {
					t.Errorf("%s on %s: %v", name, kind, err)
				}
			})
		}
	}
	if group.Wait(); runs < 15+7*6 {
		t.Errorf("only %d runs", runs)
	}
	t.Logf("%d runs", runs)
}

func TestAFaultThatPassesCostsNothing(t *testing.T) {
	s := newStage(t)
	right := s.setTroubles()
	once := func(f fault) fault {
		var seen sync.Map
		return only(func(r *http.Request) bool {
			_, again := seen.LoadOrStore(r.URL.Path, true)
			return !again && resourceOf(r) != ""
		}, f)
	}
	var group sync.WaitGroup
	for name, f := range map[string]fault{
		"429": once(refuse(http.StatusTooManyRequests, "TooManyRequests", "1")), "429 with no time": once(refuse(http.StatusTooManyRequests, "TooManyRequests", "")),
		"500": once(refuse(http.StatusInternalServerError, "InternalError", "")), "503": once(page(http.StatusServiceUnavailable)), "502": once(page(http.StatusBadGateway)),
		"410 in the middle": paged(once(refuse(http.StatusGone, "Expired", ""))), "a cut": once(cut),
	} {
		kubeconfig := s.behind(f)
		group.Go(func() {
			r := s.through(kubeconfig)
			if report, err := r.report(); err != nil || !maps.Equal(answers(report), answers(right)) || len(report.Unchecked) > 0 {
				t.Errorf("%s: %+v", name, r)
			}
		})
	}
	group.Wait()
}

func TestNoCommandPassesOnAFailingServer(t *testing.T) {
	s := newStage(t)
	s.setTroubles()
	manifest := filepath.Join(t.TempDir(), "web.yaml")
	s.must(os.WriteFile(manifest, []byte(s.manifests(deployment("web", 1, requests("cpu: 8")))), 0o600))
	var group sync.WaitGroup
	for name, f := range map[string]fault{"a hang": hang, "a cut": cut, "500": refuse(http.StatusInternalServerError, "InternalError", ""), "a login page": page(http.StatusOK), "404": page(http.StatusNotFound)} {
		for _, args := range [][]string{{"-A"}, {"deploy/large"}, {"check", "-f", manifest}, {"check", "--drain", "node-a"}, {"wait", "deploy/fine", "--timeout=2s"}} {
			kubeconfig := s.behind(f)
			group.Go(func() {
				if r := s.through(kubeconfig, append(args, "--request-timeout=1s")...); r.code != 2 || r.stderr == "" || strings.Contains(r.stderr, "interrupted") || strings.Contains(r.stderr, "\x1b") {
					t.Errorf("%v with %s: %+v", args, name, r)
				}
			})
		}
	}
	group.Wait()
}

func TestADeadAggregatedAPIHidesOnlyItsOwnObjects(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	// The service does not exist, so the API server has nowhere to connect to.
	s.apply(`apiregistration.k8s.io/v1 APIService v1.$NS.example.test: spec: {group: $NS.example.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
		insecureSkipTLSVerify: true, service: {namespace: $NS, name: absent}}`)
	t.Cleanup(func() { s.sh("kubectl delete apiservice v1.$NS.example.test") })
	s.sh("kubectl wait apiservice/v1.$NS.example.test --for=condition=Available=false")
	s.apply(`v1 Pod large: metadata: {ownerReferences: [{apiVersion: $NS.example.test/v1, kind: Gadget, name: one, uid: "1", controller: true}]}, spec: ` + withContainer(requests("cpu: 8")))
	s.expect(want{is: "InsufficientResources Gadget $NS/one"})
	s.eventually(func() error {
		if r := s.whystuck("gadget/one"); r.code != 2 || !strings.Contains(r.stderr, s.expand("does not answer: $NS.example.test/v1")) {
			return fmt.Errorf("%+v", r)
		}
		return nil
	})
	s.require(s.whystuck(), 1, "Gadget objects in $NS", "its API does not answer")
}

func TestAnInterruptEndsTheProgram(t *testing.T) {
	s, dir := newStage(t), t.TempDir()
	binary := filepath.Join(t.TempDir(), "whystuck")
	if out, err := exec.Command("go", "build", "-o", binary, "../../cmd/whystuck").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, args := range []string{"-A", "wait deploy/web", "check --drain node-a", "snapshot -o saved.gz", "-f -"} {
		waiting := make(chan bool, 100)
		kubeconfig := s.behind(only(func(*http.Request) bool { waiting <- true; return true }, hang))
		program := exec.CommandContext(t.Context(), binary, append(strings.Fields(args), "--kubeconfig", kubeconfig, "--request-timeout=1h")...)
		program.Dir, program.Env = dir, []string{}
		stdin, err := program.StdinPipe()
		s.must(err)
		s.must(program.Start())
		go func() {
			// No pipe holds that much, so the program is reading once it has been written.
			if _, err := stdin.Write([]byte(strings.Repeat(" ", 1<<20))); err == nil {
				waiting <- true
			}
		}()
		<-waiting
		began, kill := time.Now(), time.AfterFunc(time.Minute, func() { _ = program.Process.Kill() })
		s.must(program.Process.Signal(os.Interrupt))
		_ = program.Wait()
		left, _ := os.ReadDir(dir)
		if kill.Stop(); program.ProcessState.ExitCode() != 2 || len(left) > 0 {
			t.Errorf("%s: %s, leaving %v", args, program.ProcessState, left)
		}
		t.Logf("%s: ended after %s", args, time.Since(began).Round(time.Millisecond))
	}
}

func TestTheServerSeesOnlyReadsAndDryRuns(t *testing.T) {
	s := newStage(t)
	s.setTroubles()
	s.guardEvictions(func(string) {})
	manifest := filepath.Join(t.TempDir(), "web.yaml")
	s.must(os.WriteFile(manifest, []byte(s.manifests(deployment("web", 1, ""), deployment("fine", 3, ""))), 0o600))
	for _, args := range [][]string{{}, {"check", "-f", manifest}, {"check", "--drain", "node-a"}, {"wait", "deploy/fine", "deploy/large"}, {"snapshot", "-o", "-"}} {
		if r := s.whystuck(append(args, "--token", s.AuditedToken())...); r.code == 2 {
			t.Fatalf("%v: %s", args, r.stderr)
		}
	}
	log, err := os.ReadFile(s.AuditLog())
	s.must(err)
	seen := map[string]int{}
	for line := range strings.Lines(string(log)) {
		var e struct {
			Stage, Verb, RequestURI string
			User                    struct{ Username string }
			ObjectRef               struct{ Subresource string }
		}
		if json.Unmarshal([]byte(line), &e) != nil || e.User.Username != "audited" || e.Stage != "RequestReceived" {
			continue
		}
		if seen[e.Verb+e.ObjectRef.Subresource]++; !slices.Contains([]string{"get", "list", "watch"}, e.Verb) && !strings.Contains(e.RequestURI, "dryRun=All") {
			t.Errorf("it sent %s %s", e.Verb, e.RequestURI)
		}
	}
	for _, request := range []string{"get", "list", "create", "patch", "createeviction"} {
		if seen[request] == 0 {
			t.Errorf("the log has no %s, so it does not show all that was sent: %v", request, seen)
		}
	}
	t.Log(seen)
}
