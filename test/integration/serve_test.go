package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/test/controlplane"
)

const tooBig = "InsufficientResources Deployment $NS/web"

func TestServeOpensAndClosesWhatExplainFinds(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	v := s.serve("-n", s.namespace)
	v.shows()

	s.apply(deployment("web", 2, requests("cpu: 8")))
	v.hears("opened " + tooBig)
	s.sh("k wait --timeout=2m deploy/web --for=jsonpath={.status.replicas}=2")
	s.settle()
	explained := s.expect(want{is: tooBig})
	gist := func(f finding.Finding) string {
		return fmt.Sprint(f.ID, f.Severity, f.Confidence, f.Summary, f.Pods, f.Nodes, f.Fixes)
	}
	f := until(v, "/api/v1/findings", gist(explained), func(r finding.Report) bool {
		return len(r.Findings) == 1 && gist(r.Findings[0]) == gist(explained) && len(r.Unchecked) == 0
	}).Findings[0]
	until(v, "/api/v1/findings/"+f.ID, "the scheduler's event in the timeline", func(r history.Record) bool {
		return r.Closed.IsZero() && strings.Contains(fmt.Sprint(moments(r, history.Event)), "Insufficient cpu")
	})

	s.sh("k scale deploy/web --replicas=3")
	until(v, "/api/v1/findings/"+f.ID, "a change", func(r history.Record) bool {
		return strings.Contains(fmt.Sprint(moments(r, history.Changed)), "3 pods")
	})
	v.hears("changed " + tooBig)

	s.node(`node-b: status: {allocatable: {cpu: "32"}}`)
	v.hears("closed " + tooBig)
	v.shows()
	if r := v.record(f.ID); r.Closed.Before(r.Opened) || len(moments(r, history.Closed)) == 0 {
		t.Errorf("it should be closed: %+v", r)
	}
	closed := read[struct{ Findings []history.Entry }](v, "/api/v1/history").Findings
	if !slices.ContainsFunc(closed, func(e history.Entry) bool { return e.ID == f.ID }) {
		t.Errorf("the history lacks it: %+v", closed)
	}
}

func TestServeWakesWhenAWaitBecomesTooLong(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	v := s.serve("-n", s.namespace, "--scheduler-wait=4s")
	s.apply(deployment("web", 1, "schedulingGates: [{name: example.test/hold}]"))
	f := v.shows("SchedulingGated Deployment $NS/web")[0]
	if opened := v.record(f.ID).Opened; opened.Sub(f.Since).Seconds() < 4 {
		t.Errorf("it opened at %s, within the wait that began at %s", opened, f.Since)
	}
}

func TestServeOutlastsTheAPIServer(t *testing.T) {
	controlplane.Require(t)
	plane, err := controlplane.Start()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(func() { cancel(); plane.Stop() })
	s := stageOn(t, plane)
	s.must(plane.ReportPods(ctx))
	s.node("node-a")
	s.sh("k create sa reader; k create clusterrole reader --verb=get,list,watch --resource='*.*'; k create clusterrolebinding reader --clusterrole=reader --serviceaccount=$NS:reader")
	s.apply(deployment("web", 1, requests("cpu: 8")))
	v := s.serve("-A", "--kubeconfig", s.kubeconfigFor("reader"))
	f := v.shows(tooBig)[0]

	plane.APIServer.Stop()
	if status := v.becomes(true); status.Why == "" || status.StaleSince.IsZero() || !status.Ready {
		t.Errorf("it should say why and since when: %+v", status)
	}
	if r := read[finding.Report](v, "/api/v1/findings"); !r.Inconclusive || len(r.Findings) != 1 {
		t.Errorf("it should keep the finding, and not vouch for the rest: %+v", r)
	}

	s.must(plane.StartAPIServer())
	v.becomes(false)
	// A bare pod that names its node needs none of the other components, which take their time to come back.
	s.apply("v1 Pod late: spec: " + withContainer("containers: [{$APP, volumeMounts: [{name: c, mountPath: /c}]}], nodeName: node-a, "+
		"volumes: [{name: c, configMap: {name: absent}}]"))
	s.event("late", "FailedMount", `MountVolume.SetUp failed for volume "c" : configmap "absent" not found`, 0)
	v.shows(tooBig, "ConfigMissing Pod $NS/late")
	if r := v.record(f.ID); len(moments(r, history.Opened)) != 1 || len(moments(r, history.Closed)) != 0 {
		t.Errorf("it should have stayed open all along: %+v", r.Timeline)
	}
}

