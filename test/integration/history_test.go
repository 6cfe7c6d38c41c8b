package integration

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/test/controlplane"
)

// event posts a warning about a pod, as its kubelet would have that long ago. The pod need not exist.
func (s *stage) event(pod, reason, message string, ago time.Duration) {
	s.Helper()
	at := metav1.NewTime(time.Now().Add(-ago))
	e := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: pod + "." + strings.ToLower(rand.Text())},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: s.namespace, Name: pod},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message, FirstTimestamp: at, LastTimestamp: at, Count: 1,
	}
	if about, err := s.Client.CoreV1().Pods(s.namespace).Get(s.Context(), pod, metav1.GetOptions{}); err == nil {
		e.InvolvedObject.UID = about.UID
	}
	_, err := s.Client.CoreV1().Events(s.namespace).Create(s.Context(), e, metav1.CreateOptions{})
	s.must(err)
}

func TestKillingServeLosesNothingThatItShowed(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	data := t.TempDir()
	shown := map[string]history.Record{}
	for round := range 4 {
		v := s.serve("-n", s.namespace, "--data", data)
		for id, before := range shown {
			after := v.record(id)
			lost := slices.ContainsFunc(before.Timeline, func(m history.Moment) bool { return !slices.Contains(after.Timeline, m) })
			if lost || !after.Opened.Equal(before.Opened) || (!before.Closed.IsZero() && !after.Closed.Equal(before.Closed)) {
				t.Fatalf("it showed %+v\nand after a kill has %+v", before, after)
			}
		}
		// Each round opens one finding and closes the last, and ends as soon as that is seen, while events are still being written.
		name := fmt.Sprint("web", round)
		s.sh("k delete deploy --all")
		s.apply(deployment(name, 3, requests("cpu: 8")))
		f := v.shows("InsufficientResources Deployment $NS/" + name)[0]
		shown[f.ID] = history.Record{}
		for id := range shown {
			shown[id] = v.record(id)
		}
		v.kill()
	}

	// What is fixed while no server runs is closed by the next one.
	s.sh("k delete deploy --all")
	v := s.serve("-n", s.namespace, "--data", data)
	v.shows()
	for id := range shown {
		if r := v.record(id); r.Closed.IsZero() || len(moments(r, history.Opened)) != 1 {
			t.Errorf("want it opened once and closed: %+v", r)
		}
	}
	if r := s.whystuck("serve", "--listen=127.0.0.1:0", "--data", data); r.code != 2 || !strings.Contains(r.stderr, "in use by another whystuck") {
		t.Errorf("a second server on the same folder: %+v", r)
	}
	v.kill()

	path := filepath.Join(data, history.FileName)
	content, err := os.ReadFile(path)
	s.must(err)
	damaged := bytes.ReplaceAll(content, []byte("web0"), []byte("wxb0"))
	s.must(os.WriteFile(path, damaged, 0o600))
	r := s.whystuck("serve", "--listen=127.0.0.1:0", "--data", data)
	if after, _ := os.ReadFile(path); r.code != 2 || !strings.Contains(r.stderr, path+" is damaged") || !bytes.Equal(after, damaged) {
		t.Errorf("a damaged file should be named and left alone: %+v", r)
	}
}

func TestACauseOutlivesItsEvent(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	// The missing ConfigMap keeps the stand-in for the kubelet from starting the pod.
	s.apply("v1 Pod api: spec: " + withContainer("nodeName: node-a, volumes: [{name: c, configMap: {name: hold, optional: true}}]"))
	s.sh(`k patch pod api --subresource=status -p '{"status":{"containerStatuses":[{"name":"app","image":"example.test/app","imageID":"","ready":false,"restartCount":0,` +
		`"state":{"waiting":{"reason":"ImagePullBackOff","message":"Back-off pulling image \"example.test/app\""}}}]}}'`)
	s.event("api", "Failed", `Failed to pull image "example.test/app": rpc error: code = NotFound desc = failed to resolve reference "example.test/app:latest": example.test/app:latest: not found`, 20*time.Hour)
	const notFound = "ImageNotFound Pod $NS/api"
	data := t.TempDir()
	v := s.serve("-n", s.namespace, "--data", data)
	f := v.shows(notFound)[0]

	// Expiry is a deletion by etcd, and looks the same to a watch.
	s.sh("k delete events --all")
	if r, err := s.whystuck("-o", "json").report(); err != nil || len(r.Findings) != 1 || r.Findings[0].Cause == f.Cause {
		t.Fatalf("without the event, explain should know less: %+v %v", r, err)
	}
	v.judgesAgain()
	v.shows(notFound)
	v.kill()
	v = s.serve("-n", s.namespace, "--data", data)
	v.judgesAgain()
	v.shows(notFound)
	if r := v.record(f.ID); len(moments(r, history.Closed)) > 0 || len(moments(r, history.Event)) != 1 {
		t.Errorf("it should have stayed open, with its event told once: %+v", r.Timeline)
	}
}

func TestALoopIsSeenAcrossHours(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.apply("apps/v1 StatefulSet db: spec: {replicas: 1, serviceName: db, " + template("db", "") + "}")
	s.expectHealthy()
	s.settle()
	v := s.serve("-n", s.namespace)
	for _, ago := range []time.Duration{4 * time.Hour, 2 * time.Hour, 0} {
		v.shows()
		s.event("db-0", "EvictedByVPA", "Pod was evicted by VPA Updater to apply resource recommendation.", ago)
		v.judgesAgain()
		s.sh("k delete events --all")
	}
	s.expectHealthy()
	f := v.shows("EvictionLoop StatefulSet $NS/db")[0]
	until(v, "/api/v1/findings", "a period of two hours", func(r finding.Report) bool { return len(r.Findings) == 1 && r.Findings[0].Loop.PeriodSeconds/3600 == 2 })
	if told := moments(v.record(f.ID), history.Disruption); len(told) < 3 {
		t.Errorf("the timeline should have each eviction: %q", told)
	}
}

func TestServeRefusesAnotherClustersHistory(t *testing.T) {
	first := newStage(t)
	plane, err := controlplane.Start()
	first.must(err)
	t.Cleanup(plane.Stop)
	second := stageOn(t, plane)
	// The team has the rights that the chart gives for one namespace.
	for _, s := range []*stage{first, second} {
		s.sh(`k create role team --verb=get,list,watch --resource=pods,events,configmaps,namespaces && k create rolebinding team --role=team --user=team`)
	}
	for _, rights := range [][]string{nil, {"--as=team"}} {
		data := t.TempDir()
		path := filepath.Join(data, history.FileName)
		first.serve(append(rights, "-n", first.namespace, "--data", data)...).kill()
		before, err := os.ReadFile(path)
		first.must(err)
		r := second.whystuck(append([]string{"serve", "--listen=127.0.0.1:0", "--data", data}, rights...)...)
		if after, _ := os.ReadFile(path); r.code != 2 || !strings.Contains(r.stderr, path+" belongs to another cluster") || !bytes.Equal(before, after) {
			t.Errorf("%v: it should be refused and left alone: %+v", rights, r)
		}
		first.serve("-A", "--data", data).kill()
	}
}
