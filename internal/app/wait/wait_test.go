package wait

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

func TestProgressOf(t *testing.T) {
	const underWay, done, failed = "under way", "done", "failed"
	for _, test := range []struct{ kind, fields, want, status string }{
		{"Deployment", "spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: 2}", done, "2 of 2 up to date, 2 ready"},
		{"Deployment", "spec: {replicas: 2}, status: {replicas: 3, updatedReplicas: 2, availableReplicas: 2}", underWay, "2 of 2 up to date, 2 ready, 1 old pod left"},
		{"Deployment", "metadata: {generation: 2}, status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}",
			underWay, "its controller has not seen the change yet"},
		{"Deployment", "status: {conditions: [{reason: ProgressDeadlineExceeded}]}", failed, "0 of 1 up to date, 0 ready; it is past its progress deadline"},
		{"Deployment", "metadata: {generation: 2}, status: {conditions: [{reason: ProgressDeadlineExceeded}]}", underWay, "its controller has not seen the change yet"},
		{"Deployment", "spec: {paused: true}", underWay, "0 of 1 up to date, 0 ready; it is paused"},
		{"StatefulSet", "spec: {replicas: 3}, status: {replicas: 3, updatedReplicas: 1, readyReplicas: 3}", underWay, "1 of 3 up to date, 3 ready"},
		{"StatefulSet", "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {replicas: 3, updatedReplicas: 1, readyReplicas: 3}",
			done, "1 of 3 up to date, 3 ready"},
		{"StatefulSet", "spec: {updateStrategy: {type: OnDelete}}, status: {replicas: 1, readyReplicas: 1}", done, "0 of 1 up to date, 1 ready"},
		{"DaemonSet", "status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}", underWay, "2 of 2 up to date, 1 ready"},
		{"ReplicaSet", "status: {replicas: 1, availableReplicas: 1}", done, "1 of 1 up to date, 1 ready"},
		{"Job", "spec: {completions: 3}, status: {succeeded: 1, active: 2}", underWay, "1 of 3 completed, 2 active, 0 failed"},
		{"Job", "status: {succeeded: 1, conditions: [{type: Complete, status: 'True'}]}", done, "1 of 1 completed, 0 active, 0 failed"},
		{"Job", "status: {failed: 4, conditions: [{type: Failed, status: 'True'}]}", failed, "0 of 1 completed, 0 active, 4 failed"},
		{"Pod", "status: {phase: Running}", underWay, "Running"},
		{"Pod", "status: {phase: Succeeded}", done, "Succeeded"},
		{"Pod", "status: {phase: Failed}", failed, "Failed"},
	} {
		ref := finding.Ref{Kind: test.kind, Namespace: ruletest.Namespace, Name: "web"}
		p := progressOf(ruletest.Case{Given: []ruletest.Part{ruletest.Object(test.kind+" web", test.fields)}}.Snapshot().Find(ref))
		if p.Subject != ref || p.Done != (test.want == done) || p.failed != (test.want == failed) || p.Status != test.status {
			t.Errorf("%s {%s}: got %+v, want %s with %q", test.kind, test.fields, p, test.want, test.status)
		}
	}
}

