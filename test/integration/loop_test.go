package integration

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// actor returns a client with a ServiceAccount of its own, which may edit the namespace.
func (s *stage) actor(name string) kubernetes.Interface {
	s.Helper()
	s.apply("v1 ServiceAccount " + name + ":")
	s.sh(fmt.Sprintf("k create rolebinding %[1]s --clusterrole=edit --serviceaccount=$NS:%[1]s; until k auth can-i delete pods --as=system:serviceaccount:$NS:%[1]s; do sleep 0.1; done", name))
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfigFor(name))
	s.must(err)
	config.UserAgent = "staged/1.0"
	client, err := kubernetes.NewForConfig(config)
	s.must(err)
	return client
}

func (s *stage) evict(as kubernetes.Interface, pod string) error {
	return as.CoreV1().Pods(s.namespace).EvictV1(s.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: pod}})
}

// guardEvictions has a webhook deny every eviction in the namespace, and tell each pod's name unless that is a dry run.
func (s *stage) guardEvictions(tell func(pod string)) {
	s.Helper()
	var asked atomic.Bool
	url, ca := reviewer(s.T, "the operator will move this pod", func(r *admissionv1.AdmissionRequest) {
		if asked.Store(true); !*r.DryRun {
			tell(r.Name)
		}
	})
	s.apply(fmt.Sprintf(`admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration $NS: webhooks: [{name: mover.example.test, clientConfig: {url: %q, caBundle: %s},
	  sideEffects: NoneOnDryRun, admissionReviewVersions: [v1], namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
	  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]}]`, url, ca))
	s.Cleanup(func() { s.sh("kubectl delete validatingwebhookconfiguration $NS") })
	s.eventually(func() error {
		body := `{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"probe"}}`
		s.Client.CoreV1().RESTClient().Post().Namespace(s.namespace).Resource("pods").Name("probe").SubResource("eviction").Param("dryRun", "All").Body([]byte(body)).Do(s.Context())
		if !asked.Load() {
			return errors.New("the webhook is not asked yet")
		}
		return nil
	})
}

func (s *stage) podOf(app string) (found corev1.Pod) {
	s.Helper()
	s.eventually(func() error {
		for _, found = range s.pods() {
			if found.Labels["app"] == app && kube.PodReady(&found) && found.DeletionTimestamp == nil {
				return nil
			}
		}
		return fmt.Errorf("%s has no ready pod", app)
	})
	return found
}

// turns has something done to the pod of an app, a second apart, and each time waits for its replacement.
func (s *stage) turns(n int, app string, do func(pod string)) {
	s.Helper()
	for range n {
		pod := s.podOf(app)
		time.Sleep(time.Second)
		do(pod.Name)
		s.eventually(func() error {
			if s.podOf(app).UID == pod.UID {
				return fmt.Errorf("pod %s is still there", pod.Name)
			}
			return nil
		})
	}
}

const prefersA = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchFields: [{key: metadata.name, operator: In, values: [node-a]}]}}]}}"

func TestALoopOfWebhookAndRoller(t *testing.T) {
	s := newStage(t)
	evictor, roller := s.actor("consolidator"), s.actor("roller")
	s.set(scene{nodes: two, before: []string{statefulSet("broker", 1, prefersA, ""), deployment("node-rebalancer", 1, "serviceAccountName: consolidator"), deployment("descheduler", 1, ""), deployment("shop", 1, "")}})
	marked := make(chan string, 1)
	s.guardEvictions(func(pod string) { marked <- pod })
	s.turns(5, "broker", func(pod string) {
		if err := s.evict(evictor, pod); err == nil || !strings.Contains(err.Error(), "denied the request") {
			t.Fatalf("the webhook has not denied it: %v", err)
		}
		s.must(roller.CoreV1().Pods(s.namespace).Delete(t.Context(), <-marked, metav1.DeleteOptions{}))
	})

	f := s.expect(want{"EvictionLoop StatefulSet $NS/broker", "ServiceAccount $NS/consolidator", []string{
		"system:serviceaccount:$NS:consolidator keeps asking", "mover.example.test", "system:serviceaccount:$NS:roller restart", "Deployment $NS/node-rebalancer", "node-a again, because that node is not cordoned",
	}}, "--audit-log", s.AuditLog())
	if f.Confidence != finding.Confirmed || f.Loop.Count != 5 || f.Loop.PeriodSeconds == 0 || len(f.Loop.Steps) != 4 || !f.Loop.Steps[3].Break {
		t.Errorf("want 5 confirmed turns of 4 steps, to be broken at the last, got %s %+v", f.Confidence, f.Loop)
	}

	f = s.expect(want{is: "EvictionLoop StatefulSet $NS/broker", says: []string{"Nothing that was read names the sender", "Deployment $NS/descheduler", "Deployment $NS/node-rebalancer", "mover.example.test", "pods/eviction"}})
	if told := fmt.Sprint(f); f.Confidence == finding.Confirmed || strings.Contains(told, "consolidator") || strings.Contains(told, "shop") {
		t.Errorf("without the audit log it can only list those that may evict: %s", told)
	}

	// The first fix breaks the loop.
	s.sh(strings.Join(f.Fixes[0].Commands, "\n"))
	s.turns(1, "broker", func(pod string) { s.sh("k delete pod " + pod) })
	if node := s.podOf("broker").Spec.NodeName; node != "node-b" {
		t.Errorf("after %q the pod is on %s", f.Fixes[0].Summary, node)
	}
}

