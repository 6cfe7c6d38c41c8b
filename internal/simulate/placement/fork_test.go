package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

func fork(t *testing.T, parent *placement.Cluster, s *snapshot.Snapshot) *placement.Cluster {
	t.Helper()
	forked, err := parent.Fork(s)
	if err != nil {
		t.Fatal(err)
	}
	return forked
}

func TestForkFollowsPlacedPodsAndLeavesItsParent(t *testing.T) {
	for name, given := range map[string]*Builder{
		"requests":        requesting(web(""), "cpu: 2"),
		"anti-affinity":   web(affinity("podAntiAffinity", "web", "zone")),
		"topology spread": web(spreadsByZone),
	} {
		t.Run(name, func(t *testing.T) {
			s := Case{Given: []Part{given, labelled("a", "zone: east"), labelled("b", "zone: west")}}.Snapshot()
			parent, pod := newCluster(t, s), s.Pods.Get(Namespace, "web")
			forked := fork(t, parent, s)
			finder := forked.NewFinder(pod)
			check := func(when string, want ...string) {
				t.Helper()
				expect(t, "Finder "+when, namesOf(finder.Fitting()), want...)
				expect(t, "Filter "+when, placement.Names(forked.Filter(pod).Where(placement.Node.Fits)), want...)
				expect(t, "parent "+when, namesOf(parent.NewFinder(pod).Fitting()), "a", "b")
			}
			replica := pod.DeepCopy()
			replica.Name, replica.UID, replica.Spec.NodeName = "replica", "replica", "a"

			check("at first", "a", "b")
			forked.Place(replica)
			check("with the replica", "b")
			forked.Remove(replica)
			check("without it", "a", "b")
		})
	}
}

func TestForkHasTheNodesOfItsOverlay(t *testing.T) {
	s := Case{Given: []Part{
		requesting(web(""), "cpu: 1"), tainted("b", "gpu"), requesting(running("db", "b", "db"), "cpu: 1500m"), Node("c"),
	}}.Snapshot()
	changed := Case{Given: []Part{Node("a"), Node("b")}}.Snapshot().Nodes.All()
	overlay := snapshot.Overlay{Put: []kube.Object{changed[0], changed[1]}, Remove: []kube.Object{s.Nodes.Get("", "c")}}
	parent, pod := newCluster(t, s), s.Pods.Get(Namespace, "web")

	expect(t, "fork", describe(fork(t, parent, s.With(overlay)).Filter(pod)), "a", "b [InsufficientResources cpu: 500m short]")
	expect(t, "parent", describe(parent.Filter(pod)), "c", "b [UntoleratedTaint taint gpu:NoSchedule] [InsufficientResources cpu: 500m short]")
}

func TestRecoveryLiftsOnlyTheOutage(t *testing.T) {
	down := func(node *Builder) *Builder { return node.NotReady(corev1.ConditionUnknown, "10m", "") }
	s := Case{Given: []Part{
		requesting(web(""), "cpu: 2"), down(Node("a")), down(tainted("b", "gpu")),
		requesting(running("old", "a", "web"), "cpu: 2").Deleted("5m", 30),
	}}.Snapshot()
	pod, old := s.Pods.Get(Namespace, "web"), s.Pods.Get(Namespace, "old")
	fitting := func(recovery *placement.Recovery, replaced ...*corev1.Pod) []string {
		nodes, _ := recovery.Fitting(pod, replaced, 2)
		return nodes
	}
	recoverAll := func(dropTerminating bool) *placement.Recovery {
		recovery, err := newCluster(t, s).Recover(s.Nodes.All(), dropTerminating)
		if err != nil {
			t.Fatal(err)
		}
		return recovery
	}
	expect(t, "without Terminating pods", fitting(recoverAll(true)), "a")
	recovery := recoverAll(false)
	expect(t, "in place of the old pod", fitting(recovery, old), "a")
	expect(t, "beside the old pod", fitting(recovery))
}