func TestIsLasting(t *testing.T) {
	workloads := []finding.Ref{{Kind: "Deployment", Namespace: ruletest.Namespace, Name: "web"}}
	for name, test := range map[string]struct {
		finding finding.Finding
		age     time.Duration
		given   []ruletest.Part
		want    bool
	}{
		"a failed Job, at once":        {finding: finding.Finding{Cause: cause.JobFailed}, want: true},
		"a missing image, just now":    {finding: finding.Finding{Cause: cause.ImageNotFound}, age: time.Second},
		"a missing image, after 3s":    {finding: finding.Finding{Cause: cause.ImageNotFound}, age: 3 * time.Second, want: true},
		"a crash loop, after 30s":      {finding: finding.Finding{Cause: cause.CrashLoop}, age: 30 * time.Second},
		"a crash loop, after a minute": {finding: finding.Finding{Cause: cause.CrashLoop}, age: time.Minute, want: true},
		"a warning":                    {finding: finding.Finding{Cause: cause.CrashLoop, Severity: finding.Warning}, age: time.Hour},
		"a guess":                      {finding: finding.Finding{Cause: cause.CrashLoop, Confidence: finding.Possible}, age: time.Hour},
		"a cause that may pass":        {finding: finding.Finding{Cause: cause.Unexplained}, age: time.Hour},
		"no node is large enough":      {finding: shortOfCPU, age: time.Minute, given: []ruletest.Part{ruletest.Node("a"), requesting("3")}, want: true},
		"a stopping pod frees the CPU": {finding: shortOfCPU, age: time.Minute, given: []ruletest.Part{
			ruletest.Node("a"), requesting("2"), ruletest.Pod("old", "1h").Container("resources: {requests: {cpu: 2}}").On("a").Ready().Deleted("5s", 30),
		}},
	} {
		s := ruletest.Case{Given: append(test.given, ruletest.Object("Namespace shop", ""), ruletest.Object("ServiceAccount default", ""))}.Snapshot()
		if got := isLasting(t.Context(), s, test.finding, test.age, workloads); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

var shortOfCPU = finding.Finding{Cause: cause.InsufficientResources, Stage: cause.Scheduling}

func requesting(cpu string) ruletest.Part {
	return ruletest.Object("Deployment web", "spec: {replicas: 1, template: {spec: {containers: [{name: app, resources: {requests: {cpu: "+cpu+"}}}]}}}")
}

func TestAssess(t *testing.T) {
	web := func(status string) ruletest.Part {
		return ruletest.Object("ReplicaSet web", "status: {replicas: 1, "+status+"}")
	}
	pod := func() *ruletest.Builder { return ruletest.Pod("web-x", "5m").Of("ReplicaSet web").On("a") }
	for name, test := range map[string]struct {
		given       []ruletest.Part
		target      string
		done, stuck bool
		line, err   string
	}{
		"it is ready": {given: []ruletest.Part{web("readyReplicas: 1, availableReplicas: 1"), pod().Ready()}, target: "rs/web",
			done: true, line: "ReplicaSet shop/web: 1 of 1 up to date, 1 ready"},
		"its image is invalid": {given: []ruletest.Part{web(""), pod().State("state: {waiting: {reason: InvalidImageName}}")}, target: "rs/web",
			stuck: true, line: "ReplicaSet shop/web: 1 of 1 up to date, 0 ready (ImageNotFound)"},
		"a Job completed and was deleted": {given: []ruletest.Part{jobEvent("Completed")}, target: "job/once",
			done: true, line: "Job shop/once: it completed, and has been deleted"},
		"a Job failed and was deleted": {given: []ruletest.Part{jobEvent("BackoffLimitExceeded")}, target: "job/once",
			stuck: true, line: "Job shop/once: it failed (BackoffLimitExceeded), and has been deleted"},
		"a Job never existed": {target: "job/once", err: "once"},
		"a CronJob":           {given: []ruletest.Part{ruletest.Object("CronJob nightly", "spec: {schedule: '@yearly'}")}, target: "cronjob/nightly", err: "name one of its Jobs"},
	} {
		t.Run(name, func(t *testing.T) {
			targets, err := scope.ParseTargets([]string{test.target})
			if err != nil {
				t.Fatal(err)
			}
			var lines []string
			w := newWaiter(Request{Progress: func(line string) { lines = append(lines, line) }})
			q := rule.Question{Scope: scope.Scope{Namespace: ruletest.Namespace, Targets: targets}, Now: ruletest.Now, Thresholds: rule.DefaultThresholds()}
			s := withDeletedJob(ruletest.Case{Given: append(test.given, ruletest.Node("a"))}.Snapshot())

			p, err := w.assess(t.Context(), s, q)
			if test.err != "" {
				if _, permanent := errors.AsType[*permanentError](err); !permanent || !strings.Contains(err.Error(), test.err) {
					t.Errorf("got %v, want a permanent error with %q", err, test.err)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if p.done() != test.done || p.stuck != test.stuck {
				t.Errorf("got done %t and stuck %t", p.done(), p.stuck)
			}
			if _, err := w.assess(t.Context(), s, q); err != nil || !slices.Equal(lines, []string{test.line}) {
				t.Errorf("after two polls, got %q and %v; want only %q", lines, err, test.line)
			}
		})
	}
}

func jobEvent(reason string) ruletest.Part {
	return ruletest.Object("Job once", "").Once("1s", reason, "")
}

// withDeletedJob removes Job once, and leaves its events.
func withDeletedJob(s *snapshot.Snapshot) *snapshot.Snapshot {
	if job := s.Jobs.Get(ruletest.Namespace, "once"); job != nil {
		return s.With(snapshot.Overlay{Remove: []kube.Object{job}})
	}
	return s
}

func TestConfigMayAppear(t *testing.T) {
	missing := finding.Finding{Cause: cause.ConfigMissing, Culprit: finding.Ref{Kind: "ConfigMap", Namespace: ruletest.Namespace, Name: "settings"}}
	mistyped := missing
	mistyped.Fixes = []finding.Fix{{Actions: []finding.Action{finding.CorrectName}}}
	producer := []ruletest.Part{
		ruletest.Object("Job setup", "spec: {template: {spec: {containers: [{name: app, args: [create, configmap, settings]}]}}}"),
		ruletest.Pod("setup-x", "1m").Of("Job setup").On("a").Ready(),
	}
	for name, test := range map[string]struct {
		finding finding.Finding
		age     time.Duration
		given   []ruletest.Part
		want    bool
	}{
		"it has just gone missing":  {finding: missing, age: 20 * time.Second, want: true},
		"its name looks mistyped":   {finding: mistyped, age: 20 * time.Second},
		"nothing has created it":    {finding: missing, age: 2 * time.Minute},
		"a running Job mentions it": {finding: missing, age: time.Hour, given: producer, want: true},
		"another cause":             {finding: finding.Finding{Cause: cause.CrashLoop}},
	} {
		s := ruletest.Case{Given: test.given}.Snapshot()
		if got := newWaiter(Request{}).configMayAppear(t.Context(), s, test.finding, test.age); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
