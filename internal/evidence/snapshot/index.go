package snapshot

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// index holds the look-ups that are built on first use.
type index struct {
	podsByNode       func() map[string][]*corev1.Pod
	podsByController func() map[finding.Ref][]*corev1.Pod
	podsByWorkload   func() map[finding.Ref][]*corev1.Pod
	podsByPVC        func() map[key][]*corev1.Pod
	labels           *labelIndex
	deleted          func() []kube.Object
	events           func() map[finding.Ref][]Event
	attempted        func() map[Kind]bool
	startupTaints    func() map[string]bool
}

func newIndex(s *Snapshot) index {
	return index{
		podsByNode:       podIndex(s, func(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} }),
		podsByController: podIndex(s, controllerOf),
		podsByWorkload:   podIndex(s, s.workloadFinder()),
		podsByPVC:        podIndex(s, pvcKeys),
		labels:           &labelIndex{byKey: map[string]map[string][]*corev1.Pod{}},
		deleted:          sync.OnceValue(s.indexDeleted),
		events:           sync.OnceValue(s.indexEvents),
		attempted:        sync.OnceValue(s.indexAttempts),
		startupTaints:    sync.OnceValue(s.indexStartupTaints),
	}
}

func controllerOf(pod *corev1.Pod) []finding.Ref {
	if controller, found := kube.ControllerOf(pod); found {
		return []finding.Ref{controller}
	}
	return nil
}

// workloadFinder returns a function that gives the workload of an unfinished pod.
// It remembers its last answer, since replicas come one after another and often share their owner references.
func (s *Snapshot) workloadFinder() func(*corev1.Pod) []finding.Ref {
	var lastOwner *metav1.OwnerReference
	var workload []finding.Ref
	return func(pod *corev1.Pod) []finding.Ref {
		if kube.PodFinished(pod) {
			return nil
		}
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil || owner != lastOwner || owner.Kind != "ReplicaSet" {
			lastOwner = owner
			workload = []finding.Ref{s.Lineage(pod).Workload().Ref}
		}
		return workload
	}
}

func pvcKeys(pod *corev1.Pod) (keys []key) {
	for _, use := range kube.PVCsOf(pod) {
		keys = append(keys, key{pod.Namespace, use.PVC})
	}
	return keys
}

func podIndex[K comparable](s *Snapshot, keys func(*corev1.Pod) []K) func() map[K][]*corev1.Pod {
	return sync.OnceValue(func() map[K][]*corev1.Pod {
		pods := map[K][]*corev1.Pod{}
		for _, pod := range s.Pods.All() {
			for _, k := range keys(pod) {
				if have := pods[k]; len(have) == 0 || have[len(have)-1] != pod {
					pods[k] = append(have, pod)
				}
			}
		}
		return pods
	})
}

// PodsOn returns the pods bound to a node, finished ones included.
func (s *Snapshot) PodsOn(node string) []*corev1.Pod { return s.index.podsByNode()[node] }

// PodsOf returns the pods that a controller owns directly.
func (s *Snapshot) PodsOf(controller finding.Ref) []*corev1.Pod {
	return s.index.podsByController()[controller]
}

// PodsUnder returns the unfinished pods whose spec is written in that workload, or that bare pod itself.
func (s *Snapshot) PodsUnder(workload finding.Ref) []*corev1.Pod {
	return s.index.podsByWorkload()[workload]
}

// Siblings returns the pods with the same controller, the pod itself included.
func (s *Snapshot) Siblings(pod *corev1.Pod) []*corev1.Pod {
	if controller, found := kube.ControllerOf(pod); found {
		return s.PodsOf(controller)
	}
	return []*corev1.Pod{pod}
}

// PodsUsing returns the pods that refer to a PVC, finished ones included. It is the index of graph.Mounts.
func (s *Snapshot) PodsUsing(namespace, pvc string) []*corev1.Pod {
	return s.index.podsByPVC()[key{namespace, pvc}]
}

// CustomObjects returns the objects of all other kinds, in order. All but an add-on's are of type *kube.Custom.
func (s *Snapshot) CustomObjects() []kube.Object {
	return slices.SortedFunc(maps.Values(s.custom), func(a, b kube.Object) int {
		return cmp.Or(keyOf(a).compare(keyOf(b)), cmp.Compare(RefOf(a).Kind, RefOf(b).Kind))
	})
}

// CustomOfKind returns those of one kind, in order.
func (s *Snapshot) CustomOfKind(kind schema.GroupKind) (objects []*kube.Custom) {
	for _, object := range s.custom {
		if custom, ok := object.(*kube.Custom); ok && custom.GroupVersionKind().GroupKind() == kind {
			objects = append(objects, custom)
		}
	}
	slices.SortFunc(objects, Order)
	return objects
}

// Deleted returns the objects of a namespace, or of all if it is empty, that have been deleted and are still there.
func (s *Snapshot) Deleted(namespace string) []kube.Object {
	elsewhere := func(o kube.Object) bool { return namespace != "" && o.GetNamespace() != namespace }
	return slices.DeleteFunc(slices.Clone(s.index.deleted()), elsewhere)
}

func (s *Snapshot) indexDeleted() (deleted []kube.Object) {
	for object := range s.Objects() {
		if object.GetDeletionTimestamp() != nil {
			deleted = append(deleted, object)
		}
	}
	return deleted
}

// Objects yields every object, kind by kind.
func (s *Snapshot) Objects() iter.Seq[kube.Object] {
	return func(yield func(kube.Object) bool) {
		for _, r := range resources {
			for object := range r.table(s).objects() {
				if !yield(object) {
					return
				}
			}
		}
		for _, object := range s.CustomObjects() {
			if !yield(object) {
				return
			}
		}
	}
}
