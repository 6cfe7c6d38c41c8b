package integration

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
)

func budget(name, spec string) string {
	return fmt.Sprintf("policy/v1 PodDisruptionBudget %s: spec: {selector: {matchLabels: {app: web}}, %s}", name, spec)
}

// drainScene has all its pods on node-a, which is drained. The other nodes are added once the pods run.
type drainScene struct {
	name    string
	objects []string
	others  []string
	prepare func(*stage)
	flags   []string
	// fates are sorted, and causes are those of the findings, in order.
	fates, causes, says string
}

func drainScenes() []drainScene {
	b, large := []string{"node-b"}, requests("cpu: 900m")
	const scratch = "volumes: [{name: tmp, emptyDir: {}}]"
	lone := "v1 Pod lone: spec: " + withContainer("")
	unready := func(s *stage) {
		s.sh(`k patch $(k get pods -o name | head -1) --subresource=status -p '{"status":{"conditions":[{"type":"Ready","status":"False"}]}}'; k wait pdb/web --for=jsonpath={.status.currentHealthy}=1`)
		s.sh("k wait deploy/web --for=jsonpath={.status.readyReplicas}=1")
	}
	return []drainScene{
		{name: "all fit elsewhere", objects: []string{deployment("web", 2, ""), statefulSet("db", 1, "", ""), daemonSet("agent", ""), job("once", "")}, others: b, fates: "moves moves moves moves"},
		{name: "a budget lets them go one by one", objects: []string{deployment("web", 2, ""), budget("web", "maxUnavailable: 1")}, others: b, fates: "moves moves"},
		{name: "a budget protects the only replica", objects: []string{deployment("web", 1, ""), budget("web", "minAvailable: 1")}, others: b,
			fates: "stays", causes: "EvictionBlocked", says: "has 1 replica, so it can never allow an eviction"},
		{name: "two budgets overlap", objects: []string{deployment("web", 2, ""), budget("web", "maxUnavailable: 2"), budget("all", "maxUnavailable: 2")}, others: b,
			fates: "stays stays", causes: "EvictionBlocked", says: "more than one"},
		{name: "an unready replica spends the budget", objects: []string{deployment("web", 2, ""), budget("web", "minAvailable: 2")}, others: b, prepare: unready,
			fates: "stays stays", causes: "EvictionBlocked", says: "only 1 of the 2 replicas"},
		{name: "an unready replica may go first", objects: []string{deployment("web", 2, ""), budget("web", "minAvailable: 1")}, others: b, prepare: unready, fates: "moves moves"},
		{name: "each fits, but not all together", objects: []string{deployment("web", 1, large), deployment("api", 1, large)}, others: []string{`node-b: status: {allocatable: {cpu: "1"}}`},
			fates: "moves pending", causes: "InsufficientResources"},
		{name: "a budget waits for a replacement that fits no node", objects: []string{deployment("web", 2, large), budget("web", "maxUnavailable: 1")},
			others: []string{`node-b: status: {allocatable: {cpu: 500m}}`}, fates: "pending stays", causes: "InsufficientResources EvictionBlocked", says: "waits for the replacement"},
		{name: "the other node is tainted", objects: []string{deployment("web", 1, "")}, others: []string{gpuNode}, fates: "pending", causes: "UntoleratedTaint"},
		{name: "a volume is tied to the node", others: b, fates: "pending", causes: "VolumeNodeConflict", objects: []string{
			volume("disk", "ReadWriteOnce", "5Gi", "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-a]}]}]}}"),
			claim("data", "ReadWriteOnce", "storageClassName: $NS"), statefulSet("db", 1, mountsData, ""),
		}},
		{name: "a bare pod", objects: []string{lone, deployment("web", 1, "")}, others: b, fates: "stays stays", causes: "EvictionBlocked", says: "has no controller"},
		{name: "a bare pod, with force", objects: []string{lone}, others: b, flags: []string{"--force"}, fates: "lost"},
		{name: "a Job has no retry", objects: []string{strings.Replace(job("once", ""), "spec: {", "spec: {backoffLimit: 0, ", 1)}, others: b, fates: "lost", causes: "EvictionBlocked", says: "would fail its Job"},
		{name: "local data", objects: []string{deployment("web", 1, scratch)}, others: b, fates: "stays", causes: "EvictionBlocked", says: "emptyDir"},
		{name: "local data, given up", objects: []string{deployment("web", 1, scratch)}, others: b, flags: []string{"--delete-emptydir-data"}, fates: "moves"},
		{name: "a webhook denies evictions", objects: []string{deployment("web", 1, "")}, others: b, prepare: func(s *stage) { s.guardEvictions(func(string) {}) },
			fates: "stays", causes: "EvictionBlocked", says: "the operator will move this pod"},
		{name: "a budget fails to sync", objects: []string{deployment("web", 2, ""), budget("web", "maxUnavailable: 1")}, others: b, prepare: func(s *stage) {
			s.apply("batch/v1 Job once: spec: {template: {metadata: {labels: {app: web}}, spec: {restartPolicy: Never, nodeName: node-b, containers: [{$APP}]}}}")
			s.sh("k wait pdb/web --for=jsonpath={.status.conditions[0].reason}=SyncFailed")
		}, fates: "stays stays", causes: "EvictionBlocked", says: "SyncFailed"},
		{name: "a finalizer that nobody removes", objects: []string{lone}, others: b, flags: []string{"--force"}, prepare: func(s *stage) {
			s.sh(`k patch pod lone -p '{"metadata":{"finalizers":["example.test/archive"]}}'`)
		}, fates: "stays", causes: "EvictionBlocked", says: "example.test/archive"},
		{name: "a policy denies evictions", objects: []string{deployment("web", 1, "")}, others: b, prepare: func(s *stage) {
			s.apply(policy("CREATE", "", "pods/eviction", "false")...)
			s.eventually(func() error {
				eviction := &policyv1.Eviction{ObjectMeta: s.pods()[0].ObjectMeta, DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}}
				if s.Client.PolicyV1().Evictions(s.namespace).Evict(s.Context(), eviction) == nil {
					return errors.New("the eviction is still admitted")
				}
				return nil
			})
		}, fates: "stays", causes: "EvictionBlocked", says: "ValidatingAdmissionPolicy"},
		{name: "a pod asks not to be disrupted", objects: []string{deployment("web", 1, "")}, others: b, prepare: func(s *stage) { s.sh("k annotate pods --all karpenter.sh/do-not-disrupt=true") },
			fates: "moves", causes: "EvictionBlocked", says: "kubectl drain evicts it anyway"},
	}
}