func TestOtherLoops(t *testing.T) {
	t.Run("an evictor that nothing refuses", func(t *testing.T) {
		s := newStage(t)
		evictor := s.actor("tidy")
		s.set(scene{nodes: []string{"node-a"}, before: []string{deployment("web", 1, "")}})
		s.turns(4, "web", func(pod string) { s.must(s.evict(evictor, pod)) })
		s.expect(want{"EvictionLoop Deployment $NS/web", "ServiceAccount $NS/tidy", []string{"keeps evicting its pods: 4 times", "it fits no other node"}}, "--audit-log", s.AuditLog())
		dump := s.sh("kubectl get -A -o yaml " + everything)
		_, err := s.check(run(t.Context(), dump, "-f", "-", "-f", s.AuditLog(), "-n", s.namespace, "-o", "json"), want{is: "EvictionLoop Deployment $NS/web", culprit: "ServiceAccount $NS/tidy"})
		s.must(err)
	})
	t.Run("a taint that comes and goes", func(t *testing.T) {
		s := newStage(t)
		s.set(scene{nodes: []string{"node-a"}, before: []string{deployment("web", 1, "")}})
		s.turns(4, "web", func(pod string) {
			s.sh("kubectl taint node node-a flaky:NoExecute; k wait --for=delete pod/" + pod + "; kubectl taint node node-a flaky-")
		})
		s.expect(want{is: "EvictionLoop Deployment $NS/web", says: []string{"The taint manager keeps", "NoExecute"}})
	})
	t.Run("preemption", func(t *testing.T) {
		s := newStage(t)
		s.set(scene{nodes: []string{"node-a"}, before: []string{"scheduling.k8s.io/v1 PriorityClass $NS: value: 100", deployment("web", 1, requests("cpu: 1500m")),
			deployment("burst", 0, "priorityClassName: $NS, "+requests("cpu: 1500m"))}})
		s.turns(3, "web", func(string) {
			s.sh("k scale deploy/burst --replicas=1")
			s.podOf("burst")
			s.sh("k scale deploy/burst --replicas=0")
		})
		s.expect(want{"EvictionLoop Deployment $NS/web", "Deployment $NS/burst", []string{"The scheduler keeps", "higher priority"}})
	})
}

func TestOrdinaryReplacementsAreNoLoop(t *testing.T) {
	s := newStage(t)
	s.set(scene{nodes: []string{"node-a", "node-b", "node-c"}, before: []string{deployment("web", 3, ""), statefulSet("db", 2, "", "")}})
	for range 4 {
		s.sh("k set env deploy/web sts/db N=$(date +%s%N); k rollout status deploy/web; k rollout status sts/db")
	}
	s.must(s.evict(s.actor("admin"), s.podOf("web").Name))
	for _, node := range []string{"node-a", "node-b", "node-c"} {
		s.sh("kubectl drain " + node + "; kubectl uncordon " + node)
	}
	s.eventually(s.finished)
	s.expectHealthy()
	s.expectHealthy("--audit-log", s.AuditLog())
}
