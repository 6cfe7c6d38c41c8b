package snapshot

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// index holds the look-ups that are built on first use.
type index struct {
	podsByNode       func() map[string][]*corev1.Pod
	podsByController func() map[finding.Ref][]*corev1.Pod
	podsByAuthor     func() map[finding.Ref][]*corev1.Pod
	podsByClaim      func() map[key][]*corev1.Pod
	labels           *labelIndex
	deleted          func() []kube.Object
	events           func() map[finding.Ref][]Event
	attempted        func() map[Kind]bool
	startupTaints    func() map[string]bool
}

func newIndex(s *Snapshot) index {
	var previous *metav1.OwnerReference
	var author []finding.Ref
	return index{
		podsByNode: podIndex(s, func(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} }),
		podsByController: podIndex(s, func(pod *corev1.Pod) []finding.Ref {
			if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
				return []finding.Ref{{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}}
			}
			return nil
		}),
		podsByAuthor: podIndex(s, func(pod *corev1.Pod) []finding.Ref {
			if kube.PodFinished(pod) {
				return nil
			}
			// Replicas come one after another, and often share their owners and labels.
			if owner := metav1.GetControllerOfNoCopy(pod); owner == nil || owner != previous || owner.Kind != "ReplicaSet" {
				author, previous = []finding.Ref{s.Lineage(pod).Workload().Ref}, owner
			}
			return author
		}),
		podsByClaim: podIndex(s, func(pod *corev1.Pod) (keys []key) {
			for _, use := range kube.PVCsOf(pod) {
				keys = append(keys, key{pod.Namespace, use.PVC})
			}
			return keys
		}),
		labels:  &labelIndex{byKey: map[string]map[string][]*corev1.Pod{}},
		deleted: sync.OnceValue(s.indexDeleted),
		events:  sync.OnceValue(s.indexEvents),

		attempted:     sync.OnceValue(s.indexAttempts),
		startupTaints: sync.OnceValue(s.indexStartupTaints),
	}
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
func (s *Snapshot) PodsUnder(author finding.Ref) []*corev1.Pod { return s.index.podsByAuthor()[author] }

// Siblings returns the pods with the same controller, the pod itself included.
func (s *Snapshot) Siblings(pod *corev1.Pod) []*corev1.Pod {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return s.PodsOf(finding.Ref{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name})
	}
	return []*corev1.Pod{pod}
}

// PodsUsing returns the pods that refer to a claim, finished ones included.
func (s *Snapshot) PodsUsing(namespace, claim string) []*corev1.Pod {
	return s.index.podsByClaim()[key{namespace, claim}]
}

// CustomObjects returns the objects of all other kinds, in order. All but an add-on's are only metadata.
func (s *Snapshot) CustomObjects() []kube.Object {
	return slices.SortedFunc(maps.Values(s.custom), func(a, b kube.Object) int {
		return cmp.Or(keyOf(a).compare(keyOf(b)), cmp.Compare(RefOf(a).Kind, RefOf(b).Kind))
	})
}

// Deleted returns the objects of a namespace, or of all if it is empty, that have been deleted and are still there.
func (s *Snapshot) Deleted(namespace string) []kube.Object {
	return slices.DeleteFunc(slices.Clone(s.index.deleted()), func(o kube.Object) bool { return namespace != "" && o.GetNamespace() != namespace })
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