func (s *stage) setForDrain(sc drainScene) {
	s.Helper()
	s.set(scene{nodes: []string{"node-a"}, before: sc.objects})
	s.node(sc.others...)
	s.eventually(func() error {
		budgets, err := s.Client.PolicyV1().PodDisruptionBudgets(s.namespace).List(s.Context(), metav1.ListOptions{})
		s.must(err)
		for _, b := range budgets.Items {
			if b.Status.CurrentHealthy == 0 || b.Status.CurrentHealthy != b.Status.ExpectedPods {
				// A pod's change wakes only one of the budgets that select it.
				s.sh(fmt.Sprintf("k annotate --overwrite pdb/%s example.test/nudge=%s", b.Name, b.ResourceVersion))
				return fmt.Errorf("budget %s has not counted its pods", b.Name)
			}
		}
		return s.finished()
	})
	if sc.prepare != nil {
		sc.prepare(s)
	}
}

// realFates says what has become of the pods that were on node-a.
func (s *stage) realFates(before []corev1.Pod) (fates, nodes []string) {
	after := s.pods()
	for _, was := range before {
		owner := metav1.GetControllerOf(&was)
		successor := slices.IndexFunc(after, func(pod corev1.Pod) bool {
			return owner != nil && reflect.DeepEqual(metav1.GetControllerOf(&pod), owner) && !slices.ContainsFunc(before, func(old corev1.Pod) bool { return old.UID == pod.UID })
		})
		switch {
		case was.Spec.NodeName != "node-a" || (owner != nil && owner.Kind == "DaemonSet"):
		case slices.ContainsFunc(after, func(pod corev1.Pod) bool { return pod.UID == was.UID }):
			fates = append(fates, string(finding.Stays))
		case successor < 0:
			fates = append(fates, string(finding.Lost))
		case after[successor].Spec.NodeName == "":
			fates, after = append(fates, string(finding.Stranded)), slices.Delete(after, successor, successor+1)
		default:
			nodes = append(nodes, after[successor].Spec.NodeName)
			fates, after = append(fates, string(finding.Moves)), slices.Delete(after, successor, successor+1)
		}
	}
	slices.Sort(fates)
	return fates, nodes
}