func TestServeSaysWhenItsRightsAreGone(t *testing.T) {
	s, other := newStage(t), newStage(t)
	s.node("node-a")
	grant := "k create rolebinding viewer --clusterrole=view --user=watcher"
	for _, in := range []*stage{s, other} {
		in.sh(grant)
		in.apply(deployment("web", 1, requests("cpu: 8")))
		in.expect(want{is: tooBig}, "--as=watcher")
	}
	v := s.serve("--namespaces", s.namespace+","+other.namespace, "--as=watcher")
	f := v.shows(tooBig, other.expand(tooBig))[0]
	if r := read[finding.Report](v, "/api/v1/findings"); !slices.Contains(r.Unchecked, finding.Unchecked{What: "nodes", Why: "forbidden"}) || r.Inconclusive {
		t.Errorf("rights that it never had are no accident: %+v", r.Unchecked)
	}

	s.sh("k delete rolebinding viewer")
	if status := v.becomes(true); status.Why != s.expand("cannot read pods in $NS: forbidden") {
		t.Errorf("it says %q", status.Why)
	}
	// What it cannot see is not taken for fixed, and what it can is still diagnosed.
	s.sh("k delete deploy web")
	other.sh("k delete deploy web")
	v.shows(tooBig)
	v.judgesAgain()
	v.shows(tooBig)

	s.sh(grant)
	v.becomes(false)
	v.shows()
	if r := v.record(f.ID); r.Closed.IsZero() {
		t.Errorf("it should have closed: %+v", r)
	}
}

func TestServeSaysWhenANamespaceDoesNotExist(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.apply(deployment("web", 1, requests("cpu: 8")))
	mistyped, v := s.serve("--namespaces", s.namespace+",shpo"), s.serve("-n", s.namespace)
	mistyped.shows(tooBig)
	if status := mistyped.becomes(true); status.Why != "cannot read namespace shpo: does not exist" {
		t.Errorf("it says %q", status.Why)
	}
	v.shows(tooBig)
	s.sh("k delete namespace $NS")
	v.becomes(true)
	v.shows()
	if r := read[finding.Report](v, "/api/v1/findings"); !r.Inconclusive {
		t.Errorf("it should not look healthy: %+v", r)
	}
}

func TestServeSeesAKeyThatIsAddedToASecret(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	const canary = "canary-4f7a1c9e"
	s.sh("k create secret generic db --from-literal=pasword=" + canary)
	s.apply("v1 Pod api: spec: " + withContainer("containers: [{$APP, volumeMounts: [{name: c, mountPath: /c}, {name: s, mountPath: /s}]}], nodeName: node-a, "+
		"volumes: [{name: c, configMap: {name: hold}}, {name: s, secret: {secretName: db, items: [{key: password, path: p}]}}]"))
	s.event("api", "FailedMount", `MountVolume.SetUp failed for volume "s" : references non-existent secret key: password`, 0)
	v := s.serve("-n", s.namespace)
	f := v.shows("ConfigMissing Pod $NS/api")[0]
	if told := fmt.Sprint(v.record(f.ID)); f.Culprit.Name != "db" || !strings.Contains(f.Detail, "pasword") || strings.Contains(told, canary) {
		t.Errorf("it should name the Secret's keys, and no value: %s", told)
	}
	s.sh(`k patch secret db -p '{"stringData":{"password":"x"}}'`)
	until(v, "/api/v1/findings/"+f.ID, "it to close", func(r history.Record) bool { return !r.Closed.IsZero() })
}
