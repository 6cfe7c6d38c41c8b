package integration

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// waitFor runs the command while meanwhile does.
func (s *stage) waitFor(meanwhile func(), args ...string) result {
	done := make(chan result)
	go func() { done <- s.whystuck(append([]string{"wait", "--timeout=3m"}, args...)...) }()
	meanwhile()
	return <-done
}

func (s *stage) require(r result, code int, texts ...string) {
	s.Helper()
	if s.showing() {
		s.Log("\n" + r.stderr + r.stdout)
	}
	for _, text := range texts {
		if r.code != code || !strings.Contains(r.stdout+r.stderr, s.expand(text)) {
			s.Errorf("want exit %d and %q, got exit %d:\n%s%s", code, text, r.code, r.stderr, r.stdout)
		}
	}
}

func nothing() {}

func TestWaitEndsWithTheRollout(t *testing.T) {
	s := newStage(t)
	s.node(two...)
	workloads := []string{deployment("web", 3, ""), statefulSet("db", 2, "", ""), daemonSet("agent", ""), cronJob("nightly", "")}
	s.apply(workloads...)
	s.require(run(t.Context(), s.manifests(workloads...), "wait", "-f", "-", "-n", s.namespace, "--kubeconfig", s.Kubeconfig), 0, "All 3 rollouts are done")
	s.must(s.finished())
	s.sh(release)
	s.require(s.waitFor(nothing, "-l", "app=web"), 0, "Deployment $NS/web is done")
	s.must(s.rolledOut())
	s.require(s.waitFor(nothing, "deploy/absent"), 2, "there is no deploy/absent")
}

func TestWaitFailsEarlyWithTheCause(t *testing.T) {
	s := newStage(t)
	s.node(two...)
	s.apply(deployment("web", 1, "serviceAccountName: absent"), deployment("api", 1, requests("cpu: 9")))
	s.require(s.waitFor(nothing, "deploy/web"), 1, "ServiceAccountMissing", "Verified", "Waiting longer will not help")
	s.require(s.waitFor(nothing, "deploy/api"), 1, "InsufficientResources", "Waiting longer will not help")
	// The old pod is still stuck, and is no reason to give up on the rollout that fixes it.
	s.sh(`k patch deploy api -p '{"spec":{"minReadySeconds":3}}'; k set resources deploy api --requests=cpu=1`)
	s.require(s.waitFor(nothing, "deploy/api"), 0, "is done")
}

func TestWaitOutlastsAScaleUpAndAProvisioner(t *testing.T) {
	s := newStage(t)
	s.node("small")
	s.apply("storage.k8s.io/v1 StorageClass $NS: provisioner: slow.example.test", claim("data", "ReadWriteOnce", "storageClassName: $NS"),
		deployment("web", 1, requests("cpu: 3")), deployment("db", 1, mountsData))
	s.expect(want{is: tooBig}, "deploy/web")
	for _, pod := range s.pods() {
		if pod.Labels["app"] == "web" {
			_, err := s.Client.CoreV1().Events(s.namespace).Create(t.Context(), &corev1.Event{
				ObjectMeta: metav1.ObjectMeta{Name: "scale-up"}, InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: s.namespace, Name: pod.Name, UID: pod.UID},
				Reason: "TriggeredScaleUp", Message: "pod triggered scale-up: [{workers 1->2 (max: 5)}]", Type: corev1.EventTypeNormal, LastTimestamp: metav1.Now(),
			}, metav1.CreateOptions{})
			s.must(err)
		}
	}
	s.require(s.waitFor(nothing, "deploy/web", "--timeout=1s"), 1, "The time is up", "cluster-autoscaler is adding a node")
	s.require(s.waitFor(func() {
		// That is longer than wait bears with a pod for which no node is coming.
		time.Sleep(18 * time.Second)
		s.node(`large: status: {allocatable: {cpu: "4"}}`)
		s.apply(volume("disk", "ReadWriteOnce", "5Gi", ""))
	}, "deploy/web", "deploy/db"), 0, "All 2 rollouts are done")
}

func TestWaitKnowsHowARemovedJobEnded(t *testing.T) {
	for phase, tt := range map[string]struct {
		code int
		says string
	}{"Succeeded": {0, "All 2 rollouts are done"}, "Failed": {1, "BackoffLimitExceeded"}} {
		t.Run(phase, func(t *testing.T) {
			s := newStage(t)
			s.node("node-a")
			s.apply(strings.Replace(job("once", ""), "spec: {", "spec: {ttlSecondsAfterFinished: 0, backoffLimit: 0, ", 1), deployment("web", 1, ""), cronJob("nightly", ""))
			s.eventually(s.finished)
			s.require(s.waitFor(func() {
				s.sh(`k patch $(k get pod -l job-name=once -o name) --subresource=status -p '{"status":{"phase":"` + phase + `"}}'; k wait job/once --for=delete`)
			}, "job/once", "deploy/web"), tt.code, tt.says)
			s.require(s.waitFor(nothing, "job/once"), tt.code, "has been deleted")
			s.require(s.waitFor(nothing, "job/never"), 2, "there is no job/never")
			s.require(s.waitFor(nothing, "cronjob/nightly"), 2, "name one of its Jobs")
		})
	}
}

func TestWaitOutlastsTheIssuingOfASecret(t *testing.T) {
	s := newStage(t)
	s.node(two...)
	s.install("cert-manager.io/v1 Certificate Namespaced")
	s.apply("cert-manager.io/v1 Certificate web: spec: {secretName: web-tls}")
	for name, secret := range map[string]string{"web": "web-tls", "api": "absent"} {
		s.apply("v1 Pod " + name + ": spec: " + withContainer("nodeName: node-a, volumes: [{name: tls, secret: {secretName: "+secret+"}}]"))
		s.event(name, "FailedMount", `MountVolume.SetUp failed for volume "tls" : secret "`+secret+`" not found`, 0)
	}
	s.require(s.waitFor(nothing, "pod/api", "--timeout=20s"), 1, "ConfigMissing", "The time is up")
	s.require(s.waitFor(nothing, "pod/api"), 1, "ConfigMissing", "Waiting longer will not help")
	s.require(s.waitFor(nothing, "pod/web", "--timeout=5s"), 1, "waiting for Certificate $NS/web to create Secret $NS/web-tls", "The time is up")
	s.sh(`k patch certificate web --type merge -p '{"status":{"conditions":[{"type":"Issuing","status":"False","reason":"Failed"}]}}'`)
	s.require(s.waitFor(nothing, "pod/web"), 1, "Waiting longer will not help")
	s.apply("v1 Secret web-tls:")
	s.require(s.waitFor(nothing, "pod/web"), 0, "is done")
}