func TestCheckAgreesWithARealDrain(t *testing.T) {
	for _, sc := range drainScenes() {
		t.Run(sc.name, func(t *testing.T) {
			s := newStage(t)
			s.setForDrain(sc)
			args := append([]string{"check", "--drain", "node-a", "--kubeconfig", s.Kubeconfig}, sc.flags...)
			report, err := run(t.Context(), "", append(args, "-o", "json")...).report()
			if s.must(err); s.showing() {
				t.Log("\n" + run(t.Context(), "", args...).stdout)
			}
			var fates, nodes []string
			for _, move := range report.Drain.Pods {
				if fates = append(fates, string(move.Fate)); move.To != "" {
					nodes = append(nodes, move.To)
				}
			}
			slices.Sort(fates)
			if got := strings.Join(causes(report), " "); got != sc.causes || strings.Join(fates, " ") != sc.fates || !strings.Contains(fmt.Sprint(report.Findings), sc.says) {
				t.Errorf("want %q, %q and %q, got %q and %+v", sc.causes, sc.fates, sc.says, fates, report.Findings)
			}

			// kubectl tries a refused eviction again every 5 s, so one that is to fail gets two tries.
			before, timeout := s.pods(), map[bool]string{true: "2m", false: "7s"}[report.Drain.Finishes]
			_, err = s.Shell("kubectl drain node-a --ignore-daemonsets --timeout="+timeout+" "+strings.Join(sc.flags, " "), "")
			if (err == nil) != report.Drain.Finishes {
				t.Errorf("finishes was foreseen to be %v, and the drain says: %v", report.Drain.Finishes, err)
			}
			s.settle()
			s.eventually(func() error {
				if real, landed := s.realFates(before); !slices.Equal(real, fates) || !slices.Equal(landed, nodes) {
					return fmt.Errorf("foreseen: %v to %v; real: %v to %v", fates, nodes, real, landed)
				}
				return nil
			})
		})
	}
}

func TestExplainFindsAStalledDrain(t *testing.T) {
	s := newStage(t)
	s.setForDrain(drainScene{objects: []string{deployment("web", 1, ""), budget("web", "minAvailable: 1")}, others: []string{"node-b"}})
	s.expectHealthy()
	if _, err := s.Shell("kubectl drain node-a --timeout=1s", ""); err == nil {
		t.Fatal("the drain has finished")
	}
	stalled := want{"EvictionBlocked Deployment $NS/web", "PodDisruptionBudget $NS/web", []string{"from node node-a", "minAvailable 1"}}
	if f := s.expect(stalled); f.Confidence != finding.Possible {
		t.Errorf("a cordon alone does not prove a drain: %s", f.Confidence)
	}
	stalled.says = []string{"kubectl drain (user admin) cannot evict"}
	if f := s.expect(stalled, "--audit-log", s.AuditLog()); f.Confidence != finding.Confirmed {
		t.Errorf("the audit log does: %s", f.Confidence)
	}
}
